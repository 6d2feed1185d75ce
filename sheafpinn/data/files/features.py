"""Columns as features: which kind each one is, and its values on the nodes or the edges."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.lists import Lists, are_written_as_lists
from sheafpinn.data.files.nodes import ID_LIKE
from sheafpinn.data.files.numerals import NumberReader, Parsed
from sheafpinn.data.files.schema import ColumnSchema, Kind, Rule
from sheafpinn.data.files.table import Column, matches
from sheafpinn.data.names import FEW, are_groups, role_key, whole

IDENTIFIER = "identifier-like"
_POSTCODES = ("zip", "zipcode", "postcode", "postalcode")
_SENTENCE_WORDS = 6
_NOT_A_NUMBER = (
    "Correct it, or list the column in dataset.categorical=[NAME] or dataset.ignore=[NAME] when "
    "training."
)


@dataclass(frozen=True, eq=False)
class Field:
    """A column whose row r belongs to the node, or the edge, `owners[r]` of `count`."""

    column: Column
    owners: NDArray[np.int64]
    count: int
    reader: NumberReader

    @cached_property
    def lists(self) -> Lists:
        return Lists.of(self.column)

    @property
    def absent(self) -> NDArray[np.int64]:
        """Those without a row."""
        if len(self.owners) == self.count:
            return self.owners[:0]
        return np.flatnonzero(np.bincount(self.owners, minlength=self.count) == 0)


@dataclass(frozen=True, eq=False)
class Numbers:
    """A numeric feature: `values` at `owners`, NaN where missing, and zero everywhere else."""

    name: str
    owners: NDArray[np.int64]
    values: NDArray[np.float64]

    @classmethod
    def of(cls, name: str, owners: NDArray[np.int64], values: NDArray[Any]) -> "Numbers":
        stored = values != 0
        # Dropping a few zeros would cost more than it saves.
        if 2 * np.count_nonzero(stored) < len(values):
            owners, values = owners[stored], values[stored]
        return cls(name, owners, values.astype(np.float64, copy=False))

    @classmethod
    def zeros(cls, name: str) -> "Numbers":
        return cls(name, np.zeros(0, np.int64), np.zeros(0))

    def dense(self, count: int) -> NDArray[np.float64]:
        values = np.zeros(count)
        values[self.owners] = self.values
        return values


@dataclass(frozen=True, eq=False)
class Categories:
    """A categorical feature: row r of `column` belongs to `owners[r]`."""

    name: str
    owners: NDArray[np.int64]
    column: Column


Feature = Numbers | Categories


def infer_feature(field: Field, fixed: Kind | None, is_chosen: bool = False) -> ColumnSchema:
    """`fixed` is the user's kind. A column that the user chose is used whatever it looks like."""
    column, name = field.column, field.column.key
    if column.is_list:
        return infer_lists(field.lists, name)
    if fixed == "category":
        return ColumnSchema(name, "feature", "dataset.categorical names it", "category")
    if fixed is None and column.empty.all():
        return ColumnSchema(name, "ignored", "empty")
    if fixed is None and column.is_stray:
        return ColumnSchema(name, "ignored", "unnamed")
    if fixed is None and (ID_LIKE.search(column.name) or role_key(name) in _POSTCODES):
        return _infer_text(
            name, column.tally(), is_chosen, "its name is a code's, and values repeat"
        )

    parsed = field.reader.numbers(column)
    has_numbers = ~np.isnan(parsed.values)
    # A date among numbers is a spreadsheet's slip.
    if not has_numbers.any():
        parsed = field.reader.numbers_or_dates(column)
        has_numbers = ~np.isnan(parsed.values)
    mostly_text = parsed.text.sum() >= has_numbers.sum()
    if mostly_text and are_written_as_lists(column.cells.filter(parsed.text)):
        return infer_lists(field.lists, name)
    if fixed == "number":
        return number_schema(name, "dataset.numeric names it", parsed)
    if not has_numbers.any() and not parsed.text.any():
        return ColumnSchema(name, "ignored", "empty")
    # Yes and no read as 1 and 0, but beside "maybe" they are categories.
    if mostly_text or (parsed.text.any() and not matches(column.cells, r"\d").any()):
        return _infer_text(name, column.tally(), is_chosen, "its words repeat")
    if not is_chosen and are_serial(parsed.values[has_numbers]):
        return ColumnSchema(name, "ignored", IDENTIFIER)
    return number_schema(
        name, "it holds dates" if parsed.date_order else "it holds numbers", parsed
    )


def number_schema(name: str, reason: str, parsed: Parsed) -> ColumnSchema:
    return ColumnSchema(name, "feature", reason, "number", parsed.mark, parsed.date_order)


def _infer_text(name: str, tally: Counter[str], is_chosen: bool, reason: str) -> ColumnSchema:
    if not is_chosen:
        words = sum(len(value.split()) * count for value, count in tally.items())
        if words >= _SENTENCE_WORDS * tally.total():
            return ColumnSchema(name, "ignored", "free text")
        if not are_groups(len(tally), tally.total()):
            return ColumnSchema(name, "ignored", IDENTIFIER)
    return ColumnSchema(name, "feature", reason, "category")


def infer_lists(lists: Lists, name: str) -> ColumnSchema:
    # Unnamed lists are a JSON file's. They name features, unless an item repeats in one.
    by_place = lists.are_even_numbers and (bool(name) or lists.repeat_an_item)
    if by_place or lists.hold_measurements:
        reason = f"it holds lists of {lists.usual_length} numbers"
        return ColumnSchema(name, "feature", reason, "vector", length=lists.usual_length)
    return ColumnSchema(name, "feature", "it holds lists of items", "set")


def are_serial(numbers: NDArray[np.float64]) -> bool:
    """Whole and all different, and a count of rows or as long as phone numbers."""
    if len(numbers) <= FEW or not np.isfinite(numbers).all() or (np.floor(numbers) < numbers).any():
        return False
    if not np.diff(np.sort(numbers)).all():
        return False
    steps, span = np.diff(numbers), np.ptp(numbers)
    # A counter has gaps once rows are filtered, and loses its order once they are sorted.
    counts = steps.min() > 0 and (np.ptp(steps) == 0 or span < 3 * len(numbers))
    return bool(counts or span == len(numbers) - 1 or numbers.min() >= 1e8)


def read_feature(field: Field, schema: ColumnSchema) -> list[Feature]:
    """One feature, or for lists one for each place or item."""
    if schema.kind == "category":
        return [Categories(schema.name, field.owners, field.column)]
    if schema.kind == "set":
        return [*set_marks(field.lists, field.owners, field.count, schema.name)]
    if schema.kind == "vector":
        assert schema.length is not None
        matrix = field.lists.matrix(schema.length)
        names = [f"{schema.name}[{k}]" if schema.name else str(k) for k in range(schema.length)]
    else:
        parsed = field.reader.as_in(field.column, schema)
        matrix, names = parsed.finite(field.column, _NOT_A_NUMBER)[:, None], [schema.name]
    owners = field.owners
    if len(absent := field.absent):
        owners = np.concatenate([owners, absent])
        matrix = np.vstack([matrix, np.full((len(absent), len(names)), np.nan)])
    return [Numbers.of(name, owners, each) for name, each in zip(names, matrix.T, strict=True)]


def set_marks(lists: Lists, owners: NDArray[np.int64], count: int, name: str) -> list[Numbers]:
    """An indicator `name=item` for each item. Row r of the lists belongs to `owners[r]`."""
    is_real = lists.is_real_item
    items = lists.items.filter(is_real)
    places = {item: place for place, item in enumerate(dict.fromkeys(map(whole, items.values)))}
    check_size(items.table.path, len(places), "features")
    pairs = owners[lists.rows[is_real]], items.lookup(lambda item: places[whole(item)])
    marks = scipy.sparse.csc_array((np.ones(is_real.sum(), bool), pairs), (count, len(places)))
    return matrix_features(marks, [f"{name}={item}" if name else item for item in places])


def absent_items(
    found: Sequence[Feature], rules: Sequence[Rule], columns: Sequence[ColumnSchema]
) -> list[Numbers]:
    """Zeros for the items of these columns' sets that the model knows and no row has."""
    prefixes = tuple(f"{column.name}=" for column in columns if column.kind == "set")
    present = {feature.name for feature in found}
    items = (rule.name for rule in rules if rule.name.startswith(prefixes))
    return [Numbers.zeros(name) for name in items if name not in present]


def matrix_features(matrix: Any, names: Sequence[str]) -> list[Numbers]:
    """The columns of a dense or sparse matrix [nodes, features]."""
    if not scipy.sparse.issparse(matrix):
        rows = np.arange(len(matrix))
        return [Numbers.of(name, rows, each) for name, each in zip(names, matrix.T, strict=True)]
    csc = scipy.sparse.csc_array(matrix)
    csc.sum_duplicates()
    spans = zip(names, map(slice, csc.indptr, csc.indptr[1:]), strict=True)
    return [Numbers.of(name, csc.indices[span], csc.data[span]) for name, span in spans]
