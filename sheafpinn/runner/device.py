"""The device, and the process-wide settings under which every model runs alike."""

import ctypes
import platform
import re
from functools import cache

import torch

from sheafpinn.errors import InputError

# Options of glibc's `mallopt`, and the bytes of the largest tensor whose pages it keeps.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_LARGEST_KEPT = 2**25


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
    # Keep freed tensors' pages: faulting them in again costs more than a sparse product.
    _set_allocator(_TRIM_THRESHOLD, 2**29)
    _set_allocator(_MMAP_THRESHOLD, _LARGEST_KEPT)


def favour_memory(wanted: bool) -> None:
    """Kept pages fragment, and double what a deep network needs. Freeing them costs a tenth."""
    _set_allocator(_MMAP_THRESHOLD, _LARGEST_KEPT // 8 if wanted else _LARGEST_KEPT)


def _set_allocator(option: int, size: int) -> None:
    if libc := _glibc():
        libc.mallopt(option, size)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
