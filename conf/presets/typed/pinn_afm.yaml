# No one network suits every typed graph, so a run trains those that apply and keeps the best on
# validation. They were chosen by hand on validation scores; see docs/sheaves.md.
format_version: 1
applies_to: {level: node, has_edge_kinds: true}
reason: the nodes are labelled, and the graph has direction, types or edge attributes
settings:
  model.recompute_above: 250000
candidates:
  # Neighbours are alike, whatever joins them.
  - name: plain
    applies_to: {has_many_labels: false}
    settings:
      model.maps: identity
      model.mix: project
      model.hidden_channels: 32
      model.feature_norm: l2
      train.epochs: 200
      train.patience: 40
      train.validate_every: 2

  # Labels are few, so the roles' matrices stay near the identity and diffusion does the work.
  - name: shallow
    applies_to: {has_many_labels: false, has_types: true, suits_roles: true}
    settings:
      model.maps: roles
      model.role_spread: 0.1
      model.degree_norm: mean
      model.hidden_channels: 32
      model.num_layers: 3
      model.head: true
      model.encoder_activation: false
      model.feature_norm: l2
      model.dropout: 0.4
      model.input_dropout: 0.25
      model.t: 2.0
      model.afm: 0.0
      model.skip: 0.0
      model.self_loops: 0.0
      train.epochs: 90
      train.patience: 30
      train.validate_every: 3
      train.weight_decay: 0.003

  # A node is known by what it links to, and never hears itself.
  - name: one-way
    applies_to: {directed: true, has_types: false, suits_roles: true}
    settings:
      model.maps: roles
      model.listen: targets
      model.degree_norm: quarter
      model.num_layers: 3
      model.unit_rows: true
      model.readout: max
      model.encoder_activation: false
      model.dropout: 0.0
      model.input_dropout: 0.0
      model.t: 0.02
      model.afm: 1.0
      model.afm_degree: 1
      model.skip: 0.0
      model.self_loops: 0.0
      train.epochs: 240
      train.patience: 60
      train.validate_every: 4
      train.weight_decay: 0.0

  # Each role says something of its own, and so does the node.
  - name: residual
    applies_to: {has_many_labels: false, suits_roles: true}
    settings: &residual_roles
      <<: &residual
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
      model.maps: roles
      model.degree_norm: mean
      model.t: 0.02
      model.afm: 5.0
      model.afm_degree: 1
      model.skip: 3.0
      model.self_loops: 0.0
      train.gates_lr_scale: 0.3

  # Learned maps see attributes, and cost the same however many types there are.
  - name: residual
    applies_to: {has_many_labels: false, suits_roles: false}
    settings: &residual_maps
      <<: *residual
      model.num_layers: 2
      model.maps: general
      model.stalk_dim: 4
      model.maps_see_nodes: false
      model.detach_maps: false
      model.mix: concat
      model.t: 0.15
      model.afm: 3.0
      model.afm_degree: 2
      model.skip: 1.0
      model.self_loops: 0.3
      train.maps_lr_scale: 0.2

  - name: deep
    applies_to: {has_many_labels: true, is_dense: false}
    settings:
      <<: *residual_maps
      model.hidden_channels: 64
      model.num_layers: 5
      model.norm: batch
      model.dropout: 0.35
      model.t: 0.4
      train.epochs: 120
      train.validate_every: 10
      train.lr: 0.035

  # Where nodes have many neighbours, fewer layers reach as far.
  - name: wide
    applies_to: {has_many_labels: true, is_dense: true, suits_roles: true}
    settings:
      <<: *residual_roles
      model.hidden_channels: 64
      train.epochs: 120
      train.validate_every: 10
  - name: wide
    applies_to: {has_many_labels: true, is_dense: true, suits_roles: false}
    settings:
      <<: *residual_maps
      model.hidden_channels: 64
      train.epochs: 100
      train.validate_every: 10
