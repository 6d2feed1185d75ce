name: imdb
_target_: sheafpinn.data.pyg.read_pyg
source: IMDB
