"""A set of graphs, in mini-batches."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray
from torch import nn

from sheafpinn.data.graph import Graph, feature_matrix, feature_tensor
from sheafpinn.kernels.choice import Kernel
from sheafpinn.models.pooling import Graphs, Pooled
from sheafpinn.training.inputs import Batch, Inputs, Labelled

# Without gradients, graphs pass through a model about this many nodes at a time.
NODES_A_PART = 2**13
# Up to this many features, laying a sparse batch out costs more than its product saves.
DENSE_FEATURES = 256


class _Groups:
    """The members of each group, found without a search."""

    def __init__(self, group_of: NDArray[np.int64], count: int) -> None:
        self.order = np.argsort(group_of, kind="stable")
        self.sizes = np.bincount(group_of, minlength=count)
        self.starts = self.sizes.cumsum() - self.sizes

    def members(self, groups: NDArray[np.int64]) -> NDArray[np.int64]:
        sizes = self.sizes[groups]
        shifts = self.starts[groups] - (sizes.cumsum() - sizes)
        return self.order[np.arange(sizes.sum()) + shifts.repeat(sizes)]


class GraphInputs(Inputs):
    """The inputs of a `Pooled` model. The set stays on the host, and batches go to the device."""

    full_batch = False

    def of(self, model: nn.Module) -> tuple[Any, ...]:
        return self._parts(model, np.arange(self._graph.num_rows))

    def select(self, model: nn.Module, part: Labelled) -> Batch:
        return self._parts(model, part.rows.cpu().numpy()), _in_order(part.labels)

    def batches(self, model: nn.Module, part: Labelled, size: int) -> Iterator[Batch]:
        """Shuffled anew each time. They are of equal size, so that no step is on a stray few."""
        rows = part.rows.cpu()
        for chosen in torch.randperm(len(rows)).tensor_split(-(-len(rows) // size)):
            yield (self._join(model, rows[chosen].numpy()),), _in_order(part.labels[chosen])

    def _parts(self, model: nn.Module, graphs: NDArray[np.int64]) -> tuple[Graphs, ...]:
        count = min(len(graphs), -(-self._nodes.sizes[graphs].sum() // NODES_A_PART))
        return tuple(self._join(model, each) for each in np.array_split(graphs, count))

    def _join(self, model: nn.Module, graphs: NDArray[np.int64]) -> Graphs:
        assert isinstance(model, Pooled)
        whole, sizes = self._graph, self._nodes.sizes[graphs]
        nodes, edges = self._nodes.members(graphs), self._edges.members(graphs)
        firsts = (sizes.cumsum() - sizes).repeat(self._edges.sizes[graphs])
        x = self._features[nodes]
        ends = torch.from_numpy(self._local_ends.take(edges, axis=1) + firsts)
        joined = whole.with_edges(
            whole.edges.with_values(ends, lambda values: torch.from_numpy(values.numpy()[edges])),
            x=feature_tensor(x) if scipy.sparse.issparse(x) else torch.from_numpy(x),
            node_type=None if whole.node_type is None else whole.node_type[nodes],
        )
        arguments = Inputs(joined, self.device, self.kernel).of(model.network)
        return Graphs(arguments, torch.from_numpy(sizes).to(self.device))

    @cached_property
    def _graph_of(self) -> NDArray[np.int64]:
        assert self._graph.batch is not None
        return self._graph.batch.numpy()

    @cached_property
    def _nodes(self) -> _Groups:
        return _Groups(self._graph_of, self._graph.num_rows)

    @cached_property
    def _edges(self) -> _Groups:
        return _Groups(self._graph_of[self._graph.edge_index[0].numpy()], self._graph.num_rows)

    @cached_property
    def _local_ends(self) -> NDArray[np.int64]:
        """[2, E]: each end's place within its own graph."""
        places = self._nodes.order.argsort() - self._nodes.starts[self._graph_of]
        return places[self._graph.edge_index.numpy()]

    @cached_property
    def _features(self) -> Any:
        x = self._graph.x
        return feature_matrix(x.to_dense() if x.shape[1] <= DENSE_FEATURES else x)


# The runs of a sweep share the last graph's.
@lru_cache(maxsize=1)
def inputs_of(graph: Graph, device: torch.device, kernel: Kernel | None) -> Inputs:
    return (Inputs if graph.batch is None else GraphInputs)(graph, device, kernel)


def _in_order(labels: torch.Tensor) -> Labelled:
    return Labelled(torch.arange(len(labels), device=labels.device), labels)
