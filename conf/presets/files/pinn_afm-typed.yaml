# For edges with direction or attributes. Chosen on a treebank's validation nodes.
format_version: 1
applies_to: {level: node, has_edge_kinds: true}
reason: the nodes are labelled, and the edges have direction, types or attributes
settings:
  model.activation: gelu
  model.afm: 3.0
  model.afm_degree: 2
  model.detach_maps: false
  model.dropout: 0.4
  model.feed_forward: true
  model.hidden_channels: 96
  model.input_dropout: 0.2
  model.lift: 128
  model.maps: general
  model.maps_see_nodes: false
  model.mix: concat
  model.norm: layer
  model.num_layers: 5
  model.residual: true
  model.skip: 1.0
  model.stalk_dim: 4
  model.t: 1.0
  train.epochs: 120
  train.label_smoothing: 0.1
  train.lr: 0.02
  train.maps_lr_scale: 0.03
  train.optimizer: soap
  train.schedule: trapezoid
  train.validate_every: 4
  train.weight_decay: 0.0
