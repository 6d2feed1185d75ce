name: pinn
_target_: sheafpinn.solvers.krylov_pinn.KrylovPinn
