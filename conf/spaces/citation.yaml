# Neighbours tend to share a label, and labels are few: long diffusion and heavy regularisation.
settings:
  model.dropout: [0.3, 0.5, 0.6, 0.7]
  model.input_dropout: [0.5, 0.7, 0.8]
  model.node_dropout: [0.0, 0.3, 0.5]
  model.feature_norm: [l2]
  model.t: [4, 6, 10]
  model.maps: [diagonal, identity]
  model.afm: [0.1, 0.3]
  model.skip: [0.0, 0.1, 0.3]
  train.weight_decay: [5.0e-4, 1.0e-3, 2.0e-3]
  train.maps_lr_scale: [0.01]
  train.gates_lr_scale: [0.1]
  train.consistency: [0.5, 1.0, 2.0]

starts:
  - &long
    model.dropout: 0.6
    model.input_dropout: 0.7
    model.node_dropout: 0.3
    model.t: 10
    model.afm: 0.1
    train.weight_decay: 1.0e-3
    train.consistency: 1.0
  - {<<: *long, model.t: 6, model.input_dropout: 0.5, model.skip: 0.3, train.consistency: 2.0}
  - {<<: *long, model.dropout: 0.5, model.maps: identity, train.weight_decay: 5.0e-4}
