"""A set of graphs, in mini-batches."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray
from torch import nn

from sheafpinn.data.graph import feature_matrix, feature_tensor
from sheafpinn.models.pooling import JoinedGraphs, Pooled
from sheafpinn.training.batches import Arguments, Batch, BatchSource, Labelled
from sheafpinn.training.inputs import Inputs

# Without gradients, graphs pass through a model about this many nodes at a time.
NODES_A_PART = 2**13
# Up to this many features, laying a sparse batch out costs more than its product saves.
DENSE_FEATURES = 256


class _Members:
    """The nodes, or the edges, of each graph, found without a search."""

    def __init__(self, graph_of: NDArray[np.int64], count: int) -> None:
        self.order = np.argsort(graph_of, kind="stable")
        self.sizes = np.bincount(graph_of, minlength=count)
        self.starts = _starts(self.sizes)

    def of(self, graphs: NDArray[np.int64]) -> NDArray[np.int64]:
        sizes = self.sizes[graphs]
        shifts = self.starts[graphs] - _starts(sizes)
        return self.order[np.arange(sizes.sum()) + shifts.repeat(sizes)]


def _starts(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    return sizes.cumsum() - sizes


class GraphSet(BatchSource):
    """The batches of a `Pooled` model. The set stays on the host, and batches go to the device."""

    def everything(self, model: nn.Module) -> Arguments:
        return self._in_parts(model, np.arange(self.inputs.graph.num_rows))

    def whole(self, model: nn.Module, part: Labelled) -> Batch:
        return Batch(self._in_parts(model, part.rows.cpu().numpy()), part.labels)

    def steps(self, model: nn.Module, part: Labelled, size: int) -> Iterator[Batch]:
        """Shuffled anew each time. They are of equal size, so that no step is on a stray few."""
        graphs = part.rows.cpu()
        for chosen in torch.randperm(len(graphs)).tensor_split(math.ceil(len(graphs) / size)):
            yield Batch((self._joined(model, graphs[chosen].numpy()),), part.labels[chosen])

    def nodes_a_step(self, size: int) -> int:
        graph = self.inputs.graph
        return int(graph.num_nodes * min(1, size / graph.num_rows))

    def _in_parts(self, model: nn.Module, graphs: NDArray[np.int64]) -> Arguments:
        count = min(len(graphs), math.ceil(self._nodes.sizes[graphs].sum() / NODES_A_PART))
        return tuple(self._joined(model, each) for each in np.array_split(graphs, count))

    def _joined(self, model: nn.Module, graphs: NDArray[np.int64]) -> JoinedGraphs:
        assert isinstance(model, Pooled)
        whole, sizes = self.inputs.graph, self._nodes.sizes[graphs]
        nodes, edges = self._nodes.of(graphs), self._edges.of(graphs)
        first_nodes = _starts(sizes).repeat(self._edges.sizes[graphs])
        ends = torch.from_numpy(self._local_ends.take(edges, axis=1) + first_nodes)
        x = self._features[nodes]
        joined = whole.with_edges(
            whole.edges.with_values(ends, lambda values: torch.from_numpy(values.numpy()[edges])),
            x=feature_tensor(x) if scipy.sparse.issparse(x) else torch.from_numpy(x),
            node_type=None if whole.node_type is None else whole.node_type[nodes],
        )
        inputs = Inputs(joined, self.inputs.device, self.inputs.kernel)
        return JoinedGraphs(inputs.of(model.network), torch.from_numpy(sizes).to(inputs.device))

    @cached_property
    def _graph_of(self) -> NDArray[np.int64]:
        assert self.inputs.graph.batch is not None
        return self.inputs.graph.batch.numpy()

    @cached_property
    def _nodes(self) -> _Members:
        return _Members(self._graph_of, self.inputs.graph.num_rows)

    @cached_property
    def _edges(self) -> _Members:
        graph = self.inputs.graph
        return _Members(self._graph_of[graph.edge_index[0].numpy()], graph.num_rows)

    @cached_property
    def _local_ends(self) -> NDArray[np.int64]:
        """[2, E]: each end's place within its own graph."""
        places = self._nodes.order.argsort() - self._nodes.starts[self._graph_of]
        return places[self.inputs.graph.edge_index.numpy()]

    @cached_property
    def _features(self) -> Any:
        x = self.inputs.graph.x
        return feature_matrix(x.to_dense() if x.shape[1] <= DENSE_FEATURES else x)
