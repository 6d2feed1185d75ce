"""The edge table."""

import logging
import re
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sheafpinn.data.files.nodes import Nodes
from sheafpinn.data.files.table import Rows, canonical, folded, listing, read_table
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

END_NAMES = (("source", "target"), ("from", "to"), ("src", "dst"))
_COMMENT = re.compile(r"[#%](\s|$)")


def read_edges(path: Path, nodes: Nodes) -> NDArray[np.int64]:
    """The positions [2, rows] of each row's two nodes."""
    table = read_table(path, partial(_start, nodes=nodes), "edges", spaces=True)
    named = [position for position, name in enumerate(table.header) if name]
    pairs = ([table.find(name) for name in pair] for pair in END_NAMES)
    found = ([end for end in pair if end is not None] for pair in pairs)
    ends = next((pair for pair in found if len(pair) == 2), named[:2] or [0, 1])
    if len(ends) < 2 or len(table.header) < 2:
        raise InputError(
            f"{path} needs two columns for the ends of each edge, separated by commas, "
            "semicolons, tabs or spaces."
        )
    columns = [table.column(end) for end in ends]
    edges = np.stack([nodes.positions(column) for column in columns])
    header = "" if named else ", no header"
    log.info("%s: edge ends in %s%s", path, listing(column.name for column in columns), header)
    others = [
        name or f"#{position + 1}"
        for position, name in enumerate(table.header)
        if position not in ends and (table.cells[:, position] != "").any()
    ]
    if others:
        log.info("%s: ignored %s; edges have no weight or direction", path, listing(others))
    if not edges.size:
        log.warning("%s has no edges: every node is isolated", path)
    return edges


def _start(rows: Rows, nodes: Nodes) -> tuple[int, bool]:
    for place, row in enumerate(rows[:20]):
        named = any(set(pair) <= set(map(folded, row)) for pair in END_NAMES)
        if named and not _COMMENT.match(row[0]):
            return place, True
    header = None
    for place, row in enumerate(rows):
        filled = [canonical(cell) for cell in row if cell.strip()]
        if filled[0] in nodes.position:
            break
        if len(filled) < 2 or _COMMENT.match(filled[0]):
            continue
        # An edge with one unknown end, or between unknown numbers, must not pass for a header.
        is_edge = filled[1] in nodes.position or all(map(str.isdigit, filled[:2]))
        if is_edge or header is not None:
            break
        header = place
    else:
        place = 0
    return (place, False) if header is None else (header, True)
