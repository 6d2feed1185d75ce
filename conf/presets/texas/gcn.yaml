format_version: 1
tuned_on:
  dataset: texas
  protocol: geom-gcn
  model: gcn
  diffusion: none
  splits:
  - 0
  - 1
  - 2
  - 3
  - 4
  - 5
  seeds:
  - 0
  trials: 12
  val_score: 0.9294
settings:
  model.dropout: 0.3
  model.encoder_activation: true
  model.feature_norm: l2
  model.feed_forward: false
  model.head: false
  model.hidden_channels: 64
  model.input_dropout: 0.3
  model.node_dropout: 0.0
  model.norm: none
  model.num_layers: 2
  model.residual: false
  model.root: true
  model.self_loops: 0
  train.consistency: 0.0
  train.consistency_temperature: 0.5
  train.consistency_warmup: 100
  train.epochs: 500
  train.gates_lr_scale: 0.1
  train.label_smoothing: 0.2
  train.lr: 0.03
  train.maps_lr_scale: 0.1
  train.patience: 100
  train.weight_decay: 0.005
