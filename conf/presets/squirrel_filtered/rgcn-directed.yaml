format_version: 1
applies_to:
  directed: true
tuned_on:
  dataset: squirrel_filtered
  data_hash: 1b335a0a5719cacaaa2360c9d132c16253f91625eada9ccd6d3236b1017ff71a
  protocol: platonov-directed
  model: rgcn
  diffusion: none
  splits:
  - 0
  - 1
  overlapping_splits: true
  seeds:
  - 0
  trials: 8
  objective: halves
  val_score: 0.3963
settings:
  model.activation: relu
  model.bases: 1
  model.dropout: 0.5
  model.encoder_activation: false
  model.feature_bins: 0
  model.feature_norm: none
  model.feed_forward: false
  model.head: false
  model.hidden_channels: 64
  model.input_dropout: 0.3
  model.node_dropout: 0.0
  model.norm: none
  model.num_layers: 2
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
  train.lr: 0.01
  train.maps_lr_scale: 0.1
  train.optimizer: adam
  train.patience: 120
  train.pooling: sum
  train.samples: 1
  train.schedule: constant
  train.validate_every: 4
  train.weight_decay: 0.0005
