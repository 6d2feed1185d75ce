name: euler
_target_: sheafpinn.solvers.ode.Euler
step_size: null  # null: 0.25 / ‖L‖
adjoint: false
