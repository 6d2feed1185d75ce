"""Compilation of numba kernels: cached on disk, announced, and on torch's thread count."""

import logging
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
import torch
from numba.core import event

from sheafpinn.digest import PACKAGE_DIR, source_digest
from sheafpinn.internals import without_reference_counts

log = logging.getLogger(__name__)

# Everything but the no-NaN and no-infinity assumptions, so that a divergence stays visible.
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
# Waking another thread costs as much as this many multiply-adds.
_WAKING_WORK = 150_000
# For functions that kernels call. They allocate nothing, so reference counting is dead weight.
inlined = numba.njit(
    forceinline=True, fastmath=FAST_MATH, error_model="numpy", **without_reference_counts()
)


@cache
def compile_kernel(function: Any, variant: str, parallel: bool = False) -> Callable[..., Any]:
    """`function` compiled for one set of argument types, which `variant` names.

    Each variant has a cache file of its own. numba numbers the signatures within a file without
    a lock, so parallel jobs that compile different ones could load each other's code.
    """
    if parallel:
        _start_threads()
    options = {"parallel": parallel, "fastmath": FAST_MATH, "nogil": True}
    return _compiled(function, f"{function.__name__.strip('_')}_{variant}", numba.njit, **options)


def compile_callback(function: Any, name: str, signature: Any) -> Any:
    """`function` as a C function, in a cache file of its own. Keep it while it is in use."""
    return _compiled(function, name, numba.cfunc, signature, fastmath=FAST_MATH)


def _compiled(function: Any, name: str, decorator: Any, *arguments: Any, **options: Any) -> Any:
    clone = FunctionType(function.__code__, function.__globals__, name, None, function.__closure__)
    clone.__qualname__ = f"{name}_{_sources_digest()}"
    try:
        return decorator(*arguments, cache=True, error_model="numpy", **options)(clone)
    except RuntimeError:  # numba has found no folder that it can write to
        return decorator(*arguments, error_model="numpy", **options)(clone)


@cache
def _sources_digest() -> str:
    """numba's cache watches the file that defines a kernel, but none of those that it calls."""
    return source_digest((PACKAGE_DIR / "kernels").rglob("*.py"))


class _Announcer(event.Listener):
    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"].py_func
        if function.__qualname__.endswith(_sources_digest()):
            log.info("Compiling the CPU kernel %s", function.__name__)

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def use_threads(work: int) -> int:
    """How many threads a parallel kernel of about `work` multiply-adds should use."""
    wanted = min(work // _WAKING_WORK, torch.get_num_threads())
    if wanted < 2 or (threads := min(wanted, _start_threads())) < 2:
        return 1
    numba.set_num_threads(threads)
    return threads


@cache
def _start_threads() -> int:
    # numba binds to the OpenMP runtime that torch has loaded, so the two share one pool of
    # threads. Starting it overwrites that runtime's thread count, which torch relies on.
    torch_threads = torch.get_num_threads()
    numba.get_num_threads()
    torch.set_num_threads(torch_threads)
    return numba.config.NUMBA_NUM_THREADS
