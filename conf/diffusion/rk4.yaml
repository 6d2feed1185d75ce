name: rk4
_target_: sheafpinn.solvers.ode.RungeKutta4
step_size: null  # null: 1 / ‖L‖
adjoint: false
