"""A graph's weights and types in the form that one model reads them."""

import torch

from sheafpinn.data.graph import Graph
from sheafpinn.errors import InputError
from sheafpinn.operators.edges import Edges, clean_edges

_MOST_INDICATORS = 10**9
# Sums of many such weights still fit in float32.
_LARGEST_WEIGHT = 1e30


def usual_weight(graph: Graph) -> float:
    """The median weight, in the source's unit. A few huge weights would swamp the mean."""
    if graph.edge_weight is None or not graph.num_edges:
        return 1.0
    return float(graph.edge_weight.median()) * graph.weight_unit


def in_weight_unit(graph: Graph, unit: float) -> Graph:
    """With weights as multiples of `unit`.

    Layers weigh a node's edges against a self-loop of weight 1, so weights in a small unit would
    switch the graph off.
    """
    if graph.edge_weight is None or unit == graph.weight_unit:
        return graph
    scaled = graph.edge_weight.double() * (graph.weight_unit / unit)
    scaled = scaled.clamp(1 / _LARGEST_WEIGHT, _LARGEST_WEIGHT).float()
    return graph.with_edges(graph.edges._replace(weight=scaled), weight_unit=unit)


def types_as_attributes(graph: Graph, columns: int) -> Graph:
    """For a model that reads `edge_attr` alone: an indicator for each of `columns` types.

    A single column holds the type's number instead. Signed weights stay the last attribute.
    """
    assert graph.edge_type is not None
    if graph.num_edges * columns > _MOST_INDICATORS:
        raise InputError(
            f"The model reads types as indicators, and {columns:,} for each of "
            f"{graph.num_edges:,} edges are too many. Let it take num_relations and edge_type."
        )
    types = graph.edge_type[:, None]
    marks = (types if columns == 1 else types == torch.arange(columns)).float()
    type_names = [f"type={name}" for name in graph.edge_type_names[:columns]]

    names = list(graph.edge_attr_names)
    own = marks[:, :0] if graph.edge_attr is None else graph.edge_attr
    place = own.shape[1] - sum(name.startswith("edge_weight ") for name in names)
    attr = torch.cat([own[:, :place], marks, own[:, place:]], dim=1)
    names[place:place] = type_names
    edges = Edges(graph.edge_index, graph.edge_weight, attr)
    edges = clean_edges(edges, graph.num_nodes, graph.directed)
    return graph.with_edges(edges, edge_attr_names=names, edge_type_names=())
