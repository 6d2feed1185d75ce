"""A table, whichever format it came from. Its columns keep the types that the format gave them."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sheafpinn.data.names import folded, listing, quoted, role_key
from sheafpinn.errors import InputError

# Spreadsheets count days from here.
DAY_ZERO = np.datetime64("1899-12-30")
_LARGEST_EXACT_FLOAT = 2**53
_LEAST_OF_LENGTH = np.array([0, 0, *(10**digits for digits in range(1, 19))])


@dataclass(frozen=True, eq=False)
class InputTable:
    path: Path
    header: list[str]  # "" where a column has no name
    arrays: list[pa.Array]  # text has no surrounding spaces, and is "" where it is missing
    row_numbers: NDArray[np.int64]  # as a spreadsheet shows them
    delimiter: str | None = None
    row_word: str = "row"

    def __len__(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def has_header(self) -> bool:
        return any(self.header)

    @cached_property
    def columns(self) -> list["Column"]:
        """A column without a name goes by its number, marked where others may have such names."""
        mark = "#" if self.has_header else ""
        return [
            Column(self, name or f"{mark}{number}", array, is_stray=self.has_header and not name)
            for number, (name, array) in enumerate(zip(self.header, self.arrays, strict=True), 1)
        ]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def _by_name(self) -> dict[str, "Column"]:
        # The first column wins, and a name as it stands wins over one that only resembles it.
        backwards = self.columns[::-1]
        similar = {role_key(column.name): column for column in backwards}
        return similar | {column.key: column for column in backwards}

    def find(self, *names: str) -> "Column | None":
        """The column with the first of these names that the table has, in any case."""
        for name in filter(None, names):
            if (column := self._by_name.get(folded(name))) is not None:
                return column
        return None

    def require(self, name: str, setting: str) -> "Column":
        column = self.find(name)
        if column is None:
            raise InputError(
                f"{self.path} has no column {quoted(name)}, which dataset.{setting} names. "
                f"Its columns are {listing(self.names)}."
            )
        return column

    def where(self, row: int) -> str:
        return f"{self.path}, {self.row_word} {self.row_numbers[row]}"


@dataclass(frozen=True, eq=False)
class Column:
    """Row r holds the text `values[codes[r]]`, so Python's work is done once for each value."""

    table: InputTable
    name: str
    array: pa.Array
    is_stray: bool = False  # without a name in a table that has a header, as pandas' index is

    @cached_property
    def key(self) -> str:
        return folded(self.name)

    @property
    def is_text(self) -> bool:
        return pa.types.is_string(self.array.type)

    @property
    def is_list(self) -> bool:
        return pa.types.is_large_list(self.array.type)

    @cached_property
    def stored_numbers(self) -> NDArray[np.float64] | None:
        """If the format stored numbers, switches or dates: their values, NaN where missing."""
        kind = self.array.type
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            moments = self.array.to_numpy(zero_copy_only=False).astype("datetime64[us]")
            return (moments - DAY_ZERO) / np.timedelta64(1, "D")
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            return self.array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return None

    @cached_property
    def integers(self) -> NDArray[np.int64] | None:
        """If every cell is a whole number from 0, written plainly. Such ids compare as numbers."""
        array = self.array
        is_number = pa.types.is_integer(array.type) or pa.types.is_floating(array.type)
        if array.null_count or not len(array) or not (is_number or self.is_text):
            return None
        try:
            array[:20].cast(pa.int64())  # Arrow would try every cell of a column of words.
            numbers = array.cast(pa.int64()).to_numpy()
        except pa.ArrowInvalid:
            return None
        # Text such as 007 is longer than its number.
        least = _LEAST_OF_LENGTH.take(lengths(array), mode="clip") if self.is_text else 0
        return numbers if (numbers >= least).all() else None

    @cached_property
    def cells(self) -> pa.StringArray:
        """As text. A number's text reads back as the same number."""
        return self.array if self.is_text else _as_text(self.array)

    @cached_property
    def text(self) -> pa.StringArray:
        """The cells in Unicode's composed form, in which they are compared."""
        return normalised(self.cells, "NFC")

    @cached_property
    def empty(self) -> NDArray[np.bool_]:
        if self.is_text:
            return lengths(self.array) == 0
        return self.array.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)

    @cached_property
    def encoded(self) -> pa.DictionaryArray:
        return self.text.dictionary_encode()

    @cached_property
    def values(self) -> list[str]:
        return self.encoded.dictionary.to_pylist()

    @property
    def codes(self) -> NDArray[np.int32]:
        return self.encoded.indices.to_numpy()

    def head(self, rows: int) -> "Column":
        return replace(self, array=self.array[:rows])

    def filter(self, rows: NDArray[np.bool_]) -> "Column":
        """For a look at some values. Its rows are no longer those of the table."""
        return self if rows.all() else replace(self, array=self.array.filter(rows))

    def blanked(self, rows: NDArray[np.bool_]) -> "Column":
        """With nothing in these rows."""
        if not (rows & ~self.empty).any():
            return self
        return replace(self, array=pc.if_else(rows, "" if self.is_text else None, self.array))

    def cell(self, row: int) -> str:
        return replace(self, array=self.array[row : row + 1]).cells[0].as_py()

    def tally(self) -> Counter[str]:
        """How many rows hold each non-empty value."""
        tally = Counter(dict(zip(self.values, np.bincount(self.codes).tolist(), strict=True)))
        del tally[""]
        return tally

    def lookup(self, number: Callable[[str], int]) -> NDArray[np.int64]:
        """`number` of each row's value."""
        return np.array([number(value) for value in self.values], np.int64)[self.codes]

    def where(self, row: int) -> str:
        return f"{self.table.where(row)}: {quoted(self.cell(row))} in column {quoted(self.name)}"

    def error(self, bad_rows: NDArray[np.bool_], problem: str) -> InputError:
        others = int(bad_rows.sum()) - 1
        rest = f" Further rows like it: {others:,}." if others else ""
        return InputError(f"{self.where(int(bad_rows.argmax()))} {problem}{rest}")

    def refuse(self, bad_rows: NDArray[np.bool_], problem: str) -> None:
        """Raise for the first bad row, if there is one."""
        if bad_rows.any():
            raise self.error(bad_rows, problem)


def normalised(cells: pa.StringArray, form: Literal["NFC", "NFKC"]) -> pa.StringArray:
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    encoded = cells.dictionary_encode()
    values = [unicodedata.normalize(form, value) for value in encoded.dictionary.to_pylist()]
    return pa.array(values).take(encoded.indices)


def one_array(chunks: pa.ChunkedArray) -> pa.Array:
    """Arrow would copy even a single chunk."""
    return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()


def lengths(cells: pa.Array) -> NDArray[np.int32]:
    return pc.binary_length(cells).to_numpy()


def matches(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def table_of_columns(
    path: Path, columns: Mapping[str, Any], row_word: str = "row", first_row: int = 1
) -> InputTable:
    """From Arrow or NumPy arrays of any type."""
    arrays = [standard_array(each) for each in columns.values()]
    numbers = first_row + np.arange(len(arrays[0]) if arrays else 0)
    return InputTable(path, [name.strip() for name in columns], arrays, numbers, row_word=row_word)


def table_of_records(
    path: Path, records: Sequence[Mapping[str, Any]], row_word: str, *first: str
) -> InputTable:
    """From one dictionary a row. The columns `first` exist even if there is no row."""
    names = dict.fromkeys([*first, *(name for record in records for name in record)])
    columns = {str(name): array_of(record.get(name) for record in records) for name in names}
    return table_of_columns(path, columns, row_word)


def array_of(values: Iterable[Any]) -> pa.Array:
    """From Python's values: as numbers, switches or lists if they are all alike, else as text."""
    cells = [None if isinstance(value, str) and not value.strip() else value for value in values]
    kinds = {type(cell) for cell in cells} - {type(None)}
    if kinds and (kinds <= {int, float} or kinds in ({bool}, {list})):
        with suppress(pa.ArrowException, OverflowError):
            return standard_array(pa.array(cells, from_pandas=True))
    return standard_array(pa.array(map(cell_text, cells), pa.string()))


def standard_array(array: pa.Array | NDArray[Any]) -> pa.Array:
    """In one of the few types that `Column` knows: text, lists, numbers, switches and dates."""
    if isinstance(array, np.ndarray):
        array = pa.array(array, from_pandas=True)
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    kind, types = array.type, pa.types
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return array.cast(pa.large_list(kind.value_type))
    if types.is_float16(kind) or types.is_decimal(kind):
        return array.cast(pa.float64())
    is_number = types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind)
    if is_number or types.is_timestamp(kind) or types.is_date(kind):
        return array
    return pc.utf8_trim_whitespace(_as_text(array))


def cell_text(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)


def _as_text(array: pa.Array) -> pa.StringArray:
    if pa.types.is_boolean(array.type):
        array = pc.if_else(array, "True", "False")
    elif pa.types.is_nested(array.type):
        array = pa.array(map(cell_text, array.to_pylist()), pa.string())
    elif pa.types.is_floating(array.type):
        array = pc.if_else(pc.is_nan(array), None, array)
        # Ids and classes become floats where some are missing, and must not gain an exponent.
        is_whole = pc.all(pc.equal(pc.floor(array), array)).as_py()
        if is_whole and pc.max(pc.abs(array)).as_py() < _LARGEST_EXACT_FLOAT:
            array = array.cast(pa.int64(), safe=False)
    return array.cast(pa.string()).fill_null("")
