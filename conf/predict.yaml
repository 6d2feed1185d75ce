# Without `dataset` and `diffusion`, the run's own graph and solver are used.
defaults:
  - dataset: null
  - diffusion: null
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# The folder of a finished run, or its checkpoint.pt.
run: null
# auto: CUDA if there is one, else the CPU. Or cpu, cuda, cuda:N, mps.
device: auto
# null: fused on a CPU, triton on CUDA, else torch.
kernel: null
# Taken so that one set of keys serves every command. A single pass is always eager.
replay: null
# null: $SHEAFPINN_DATA, else the user's cache folder.
data_dir: null
# Predictions are written to a new folder under it.
output_dir: outputs
