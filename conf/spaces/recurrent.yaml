# Labels follow from a local rule applied many times (minesweeper): one narrow layer, repeated.
settings:
  model.hidden_channels: [16]
  model.num_layers: [1]
  model.repeats: [20, 24, 32]
  model.dropout: [0.02, 0.05, 0.1]
  model.input_dropout: [0.0]
  model.norm: [batch]
  model.encoder_activation: [false]
  model.residual: [true]
  model.feed_forward: [true]
  model.t: [0.3]
  model.maps: [identity, diagonal]
  model.detach_maps: [false]
  model.afm: [0.0, 3.0]
  model.afm_degree: [1]
  model.skip: [1.0]
  model.mix: [concat]
  model.self_loops: [0, 1]
  model.root: [true]
  train.epochs: [700]
  train.patience: [700]
  train.validate_every: [10]
  train.optimizer: [soap]
  train.schedule: [trapezoid]
  train.lr: [0.02]
  train.weight_decay: [0.0]
  train.maps_lr_scale: [1.0]

starts:
  - &repeated
    model.repeats: 24
    model.dropout: 0.05
    model.maps: identity
    model.afm: 0.0
    model.self_loops: 0
  - {<<: *repeated, model.repeats: 20, model.maps: diagonal, model.self_loops: 1}
  - {<<: *repeated, model.repeats: 32, model.dropout: 0.02, model.afm: 3.0}

models:
  mlp:
    settings:
      model.repeats: [1, 2]
