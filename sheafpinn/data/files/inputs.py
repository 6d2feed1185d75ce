"""The model's input matrix for a user's graph, under a new or a saved encoding."""

import logging
from typing import Any

import numpy as np
import scipy.sparse

from sheafpinn.data.files.columns import Feature, Kind, Numbers
from sheafpinn.data.files.contents import Contents
from sheafpinn.data.files.encoding import apply_rules, count_inputs, fit_rules
from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.structure import structural_features
from sheafpinn.data.files.table import listing
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

Encoding = dict[str, Any]


def fit_inputs(contents: Contents, positions: int) -> tuple[scipy.sparse.csr_array, Encoding]:
    num_nodes, features = len(contents.ids), contents.features
    rules = fit_rules(features, num_nodes)
    structure = None
    if not rules:
        log.info("No usable features: deriving some from the edges")
        structure = {"positions": positions}
        features = [*structural_features(contents.edges, contents.ids, positions)]
        rules = fit_rules(features, num_nodes)
    if not rules:
        raise InputError(
            f"{contents.path} has no feature that varies, and the edges do not tell the nodes "
            "apart either. Add feature columns."
        )
    for rule in rules:
        rule["optional"] = rule["name"] in contents.long_names and rule["centre"] == 0
    check_size(contents.path, count_inputs(rules), "features")
    encoding: Encoding = {
        "rules": rules,
        "structure": structure,
        "column_names": contents.column_names,
    }
    encoding["num_columns"] = len(contents.features)
    return apply_rules(rules, features, num_nodes), encoding


def saved_kinds(encoding: Encoding) -> dict[str, Kind]:
    """The columns that a new graph must bring."""
    rules = [] if encoding["structure"] else encoding["rules"]
    return {rule["name"]: rule["kind"] for rule in rules}


def saved_inputs(contents: Contents, encoding: Encoding) -> scipy.sparse.csr_array:
    # An archive's columns have no names, so an extra one could stand anywhere.
    if not contents.column_names and len(contents.features) != encoding["num_columns"]:
        raise InputError(
            f"{contents.path} has {len(contents.features)} feature columns, but the model was "
            f"trained on {encoding['num_columns']}."
        )
    kinds = saved_kinds(encoding)
    names = [feature.name for feature in contents.features]
    unused = contents.unused + [name for name in names if name not in kinds]
    if structure := encoding["structure"]:
        features = [*structural_features(contents.edges, contents.ids, structure["positions"])]
        matrix = apply_rules(encoding["rules"], features, len(contents.ids))
    else:
        complete = contents.features + _absent_features(contents, encoding, unused)
        matrix = apply_rules(encoding["rules"], complete, len(contents.ids))
    if unused:
        log.warning("Ignored, since the model was not trained on them: %s", listing(unused))
    return matrix


def _absent_features(contents: Contents, encoding: Encoding, unused: list[str]) -> list[Feature]:
    """Zeros for rare features that a long table never mentions. Any other absence is an error."""
    present = {feature.name for feature in contents.features}
    absent = [rule for rule in encoding["rules"] if rule["name"] not in present]
    missing = [rule["name"] for rule in absent if not (contents.long_names and rule["optional"])]
    if missing:
        instead = f" It has {listing(unused)}, which the model does not know." if unused else ""
        raise InputError(
            f"The graph of {contents.path} lacks features that the model was trained on: "
            f"{listing(missing)}.{instead}"
        )
    if absent:
        log.warning("No node has these features: %s", listing(rule["name"] for rule in absent))
    return [Numbers(rule["name"], np.zeros(0, np.int64), np.zeros(0)) for rule in absent]
