"""Turns a function of tensors and patterns into a `torch.library` operator."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import Any, get_args, get_type_hints

import torch
from torch import Tensor

from sheafpinn.errors import InputError
from sheafpinn.internals import is_transformed, needs_dispatcher

_SCHEMA_TYPES: dict[Any, str] = {
    Tensor: "Tensor",
    Tensor | None: "Tensor?",
    Sequence[int]: "SymInt[]",
    **{kind: kind.__name__ for kind in (int, float, bool, str)},
}
_TENSOR_TYPES = (Tensor, Tensor | None)
OPS: dict[str, "Op"] = {}  # by names such as `sheafpinn::product`


class Op:
    """Decorates the function that runs the kernels. Its named tuples cross the dispatcher flat.

    Of several results, the first is the value and the rest serve the gradient. An operator has

    - a `fake`, which gives the results' shapes;
    - a `gradient(grad, results, needs, *arguments)`, which returns gradients by argument name;
    - a `definition` of the value that autograd can see through. It runs under `torch.func` and
      forward-mode differentiation, where torch would silently drop an operator's tangents. If the
      operator is `fused`, higher derivatives come from it too; otherwise `gradient` is itself
      differentiable.

    A trip through the dispatcher costs more than a product on a small graph, so a call that
    nothing traces, casts or wraps goes straight to the same function and the same gradient.
    """

    def __init__(self, run: Callable[..., Any]) -> None:
        self.run, self.name = run, f"sheafpinn::{run.__name__}"
        hints = get_type_hints(run)
        results = ", ".join(["Tensor"] * (len(get_args(hints.pop("return"))) or 1))
        self._hints, self._fields = hints, list(_fields(hints))
        self._tensors = [i for i, kind in enumerate(hints.values()) if kind in _TENSOR_TYPES]
        self._definition: Callable[..., Tensor] | None = None
        arguments = ", ".join(f"{_SCHEMA_TYPES[kind]} {name}" for name, kind in self._fields)
        torch.library.define(self.name, f"({arguments}) -> ({results})")
        torch.library.impl(self.name, "default", self.run_flat)
        for device_type in ("cpu", "cuda"):
            torch.library.register_autocast(self.name, device_type, torch.float32)
        self.overload = getattr(torch.ops.sheafpinn, run.__name__).default
        self._reads_device: Callable[..., bool] = lambda *_: False
        OPS[self.name] = self

    def run_flat(self, *flat: Any) -> Any:
        return self.run(*self._nested(flat))

    def needs_host(self, *flat: Any) -> bool:
        """Whether this call would wait for a GPU's numbers, which no recording can."""
        return self._reads_device(*self._nested(flat))

    def reads_device_if(self, condition: Callable[..., bool]) -> None:
        self._reads_device = condition

    def __call__(self, *arguments: Any) -> Tensor:
        if not is_transformed():
            results = self.results(*arguments)
            return results if isinstance(results, Tensor) else results[0]
        if self._definition is None:
            raise InputError(f"{self.name} supports neither torch.func nor forward-mode gradients.")
        return self._definition(*arguments)

    def results(self, *arguments: Any) -> Any:
        if torch.compiler.is_compiling():
            return self.overload(*flattened(arguments))
        tensors = [arguments[i] for i in self._tensors if arguments[i] is not None]
        if needs_dispatcher(tensors):
            return self.overload(*flattened(arguments))
        tracked = torch.is_grad_enabled() and any(each.requires_grad for each in tensors)
        return (self._function.apply if tracked else self.run)(*arguments)

    def fake(self, function: Callable[..., Any]) -> None:
        torch.library.register_fake(self.name, lambda *flat: function(*self._nested(flat)))

    def definition(self, function: Callable[..., Tensor]) -> None:
        self._definition = function

    def gradient(self, *, fused: bool = False, reads_results: bool = False) -> Callable[..., None]:
        return lambda function: self._register_gradient(function, fused, reads_results)

    def _register_gradient(self, function: Any, fused: bool, reads_results: bool) -> None:
        names, flat_names = list(self._hints), [name for name, _ in self._fields]

        def save(ctx: Any, arguments: list[Any], output: Any) -> None:
            results = output if isinstance(output, tuple) else (output,)
            ctx.mark_non_differentiable(*results[1:])
            ctx.set_materialize_grads(False)
            tensors = [arguments[i] for i in self._tensors]
            ctx.save_for_backward(*tensors, *results if reads_results else ())
            ctx.arguments = [None if i in self._tensors else x for i, x in enumerate(arguments)]

        def backward(inputs: list[str], ctx: Any, grad: Tensor | None, *_: Any) -> tuple[Any, ...]:
            if grad is None:
                return (None,) * len(inputs)
            arguments, saved = list(ctx.arguments), ctx.saved_tensors
            for i, tensor in zip(self._tensors, saved, strict=False):
                arguments[i] = tensor
            needs = set(compress(inputs, ctx.needs_input_grad))
            if fused and torch.is_grad_enabled():
                wanted = [name in needs for name in names]
                found = differentiable_gradients(self._definition, arguments, wanted, grad)
                grads = dict(zip(names, found, strict=True))
            else:
                grads = function(grad, saved[len(self._tensors) :], needs, *arguments)
            return tuple([grads.get(name) if name in needs else None for name in inputs])

        def forward(ctx: Any, *arguments: Any) -> Any:
            save(ctx, list(arguments), output := self.run(*arguments))
            return output

        def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
            save(ctx, self._nested(inputs), output)

        methods = {"forward": forward, "backward": partial(backward, names)}
        static = {name: staticmethod(method) for name, method in methods.items()}  # type: ignore[arg-type,var-annotated]
        self._function: Any = type(self.run.__name__, (torch.autograd.Function,), static)
        flat_backward = partial(backward, flat_names)
        torch.library.register_autograd(self.name, flat_backward, setup_context=setup_context)

    def _nested(self, flat: Sequence[Any]) -> list[Any]:
        values = iter(flat)
        return [_rebuilt(kind, values) for kind in self._hints.values()]


def differentiable_gradients(
    definition: Any, arguments: Sequence[Any], needs: Sequence[bool], grad: Tensor
) -> tuple[Tensor | None, ...]:
    """The gradients of `definition(*arguments)` where `needs` is true, with their own graph."""
    # Aliases, so that a path from one argument to another is not counted twice.
    aliases = {i: arguments[i].view_as(arguments[i]) for i, need in enumerate(needs) if need}
    value = definition(*(aliases.get(i, argument) for i, argument in enumerate(arguments)))
    grads = torch.autograd.grad(
        value, [*aliases.values()], grad, create_graph=True, allow_unused=True
    )
    return tuple(map(dict(zip(aliases, grads, strict=True)).get, range(len(needs))))


def flattened(arguments: Sequence[Any]) -> list[Any]:
    flat: list[Any] = []
    for argument in arguments:
        flat += flattened(argument) if isinstance(argument, tuple) else [argument]
    return flat


def _fields(hints: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, kind in hints.items():
        if kind in _SCHEMA_TYPES:
            yield prefix + name, kind
        else:
            yield from _fields(kind.__annotations__, f"{prefix}{name}_")


def _rebuilt(kind: Any, values: Iterator[Any]) -> Any:
    if not hasattr(kind, "_fields"):
        return next(values)
    return kind._make([_rebuilt(field, values) for field in kind.__annotations__.values()])
