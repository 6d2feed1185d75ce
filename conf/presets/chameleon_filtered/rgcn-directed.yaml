format_version: 1
applies_to:
  directed: true
tuned_on:
  dataset: chameleon_filtered
  data_hash: bc7a0ab5db18e36b0c85731b980a57d37b1ede319f44fd4e09fd6d62ae4ed87e
  protocol: platonov-directed
  model: rgcn
  diffusion: none
  splits:
  - 0
  - 1
  - 2
  overlapping_splits: true
  seeds:
  - 0
  trials: 12
  objective: halves
  val_score: 0.4145
settings:
  model.activation: relu
  model.bases: 0
  model.dropout: 0.0
  model.encoder_activation: false
  model.feature_bins: 0
  model.feature_norm: none
  model.feed_forward: false
  model.head: false
  model.hidden_channels: 128
  model.input_dropout: 0.0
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
  train.lr: 0.02
  train.maps_lr_scale: 0.1
  train.optimizer: adam
  train.patience: 120
  train.pooling: sum
  train.samples: 1
  train.schedule: constant
  train.validate_every: 4
  train.weight_decay: 0.0
