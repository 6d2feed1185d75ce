name: sheaves
_target_: sheafpinn.experiments.studies.sheaves.run
table: sheaves
title: When do restriction maps matter?
note: >-
  Bipartite: the two sides are the classes, features overlap, d = 1, and pinn_afm diffuses alone.
  Rotations: eight classes on a circle, with an edge's type standing for a step round it. Treebank:
  a residual network of three layers, set by hand on split 0's validation nodes, which are test nodes
  in other splits too. Rows that are not named after a model are pinn_afm.
runs: 5
seconds: 0.5
graphs:
  bipartite:
    dataset: synthetic
    keys: [dataset.typed=false, dataset.num_classes=2, dataset.homophily=0, dataset.num_nodes=400,
           dataset.num_features=2, dataset.signal=0.35, model.hidden_channels=8, model.dropout=0,
           model.input_dropout=0, model.encoder_activation=false, train.epochs=300,
           train.patience=300, train.weight_decay=0, train.maps_lr_scale=1]
    sheaf_keys: [model.stalk_dim=1, model.t=20, model.afm=0, model.skip=0]
    rows:
      identity maps: [model.maps=identity]
      diagonal maps: []
      diagonal, default rate and decay: [train.maps_lr_scale=0.1, train.weight_decay=5e-4]
      nsd: [model=nsd, model.stalk_dim=1, model.num_layers=1, model.repeats=8]
      gcn: [model=gcn]
      mlp: [model=mlp]
  rotations:
    dataset: synthetic
    keys: [dataset.num_classes=8, dataset.homophily=0.125, dataset.edges_per_node=2,
           dataset.signal=1, train.epochs=200]
    rows:
      identity maps: [model.maps=identity]
      diagonal maps: []
      orthogonal maps: [model.maps=orthogonal]
      general maps: [model.maps=general]
      transport maps: [model.maps=transport]
      orthogonal, seeing nodes: [model.maps=orthogonal, model.edge_dim=0, model.directed=false]
      orthogonal, seeing type: [model.maps=orthogonal, model.directed=false, model.maps_see_nodes=false]
      orthogonal, seeing direction and type: [model.maps=orthogonal, model.maps_see_nodes=false]
      nsd: [model=nsd]
      rgcn: [model=rgcn]
      dir_gnn: [model=dir_gnn]
      gcn: [model=gcn]
      mlp: [model=mlp]
  treebank:
    dataset: treebank
    keys: [preset=none, model.hidden_channels=64, model.num_layers=3, model.dropout=0.2,
           model.input_dropout=0.2, model.residual=true, model.feed_forward=true, model.norm=layer,
           model.activation=gelu, train.lr=0.02, train.epochs=60, train.optimizer=soap,
           train.schedule=trapezoid, train.label_smoothing=0.1, train.weight_decay=0,
           train.validate_every=4, train.maps_lr_scale=0.03]
    sheaf_keys: [model.maps=general, model.stalk_dim=4, model.maps_see_nodes=false,
                 model.detach_maps=false, model.mix=concat, model.t=1, model.afm=3,
                 model.afm_degree=2, model.skip=1]
    rows:
      identity maps: [model.maps=identity]
      diagonal, seeing direction and type: [model.maps=diagonal]
      orthogonal, seeing direction and type: [model.maps=orthogonal]
      general, seeing direction and type: []
      general, seeing nodes: [model.maps_see_nodes=true, model.edge_dim=0, model.directed=false]
      general, seeing direction: [model.edge_dim=0]
      general, seeing all three: [model.maps_see_nodes=true]
      rgcn: [model=rgcn]
      gcn: [model=gcn, model.root=true]
      mlp: [model=mlp]
refuses: [dataset, model, diffusion]
quick:
  only: [bipartite, rotations]
  dataset.num_nodes: 60
  train.epochs: 2
  runs: 1
  seconds: 0.01
