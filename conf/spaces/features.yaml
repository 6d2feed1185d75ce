# A node's own features say most (WebKB, Actor): a strong undiffused path and short diffusion.
settings:
  model.hidden_channels: [64, 128]
  model.dropout: [0.3, 0.5, 0.7]
  model.input_dropout: [0.0, 0.3, 0.5]
  model.feature_norm: [none, l2]
  model.encoder_activation: [true, false]
  model.t: [0.5, 1.5, 4.0]
  model.maps: [diagonal, identity]
  model.afm: [0.3, 1.0, 3.0]
  model.skip: [3.0, 10.0]
  model.mix: [concat]
  model.self_loops: [0, 1]
  model.root: [true]
  train.patience: [60]
  train.lr: [0.003, 0.01, 0.03]
  train.weight_decay: [1.0e-3, 5.0e-3, 1.0e-2, 3.0e-2]
  train.gates_lr_scale: [0.1, 1.0]
  train.label_smoothing: [0.0, 0.2]
  train.consistency: [0.0, 0.5]

starts:
  - &own
    model.input_dropout: 0.0
    model.feature_norm: l2
    model.t: 1.5
    model.afm: 1.0
    model.skip: 3.0
    model.self_loops: 0
    train.lr: 0.03
    train.weight_decay: 5.0e-3
  - {<<: *own, model.input_dropout: 0.3, model.encoder_activation: false}
  - &strong
    <<: *own
    model.dropout: 0.7
    model.t: 0.5
    model.maps: identity
    model.skip: 10.0
    train.weight_decay: 1.0e-2
    train.gates_lr_scale: 0.1
  - {<<: *strong, train.consistency: 0.5}
  - {<<: *own, model.feature_norm: none, model.skip: 10.0, train.lr: 0.01, train.weight_decay: 1.0e-2}

models:
  gcn:
    settings:
      model.num_layers: [1, 2]
    starts:
      - &single {<<: *own, model.num_layers: 1}
      - {<<: *single, model.input_dropout: 0.3, model.encoder_activation: false}
      - {<<: *single, model.dropout: 0.7, train.weight_decay: 1.0e-3, train.consistency: 0.5}
      - {<<: *own, model.dropout: 0.7, train.weight_decay: 1.0e-3}
      - {<<: *own, model.feature_norm: none, train.lr: 0.01, train.weight_decay: 1.0e-2}
