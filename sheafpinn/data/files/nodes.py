"""The node table: ids, labels and the split column."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.numerals import MISSING
from sheafpinn.data.files.table import (
    Column,
    Table,
    canonical,
    find_header,
    folded,
    listing,
    lookalikes,
    quoted,
    read_table,
)
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

LABEL_NAMES = ("label", "class", "target", "y")
PART_NAMES = (
    ("train", "training"),
    ("val", "valid", "validation", "dev"),
    ("test", "testing"),
)


@dataclass(frozen=True, eq=False)
class Nodes:
    table: Table
    id_column: int
    ids: list[str]  # as given
    position: dict[str, int]  # by canonical id

    def positions(self, column: Column) -> NDArray[np.int64]:
        """The nodes that another table's column names."""
        found = column.lookup(lambda node: self.position.get(node, -1))
        remedy = "Ids are compared as text."
        first_name = self.table.header[self.id_column]
        if first_name and first_name in column.values:
            remedy = f"Its row {quoted(first_name)} was read as the header, which it needs."
        column.refuse(found < 0, f"is not a node: {self.table.path.name} has no such id. {remedy}")
        return found


def read_nodes(
    path: Path, id_name: str | None, label_name: str | None, usual_id: str | None = None
) -> Nodes:
    """The column `id_name` must exist; `usual_id` is only tried before the defaults."""
    id_names = [id_name or usual_id or "id", "id"]
    other_names = {"split", "node", "name", *LABEL_NAMES, folded(label_name or "label")}
    known = set(map(folded, id_names))
    table = read_table(path, lambda rows: (find_header(rows, known, other_names), True), "nodes")
    if not len(table.cells):
        raise InputError(f"{path} has a header but no nodes.")
    id_column = table.require(id_name, "id") if id_name else table.find(*id_names) or 0
    column = table.column(id_column)
    column.refuse(column.lookup(len) == 0, "is empty, but every node needs an id.")
    ids = [column.values[code] for code in column.codes]
    position = {canonical(node): row for row, node in reversed(list(enumerate(ids)))}
    refuse_repeats(column, column.lookup(position.__getitem__))
    return Nodes(table, id_column, ids, position)


def refuse_repeats(column: Column, nodes: NDArray[np.int64]) -> None:
    _, first, inverse = np.unique(nodes, return_index=True, return_inverse=True)
    repeats = first[inverse] != np.arange(len(nodes))
    if repeats.any():
        earlier = column.table.row_numbers[first[inverse[repeats.argmax()]]]
        column.refuse(repeats, f"repeats the id in row {earlier}. Give each node one row.")


def refuse_totals(nodes: Nodes, edges: NDArray[np.int64]) -> None:
    last = len(nodes.ids) - 1
    name = folded(nodes.ids[last]).rstrip(":")
    if name in ("total", "totals", "grand total", "sum", "average") and last not in edges:
        raise nodes.table.error(
            last, f"{quoted(nodes.ids[last])} looks like a row of totals, not a node. Delete it."
        )


def find_label(nodes: Nodes, name: str | None) -> int:
    table = nodes.table
    if name:
        position = table.require(name, "label")
        if position == nodes.id_column:
            raise InputError(
                f"{table.path}: column {quoted(name)} cannot be both the id and the label. "
                "Name the id column with dataset.id=NAME."
            )
        return position
    others = [
        position
        for position, header in enumerate(table.header)
        if header and position not in (nodes.id_column, table.find("split"))
    ]
    known = [found for found in map(table.find, LABEL_NAMES) if found in others]
    candidates = [found for found in known if found is not None] or others
    if not known and len(others) != 1:
        raise InputError(
            f"{table.path} has no column named {listing(LABEL_NAMES)}. Name the one to predict "
            f"with dataset.label=NAME. Its columns are {listing(table.header)}."
        )
    # Gephi's Label column holds display names, so prefer a column whose values repeat.
    repeating = (c for c in candidates if _repeats(table.column(c).tally()))
    return next(repeating, candidates[0])


def read_labels(column: Column) -> tuple[NDArray[np.int64], list[str]]:
    """Each node's class number, negative if it has none, and the classes' names as given."""
    tally = column.tally()
    remedy = "If another column holds the classes, name it with dataset.label=NAME."
    if not tally:
        raise InputError(f"{column.table.path}: column {quoted(column.name)} is empty. {remedy}")
    labelled = column.lookup(len) > 0
    first = int(labelled.argmax())
    where = f"{quoted(column.values[column.codes[first]])} in column {quoted(column.name)}"
    if len(tally) == 1:
        raise column.table.error(
            first, f"{where} is the only class, and training needs two or more. {remedy}"
        )
    if not _repeats(tally):
        raise column.table.error(
            first,
            f"{where} is one of {len(tally):,} different values on {tally.total():,} nodes: "
            f"names or measurements, not classes. {remedy}",
        )
    check_size(column.table.path, len(tally), "classes")
    _warn_of_doubtful_classes(column, list(tally))
    # Digit strings in order of value, so that class "10" follows class "9".
    keys = sorted(tally, key=lambda key: (not key.isdigit(), key.isdigit() * len(key), key))
    by_use = np.argsort(-column.counts, kind="stable")[::-1]
    commonest_spelling = {canonical(column.values[code]): column.values[code] for code in by_use}
    number = {key: index for index, key in enumerate(keys)}
    labels = column.lookup(lambda key: number.get(key, -1))
    return labels, [commonest_spelling[key] for key in keys]


def read_split(column: Column, labelled: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Masks [3, n] of the train, validation and test nodes."""
    number = {name: part for part, names in enumerate(PART_NAMES) for name in names} | {"": -1}
    parts = column.lookup(lambda name: number.get(folded(name), -2))
    column.refuse((parts == -2) & labelled, "is not train, val, test or empty.")
    return parts == np.arange(3)[:, None]


def _repeats(tally: Counter[str]) -> bool:
    return len(tally) < tally.total() and len(tally) <= max(10, tally.total() / 2)


def _warn_of_doubtful_classes(column: Column, names: list[str]) -> None:
    if alike := lookalikes(names):
        log.warning("%s: %s are separate classes", column.table.path, listing(alike))
    if markers := [name for name in names if folded(name) in MISSING]:
        log.warning(
            "%s: %s counts as a class; only an empty label means unlabelled",
            column.table.path,
            listing(markers),
        )
