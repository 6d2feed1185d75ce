defaults:
  - override /diffusion@_global_.diffusion: chebyshev

name: bunn_taylor16
_target_: sheafpinn.models.bunn.BundleNetwork
bundle_dim: 64
rotation: taylor16
feature_norm: l2
encoder_activation: false
