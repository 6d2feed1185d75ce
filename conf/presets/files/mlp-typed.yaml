# For edges with direction or attributes. The backbone that rgcn's search chose.
format_version: 1
applies_to: {level: node, has_edge_kinds: true}
reason: the nodes are labelled, and the edges have direction, types or attributes
settings:
  model.activation: gelu
  model.dropout: 0.2
  model.feed_forward: true
  model.hidden_channels: 64
  model.input_dropout: 0.3
  model.norm: layer
  model.num_layers: 5
  model.residual: true
  train.epochs: 120
  train.label_smoothing: 0.1
  train.lr: 0.03
  train.maps_lr_scale: 0.03
  train.optimizer: soap
  train.schedule: trapezoid
  train.validate_every: 4
  train.weight_decay: 0.0
