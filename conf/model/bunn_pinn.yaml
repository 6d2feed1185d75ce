defaults:
  - override /diffusion@_global_.diffusion: chebyshev

name: bunn_pinn
_target_: sheafpinn.models.bunn.BundleNetwork
bundle_dim: 64
rotation: film_pinn
feature_norm: l2
encoder_activation: false
