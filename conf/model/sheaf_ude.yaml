defaults:
  - override /diffusion@_global_.diffusion: chebyshev

name: sheaf_ude
_target_: sheafpinn.models.ode_sheaf.SheafUde
# The equation alone: no AFM branch and no undiffused path.
afm: 0.0
skip: 0.0
# Chosen on Cora's validation nodes.
t: 6.0
hidden_channels: 32
encoder_activation: false
input_dropout: 0.8
node_dropout: 0.5
dropout: 0.3
