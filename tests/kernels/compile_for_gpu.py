"""python compile_for_gpu.py 80: compile every Triton kernel for that architecture, with no driver.

The product's own launchers run, so the kernels get the types and hints that a card would get.
Prints each binary's name and size.
"""

import sys

import torch
import triton
from triton.backends.compiler import GPUTarget

from sheafpinn.kernels.pattern import Incidence
from sheafpinn.kernels.triton import blocks, conjugate, edges, full_assembly


class NoCard:
    def get_current_target(self):
        return GPUTarget("cuda", int(sys.argv[1]), 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, _):
        return 0


def compile_only(kernel, grid):
    def launch(*arguments, **named):
        compiled = kernel.run(*arguments, grid=grid, warmup=True, **named)
        assert "atom." not in compiled.asm["ptx"] and "tf32" not in compiled.asm["ptx"]
        print(compiled.name, len(compiled.asm["cubin"]))

    return launch


triton.runtime.driver.set_active(NoCard())
triton.JITFunction.__getitem__ = compile_only
graph = Incidence.of(torch.tensor([[0, 1], [1, 2]]), 4, "triton")
SHAPES = [((2,), 7, torch.float32), ((1,), 128, torch.float32), ((3, 3), 5, torch.float64)]
for block, channels, dtype in SHAPES:
    values, (x, out) = (
        torch.ones(8, *block, dtype=dtype),
        torch.ones(2, 4, block[0], channels).to(dtype),
    )
    blocks.step(graph.rows, values, x, out)
    blocks.step(graph.rows, values, x, out, outer=(values, x))
    blocks.add_outer(graph.rows, values, 1.0, x, out)
for dtype, shift in ((torch.float32, 1.0), (torch.float64, -1.0)):
    terms = torch.ones(4, 2, 2, dtype=dtype)
    maps = edges.spread(graph, terms, terms[0, 0] if shift > 0 else None)
    edges.collect(graph, maps, 2)
    values, scales = edges.diagonal_values(graph, maps, shift)
    edges.diagonal_gradient(graph, maps, shift, values, scales, values)
for d, dtype in ((2, torch.float32), (3, torch.float64), (8, torch.float32)):
    maps = torch.ones(2, 2, d, d, dtype=dtype)
    values, roots = full_assembly.full_values(graph, maps, 1.0)
    full_assembly.full_gradient(graph, maps, 1.0, roots, values)
for dtype in (torch.float32, torch.float64):
    signals, (energy, target) = torch.ones(4, 4, 2, 3, dtype=dtype), torch.ones(2, dtype=dtype)
    conjugate.conjugate_update(graph.rows, values, signals, energy, target)
