"""The label columns: which they are, and their values under a schema."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sheafpinn.data.files.archive import LABEL, ROLES
from sheafpinn.data.files.contents import Contents
from sheafpinn.data.files.given_splits import is_split_name
from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.lists import Lists
from sheafpinn.data.files.nodes import LABEL_NAMES, Nodes
from sheafpinn.data.files.numerals import parse
from sheafpinn.data.files.schema import ColumnSchema, Kind
from sheafpinn.data.files.table import Column
from sheafpinn.data.names import are_groups, category_finder, folded, listing, quoted, whole
from sheafpinn.data.raw import Labels, Mask
from sheafpinn.errors import InputError

_HOLDS: dict[Kind | None, str] = {
    "number": "holds numbers",
    "vector": "holds lists of numbers",
    "set": "holds lists of labels",
    "one-hot": "marks one class in each row",
    "category": "holds names of classes",
}
_NOT_A_NUMBER = (
    "Correct it, list it in dataset.unlabelled=[VALUE] if it means no label, or set "
    "dataset.task=classification if it is a class."
)


def find_label_columns(contents: Contents, named: Sequence[str]) -> list[Column]:
    nodes, table = contents.nodes, contents.nodes.table
    if contents.archive:
        if missing := [name for name in named or [LABEL] if not table.find(name)]:
            wanted = missing if named else ROLES["node_labels"].split()
            raise InputError(
                f"{table.path} has no array {listing(wanted, 4)}. It holds "
                f"{listing(contents.archive.names)}. Name the labels with dataset.label=NAME."
            )
        named = named or [LABEL]
    if not named:
        return [_guess_label(nodes)]
    columns = list(dict.fromkeys(table.require(name, "label") for name in named))
    if nodes.id_column in columns:
        raise InputError(
            f"{table.path}: column {quoted(nodes.id_column.name)} cannot be both the id and the "
            "label. Name the id column with dataset.id=NAME."
        )
    return columns


def _guess_label(nodes: Nodes) -> Column:
    table = nodes.table
    others = [
        column
        for column in table.columns
        if column is not nodes.id_column and not column.is_stray and not is_split_name(column.name)
    ]
    has_coordinates = table.find("x") is not None
    usual = [table.find(name) for name in LABEL_NAMES if name != "y" or not has_coordinates]
    candidates = [column for column in usual if column and column in others]
    if not table.has_header and len(others) > 1:
        # As in cora.content, the one column of words holds the classes.
        others = [column for column in others if column.is_text and parse(column.cells).text.any()]
    if not candidates and len(others) != 1:
        if has_coordinates and table.find("y"):
            problem = "has 'y' beside 'x', so it may be a coordinate"
        elif table.has_header:
            problem = f"has no column named {listing(LABEL_NAMES[:4])}"
        else:
            problem = "has no header"
        raise InputError(
            f"{table.path} {problem}. Name the column to predict with dataset.label=NAME. "
            f"Its columns are {listing(table.names)}."
        )
    candidates = candidates or others
    if len(candidates) == 1:
        return candidates[0]
    # Gephi's Label column holds display names, so prefer a column whose values repeat.
    tallies = {column: column.tally() for column in candidates}
    repeating = (
        column for column, tally in tallies.items() if are_groups(len(tally), tally.total())
    )
    return next(repeating, candidates[0])


def has_no_label(column: Column, markers: Collection[str]) -> Mask:
    """The rows that are empty, or hold one of the folded `markers`."""
    if column.is_list:
        return column.empty
    if column.stored_numbers is not None:
        return column.empty | np.isin(column.stored_numbers, _numbers_among(markers))
    spellings = pa.array(["", *markers, *(f"{each}.0" for each in markers)])
    return pc.is_in(pc.utf8_lower(column.text), spellings).to_numpy(zero_copy_only=False)


def _numbers_among(markers: Collection[str]) -> NDArray[np.float64]:
    numbers = [marker for marker in markers if any(map(str.isdigit, marker))]
    return parse(pa.array(numbers, pa.string())).values


def read_labels(
    contents: Contents, schemas: Sequence[ColumnSchema], minus_one_in_doubt: bool
) -> Labels:
    """With a row for each node."""
    columns = [contents.nodes.table.require(schema.name, "label") for schema in schemas]
    column, schema = columns[0], schemas[0]
    if schema.kind == "number":
        pairs = zip(columns, schemas, strict=True)
        values = np.stack([_numbers(contents, *pair) for pair in pairs], axis=1)
        names = [each.name for each in columns]
        labels = Labels(values, names, spelling=lambda row: whole(column.cell(row)))
    elif schema.kind == "vector":
        values = _vectors(column, schema)
        labels = Labels(values, [f"{column.name} {place}" for place in range(values.shape[1])])
    elif schema.kind == "set":
        labels = Labels(_marks(column, schema), schema.categories, "multilabel")
    else:
        codes, classes = (_hot_places if schema.kind == "one-hot" else _class_codes)(column, schema)
        values = np.where(codes < 0, np.nan, codes)[:, None]
        labels = Labels(
            values, [column.name], "classification", spelling=lambda row: classes[codes[row]]
        )

    unlisted = [(0, len(contents.nodes.unlisted)), (0, 0)]
    return replace(
        labels,
        values=np.pad(labels.values, unlisted, constant_values=np.nan),
        reason=f"{quoted(column.name)} {_HOLDS[schema.kind]}",
        negatives="in doubt" if minus_one_in_doubt else "label",
        place=column.where,
    )


def _numbers(contents: Contents, column: Column, schema: ColumnSchema) -> NDArray[np.float64]:
    parsed = contents.node_reader.as_in(column, schema)
    unknown = has_no_label(column, schema.no_label)
    unknown = unknown | np.isin(parsed.values, _numbers_among(schema.no_label))
    given = parsed._replace(
        values=np.where(unknown, np.nan, parsed.values), text=parsed.text & ~unknown
    )
    return given.finite(column, _NOT_A_NUMBER)


def _given_lists(column: Column, schema: ColumnSchema) -> Lists:
    """With nothing listed where there is no label."""
    unknown = has_no_label(column, schema.no_label)
    return Lists.of(column.blanked(unknown))


def _vectors(column: Column, schema: ColumnSchema) -> NDArray[np.float64]:
    assert schema.length is not None
    check_size(column.table.path, schema.length, "classes")
    values = _given_lists(column, schema).matrix(schema.length)
    values[np.isin(values, _numbers_among(schema.no_label))] = np.nan
    return values


def _hot_places(column: Column, schema: ColumnSchema) -> tuple[NDArray[np.int64], list[str]]:
    """Each row's class, or −1, and the names of the classes."""
    marks = np.nan_to_num(_vectors(column, schema))
    column.refuse(
        ~np.isin(marks, (0, 1)).all(axis=1) | (marks.sum(axis=1) > 1),
        "marks more than one class, as no training row does. Set dataset.task=multilabel.",
    )
    places = np.where(marks.any(axis=1), marks.argmax(axis=1), -1)
    return places, [str(place) for place in range(marks.shape[1])]


def _class_codes(column: Column, schema: ColumnSchema) -> tuple[NDArray[np.int64], list[str]]:
    """Each row's class, or −1, and the names of the classes: the schema's, and then any others."""
    place_of, known = category_finder(schema.categories), len(schema.categories)
    others: dict[str, int] = {}

    def code(cell: str) -> int:
        if not cell or whole(folded(cell)) in schema.no_label:
            return -1
        place = place_of(cell)
        return place if place >= 0 else others.setdefault(cell, known + len(others))

    return column.lookup(code), [*schema.categories, *others]


def _marks(column: Column, schema: ColumnSchema) -> NDArray[np.float64]:
    """[rows, labels]. An empty cell is not known, and `[]` has none of the labels."""
    lists = _given_lists(column, schema)
    places = lists.items.lookup(category_finder(schema.categories))
    marks = np.zeros((len(column.table), len(schema.categories)))
    marks[lists.rows[places >= 0], places[places >= 0]] = 1
    marks[has_no_label(column, schema.no_label)] = np.nan
    return marks
