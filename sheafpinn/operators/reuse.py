"""What is worked out from a plain tensor is used again only while its contents stay the same."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from sheafpinn.internals import is_transformed

Result = TypeVar("Result")
_KNOWN = WeakTensorKeyDictionary()


def reused(
    owner: Tensor, key: Hashable, contents: Sequence[Tensor | None], build: Callable[[], Result]
) -> Result:
    """`build()`, kept for as long as `owner` lives and `contents` compare equal.

    The result must not refer to `owner`, or neither is ever freed.
    """
    if torch.compiler.is_compiling():
        return torch.compiler.disable(_reused)(owner, key, contents, build)
    return _reused(owner, key, contents, build)


def _reused(
    owner: Tensor, key: Hashable, contents: Sequence[Tensor | None], build: Callable[[], Result]
) -> Result:
    if not is_constant(*contents):
        return build()
    known = _KNOWN.setdefault(owner, {})
    if key not in known or not all(map(_equal, contents, known[key][0])):
        # Tensors made in inference mode could not be saved for a later backward pass.
        with torch.inference_mode(False):
            known[key] = [None if each is None else each.clone() for each in contents], build()
    return known[key][1]


def is_constant(*tensors: Tensor | None) -> bool:
    """Whether what is made from these may be kept: nothing differentiates or traces it."""
    learned = any(each is not None and each.requires_grad for each in tensors)
    return not (learned or torch.compiler.is_compiling() or is_transformed())


def _equal(first: Tensor | None, second: Tensor | None) -> bool:
    if first is None or second is None:
        return first is second
    return (first.dtype, first.device) == (second.dtype, second.device) and first.equal(second)
