"""What the training loop works on: batches, and the sources that make them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from sheafpinn.training.inputs import Inputs

Arguments = tuple[Any, ...]


class Labelled(NamedTuple):
    """One part of a split."""

    rows: Tensor  # its nodes or graphs
    labels: Tensor


class Batch(NamedTuple):
    arguments: Arguments  # of the model
    labels: Tensor
    rows: Tensor | None = None  # those of the model's output that have the labels; None for all

    def labelled(self, outputs: Tensor) -> Tensor:
        """The outputs that belong to `labels`."""
        return outputs if self.rows is None else outputs.index_select(0, self.rows)


class BatchSource(ABC):
    """Cuts a data set into the batches of one level. It knows no labels of its own."""

    # Whether every batch has the same arguments, so that a step can be replayed.
    is_static: ClassVar[bool] = False

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs

    @abstractmethod
    def everything(self, model: nn.Module) -> Arguments:
        """The arguments with which the model gives every row."""

    @abstractmethod
    def whole(self, model: nn.Module, part: Labelled) -> Batch:
        """All of a part, to score it."""

    @abstractmethod
    def steps(self, model: nn.Module, part: Labelled, size: int) -> Iterator[Batch]:
        """One batch for each step of an epoch, of at most `size` rows if the source can cut."""

    def nodes_a_step(self, size: int) -> int:
        return self.inputs.graph.num_nodes


class WholeGraph(BatchSource):
    """Every step sees all nodes, and scores some."""

    is_static = True

    def everything(self, model: nn.Module) -> Arguments:
        return self.inputs.of(model)

    def whole(self, model: nn.Module, part: Labelled) -> Batch:
        return Batch(self.inputs.of(model), part.labels, part.rows)

    def steps(self, model: nn.Module, part: Labelled, size: int) -> Iterator[Batch]:
        yield self.whole(model, part)
