# Few features and many labels (minesweeper, tolokers): a deep residual network.
settings:
  model.hidden_channels: [32]
  model.num_layers: [3, 6, 10]
  model.dropout: [0.0, 0.1, 0.2]
  model.input_dropout: [0.0]
  model.norm: [batch, layer]
  model.encoder_activation: [false]
  model.residual: [true]
  model.feed_forward: [true]
  model.t: [0.5]
  model.maps: [identity, diagonal]
  model.afm: [1.0, 3.0]
  model.skip: [1.0]
  model.mix: [concat]
  model.self_loops: [0]
  model.root: [true]
  train.lr: [0.01, 0.03]
  train.weight_decay: [0.0]

starts:
  - {model.num_layers: 3, model.dropout: 0.1, model.norm: batch, model.maps: identity, model.afm: 3.0}
  - {model.num_layers: 6, model.dropout: 0.1, model.norm: batch, model.maps: identity, model.afm: 3.0}
