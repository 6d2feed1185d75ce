"""The matrix of node features that a schema describes."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from sheafpinn.data.files.contents import Contents
from sheafpinn.data.files.edges import real_links
from sheafpinn.data.files.encoding import apply_rules
from sheafpinn.data.files.features import Feature, Numbers, absent_items, read_feature
from sheafpinn.data.files.given_splits import is_split_name
from sheafpinn.data.files.schema import ColumnSchema, NumericRule, Schema, TableSchema
from sheafpinn.data.names import listing
from sheafpinn.data.structure import structural_features
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)


def read_inputs(contents: Contents, schema: Schema) -> Any:
    """[nodes, inputs], dense or sparse."""
    unknown = _unknown_names(contents, schema.nodes)
    features: Sequence[Feature]
    if schema.positions is None:
        _check_shape(contents, schema)
        features = _given_features(contents, schema.nodes)
        features = [*features, *_absent_features(contents, schema.nodes, features, unknown)]
    else:
        features = derived_features(contents, schema.edges, schema.positions)
    if unknown:
        log.warning("Ignored, since the model was not trained on them: %s", listing(unknown))
    return apply_rules(schema.nodes.rules, features, len(contents.nodes))


def derived_features(contents: Contents, edges: TableSchema, positions: int) -> list[Numbers]:
    if positions not in contents.derived:
        ids = contents.nodes.comparable_ids.to_pylist()
        contents.derived[positions] = structural_features(
            real_links(contents, edges), ids, positions
        )
    nodes = np.arange(len(contents.nodes))
    return [Numbers.of(name, nodes, each) for name, each in contents.derived[positions].items()]


def refuse_twins(features: Sequence[Feature]) -> None:
    uses = Counter(feature.name for feature in features)
    if twice := [name for name, count in uses.items() if count > 1]:
        raise InputError(
            f"The node and feature tables both have {listing(twice)}. Rename or remove one of each."
        )


def _check_shape(contents: Contents, schema: Schema) -> None:
    """Every node needs a row of features, and a matrix the columns that it had in training."""
    if contents.unlisted_in_edges:
        raise contents.unlisted_in_edges
    in_node_table = (schema.nodes.feature(column.key) for column in contents.nodes.table.columns)
    if contents.unlisted_in_features and any(in_node_table):
        raise contents.unlisted_in_features
    block = contents.block
    if block and block.is_matrix and schema.matrix_width not in (None, len(block.features)):
        raise InputError(
            f"{block.path} has {len(block.features)} feature columns, but the model was trained "
            f"on {schema.matrix_width}."
        )


def _given_features(contents: Contents, schema: TableSchema) -> list[Feature]:
    features: list[Feature] = []
    read: list[ColumnSchema] = []
    for field in contents.fields:
        if column := schema.feature(field.column.key):
            features += read_feature(field, column)
            read.append(column)
    if contents.block:
        features += [each for each in contents.block.features if each.name in schema.rule_of]
    refuse_twins(features)
    return features + absent_items(features, schema.rules, read)


def _unknown_names(contents: Contents, schema: TableSchema) -> list[str]:
    columns = [field.column for field in contents.fields if not field.column.is_stray]
    names = {column.key: column.name for column in columns if not is_split_name(column.name)}
    if contents.block:
        names |= {feature.name: feature.name for feature in contents.block.features}
    known = schema.by_name.keys() | schema.rule_of.keys()
    return [name for key, name in names.items() if key not in known]


def _absent_features(
    contents: Contents, schema: TableSchema, found: Sequence[Feature], unknown: Sequence[str]
) -> list[Numbers]:
    """Zeros for rare features that a long table never mentions. Any other absence is an error."""
    present = {feature.name for feature in found}
    absent = [rule for rule in schema.rules if rule.name not in present]
    is_listed = contents.block is not None and contents.block.is_listed
    needed = [
        rule.name
        for rule in absent
        if not (is_listed and isinstance(rule, NumericRule) and rule.optional)
    ]
    if needed:
        instead = f" It has {listing(unknown)}, which the model does not know." if unknown else ""
        raise InputError(
            f"The graph of {contents.path} lacks features that the model was trained on: "
            f"{listing(needed)}.{instead}"
        )
    if absent:
        log.warning("No node has these features: %s", listing(rule.name for rule in absent))
    return [Numbers.zeros(rule.name) for rule in absent]
