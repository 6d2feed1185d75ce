defaults:
  - override /diffusion@_global_.diffusion: chebyshev

name: bunn
_target_: sheafpinn.models.bunn.BundleNetwork
feature_norm: l2
encoder_activation: false
