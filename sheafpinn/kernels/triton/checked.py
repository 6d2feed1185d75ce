"""The Triton primitives, each compared with the reference before its first use in a shape.

After one failure, whether to compile or to agree, the reference runs in place of them all.
"""

import logging
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any

import torch
import triton
from torch import Tensor

from sheafpinn.kernels import reference
from sheafpinn.kernels.chain import step_by_step
from sheafpinn.kernels.dry_run import is_dry_run
from sheafpinn.kernels.ops.assembly import assemble
from sheafpinn.kernels.pattern import BIN_LENGTHS, Incidence
from sheafpinn.kernels.triton import blocks, conjugate, edges, full_assembly

log = logging.getLogger(__name__)

INTERPRETED = bool(triton.knobs.runtime.interpret)
failures: list[str] = []


class _Sample:
    """Random tensors on a graph with a row in every bin, and an isolated node."""

    def __init__(self, like: Tensor) -> None:
        self.like, self.graph = like, _sample_graph(like.device)
        # Its own generator, so that a check leaves a run's random numbers alone.
        self.generator = torch.Generator().manual_seed(0)
        self.nodes, self.entries = self.graph.rows.size, len(self.graph.origin)

    def __call__(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device="cpu").to(self.like)


@cache
@torch.inference_mode(False)
def _sample_graph(device: torch.device) -> Incidence:
    # Parallel edges make long rows out of few nodes.
    pairs = [(hub, 3 + i % 11) for hub, size in enumerate(BIN_LENGTHS) for i in range(size + 1)]
    return Incidence.of(torch.tensor([*pairs, (13, 14)], device=device).T, 16, "triton")


Trial = Callable[..., list[Tensor]]


@cache
def _check(
    trial: Trial, ours: Any, plain: Any, dtype: torch.dtype, device: torch.device, sizes: Any
) -> None:
    like = torch.empty(0, dtype=dtype, device=device)
    tolerance = 500 * torch.finfo(dtype).eps
    try:
        actual = trial(ours, _Sample(like), *sizes)
        # In float64, which TF32 does not round.
        expected = trial(plain, _Sample(like.double()), *sizes)
        for own, right in zip(actual, expected, strict=True):
            if not (own - right).norm() <= tolerance * right.norm():
                raise ArithmeticError("its result differs from the reference's")
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # compilers and drivers have errors of their own
        failures.append(f"{trial.__name__}{sizes}: {type(error).__name__}: {error}")
        log.warning("Plain torch runs from here on. Triton failed in %s", failures[-1])


def _passes(trial: Trial, ours: Any, plain: Any, like: Tensor, sizes: Hashable) -> bool:
    if not failures and not is_dry_run():
        _check(trial, ours, plain, like.dtype, like.device, sizes)
    return not failures


def _device_of(tensor: Tensor) -> AbstractContextManager[Any]:
    """Triton launches on the current device, whatever device its tensors are on."""
    return torch.cuda.device(tensor.device) if tensor.is_cuda else nullcontext()


def _checked(module: Any, name: str, shape: Callable[..., Hashable]) -> Callable[..., Any]:
    """Decorates `trial(primitive, sample, *shape)`, which returns the tensors to compare."""
    ours, plain = getattr(module, name), getattr(reference, name)

    def decorate(trial: Trial) -> Callable[..., Any]:
        def primitive(structure: Any, first: Tensor, *rest: Any) -> Any:
            with _device_of(first):
                run = ours if _passes(trial, ours, plain, first, shape(first, *rest)) else plain
                return run(structure, first, *rest)

        return primitive

    return decorate


@_checked(blocks, "step", lambda values, x, *_: (values.shape[1:], x.shape[1:]))
def step(run: Any, draw: _Sample, block: Any, signal: Any) -> list[Tensor]:
    x, out, *_ = terms = draw(4, draw.nodes, *signal)
    matrix, stack = (draw.graph.rows, draw(draw.entries, *block)), (terms[2:].clone(), draw(2))
    x, out = x.clone(), out.clone()
    run(*matrix, x, out, 0.7, -0.3, out, stack)
    run(*matrix, out, x, 0.1, 0.0, None, None, stack)
    gradient, left = draw(draw.entries, *block), terms[0]
    run(*matrix, x, out, 0.4, 0.2, None, stack, None, (gradient, left))
    restarted = terms[2:].clone()
    run(*matrix, out, x, 0.1, 0.5, None, None, (restarted, draw(2)), None, draw(2))
    return [x, out, stack[0], gradient, restarted]


@_checked(
    blocks, "add_outer", lambda gradient, _, left, right: (gradient.shape[1:], left.shape[1:])
)
def add_outer(run: Any, draw: _Sample, block: Any, signal: Any) -> list[Tensor]:
    gradient = draw(draw.entries, *block)
    run(draw.graph.rows, gradient, 0.7, draw(draw.nodes, *signal), draw(draw.nodes, *signal))
    return [gradient]


run_chain = partial(step_by_step, step)
group = reference.group


@_checked(conjugate, "conjugate_update", lambda *_: ())
def conjugate_update(run: Any, draw: _Sample) -> list[Tensor]:
    signals = draw(4, 1500, 1, 1)
    signals[1] += 2 * signals[0]
    energy = signals[2].square().sum()
    run(draw.graph.rows, signals, signals, energy, energy / 2)
    return [signals, energy]


@_checked(edges, "spread", lambda terms, centre: (*terms.shape[1:], centre is not None))
def spread(run: Any, draw: _Sample, sides: int, k: int, bounded: bool) -> list[Tensor]:
    return [run(draw.graph, draw(draw.nodes, sides, k), draw(k) if bounded else None)]


@_checked(edges, "collect", lambda halves, sides: (sides, halves.shape[2]))
def collect(run: Any, draw: _Sample, sides: int, k: int) -> list[Tensor]:
    return [run(draw.graph, draw(*draw.graph.ends.shape, k), sides)]


@_checked(edges, "diagonal_values", lambda maps, shift: (maps.shape[2], shift))
def diagonal_values(run: Any, draw: _Sample, d: int, shift: float) -> list[Tensor]:
    return list(run(draw.graph, draw(*draw.graph.ends.shape, d), shift))


@_checked(edges, "diagonal_gradient", lambda maps, shift, *_: (maps.shape[2], shift))
def diagonal_gradient(run: Any, draw: _Sample, d: int, shift: float) -> list[Tensor]:
    maps = 1 + draw(*draw.graph.ends.shape, d).abs()
    saved = reference.diagonal_values(draw.graph, maps, shift)
    return [run(draw.graph, maps, shift, *saved, draw(draw.entries, d))]


def assembles_full_maps(maps: Tensor) -> bool:
    d = maps.shape[2]
    with _device_of(maps):
        return d <= full_assembly.LARGEST_STALK and _passes(_full, True, False, maps, (d,))


@torch.inference_mode(False)
@torch.enable_grad()
def _full(is_ours: bool, draw: _Sample, d: int) -> list[Tensor]:
    """The reference of the gradient is autograd's, so both kernels are checked ahead of use."""
    graph = draw.graph
    maps = draw(*graph.ends.shape, d, d) / 8 + torch.eye(d).to(draw.like)
    grad = draw(draw.entries, d, d)
    if is_ours:
        values, roots = full_values(graph, maps, 1.0)
        return [values, full_gradient(graph, maps, 1.0, roots, grad)]
    plain_graph = graph._replace(rows=graph.rows._replace(kernel="torch"))
    values = assemble(plain_graph, maps.requires_grad_(), 1.0, conformal=False)
    return [values.detach(), *torch.autograd.grad(values, maps, grad)]


def full_values(graph: Incidence, maps: Tensor, shift: float) -> tuple[Tensor, Tensor]:
    with _device_of(maps):
        return full_assembly.full_values(graph, maps, shift)


def full_gradient(graph: Incidence, maps: Tensor, *rest: Any) -> Tensor:
    with _device_of(maps):
        return full_assembly.full_gradient(graph, maps, *rest)
