name: aifb
_target_: sheafpinn.data.pyg.read_pyg
source: Entities/AIFB
