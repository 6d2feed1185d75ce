"""What the user says about their files. docs/own-graph.md describes each key."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from sheafpinn.data.files.schema import Kind
from sheafpinn.data.names import folded
from sheafpinn.data.task_choice import TaskChoice

DecimalMark = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy"]
AUTO = "auto"


class Files(NamedTuple):
    nodes: Path | None = None
    edges: Path | None = None
    features: Path | None = None
    path: Path | None = None


@dataclass(frozen=True)
class Layout:
    """What it takes to open the files. New files for a trained model may have another."""

    id: str | None = None
    ends: Sequence[str] = ()
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None


@dataclass(frozen=True)
class Options:
    """What the columns should become, where the user does not leave it to `infer`."""

    label: Sequence[str] = ()
    task: TaskChoice = "auto"
    unlabelled: Sequence[str] | None = None
    graph: str | None = AUTO
    node_type: str | None = AUTO
    numeric: Sequence[str] = ()
    categorical: Sequence[str] = ()
    ignore: Sequence[str] = ()
    positions: int = 32
    directed: bool | None = None
    weight: str | None = AUTO
    edge_type: str | None = AUTO
    edge_features: Sequence[str] | None = None

    @property
    def kinds(self) -> dict[str, Kind]:
        """The kinds that the user fixed, by folded name."""
        numbers: dict[str, Kind] = dict.fromkeys(map(folded, self.numeric), "number")
        categories: dict[str, Kind] = dict.fromkeys(map(folded, self.categorical), "category")
        return numbers | categories

    @property
    def ignored(self) -> set[str]:
        return set(map(folded, self.ignore))

    @property
    def settled(self) -> set[str]:
        """The columns that get no role by their name or their values."""
        return {*self.kinds, *self.ignored, *map(folded, self.label)}
