# The set of neighbours says most (Chameleon, Squirrel): raw features and no undiffused path.
settings:
  model.num_layers: [2]
  model.dropout: [0.3, 0.5, 0.7]
  model.input_dropout: [0.0, 0.3]
  model.norm: [batch]
  model.encoder_activation: [false]
  model.head: [true, false]
  model.t: [1.5]
  model.maps: [identity, diagonal]
  model.afm: [3.0, 10.0]
  model.skip: [0.0]
  model.mix: [sum, concat]
  model.self_loops: [0]
  train.weight_decay: [0.0, 5.0e-5, 5.0e-4]
  train.gates_lr_scale: [0.1, 1.0]

starts:
  - &plain
    model.input_dropout: 0.0
    model.head: true
    model.maps: identity
    model.afm: 10.0
    train.weight_decay: 0.0
    train.gates_lr_scale: 0.1
  - {<<: *plain, model.mix: concat, model.input_dropout: 0.3, train.weight_decay: 5.0e-4}
  - {<<: *plain, model.dropout: 0.7, model.head: false, train.gates_lr_scale: 1.0}
