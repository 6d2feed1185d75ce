# Your own graph; see docs/own-graph.md. Give nodes and edges, or path.
name: files
_target_: sheafpinn.data.files.read.read_files
nodes: null # table of ids, labels, an optional split column and features
edges: null # table of node pairs
features: null # optional table: one row a node, or node,feature,value rows
path: null # one .npz archive instead of the tables
label: null # column to predict; by default label, class, target or y
id: null # by default the column named id, or else the first
numeric: [] # columns whose kind should not be inferred
categorical: []
ignore: []
decimal: null # point or comma, where numbers such as 1,234 are ambiguous
positions: 32 # coordinates derived for a graph without features
metric: accuracy # or roc_auc, for two classes
