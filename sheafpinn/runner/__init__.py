"""From a Hydra config to a finished run."""
