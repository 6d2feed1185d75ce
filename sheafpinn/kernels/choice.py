"""The one place where a device's kernels are chosen."""

import logging
from functools import cache
from importlib import import_module
from typing import Any, Literal, get_args

import torch

from sheafpinn.errors import InputError
from sheafpinn.kernels.dry_run import is_dry_run

log = logging.getLogger(__name__)

Kernel = Literal["fused", "triton", "torch"]
_MODULES = {"fused": "cpu.primitives", "triton": "triton.checked", "torch": "reference"}


def choose_kernel(device: torch.device, wanted: Kernel | None = None) -> Kernel:
    """`wanted` if it can run on `device`. By default numba on a CPU and Triton on CUDA."""
    if wanted is None:
        if device.type == "cuda" and _has_triton():
            return "triton"
        return "fused" if device.type == "cpu" else "torch"
    if wanted not in _MODULES:
        raise InputError(f"Unknown kernel {wanted!r}. Choose from: {', '.join(get_args(Kernel))}.")
    if wanted == "fused" and device.type != "cpu":
        raise InputError(f"kernel=fused runs on the CPU, not on {device}.")
    if wanted == "triton" and not _has_triton():
        raise InputError("kernel=triton needs Triton: pip install triton.")
    has_a_way = device.type == "cuda" or is_dry_run()
    if wanted == "triton" and not has_a_way and not primitives("triton").INTERPRETED:
        raise InputError(f"kernel=triton needs CUDA, or TRITON_INTERPRET=1 to run on {device}.")
    return wanted


def kernel_that_ran(kernel: str) -> str:
    """Plain torch takes over from Triton once one of its kernels has failed its check."""
    return "torch" if kernel == "triton" and primitives(kernel).failures else kernel


@cache
def primitives(kernel: str) -> Any:
    return import_module(f"sheafpinn.kernels.{_MODULES[kernel]}")


@cache
def _has_triton() -> bool:
    try:
        primitives("triton")
    except Exception as error:  # a Triton that is too old fails in its own ways
        log.warning("Triton cannot be loaded (%s), so plain torch runs instead", error)
        return False
    return True
