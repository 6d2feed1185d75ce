name: dopri5
_target_: sheafpinn.solvers.ode.Dopri5
tolerance: 1.0e-6
adjoint: false
