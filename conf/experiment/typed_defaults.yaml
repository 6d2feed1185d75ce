name: typed_defaults
_target_: sheafpinn.experiments.studies.sheaves.run
table: typed_defaults
title: The untuned defaults for typed graphs
note: >-
  Each model has the preset that your own files would get: it trains a few networks and keeps the
  best on validation. The training time is that of them all, and the other figures are the kept one's.
runs: 3
seconds: 0.2
graphs:
  treebank:
    dataset: treebank
    keys: &untuned [preset=typed]
    rows: &models
      pinn_afm: []
      rgcn: [model=rgcn]
      gcn: [model=gcn]
  dblp: {dataset: dblp, keys: *untuned, rows: *models}
  imdb: {dataset: imdb, keys: *untuned, rows: *models}
  aifb: {dataset: aifb, keys: *untuned, rows: *models}
  chameleon: {dataset: chameleon, keys: [preset=typed, dataset.directed=true], rows: *models}
refuses: [dataset, model, diffusion, dataset.directed, preset]
quick:
  graphs:
    synthetic: {dataset: synthetic, keys: *untuned, rows: *models}
  dataset.num_nodes: 60
  train.epochs: 2
  runs: 1
  seconds: 0.01
