# Your own graph; see docs/own-graph.md. Give nodes and edges, or path.
name: files
_target_: sheafpinn.data.files.read.read_files
nodes: null # table of ids, labels, an optional split column and features
edges: null # table of node pairs, or an adjacency matrix (.mtx, .npz, .npy)
features: null # optional: a row a node, node,feature,value rows, JSON lists or a matrix
path: null # one .graphml, .gml, .gexf, .npz or .mat file instead of the tables
label: null # column to predict, or a list of them; by default label, class, target or y
task: auto # or classification, multilabel, regression
graph: auto # column that groups nodes into labelled graphs; auto takes one named graph, null none
id: null # by default the column named id, or else the first
unlabelled: null # values that mean no label; by default -1, ?, N/A and the like
ends: [] # the two columns of an edge's ends, where their names and values leave a doubt
directed: null # true keeps each edge's direction; by default what the file declares, else false
weight: auto # column of edge weights; auto takes one named weight, null none
edge_type: auto # column of edge types; auto takes one named type or relation, null none
edge_features: null # list of edge columns to use; the first of categories is the type
node_type: auto # column of node types; auto takes one named node_type, null none
merge_reverses: true # a relation that only repeats another from its far end joins it
numeric: [] # columns whose kind should not be inferred
categorical: []
ignore: []
decimal: null # point or comma, where numbers such as 1,234 are ambiguous
date_order: null # dmy or mdy, where dates such as 01/02/2024 are ambiguous
positions: 32 # coordinates derived for a graph without features
metric: null # by default the task's own; see docs/tasks.md
