name: gat
_target_: sheafpinn.models.baselines.Gat
num_layers: 2
