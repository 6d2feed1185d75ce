defaults:
  - override /diffusion@_global_.diffusion: svr

name: svr_afm
_target_: sheafpinn.models.sheaf.SheafNetwork
preset_of: pinn_afm
