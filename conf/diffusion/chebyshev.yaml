name: chebyshev
_target_: sheafpinn.solvers.chebyshev.Chebyshev
