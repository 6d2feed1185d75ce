name: sage
_target_: sheafpinn.models.baselines.Sage
num_layers: 2
