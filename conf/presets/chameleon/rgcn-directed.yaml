format_version: 1
applies_to:
  directed: true
tuned_on:
  dataset: chameleon
  data_hash: feca94dc6918c482e857f7c3032165316835f2250810744931ae2e593a0d42c1
  protocol: geom-gcn-directed
  model: rgcn
  diffusion: none
  splits:
  - 0
  - 1
  - 2
  overlapping_splits: true
  seeds:
  - 0
  trials: 8
  objective: best
  val_score: 0.6475
settings:
  model.activation: relu
  model.bases: 0
  model.dropout: 0.2
  model.encoder_activation: false
  model.feature_bins: 0
  model.feature_norm: none
  model.feed_forward: false
  model.head: false
  model.hidden_channels: 64
  model.input_dropout: 0.3
  model.node_dropout: 0.0
  model.norm: none
  model.num_layers: 4
  model.readout: max
  model.recompute_above: null
  model.repeats: 1
  model.residual: false
  model.unit_rows: false
  train.average: 0.9
  train.batch_size: 64
  train.choose_by: score
  train.class_weights: auto
  train.consistency: 0.0
  train.consistency_temperature: 0.5
  train.consistency_warmup: 100
  train.epochs: 500
  train.feature_sparsity: 0.0
  train.gates_lr_scale: 1.0
  train.label_smoothing: 0.0
  train.lr: 0.005
  train.maps_lr_scale: 0.1
  train.optimizer: adam
  train.patience: 120
  train.pooling: sum
  train.samples: 1
  train.schedule: constant
  train.validate_every: 4
  train.weight_decay: 0.005
