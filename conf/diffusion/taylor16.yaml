name: taylor16
_target_: sheafpinn.solvers.taylor.Taylor16
