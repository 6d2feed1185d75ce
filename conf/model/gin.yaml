name: gin
_target_: sheafpinn.models.baselines.Gin
num_layers: 2
