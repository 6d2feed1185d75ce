format_version: 1
applies_to:
  directed: true
tuned_on:
  dataset: squirrel
  data_hash: 221a5039af6e31bea26ec225f485176af342aae2f8d18338a712fe31aca0f9ab
  protocol: geom-gcn-directed
  model: dir_gnn
  diffusion: none
  splits:
  - 0
  overlapping_splits: false
  seeds:
  - 0
  trials: 6
  objective: best
  val_score: 0.7458
settings:
  model.activation: relu
  model.dropout: 0.0
  model.encoder_activation: false
  model.feature_bins: 0
  model.feature_norm: none
  model.feed_forward: false
  model.head: false
  model.hidden_channels: 128
  model.input_dropout: 0.0
  model.listen: targets
  model.node_dropout: 0.0
  model.norm: none
  model.num_layers: 4
  model.readout: max
  model.recompute_above: null
  model.repeats: 1
  model.residual: false
  model.root: false
  model.unit_rows: true
  train.average: 0.0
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
  train.weight_decay: 0.0
