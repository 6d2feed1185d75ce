defaults:
  - override /diffusion@_global_.diffusion: taylor16

name: taylor16_afm
_target_: sheafpinn.models.sheaf.SheafNetwork
preset_of: pinn_afm
