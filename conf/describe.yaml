# It takes the keys of `train`, so that one command line serves both.
defaults:
  - train
  - _self_
