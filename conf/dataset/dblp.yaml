name: dblp
_target_: sheafpinn.data.pyg.read_pyg
source: DBLP
