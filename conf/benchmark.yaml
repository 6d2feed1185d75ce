defaults:
  - train
  - experiment: null
  - _self_

# Shrink the experiment to a check of a few seconds, on generated data.
quick: false
