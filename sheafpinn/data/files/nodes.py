"""The node table, and the ids by which other tables name its nodes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sheafpinn.data.files.formats import read_table
from sheafpinn.data.files.header import Row, Rows, Signs, are_numbers, columns_below
from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.table import Column, InputTable
from sheafpinn.data.names import canonical, folded, in_order, quoted, role_key
from sheafpinn.errors import InputError

ID_NAMES = ("id", "nodeid", "vertexid", "node", "vertex")
LABEL_NAMES = ("label", "class", "target", "y", "labels")
ID_LIKE = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|idx)$|^(index|unnamed: 0)$)|[a-z](Id|ID)$")
# Up to this many numbers for each node, a table of all numbers beats hashing.
_SPARSEST_IDS = 16
_TOTALS = ("total", "totals", "grand total", "sum", "average")


@dataclass(frozen=True, eq=False)
class Nodes:
    """Those of the node table, and after them any that only another table names."""

    id_column: Column
    unlisted: Sequence[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.table) + len(self.unlisted)

    @property
    def table(self) -> InputTable:
        return self.id_column.table

    @property
    def ids(self) -> list[str]:
        return [*self.id_column.cells.to_pylist(), *self.unlisted]

    @cached_property
    def comparable_ids(self) -> pa.StringArray:
        return pa.concat_arrays([self.id_column.text, pa.array(self.unlisted, pa.string())])

    @cached_property
    def _node_of_number(self) -> NDArray[np.int64] | None:
        """If the ids are small whole numbers: the node of each number, and last a −1."""
        column = self.id_column
        numbers = (replace(column, array=self.comparable_ids) if self.unlisted else column).integers
        if numbers is None or numbers.max() > _SPARSEST_IDS * len(numbers):
            return None
        nodes = np.full(numbers.max() + 2, -1)
        nodes[numbers] = np.arange(len(numbers))
        return nodes

    def find(self, column: Column) -> NDArray[np.int64]:
        """The node that each cell names, or −1."""
        if self._node_of_number is not None and column.integers is not None:
            return self._node_of_number.take(column.integers, mode="clip")
        return self.find_text(column.text)

    def find_text(self, cells: pa.Array | Sequence[str]) -> NDArray[np.int64]:
        if not isinstance(cells, pa.Array):
            cells = pa.array(map(canonical, cells), pa.string())
        found = _index(cells, self.comparable_ids)
        unknown = found < 0
        if unknown.any():
            found[unknown] = _index(_without_decimals(cells.filter(unknown)), self.comparable_ids)
        return found

    def require(self, column: Column) -> NDArray[np.int64]:
        """The node that each cell names. There must be one."""
        found = self.find(column)
        if (found < 0).any():
            raise self._unknown_node(column, found < 0)
        return found

    def including(
        self, *columns: Column
    ) -> tuple["Nodes", list[NDArray[np.int64]], InputError | None]:
        """With every node that these columns name, and the node of each of their cells.

        A node table may list only the labelled nodes if it has no features, which is not known
        yet. So the error for the first unlisted node is returned, unless it is surely a mistake.
        """
        found = [self.find(column) for column in columns]
        strangers = [(column, each < 0) for column, each in zip(columns, found, strict=True)]
        strangers = [(column, rows) for column, rows in strangers if rows.any()]
        if not strangers:
            return self, found, None
        cells = pa.concat_arrays([column.text.filter(rows) for column, rows in strangers])
        new_ids = _without_decimals(cells.unique()).unique()
        if self._remedy(*strangers[0]):
            raise self._unknown_node(*strangers[0])
        slips = self._slips(new_ids, np.concatenate(found))
        for column in columns if len(slips) else ():
            is_slip = _index(_without_decimals(column.text), slips) >= 0
            if is_slip.any():
                raise self._unknown_node(column, is_slip)

        check_size(columns[0].table.path, len(self) + len(new_ids), "nodes")
        nodes = Nodes(self.id_column, [*self.unlisted, *in_order(new_ids.to_pylist())])
        error = self._unknown_node(*strangers[0], "With features, every node needs a row.")
        return nodes, [nodes.find(column) for column in columns], error

    def _slips(self, new_ids: pa.StringArray, found: NDArray[np.int64]) -> pa.StringArray:
        """Those of the ids that more likely misname a listed node than name another."""
        is_named = np.bincount(found[found >= 0], minlength=len(self)) > 0
        if 2 * is_named.sum() < len(self):
            return new_ids
        # One table counts from 0, and the other from 1.
        unnamed = self.comparable_ids.filter(~is_named).to_pylist()
        extremes = {"0", str(len(self))}
        if len(new_ids) == 1 and any({new_ids[0].as_py(), each} == extremes for each in unnamed):
            return new_ids
        is_slip = pc.equal(new_ids, "")
        listed = _without_slips(self.comparable_ids)
        if len(listed.unique()) == len(listed):
            is_slip = pc.or_(is_slip, pc.is_in(_without_slips(new_ids), listed))
        return new_ids.filter(is_slip)

    def _unknown_node(self, column: Column, rows: NDArray[np.bool_], rule: str = "") -> InputError:
        remedy = self._remedy(column, rows) or f"Ids are compared as text. {rule}".strip()
        return column.error(rows, f"is not a node: {self.table.path.name} has no such id. {remedy}")

    def _remedy(self, column: Column, unknown_rows: NDArray[np.bool_]) -> str | None:
        """If there is a likely reason why the first of these rows names no node."""
        unknown = column.text[int(unknown_rows.argmax())].as_py()
        for other in self.table.columns:
            if other is not self.id_column and (_index(column.text[:1000], other.text) >= 0).all():
                return f"Its column {quoted(other.name)} has them: set dataset.id={other.name}."
        if self.table.has_header and self.id_column.name == unknown:
            return f"Its row {quoted(unknown)} was read as the header. Add one above it."
        parts = re.findall(r"[^\s,;|\[\]'\"]+", unknown)
        if len(parts) > 1 and (self.find_text(parts) >= 0).all():
            return "This looks like an adjacency list. Give each edge a row of its own."
        return None

    def in_matrix_order(self) -> NDArray[np.int64]:
        """The node of each row of a matrix: by id if ids count from 0 or 1, else in table order."""
        for start in (0, 1):
            found = self.find_text(pa.array(np.arange(len(self)) + start).cast(pa.string()))
            if (found >= 0).all():
                return found
        return np.arange(len(self))

    def refuse_totals(self, ends: NDArray[np.int64]) -> None:
        last = len(self.table) - 1
        name = self.id_column.cell(last)
        if folded(name).rstrip(":") in _TOTALS and last not in ends:
            raise InputError(
                f"{self.table.where(last)}: {quoted(name)} looks like a row of totals, not a node. "
                "Delete it."
            )


def _index(cells: pa.Array, ids: pa.Array) -> NDArray[np.int64]:
    return pc.index_in(cells, ids).fill_null(-1).to_numpy().astype(np.int64)


def _without_decimals(ids: pa.StringArray) -> pa.StringArray:
    """pandas and NumPy write whole numbers as 7.0 or 7.000e+00."""
    is_float = pc.match_substring_regex(ids, r"^\d+\.(0+|\d+e\+\d+)$")
    numbers = pc.if_else(is_float, ids, "nan").cast(pa.float64()).to_numpy()
    is_whole = (numbers < 2**53) & (np.floor(numbers) == numbers)
    integers = pa.array(np.where(is_whole, numbers, 0).astype(np.int64))
    return pc.if_else(is_whole, integers.cast(pa.string()), ids)


def _without_slips(ids: pa.StringArray) -> pa.StringArray:
    """What is left of ids after a spreadsheet or a typist: no case, and no leading zeros."""
    return pc.utf8_ltrim(pc.utf8_lower(ids), "0")


def read_node_table(
    path: Path, id_names: Collection[str], other_names: Collection[str]
) -> InputTable:
    """The names are what the id column and the others may be called."""
    ids = _keys([*id_names, *ID_NAMES])
    others = _keys([*other_names, *LABEL_NAMES, "split", "name"])
    signs = Signs(
        is_header=partial(names_id_column, ids, others),
        usual_names=ids | others,
        numbers_are_names=_numbers_are_names,
        check_layout=partial(_refuse_transposed, path, ids, others),
    )
    return read_table(path, signs, "nodes")


def _keys(names: Collection[str]) -> frozenset[str]:
    return frozenset(role_key(name) for name in names if not name.isdigit()) - {""}


def names_id_column(id_names: Collection[str], other_names: Collection[str], row: Row) -> bool:
    """Whether the row starts with an id's name, or has two known names."""
    keys = [role_key(cell) for cell in row]
    known = {key for key in keys if key in id_names or key in other_names}
    return len(known) > 1 or keys[0] in id_names


def _numbers_are_names(rows: Rows) -> bool:
    first, columns = rows[0], columns_below(rows[0], rows[1:])
    repeats_an_id = first[0] in columns[0]
    heads_words = first[-1] not in columns[-1] and not are_numbers(columns[-1])
    return repeats_an_id or heads_words


def _refuse_transposed(path: Path, ids: frozenset[str], others: frozenset[str], rows: Rows) -> None:
    first_row = {role_key(cell) for cell in rows[0]}
    first_column = {role_key(row[0]) for row in rows}
    if not first_row & others and len(first_column & (ids | others)) > 1:
        raise InputError(f"{path} is transposed: it has a column for each node. Give each a row.")


def identify(table: InputTable, id_name: str | None, usual: Sequence[str] = ()) -> Nodes:
    """The column `id_name` must exist; those in `usual` are only tried before the defaults."""
    if not len(table):
        raise InputError(f"{table.path} has no nodes.")
    column = table.require(id_name, "id") if id_name else _guess_id(table, usual)
    column.refuse(column.empty, "is empty, but every node needs an id.")
    integers = column.integers
    refuse_repeats(column, column.codes if integers is None else integers)
    return Nodes(column)


def _guess_id(table: InputTable, usual: Sequence[str]) -> Column:
    if named := table.find(*usual, "id"):
        return named
    guesses = [table.find(name) for name in ID_NAMES]
    # The index that pandas and R write first only counts the rows, if an id follows it.
    has_index = role_key(table.header[0]) in ("", "unnamed0", "index")
    if has_index and len(table.header) > 1 and ID_LIKE.search(table.header[1]):
        guesses.append(table.columns[1])
    distinct = (column for column in guesses if column and len(column.values) == len(table))
    return next(distinct, table.columns[0])


def refuse_repeats(column: Column, nodes: NDArray[np.integer]) -> None:
    if np.diff(np.sort(nodes)).all():
        return
    _, firsts, inverse = np.unique(nodes, return_index=True, return_inverse=True)
    first_of_row = firsts[inverse]
    repeated = first_of_row != np.arange(len(nodes))
    earlier = column.table.row_numbers[first_of_row[repeated.argmax()]]
    column.refuse(
        repeated,
        f"repeats the id in {column.table.row_word} {earlier}. Give each node one row, with its "
        "id in the column that dataset.id names.",
    )
