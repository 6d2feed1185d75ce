"""The roles of the node columns, as `infer` settles them one step after another."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sheafpinn.data.files import given_splits, leaks
from sheafpinn.data.files.contents import Contents
from sheafpinn.data.files.encoding import OF_NODES, fit_rules
from sheafpinn.data.files.feature_file import Block
from sheafpinn.data.files.features import (
    IDENTIFIER,
    Feature,
    Field,
    are_serial,
    infer_feature,
    read_feature,
)
from sheafpinn.data.files.graph_column import Groups, refuse_unnamed_groups
from sheafpinn.data.files.inputs import refuse_twins
from sheafpinn.data.files.labels import has_no_label
from sheafpinn.data.files.options import AUTO, Options
from sheafpinn.data.files.schema import ColumnSchema, Kind, NumericRule, Role, Rule
from sheafpinn.data.files.table import Column
from sheafpinn.data.files.type_column import infer_types
from sheafpinn.data.graph import Level
from sheafpinn.data.names import NO_LABEL, folded, listing
from sheafpinn.data.raw import Labels, Mask, Split
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

_SPLIT_REASONS = {
    "parts": "it holds train, val and test",
    "mask": "it marks one part of a split",
    "folds": "it numbers the folds",
}


class NodeRoles:
    """The node columns' roles so far, and the features that have not been given another."""

    def __init__(self, contents: Contents, options: Options) -> None:
        self.contents, self.options = contents, options
        self.columns: dict[str, ColumnSchema] = {}
        self.features: list[Feature] = []
        # A column of lists gives several features.
        self.parts: dict[str, list[str]] = {}
        id_reason = "its values name the nodes"
        self.assign(ColumnSchema(contents.nodes.id_column.key, "id", id_reason))
        for name in contents.nested:
            self.columns.setdefault(folded(name), ColumnSchema(folded(name), "ignored", "nested"))

    def assign(self, schema: ColumnSchema) -> None:
        self.columns[schema.name] = schema

    def has(self, role: Role) -> bool:
        return any(schema.role == role for schema in self.columns.values())

    def leave_out(self, names: Sequence[str], reason: str) -> None:
        for name in names:
            self.assign(ColumnSchema(name, "ignored", reason))
        gone = set(names)
        self.features = [feature for feature in self.features if feature.name not in gone]

    def add_features(self, but: Sequence[Column | None], type_column: Column | None) -> None:
        reserved = {column.key for column in but if column}
        for field in self.contents.fields:
            if field.column.key not in reserved:
                self._add_field(field, is_type=field.column is type_column)
        if self.contents.block:
            self._add_block(self.contents.block, reserved)
        names = {feature.name for feature in self.features} | self.columns.keys()
        self.leave_out(sorted(self.options.ignored & names - reserved), "named in dataset.ignore")

    def _add_field(self, field: Field, is_type: bool = False) -> None:
        name = field.column.key
        if name in self.options.ignored:
            schema = ColumnSchema(name, "ignored")
        elif is_type:
            named = self.options.node_type != AUTO
            reason = "dataset.node_type names it" if named else "its name says so"
            schema = infer_types(field.column, "node type", reason)
        else:
            usual: Kind | None = "category" if given_splits.is_split_column(name) else None
            schema = infer_feature(field, self.options.kinds.get(name, usual))
        self.assign(schema)
        if schema.role != "ignored":
            found = read_feature(field, schema)
            self.features += found
            self.parts[name] = [feature.name for feature in found]

    def _add_block(self, block: Block, reserved: set[str]) -> None:
        kinds, count = self.options.kinds, len(self.contents.nodes)
        if text := [each.name for each in block.features if kinds.get(each.name) == "category"]:
            raise InputError(
                f"{block.path} holds numbers only. Give the categories {listing(text)} columns of "
                "their own in a table."
            )
        self.assign(block.schema)
        self.features += [each for each in block.features if folded(each.name) not in reserved]
        full = (each for each in block.features if len(each.owners) >= count - 1)
        counters = [each.name for each in full if are_serial(each.dense(count))]
        self.leave_out([name for name in counters if name not in {*kinds, *reserved}], IDENTIFIER)

    def _unsettled(self) -> list[Feature]:
        """The features that the user has not asked for by name."""
        named = set(self.options.kinds)
        if self.options.node_type not in (AUTO, None):
            named.add(folded(str(self.options.node_type)))
        named |= {part for name in named for part in self.parts.get(name, ())}
        return [feature for feature in self.features if feature.name not in named]

    def take_splits(self, label_columns: Sequence[Column]) -> list[Split]:
        contents = self.contents
        markers = [*NO_LABEL, "-1", *(folded(str(each)) for each in self.options.unlabelled or ())]
        labelled = np.zeros(len(contents.nodes), bool)
        for column in label_columns:
            labelled[: len(column.table)] |= ~has_no_label(column, markers)
        forms = given_splits.split_forms(self._unsettled(), labelled)
        for name, form in forms.items():
            schema = self.columns.get(name, ColumnSchema(name, "split"))
            self.assign(replace(schema, role="split", reason=_SPLIT_REASONS[form], split_form=form))
        taken = [feature for feature in self.features if feature.name in forms]
        self.features = [feature for feature in self.features if feature.name not in forms]

        arrays = contents.archive.masks() if contents.archive else {}
        for name in arrays:
            self.assign(ColumnSchema(name, "split", _SPLIT_REASONS["mask"], split_form="array"))
        own = given_splits.read_splits(taken, forms, len(contents.nodes))
        return given_splits.array_splits(contents.path, arrays) + own

    def take_groups(self, groups: Groups | None, labels: Labels, seen: Mask) -> Level:
        """Whether the labels are those of nodes or of graphs."""
        contents, is_named = self.contents, self.options.graph != AUTO
        if groups:
            name = groups.column.key
            if is_named or groups.have_one_label_each(labels, seen):
                reason = "dataset.graph names it" if is_named else "its graphs have one label each"
                self.assign(ColumnSchema(name, "graph", reason))
                return "graph"
            if len(groups) > 1 and groups.separate(contents.edges.index):
                self.assign(
                    ColumnSchema(name, "graph", "no edge joins two; the labels are the nodes'")
                )
                return "node"
            self._add_field(next(each for each in contents.fields if each.column is groups.column))
        if not is_named and not contents.nodes.unlisted:
            others = [
                column
                for column in contents.nodes.table.columns
                if column.key not in self.options.settled
                and self.columns[column.key].role in ("feature", "ignored")
            ]
            refuse_unnamed_groups(others, contents.edges, labels, seen)
        return "node"

    def drop_leaks(self, labels: Labels, seen: Mask, groups: Groups | None) -> None:
        colours = leaks.drawing_colours(self.features, self.contents.edges.is_graph_file)
        unsettled = {feature.name for feature in self._unsettled()}
        self._leave_out_aloud(
            [name for name in colours if name in unsettled], "a drawing's colours"
        )
        copies = leaks.label_copies(
            self._unsettled(), labels, seen, groups.batch if groups else None
        )
        self._leave_out_aloud(copies, "copies of the label")

    def _leave_out_aloud(self, names: Sequence[str], reason: str) -> None:
        self.leave_out(names, reason)
        if names:
            log.warning(
                "Left out as %s: %s. To keep one, list it in dataset.numeric or "
                "dataset.categorical.",
                reason,
                listing(names),
            )

    def check_names(self) -> None:
        options, table = self.options, self.contents.nodes.table
        known = {folded(feature.name) for feature in self.features} | self.columns.keys()
        known |= {column.key for column in self.contents.edges.table.columns}
        if unknown := sorted({*options.kinds, *options.ignored} - known):
            raise InputError(
                f"dataset.numeric, dataset.categorical or dataset.ignore names {listing(unknown)}, "
                f"but no table has such a feature. {table.path} has {listing(table.names)}."
            )

    def fit_rules(self) -> list[Rule]:
        refuse_twins(self.features)
        rules = fit_rules(self.features, len(self.contents.nodes), OF_NODES)
        used = {rule.name for rule in rules}
        constant = [feature.name for feature in self.features if feature.name not in used]
        self.leave_out([name for name in constant if not self._is_type(name)], "constant")
        for name, parts in self.parts.items():
            if self.columns[name].role == "feature" and used.isdisjoint(parts):
                self.assign(ColumnSchema(name, "ignored", "none of its parts is usable"))

        block = self.contents.block
        listed = {each.name for each in block.features} if block and block.is_listed else set()
        return [
            replace(rule, optional=True)
            if isinstance(rule, NumericRule) and rule.name in listed and not rule.centre
            else rule
            for rule in rules
        ]

    def _is_type(self, name: str) -> bool:
        return name in self.columns and self.columns[name].role == "node type"

    def in_file_order(self) -> list[ColumnSchema]:
        in_tables = [
            *self.contents.nodes.table.columns,
            *(each.column for each in self.contents.fields),
        ]
        names = dict.fromkeys([*(column.key for column in in_tables), *self.columns])
        return [self.columns[name] for name in names]
