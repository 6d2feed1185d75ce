"""The graph that `predict` labels: the run's own, or a new one in the run's encoding."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sheafpinn.data.files import snapshot
from sheafpinn.data.graph import Graph
from sheafpinn.errors import InputError
from sheafpinn.runner.config.component import Component
from sheafpinn.runner.model_graph import as_trained
from sheafpinn.runner.workspace import Workspace
from sheafpinn.training.checkpoint import Checkpoint

log = logging.getLogger(__name__)

_FILE_KEYS = ("nodes", "edges", "features", "path")
_READER = "sheafpinn.data.files.read.read_files"
# Keys that say how a new file is written, and keys that the model's weights depend on.
_SPELLING_KEYS = ("id", "decimal", "ends", "date_order", "graph")
_FIXED_DEFAULTS: dict[str, Any] = {"directed": None, "weight": "auto", "edge_features": None}
_FIXED_DEFAULTS |= {"edge_type": "auto", "node_type": "auto", "merge_reverses": True}


def choose(group: str, saved: Component, given: Mapping[str, Any]) -> Component:
    """The config that the user named, or else the run's own with the keys that they changed."""
    return Component.parse(group, given if "_target_" in given else saved.to_dict() | dict(given))


def graph_to_label(
    saved: Checkpoint, run: Path, trained_on: Component, given: Mapping[str, Any], where: Workspace
) -> tuple[Graph, bool]:
    """The graph, and whether it differs from the one that the model was trained on."""
    if trained_on.target == _READER:
        graph = as_trained(_user_graph(saved, run, trained_on, given), saved)
    else:
        graph = as_trained(_data_set(saved, trained_on, given, where), saved)
    if saved.inputs_hash is not None:
        return graph, graph.inputs_hash != saved.inputs_hash
    is_new = bool(given) if saved.data_hash is None else graph.data_hash != saved.data_hash
    if is_new and graph.type_layout.has_embeddings:
        raise InputError(
            "The data set has nodes without features, which a model knows by their embeddings "
            "alone, and this model was trained on other data."
        )
    return graph, is_new


def _data_set(
    saved: Checkpoint, trained_on: Component, given: Mapping[str, Any], where: Workspace
) -> Graph:
    if any(given.get(key) for key in _FILE_KEYS if key not in trained_on.settings):
        raise InputError(
            f"This model was trained on dataset={trained_on.name}, so it knows no column names "
            "and cannot label files. Train it with dataset=files."
        )
    dataset = choose("dataset", trained_on, given)
    graph = dataset.build(data_dir=where.data_dir)
    if graph.num_features != saved.num_features:
        raise InputError(
            f"dataset={dataset.name} has {graph.num_features} features, but the model was "
            f"trained on {saved.num_features}."
        )
    if graph.level != saved.level:
        raise InputError(f"dataset={dataset.name} labels {graph.level}s, and the model does not.")
    return graph


def _user_graph(
    saved: Checkpoint, run: Path, trained_on: Component, given: Mapping[str, Any]
) -> Graph:
    from sheafpinn.data.files.read import read_new_graph

    assert saved.schema is not None
    if given:
        # The run's own files never complete the new ones: their ids might match by chance.
        files = choose("dataset", Component(trained_on.name, trained_on.target, {}), given)
        if files.target != _READER:
            raise InputError(
                f"This model reads the columns of its own files, which dataset={files.name} lacks."
            )
        for key, default in _FIXED_DEFAULTS.items():
            if files.settings[key] not in (default, trained_on.settings[key]):
                raise InputError(
                    f"dataset.{key} was settled in training, and predict reads new files the same "
                    "way. Leave the key out, or train again with it."
                )
    elif (run / snapshot.FILE_NAME).exists():
        graph = snapshot.load_graph(run / snapshot.FILE_NAME)
        if graph.inputs_hash != saved.inputs_hash:
            raise InputError(f"{run / snapshot.FILE_NAME} belongs to another run.")
        return graph
    else:
        files = trained_on
        for path in filter(None, map(files.settings.get, _FILE_KEYS)):
            if not path.exists():
                raise InputError(
                    f"{run} has no {snapshot.FILE_NAME}, and {path} does not exist here. Name the "
                    "graph's files with dataset.nodes and dataset.edges, or dataset.path."
                )
        log.info("The run has no %s: reading its files again", snapshot.FILE_NAME)
    settings = {key: files.settings[key] for key in (*_FILE_KEYS, *_SPELLING_KEYS)}
    return read_new_graph(saved.schema, saved.class_names, **settings)
