name: none
_target_: sheafpinn.solvers.none.NoDiffusion
