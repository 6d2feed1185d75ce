"""The machine and the software that produced a result."""

import platform
from functools import cache
from importlib.metadata import version

import cpuinfo
import torch

from sheafpinn.version import __version__


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return _processor() if device.type == "cpu" else f"{_processor()} ({device.type})"


def describe_machine(device: torch.device) -> str:
    threads = torch.get_num_threads()
    return f"{hardware(device)}, {threads} thread{'s' * (threads > 1)}, torch {torch.__version__}"


@cache
def package_versions() -> dict[str, str]:
    names = ("torch", "torch-geometric", "numba", "numpy", "scipy")
    own = {"sheafpinn": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in names}


@cache
def _processor() -> str:
    return cpuinfo.get_cpu_info().get("brand_raw") or platform.machine()
