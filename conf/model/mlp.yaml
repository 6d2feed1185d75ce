name: mlp
_target_: sheafpinn.models.baselines.Mlp
