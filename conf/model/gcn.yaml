name: gcn
_target_: sheafpinn.models.baselines.Gcn
num_layers: 2
