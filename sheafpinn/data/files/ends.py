"""Where an edge table starts, and which two of its columns are the ends."""

import logging
import re
from collections.abc import Collection, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from sheafpinn.data.files.header import Row, Rows, Signs
from sheafpinn.data.files.nodes import Nodes
from sheafpinn.data.files.table import Column, InputTable
from sheafpinn.data.names import listing, role_key
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

# Patterns for the names of the two ends.
Pair = tuple[str, str]

_END = r"(node|vertex|id)?(%s)(node|vertex)?(id|idx|index|name|key)?"
_PLAIN_ENDS: list[Pair] = [("source", "target"), ("from", "to"), ("src", "dst")]
_SURE_ENDS: list[Pair] = [
    *_PLAIN_ENDS,
    ("startid", "endid"),
    (_END % "source|src|from", _END % "target|tgt|dst|dest|destination|to"),
]
_TRIPLE_ENDS: list[Pair] = [(_END % "head", _END % "tail"), (_END % "subject", _END % "object")]
# These may also be dates or places, so their values must be node ids.
_LIKELY_ENDS: list[Pair] = [
    (_END % "start|origin|sender|head|subject", _END % "end|destination|receiver|tail|object"),
    ("u|i|row", "v|j|col"),
    ("[a-z]*1|(node|id|user|person|gene)?a", "[a-z]*2|(node|id|user|person|gene)?b"),
]
_NO_END = re.compile(
    r"(edge|link|rel|row)(id|idx|index|key|no|number)|unnamed0|edge|weight|count|value|year"
    r"|time|timestamp|(edge)?type|relation|predicate|label"
)
# These count the edges, unless the table lists one neighbour of each node.
_COUNTERS = ("id", "idx", "index", "key", "no", "number")
_SAMPLE = 100_000
_ROW_EACH = "Give each edge a row of its own, under a header such as source,target."


def edge_signs(path: Path, nodes: Nodes, ends: Sequence[str]) -> Signs:
    """`ends` are the names of the two columns, if they are known."""
    pairs = list(_SURE_ENDS)
    if ends and not ends[0].isdigit():
        pairs.append((role_key(ends[0]), role_key(ends[1])))
    return Signs(
        is_header=lambda row: _named_pair(row, pairs) is not None,
        # An edge with one unknown end must not pass for a header.
        is_data=lambda row: any(_are_nodes(nodes, _filled(row)[:3])),
        numbers_are_names=partial(_numbers_are_names, path, nodes, ends),
        check_layout=partial(_refuse_other_layouts, path, nodes),
    )


def _filled(row: Row) -> list[str]:
    return [cell for cell in row if cell.strip()]


def _are_nodes(nodes: Nodes, cells: Row) -> list[bool]:
    # An adjacency list may put a colon after each row's node.
    return (nodes.find_text([cell.rstrip(":") or cell for cell in cells]) >= 0).tolist()


def _refuse_other_layouts(path: Path, nodes: Nodes, rows: Rows) -> None:
    if _named_pair(rows[0], _SURE_ENDS):
        return
    rows = [_filled(row) for row in rows]
    starts = [row[0] for row in rows]
    if not any(_are_nodes(nodes, rows[0][:2])):
        rows = rows[1:] or rows
    widths = {len(row) for row in rows}
    count = len(nodes)
    # A small graph's edge table may be as wide as its matrix, but has no zero in each row.
    is_square = widths <= {count, count + 1} and len(rows) > 3 and count > 3
    is_flat = len(rows) <= 3 and len(widths) == 1 and min(widths) > 4
    is_ragged = len(widths) > 1 and max(widths) > 2 and len(set(starts)) == len(starts)
    if is_square and (count > 20 or all({"0", "0.0"} & set(row) for row in rows)):
        layout = "an adjacency matrix"
    elif _named_pair(starts, _PLAIN_ENDS) or (is_flat and all(_are_nodes(nodes, rows[0][1:]))):
        layout = "transposed, with a column for each edge"
    elif is_ragged and all(_are_nodes(nodes, [cell for row in rows[:-1] for cell in row])):
        layout = "an adjacency list"
    else:
        return
    raise InputError(f"{path} seems to be {layout}. {_ROW_EACH}")


def _numbers_are_names(path: Path, nodes: Nodes, ends: Sequence[str], rows: Rows) -> bool:
    """Whether a first row `0,1` is the header that pandas gives unnamed columns, or an edge."""
    if ends and ends[0].isdigit():
        return "0" in ends
    pairs = [_filled(row)[:2] for row in rows]
    first, others = pairs[0], pairs[1:]
    mentioned = {cell for pair in others for cell in pair}
    can_exist = all(
        is_node or cell in mentioned
        for cell, is_node in zip(first, _are_nodes(nodes, first), strict=True)
    )
    if first in others or not can_exist:
        return True
    is_sorted = any(
        all((len(a), a) <= (len(b), b) for a, b in pairwise(column))
        for column in zip(*pairs, strict=False)
    )
    if not (is_sorted or set(first) & set(others[0])):
        raise InputError(
            f"{path}: the first row, {','.join(rows[0])}, is ambiguous: it may be an edge or "
            "pandas' header. Replace it by source,target or, for an edge, set dataset.ends=[1,2]."
        )
    log.warning("%s: read the first row as an edge. If it is pandas' header, delete it.", path)
    return False


def find_ends(table: InputTable, nodes: Nodes, taken: Collection[Column | None]) -> list[Column]:
    """By name or else by their values, which must single out two columns that are not `taken`."""
    if pair := _named_columns(table.columns, _SURE_ENDS):
        return pair
    usable = [column for column in table.columns if not column.is_stray and column not in taken]
    if len(usable) < 2:
        raise InputError(
            f"{table.path} needs two columns for the ends of each edge, separated by commas, "
            "semicolons, tabs or spaces."
        )
    plausible = [column for column in usable if not _NO_END.fullmatch(role_key(column.name))]
    if len(plausible) > 1:
        usable = plausible
    if len(usable) == 2 or not len(table):
        return _named_columns(usable, _TRIPLE_ENDS) or usable[:2]
    return _ends_by_values(table, nodes, usable)


def _ends_by_values(table: InputTable, nodes: Nodes, usable: list[Column]) -> list[Column]:
    is_node = {}  # for each of a column's different values
    for column in usable:
        values = [value for value in column.head(_SAMPLE).values if value]
        is_node[column] = nodes.find_text(values) >= 0
    of_ids = [column for column in usable if is_node[column].sum() > 0.9 * len(is_node[column])]
    if len(of_ids) < 2:
        # The node table may list only some of the nodes.
        of_ids = [column for column in usable if is_node[column].any()]
    if len(of_ids) < 2:
        return usable[:2]

    place = {column: number for number, column in enumerate(usable)}
    uncounted = [column for column in usable if role_key(column.name) not in _COUNTERS]
    named = _named_columns(of_ids, _LIKELY_ENDS) if table.has_header else None
    if named:
        first = min(place[column] for column in named)
        if not any(place[column] < first for column in of_ids if column in uncounted):
            return named
    # Small whole weights are node ids too, but take far fewer values than an end does.
    pair = of_ids[:2]
    variety = min(len(is_node[column]) for column in pair)
    # Between two ends, words that name no node are relations, however many there are.
    earlier = [column for column in uncounted if place[column] < place[pair[1]]]
    earlier = [each for each in earlier if place[each] < place[pair[0]] or is_node[each].any()]
    rivals = [column for column in usable if column not in pair and column in (*of_ids, *earlier)]
    if any(len(is_node[column]) > max(1, 0.75 * variety) for column in rivals):
        names = listing(column.name for column in usable if column in (*pair, *rivals))
        raise InputError(
            f"{table.path}: any two of the columns {names} "
            "could be the ends of the edges. Name them with dataset.ends=[SOURCE,TARGET]. If this "
            "is an adjacency list, give each edge a row of its own."
        )
    return pair


def are_head_and_tail(ends: Sequence[Column]) -> bool:
    return _named_columns(ends, _TRIPLE_ENDS) is not None


def _named_columns(columns: Sequence[Column], pairs: Sequence[Pair]) -> list[Column] | None:
    places = _named_pair([column.name for column in columns], pairs)
    return None if places is None else [columns[place] for place in places]


def _named_pair(names: Row, pairs: Sequence[Pair]) -> list[int] | None:
    keys = [role_key(name) for name in names]
    for pair in pairs:
        found = [[k for k, key in enumerate(keys) if re.fullmatch(end, key)] for end in pair]
        if all(found) and found[0][0] != found[1][0]:
            return [each[0] for each in found]
    return None
