"""Every private name of torch and numba that the package uses, each with a public fallback.

The private ones are faster. If a release drops one, its fallback gives the same result.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

Function = TypeVar("Function", bound=Callable[..., Any])

# Marks that torch reads cannot be looked for, so they are used on the versions that were tried.
_MARKS_ARE_KNOWN = torch.__version__ < "2.15"


def _find(module: str, name: str) -> Any:
    try:
        return getattr(import_module(module), name, None)
    except ImportError:
        return None


_functorch_is_active = _find("torch._C", "_are_functorch_transforms_active")
_has_dual_level = hasattr(forward_ad, "_current_level")
_dispatch_modes = _find("torch._C", "_len_torch_dispatch_stack")
_autocast_is_on = _find("torch._C", "_is_any_autocast_enabled")
_has_storage = _find("torch._C", "_has_storage")
_is_zero_tensor = getattr(Tensor, "_is_zerotensor", None)
_sees_dispatcher = all((_dispatch_modes, _autocast_is_on, _has_storage, _is_zero_tensor))
_fused_adam = _find("torch", "_fused_adam_")
_FOR_EACH_PREFIX = "_foreach_"


def _dispatch_mode() -> Any:
    if (base := _find("torch.utils._python_dispatch", "TorchDispatchMode")) is None:
        return None

    class Mode(base):  # type: ignore[misc,valid-type]
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            """Hiding the mode from the compiler would import the compiler, in over a second."""
            return False

    return Mode


# The base of a mode that sees every operation. Without it, nothing is replayed.
DispatchMode: Any = _dispatch_mode()


def is_transformed() -> bool:
    """Whether `torch.func` or forward-mode differentiation is at work."""
    if _functorch_is_active is not None and _has_dual_level:
        return _functorch_is_active() or forward_ad._current_level >= 0
    if torch.compiler.is_compiling():
        return False
    # Dual levels do not nest, and `torch.func` refuses a Function without `setup_context`.
    try:
        with forward_ad.dual_level():
            _Probe.apply(torch.zeros(()))
    except RuntimeError:
        return True
    return False


class _Probe(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, value: Tensor) -> Tensor:
        return value


def needs_dispatcher(tensors: Sequence[Tensor]) -> bool:
    """Whether anything would trace, cast or wrap these tensors on their way to a kernel."""
    if not _sees_dispatcher or _dispatch_modes() or _autocast_is_on() or torch.jit.is_tracing():
        return True
    return any(map(_is_special, tensors))


def _is_special(tensor: Tensor) -> bool:
    if type(tensor) not in (Tensor, torch.nn.Parameter) or tensor.is_meta or tensor.is_neg():
        return True
    return _is_zero_tensor(tensor) or not _has_storage(tensor)  # type: ignore[misc]


def constant_result(function: Function) -> Function:
    """As `torch.compiler.assume_constant_result`, less the second that its import takes."""
    if not _MARKS_ARE_KNOWN:
        return torch.compiler.assume_constant_result(function)
    function.__dict__["_dynamo_marked_constant"] = True
    return function


def for_each(method: str, tensors: Sequence[Tensor], *arguments: Any) -> list[Tensor]:
    """`tensor.method(*arguments)` for each tensor, in one launch. A list holds one for each."""
    if fused := getattr(torch, _FOR_EACH_PREFIX + method, None):
        return fused(tensors, *arguments)
    columns = [
        each if isinstance(each, list | tuple) else [each] * len(tensors) for each in arguments
    ]
    return [getattr(tensor, method)(*own) for tensor, *own in zip(tensors, *columns, strict=True)]


def adam_step(
    weights: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    step: Tensor,
    lr: float | Tensor,
    weight_decay: float,
) -> None:
    """Adam's update number `step`, from the weights' gradients, with torch's usual constants.

    torch's own class imports the compiler, and slows a small model by a tenth.
    """
    tensors: Any = weights, [weight.grad for weight in weights], means, squares, []
    settings: Any = {"lr": lr, "weight_decay": weight_decay, "beta1": 0.9, "beta2": 0.999}
    settings |= {"eps": 1e-8, "amsgrad": False, "maximize": False}
    if _fused_adam is not None:
        _fused_adam(*tensors, [step] * len(weights), **settings)
    else:
        adam = import_module("torch.optim.adam").adam
        adam(*tensors, [step - 1 for _ in weights], fused=True, **settings)


def without_reference_counts() -> dict[str, bool]:
    """numba's option for functions that allocate nothing. Without it they are only slower."""
    options = _find("numba.core.options", "DefaultOptions")
    return {"_nrt": False} if hasattr(options, "_nrt") else {}


def target_has(context: Any, feature: str) -> bool:
    """Whether numba compiles for a processor with this feature, such as `avx2`."""
    codegen = context.codegen()
    return hasattr(codegen, "magic_tuple") and f"+{feature}" in codegen.magic_tuple()[2]
