# Nodes have types, and labels are few (DBLP, IMDB): a narrow network, strongly regularised.
settings:
  model.hidden_channels: [32, 64]
  model.num_layers: [2, 3, 4]
  model.dropout: [0.3, 0.5]
  model.input_dropout: [0.1, 0.25, 0.5]
  model.feature_norm: [none, l2]
  model.activation: [relu, none]
  model.encoder_activation: [false]
  model.head: [true]
  model.maps: [roles]
  model.role_spread: [0.03, 0.1]
  model.degree_norm: [mean, symmetric]
  model.t: [2.0, 4.0]
  model.afm: [0.0, 1.0]
  model.skip: [0.0]
  model.self_loops: [0]
  model.root: [false, true]
  model.bases: [0, 2, 4]
  train.epochs: [150]
  train.patience: [50]
  train.validate_every: [2]
  train.weight_decay: [2.0e-4, 1.0e-3, 3.0e-3, 1.0e-2]
  train.label_smoothing: [0.0, 0.2]
  train.average: [0.0, 0.9]
  train.consistency: [0.0, 1.0]
  train.consistency_warmup: [50]

starts:
  - &shallow
    model.hidden_channels: 32
    model.num_layers: 3
    model.dropout: 0.5
    model.input_dropout: 0.25
    model.feature_norm: l2
    model.activation: relu
    model.role_spread: 0.1
    model.degree_norm: mean
    model.t: 2.0
    model.afm: 1.0
    model.root: false
    model.bases: 4
    train.weight_decay: 3.0e-3
    train.label_smoothing: 0.0
    train.average: 0.9
    train.consistency: 0.0
  - {<<: *shallow, train.label_smoothing: 0.2, train.consistency: 1.0, model.bases: 0}
  - {<<: *shallow, model.afm: 0.0, model.t: 4.0, model.num_layers: 2, model.root: true}
  - <<: *shallow
    model.activation: none
    model.afm: 0.0
    model.degree_norm: symmetric
    model.feature_norm: none
    train.weight_decay: 1.0e-2
  - {<<: *shallow, model.activation: none, model.afm: 0.0, model.hidden_channels: 64, train.consistency: 1.0}

# Layers whose matrices do not start at the identity collapse under that much weight decay.
models:
  gcn:
    settings:
      model.self_loops: [true, false]
    starts: &rivals
      - &light
        <<: *shallow
        model.root: true
        model.self_loops: true
        train.weight_decay: 1.0e-3
      - {<<: *light, model.num_layers: 2, train.weight_decay: 3.0e-3}
      - {<<: *light, model.hidden_channels: 64, train.weight_decay: 2.0e-4, model.root: false}
      - {<<: *light, model.num_layers: 2, model.feature_norm: none, model.bases: 0}
      - {<<: *light, train.label_smoothing: 0.2, train.consistency: 1.0, model.bases: 2}
  rgcn: {starts: *rivals}
  dir_gnn: {starts: *rivals}
