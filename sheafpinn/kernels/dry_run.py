"""Triton's launches can be listed in place of being run, which needs no card."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_listed: ContextVar[list[str] | None] = ContextVar("listed", default=None)


@contextmanager
def dry_run(names: list[str]) -> Iterator[None]:
    """Inside, a launch only adds its kernel's name to `names`, so results mean nothing."""
    token = _listed.set(names)
    try:
        yield
    finally:
        _listed.reset(token)


def is_dry_run() -> bool:
    return _listed.get() is not None


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **constants: Any) -> None:
    if (names := _listed.get()) is None:
        kernel[grid](*arguments, **constants)
    else:
        names.append(kernel.fn.__name__)
