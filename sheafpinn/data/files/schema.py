"""How a user's files are read, as plain data.

`infer` makes a schema, and `read` follows one. `describe` prints it, and a checkpoint keeps it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from sheafpinn.data.type_layout import TypeLayout

Role = Literal[
    # In the node and feature tables:
    "id",
    "label",
    "split",
    "graph",
    "node type",
    "feature",
    # In the edge table:
    "source",
    "target",
    "direction",
    "weight",
    "type",
    "attribute",
    # In either:
    "ignored",
]
# A vector is a list of numbers that count by their place; a set lists what its row has.
Kind = Literal["number", "category", "vector", "set", "one-hot"]
SplitForm = Literal["parts", "mask", "folds", "array"]


@dataclass(frozen=True)
class ColumnSchema:
    name: str  # folded; "" for a feature file's unnamed values
    role: Role
    reason: str = ""
    kind: Kind | None = None
    mark: str | None = None  # the decimal mark, if the training file showed it
    date_order: str | None = None  # of numbers that are written as dates
    length: int | None = None  # of a vector
    categories: Sequence[str] = ()  # of a label or a type; those of a feature are in its rule
    no_label: Sequence[str] = ()  # a label's values that stand for none, folded
    split_form: SplitForm | None = None


@dataclass(frozen=True)
class NumericRule:
    """(v − centre)/scale, where v is the value, or with a knee asinh(value/knee)."""

    name: str
    mean: float  # stands in for a missing v
    centre: float
    scale: float
    knee: float | None = None
    flag_missing: bool = False  # whether a second input is 1 where the value is missing
    optional: bool = False  # whether a file that lists features by node may never mention it
    kind: Literal["numeric"] = "numeric"

    @property
    def inputs(self) -> list[str]:
        return [self.name, f"{self.name}=missing"] if self.flag_missing else [self.name]


@dataclass(frozen=True)
class CategoryRule:
    """An indicator for each category."""

    name: str
    categories: Sequence[str]
    kind: Literal["categorical"] = "categorical"

    @property
    def inputs(self) -> list[str]:
        return [f"{self.name}={category}" for category in self.categories]


Rule = Annotated[NumericRule | CategoryRule, Field(discriminator="kind")]


@dataclass(frozen=True)
class TableSchema:
    columns: Sequence[ColumnSchema] = ()
    rules: Sequence[Rule] = ()  # for the columns of `x` or of `edge_attr`, in their order

    @cached_property
    def by_name(self) -> Mapping[str, ColumnSchema]:
        return {column.name: column for column in self.columns}

    @cached_property
    def rule_of(self) -> Mapping[str, Rule]:
        return {rule.name: rule for rule in self.rules}

    def feature(self, name: str) -> ColumnSchema | None:
        """How to read a column of this name, if it gives inputs."""
        if column := self.by_name.get(name):
            return column if column.role in ("feature", "node type") else None
        # In training it had no column of its own, but stood in a matrix or a long table.
        if rule := self.rule_of.get(name):
            kind: Kind = "number" if isinstance(rule, NumericRule) else "category"
            return ColumnSchema(name, "feature", kind=kind)
        return None

    @property
    def inputs(self) -> list[str]:
        """Such as `age`, `age=missing` and `city=Oslo`."""
        return [name for rule in self.rules for name in rule.inputs]

    def having(self, *roles: Role) -> list[ColumnSchema]:
        return [column for column in self.columns if column.role in roles]

    def only(self, role: Role) -> ColumnSchema | None:
        """The column with a role that one column has at most."""
        return next(iter(self.having(role)), None)


@dataclass(frozen=True)
class Schema:
    nodes: TableSchema  # the node table, and any feature file
    edges: TableSchema
    level: Literal["node", "graph"] = "node"
    directed: bool = False
    direction_reason: str = ""
    # Whether edges that the file calls undirected lead both ways in a directed graph.
    mirror: bool = True
    # If the features are derived from the edges: how many coordinates are among them.
    positions: int | None = None
    matrix_width: int | None = None  # of a feature matrix, whose columns have no names
    minus_one_in_doubt: bool = False  # whether a label of −1 may stand for none
    type_layout: TypeLayout = field(default_factory=TypeLayout)

    def without_labels(self) -> "Schema":
        """For a graph to label, which needs no labels or splits."""
        unread = {"label", "split"} if self.level == "graph" else {"label", "split", "graph"}
        columns = [
            replace(column, role="ignored") if column.role in unread else column
            for column in self.nodes.columns
        ]
        return replace(self, nodes=replace(self.nodes, columns=columns))

    def with_graph_column(self, name: str) -> "Schema":
        """For files that give the column of graphs another name."""
        columns = [
            replace(column, name=name) if column.role == "graph" else column
            for column in self.nodes.columns
        ]
        return replace(self, nodes=replace(self.nodes, columns=columns))

    def encoding(self) -> dict[str, Any]:
        """What a model's inputs stand for. It is the same however the files were written."""
        rules = {"rules": True}
        return _adapter().dump_python(
            self, mode="json", include={"nodes": rules, "edges": rules, "positions": True}
        )

    def to_dict(self) -> dict[str, Any]:
        return _adapter().dump_python(self, mode="json")

    @staticmethod
    def from_dict(values: Mapping[str, Any]) -> "Schema":
        return _adapter().validate_python(values)


@cache
def _adapter() -> TypeAdapter[Schema]:
    return TypeAdapter(Schema)
