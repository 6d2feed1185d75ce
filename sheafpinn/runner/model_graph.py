"""A graph in the form that one model reads it, and the sizes that this gives the model."""

import inspect
from pkgutil import resolve_name
from typing import Any

from sheafpinn.data.graph import Graph
from sheafpinn.data.transforms import in_weight_unit, types_as_attributes
from sheafpinn.errors import InputError
from sheafpinn.models.protocol import accepts
from sheafpinn.operators.topology import Topology
from sheafpinn.runner.config.component import Component
from sheafpinn.training.checkpoint import Checkpoint


def as_model_reads(graph: Graph, model: Component) -> Graph:
    """A model that reads `edge_attr`, and takes no types, finds them among the attributes."""
    if graph.edge_type is None or _takes_types(model) or not _reads_attributes(model):
        return graph
    return types_as_attributes(graph, graph.num_relations)


def as_trained(graph: Graph, saved: Checkpoint) -> Graph:
    """With weights in the saved model's unit, and types in the form that it was trained on."""
    graph = in_weight_unit(graph, saved.weight_unit)
    type_columns = (saved.sizes.get("edge_dim") or 0) - (_edge_dim(graph) or 0)
    if graph.edge_type is None or type_columns <= 0:
        return graph
    graph = types_as_attributes(graph, type_columns)
    expected = saved.schema and not saved.schema.edges.only("type") and saved.schema.edges.inputs
    if expected and expected != list(graph.edge_attr_names):
        raise InputError("The data set's edge types are not those that the model was trained on.")
    return graph


def model_sizes(graph: Graph, model: Component) -> dict[str, Any]:
    """What a model for this graph is built with, beside the number of classes."""
    sizes: dict[str, Any] = {
        "num_features": graph.num_features,
        "edge_dim": _edge_dim(graph),
        "directed": graph.directed,
    }
    if graph.edge_type is not None and _takes_types(model):
        sizes["num_relations"] = graph.num_relations
    if graph.type_layout.blocks:
        sizes["num_node_types"] = len(graph.node_type_names)
    if graph.level == "graph":
        sizes["graph_size"] = graph.num_nodes / graph.num_rows
    return sizes


def _edge_dim(graph: Graph) -> int | None:
    return None if graph.edge_attr is None else graph.edge_attr.shape[1]


def _takes_types(model: Component) -> bool:
    """Unless `num_relations` is set too, a given `edge_dim` covers all that is seen of an edge."""
    if "edge_dim" in model.settings and "num_relations" not in model.settings:
        return False
    return model.accepts("num_relations") or "edge_type" in _edge_arguments(model)


def _reads_attributes(model: Component) -> bool:
    if "edge_dim" in model.settings:
        return bool(model.settings["edge_dim"])
    return model.accepts("edge_dim") or "edge_attr" in _edge_arguments(model)


def _edge_arguments(model: Component) -> set[str]:
    """Those of `forward` that the runner fills in. A `Topology` comes without any."""
    target = resolve_name(model.target)
    if not hasattr(target, "forward") or accepts(target, Topology):
        return set()
    return set(inspect.signature(target.forward).parameters)
