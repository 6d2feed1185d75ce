"""A column that gives each edge, or each node, its type."""

import logging

import torch
from torch import Tensor

from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.schema import ColumnSchema, Role
from sheafpinn.data.files.table import Column
from sheafpinn.data.names import category_finder, in_order, listing, merged_spellings, quoted

log = logging.getLogger(__name__)


def infer_types(column: Column, role: Role, reason: str) -> ColumnSchema:
    tally = merged_spellings(column.tally())
    if not tally or max(tally.values()) == len(column.table):
        return ColumnSchema(column.key, "ignored", "constant")
    check_size(column.table.path, len(tally), "types")
    return ColumnSchema(column.key, role, reason, "category", categories=in_order(tally))


def read_types(column: Column, schema: ColumnSchema) -> Tensor:
    """Each row's place among the schema's types. It is −1 for an empty cell or a new type."""
    place_of = category_finder(schema.categories)
    if new := [value for value in column.tally() if place_of(value) < 0]:
        log.warning("%s: new types count as none: %s", quoted(column.name), listing(new))
    return torch.from_numpy(column.lookup(place_of))
