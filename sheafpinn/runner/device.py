"""The device, and the process-wide settings under which every model runs alike."""

import ctypes
import platform
import re
from functools import cache

import torch

from sheafpinn.errors import InputError


def resolve_device(name: str) -> torch.device:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise InputError(f"Unknown device '{name}'. Choose from: auto, cpu, cuda, cuda:N, mps")
    if name == "auto":
        # Never MPS: its gather path has not been shown to beat the fused CPU kernel.
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    found = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": torch.mps.device_count()}
    if (device.index or 0) >= found[device.type]:
        raise InputError(
            f"device={name} is not available: torch {torch.__version__} sees "
            f"{found[device.type]} {device.type} devices. Use device=cpu or device=auto."
        )
    return device


@cache
def tune_process() -> None:
    # Weight decay drives unused weights into the subnormal range, where arithmetic is slow.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Keep freed tensors' pages: faulting them in again costs more than a sparse product.
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**29)
        libc.mallopt(mmap_threshold, 2**25)
