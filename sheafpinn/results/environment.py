"""The machine and the software that produced a result."""

import platform
import re
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import torch

from sheafpinn.version import __version__

# Each of these can change a run's result.
_LIBRARIES = (
    *("torch", "torch-geometric", "numba", "numpy", "scipy"),
    *("torchdiffeq", "triton"),
)


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return _processor() if device.type == "cpu" else f"{_processor()} ({device.type})"


def describe_machine(device: torch.device) -> str:
    threads = torch.get_num_threads()
    noun = "threads" if threads > 1 else "thread"
    return f"{hardware(device)}, {threads} {noun}, torch {torch.__version__}"


@cache
def package_versions() -> dict[str, str]:
    versions = {"sheafpinn": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


@cache
def _processor() -> str:
    # cpuinfo gives the same name, but starts a second Python to find it.
    with suppress(OSError):
        if found := re.search(rb"model name\s*: *(.+)", Path("/proc/cpuinfo").read_bytes()):
            return found[1].decode().strip()
    import cpuinfo

    return cpuinfo.get_cpu_info().get("brand_raw") or platform.machine()
