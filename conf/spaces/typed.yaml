# Edges have direction or type, and labels are many (the treebank): a deep residual network.
settings:
  model.hidden_channels: [64, 96]
  model.num_layers: [3, 4, 5, 6]
  model.dropout: [0.2, 0.35, 0.45]
  model.input_dropout: [0.1, 0.2, 0.3]
  model.norm: [layer, batch]
  model.activation: [gelu]
  model.residual: [true]
  model.feed_forward: [true]
  model.maps: [general]
  model.stalk_dim: [4]
  model.maps_see_nodes: [false]
  model.detach_maps: [false]
  model.t: [0.15, 0.4]
  model.afm: [3.0]
  model.afm_degree: [2]
  model.skip: [1.0]
  model.mix: [concat]
  model.self_loops: [0.3]
  model.root: [true]
  train.epochs: [120]
  train.validate_every: [10]
  train.optimizer: [soap]
  train.schedule: [trapezoid]
  train.lr: [0.02, 0.035]
  train.weight_decay: [0.0]
  train.label_smoothing: [0.1]
  train.maps_lr_scale: [0.2]

starts:
  - &deep
    model.hidden_channels: 64
    model.num_layers: 5
    model.dropout: 0.35
    model.input_dropout: 0.2
    model.norm: batch
    model.t: 0.4
    model.self_loops: 0.3
    train.lr: 0.035
  - {<<: *deep, model.hidden_channels: 96, model.num_layers: 4, model.dropout: 0.45, train.lr: 0.02}
  - {<<: *deep, model.num_layers: 6, model.t: 0.15, model.input_dropout: 0.3}
  - {<<: *deep, model.norm: layer, model.dropout: 0.2, model.input_dropout: 0.3}
