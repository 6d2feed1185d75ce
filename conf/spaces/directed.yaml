# Edges have a direction and no type (the Wikipedia graphs). What matters most is whom a node hears.
settings:
  model.hidden_channels: [64, 128]
  model.num_layers: [2, 3, 4, 5]
  model.dropout: [0.0, 0.2, 0.5]
  model.input_dropout: [0.0, 0.3]
  model.unit_rows: [true, false]
  model.readout: [max]
  model.encoder_activation: [false]
  model.maps: [roles]
  model.listen: [targets, both]
  model.degree_norm: [symmetric, quarter]
  model.role_spread: [null, 0.3]
  model.t: [0.02, 0.4]
  model.afm: [1.0]
  model.afm_degree: [1, 3]
  model.skip: [0.0, 1.0]
  model.self_loops: [0]
  model.root: [false, true]
  model.bases: [0, 1]
  train.epochs: [500]
  train.patience: [120]
  train.validate_every: [4]
  train.lr: [0.005, 0.01, 0.02]
  train.weight_decay: [0.0, 5.0e-4, 5.0e-3]
  train.average: [0.0, 0.9]

starts:
  # Dir-GNN's published settings for Squirrel, and then for Chameleon.
  - &published
    model.hidden_channels: 128
    model.num_layers: 4
    model.dropout: 0.0
    model.input_dropout: 0.0
    model.unit_rows: true
    model.listen: targets
    model.degree_norm: quarter
    model.role_spread: null
    model.t: 0.02
    model.afm_degree: 1
    model.skip: 0.0
    model.root: false
    model.bases: 0
    train.lr: 0.01
    train.weight_decay: 0.0
    train.average: 0.0
  - {<<: *published, model.num_layers: 5, train.lr: 0.005, model.degree_norm: symmetric}
  - &near_identity
    <<: *published
    model.role_spread: 0.3
    model.t: 0.4
    model.afm_degree: 3
    train.average: 0.9
  - &regularised
    <<: *near_identity
    model.hidden_channels: 64
    model.num_layers: 2
    model.dropout: 0.5
    model.input_dropout: 0.3
    model.unit_rows: false
    model.listen: both
    model.degree_norm: symmetric
    model.bases: 1
    train.weight_decay: 5.0e-4
  - {<<: *regularised, model.listen: targets, model.skip: 1.0, model.root: true}

models:
  gcn:
    settings:
      model.self_loops: [false, true]
