"""Dropout. On the CPU, torch's own would dominate an epoch."""

import torch
from torch import Tensor

from sheafpinn.internals import is_transformed
from sheafpinn.kernels.ops.dropout import seeded_dropout


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    if not (training and rate):
        return x
    if not x.is_cpu or x.element_size() < 4 or torch.compiler.is_compiling() or is_transformed():
        return torch.nn.functional.dropout(x, rate)
    return seeded_dropout(x, torch.randint(2**62, (), device="cpu"), rate)
