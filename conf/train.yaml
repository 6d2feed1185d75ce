# `sheafpinn train --cfg job` prints every setting, with the defaults of the Python targets.
defaults:
  # First, so that a user's own config can set these keys too.
  - _self_
  - dataset: synthetic
  - diffusion: pinn
  - model: pinn_afm
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# Of the weights and of dropout.
seed: 0
# Which of the data set's splits to use.
split: 0
train: {}
# auto: the shipped preset of this data set and model, if any. typed: the untuned one for typed
# graphs. Or none, or a file's path.
preset: auto
# auto: CUDA if there is one, else the CPU. Or cpu, cuda, cuda:N, mps.
device: auto
# null: fused on a CPU, triton on CUDA, else torch.
kernel: null
# Record work once and replay it. null: on CUDA, for the packaged models.
replay: null
# Runs of a sweep, an experiment or a trial that train at once. null: 8 on CUDA, else 1.
side_by_side: null
# Processes for a sweep or a search. all: one for each GPU, or else for each core.
workers: 1
# Also log each run to tensorboard or wandb.
tracker: null
# Repeat runs that a sweep or experiment would skip as finished.
force: false
# null: $SHEAFPINN_DATA, else the user's cache folder.
data_dir: null
# Where runs, tables and figures are written.
output_dir: outputs
