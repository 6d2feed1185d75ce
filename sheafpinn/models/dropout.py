"""Dropout that spends 16 random bits on an entry. torch's own dominates an epoch on the CPU."""

import torch
from torch import Tensor

_LEVELS = 2**16


def dropout_scales(like: Tensor, rate: float) -> Tensor:
    """0 with probability `rate` and 1/(1 − rate) otherwise, in the shape of `like`."""
    if not like.is_cpu:
        return torch.nn.functional.dropout(torch.ones_like(like), rate)
    words = torch.empty(like.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    dropped = min(round(rate * _LEVELS), _LEVELS - 1)
    draws = words.view(torch.int16)[: like.numel()].view(like.shape).to(like.dtype)
    return draws.ge_(dropped - _LEVELS // 2).mul_(_LEVELS / (_LEVELS - dropped))


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    return x * dropout_scales(x, rate) if training and rate else x
