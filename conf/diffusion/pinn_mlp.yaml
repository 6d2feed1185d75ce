name: pinn_mlp
_target_: sheafpinn.solvers.mlp_pinn.MlpPinn
