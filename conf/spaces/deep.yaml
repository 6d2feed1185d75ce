# A few numerical features and many labels (tolokers): quantile bins and a residual network.
settings:
  model.hidden_channels: [32]
  model.num_layers: [3, 4, 6]
  model.dropout: [0.2, 0.3, 0.4]
  model.input_dropout: [0.1, 0.2, 0.3]
  model.feature_bins: [8, 16]
  model.norm: [batch]
  model.encoder_activation: [false]
  model.residual: [true]
  model.feed_forward: [true]
  model.t: [0.3, 1.0]
  model.maps: [identity]
  model.afm: [0.0, 3.0]
  model.afm_degree: [1]
  model.skip: [1.0]
  model.mix: [concat]
  model.self_loops: [0]
  model.root: [true]
  train.epochs: [200]
  train.validate_every: [5]
  train.optimizer: [adam, soap]
  train.schedule: [trapezoid]
  train.lr: [0.02]
  train.weight_decay: [0.0]

starts:
  - &binned
    model.num_layers: 4
    model.dropout: 0.3
    model.input_dropout: 0.2
    model.feature_bins: 8
    model.t: 0.3
    model.afm: 3.0
  - {<<: *binned, model.feature_bins: 16, model.afm: 0.0, train.optimizer: soap}
  - {<<: *binned, model.input_dropout: 0.3, model.t: 1.0, train.optimizer: soap}
