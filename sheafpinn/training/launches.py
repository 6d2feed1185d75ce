"""The kernels that some work would launch on a GPU, listed on any machine."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from sheafpinn.internals import DispatchMode
from sheafpinn.kernels.dry_run import dry_run
from sheafpinn.kernels.registry import OPS

# These allocate or describe memory. The last draws the seed of the CPU's dropout.
_WITHOUT_KERNEL = ("empty", "new_empty", "_unsafe_view", "set_", "resize_", "randint")
# A GPU has torch's own in its place, which is one launch too.
_CPU_ONLY = "sheafpinn::seeded_dropout"
# Those that fill or copy their result first, and then write into it.
_TWO_KERNELS = (
    *("constant_pad_nd", "slice_backward", "select_backward", "diagonal_backward"),
    *("index_add", "nll_loss_backward", "mse_loss"),
)


def launches(work: Callable[[], object]) -> list[str]:
    """A name for each launch. The tensors must be on the CPU, and prepared for Triton.

    Triton's launches are listed by its launchers. Each of torch's operations that writes memory
    counts as one, though a few, such as a sort, take more.
    """
    names: list[str] = []
    with dry_run(names), _Listing(names):
        work()
    return names


class _Listing(DispatchMode or object):  # type: ignore[misc]
    def __init__(self, names: list[str]) -> None:
        super().__init__()
        self.names = names

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function.name() in OPS and function.name() != _CPU_ONLY:
            with self:
                return OPS[function.name()].run_flat(*args)
        result = function(*args, **kwargs or {})
        name = function.overloadpacket.__name__
        is_view = function.is_view or torch.Tag.inplace_view in function.tags
        is_empty = isinstance(result, Tensor) and not result.numel()
        if not (is_view or is_empty or name.startswith(_WITHOUT_KERNEL)):
            self.names += [name, name] if name in _TWO_KERNELS else [name]
        return result
