defaults:
  - train
  - _self_

preset: none
tune: {}
