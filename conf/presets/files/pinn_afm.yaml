# For a graph of unknown kind: the undiffused state and AFM get weights of their own, so the model
# can lean on the node itself where neighbours mislead. Chosen on validation scores.
format_version: 1
reason: it is the default for files
settings:
  model.afm: 1.0
  model.mix: concat
  model.skip: 1.0
  model.t: 2.0
  train.weight_decay: 0.01
