name: svr
_target_: sheafpinn.solvers.svr.Svr
