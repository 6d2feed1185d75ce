"""A CUDA graph is a list of operations on fixed tensors. This records such a list on any device."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from sheafpinn.internals import DispatchMode
from sheafpinn.kernels.registry import OPS

# These read a tensor's memory without an operation that the dispatcher would see.
_HOST_METHODS = {Tensor.tolist, Tensor.numpy, Tensor.__array__, Tensor.cpu}


class Tape(DispatchMode or object):  # type: ignore[misc]
    """Runs some work, and notes the first thing in it that a graph could not hold.

    With `keep`, it holds on to every operation and tensor, and `replay` runs them again with no
    Python of the work's own.
    """

    def __init__(self, work: Callable[[], None], keep: bool) -> None:
        super().__init__()
        self.obstacle: str | None = None
        self._keep, self._operations = keep, list[tuple[Any, ...]]()
        with _HostWatch(self), self:
            work()

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        declared = function.name() in OPS and OPS[function.name()].needs_host(*args)
        if declared or _needs_host(function, leaves((args, kwargs, result))):
            self.obstacle = self.obstacle or str(function)
        if self._keep and not (function.is_view or torch.Tag.inplace_view in function.tags):
            # Aliases, whose shapes stay as they are now.
            call = _detached((args, kwargs or {}, result))
            self._operations.append((function, *call))
        return result

    @torch.no_grad()
    def replay(self) -> None:
        for function, args, kwargs, first in self._operations:
            again = function(*args, **kwargs)
            for place, value in zip(leaves(first), leaves(again), strict=True):
                if isinstance(place, Tensor) and not _same_memory(place, value):
                    place.copy_(value)


class _HostWatch(TorchFunctionMode):
    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self.tape = tape

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in _HOST_METHODS:
            self.tape.obstacle = self.tape.obstacle or f"Tensor.{function.__name__}"
        return function(*args, **kwargs or {})


def leaves(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return leaves(list(value.values()))
    if isinstance(value, list | tuple):
        return [leaf for each in value for leaf in leaves(each)]
    return [value]


def _detached(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _detached(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_detached(each) for each in value]
    return value.detach() if isinstance(value, Tensor) else value


def _same_memory(first: Tensor, second: Tensor) -> bool:
    return first.layout == torch.strided and first.data_ptr() == second.data_ptr()


def _needs_host(function: Any, values: list[Any]) -> bool:
    name, tensors = function.name(), [each for each in values if isinstance(each, Tensor)]
    if name.startswith(("aten::index.", "aten::index_put")):
        return any(tensor.dtype == torch.bool for tensor in tensors)
    return (
        bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(function.tags))
        or name == "aten::lift_fresh"  # a tensor made from Python's numbers
        or ("linalg" in name and "norm" not in name)
        or len({tensor.device for tensor in tensors if tensor.dim()}) > 1
    )
