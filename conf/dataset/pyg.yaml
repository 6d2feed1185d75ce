# Any data set of PyTorch Geometric; see docs/data.md.
name: ${.source}
_target_: sheafpinn.data.pyg.read_pyg
source: null # a class of torch_geometric.datasets, as in KarateClub or Amazon/Photo
options: {} # the class's other arguments, as in dataset.options.cleaned=true
task: auto # or classification, multilabel, regression
metric: null # by default the task's own
directed: null # by default true if over 1% of the edges have no reverse
merge_reverses: true # a relation that only repeats another from its far end joins it
overlap: refuse # or trim, which keeps a node that several parts share in the first
seed: 0 # of a generated set
