defaults:
  - override /diffusion@_global_.diffusion: pinn

name: pinn_afm
_target_: sheafpinn.models.sheaf.SheafNetwork
