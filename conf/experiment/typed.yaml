name: typed
_target_: sheafpinn.experiments.studies.sheaves.run
table: typed
title: Directed, typed and heterogeneous graphs
note: >-
  On each graph the four models have presets from equally many trials, and gcn a second search on
  chameleon and squirrel. The exception is aifb, whose 28 validation nodes cannot guide a search:
  there each has its default for typed graphs. The row identity maps is pinn_afm's preset with
  model.maps=identity, and is not tuned again. Duplicate nodes inflate every score on chameleon and
  squirrel; the filtered sets have none.
runs: 10
seconds: 0.2
graphs:
  chameleon:
    dataset: chameleon
    keys: &directed [dataset.directed=true]
    rows: &models
      pinn_afm: []
      identity maps: [model.maps=identity]
      rgcn: [model=rgcn]
      dir_gnn: [model=dir_gnn]
      gcn: [model=gcn]
  chameleon_filtered: {dataset: chameleon_filtered, keys: *directed, rows: *models}
  squirrel: {dataset: squirrel, keys: *directed, rows: *models}
  squirrel_filtered: {dataset: squirrel_filtered, keys: *directed, rows: *models}
  dblp: {dataset: dblp, rows: *models, runs: 5}
  imdb: {dataset: imdb, rows: *models}
  aifb: {dataset: aifb, rows: *models, runs: 5}
  treebank: {dataset: treebank, rows: *models, runs: 5}
refuses: [dataset, model, diffusion, dataset.directed]
quick:
  graphs:
    synthetic: {dataset: synthetic, keys: [model.num_layers=1], sheaf_keys: [model.maps=roles], rows: *models}
  dataset.num_nodes: 60
  train.epochs: 2
  runs: 1
  seconds: 0.01
