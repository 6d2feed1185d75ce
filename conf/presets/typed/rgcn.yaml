# The counterparts of pinn_afm's candidates.
format_version: 1
applies_to: {level: node, has_edge_kinds: true}
reason: the nodes are labelled, and the graph has direction, types or edge attributes
settings: {}
candidates:
  - name: bases
    applies_to: {has_many_labels: false}
    settings:
      model.hidden_channels: 32
      model.num_layers: 2
      model.bases: 4
      model.encoder_activation: false
      model.feature_norm: l2
      model.input_dropout: 0.25
      train.epochs: 200
      train.patience: 40
      train.validate_every: 2
      train.weight_decay: 0.003

  - name: shallow
    applies_to: {has_many_labels: false, has_types: true}
    settings:
      model.hidden_channels: 32
      model.num_layers: 3
      model.encoder_activation: false
      model.feature_norm: l2
      model.input_dropout: 0.25
      train.epochs: 200
      train.patience: 40
      train.validate_every: 2
      train.weight_decay: 0.003

  - name: residual
    applies_to: {has_many_labels: false}
    settings: &residual
      model.hidden_channels: 32
      model.num_layers: 3
      model.residual: true
      model.feed_forward: true
      model.norm: layer
      model.activation: gelu
      model.dropout: 0.3
      model.input_dropout: 0.2
      train.epochs: 60
      train.validate_every: 3
      train.optimizer: soap
      train.schedule: trapezoid
      train.lr: 0.04
      train.weight_decay: 0.0
      train.label_smoothing: 0.1

  - name: deep
    applies_to: {has_many_labels: true}
    settings:
      <<: *residual
      model.num_layers: 5
      model.hidden_channels: 64
      model.dropout: 0.2
      model.input_dropout: 0.3
      train.epochs: 120
      train.validate_every: 4
      train.lr: 0.03
