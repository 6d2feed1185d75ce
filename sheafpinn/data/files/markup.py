"""The node and edge tables of a GraphML, GEXF or GML file.

networkx's XML readers merge repeated ids, make up nodes and read only the first graph, so those
two formats are taken from their elements as they stand.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, iterparse

from sheafpinn.data.files.limits import MARKUP, check_size
from sheafpinn.data.files.storage import format_of, parsing, read_bytes
from sheafpinn.data.files.table import InputTable, table_of_records
from sheafpinn.errors import InputError

Record = dict[str, Any]


class Markup(NamedTuple):
    nodes: InputTable  # the ids come first
    edges: InputTable  # the two ends come first
    nested: list[str]  # attributes that hold more than one value, and so are no column


@dataclass
class _Records:
    nodes: list[Record] = field(default_factory=list)
    edges: list[Record] = field(default_factory=list)
    nested: set[str] = field(default_factory=set)

    def add_node(self, own: Record, attributes: Record) -> None:
        self.nodes.append(self._joined(own, attributes))

    def add_edge(self, source: Any, target: Any, directed: bool, attributes: Record) -> None:
        own = {"source": source, "target": target, "directed": directed}
        self.edges.append(self._joined(own, attributes))

    def _joined(self, own: Record, attributes: Record) -> Record:
        record = dict(own)
        for name, value in attributes.items():
            if isinstance(value, dict):
                self.nested.add(name)
            else:
                record[f"{name} attribute" if name in own else name] = value
        return record


def read_markup(path: Path) -> Markup:
    data = read_bytes(path, MARKUP)
    readers = {".graphml": _graphml, ".gexf": _gexf, ".gml": _gml}
    with parsing(path):
        records = readers[format_of(path)](path, data)
    check_size(path, len(records.nodes), "nodes")
    check_size(path, len(records.edges), "edges")
    # GEXF repeats the id in `label`.
    if all(str(node.get("label")) == node["id"] for node in records.nodes):
        for node in records.nodes:
            del node["label"]
    nodes = table_of_records(path, records.nodes, "node", "id")
    edges = table_of_records(path, records.edges, "edge", "source", "target")
    return Markup(nodes, edges, sorted(records.nested))


def _xml(data: bytes) -> Element:
    """Without namespaces, which differ between the programs that write one format."""
    events = iterparse(BytesIO(data))
    for _, element in events:
        element.tag = element.tag.rpartition("}")[2]
    return element


class _Key(NamedTuple):
    """An attribute's declaration."""

    name: str
    convert: Callable[[str], Any]
    default: str | None

    @classmethod
    def of(cls, element: Element, name: str | None, kind: str | None) -> "_Key":
        convert = _CONVERTERS.get(kind or "", str)
        return cls(name or element.attrib["id"], convert, element.findtext("default"))

    def value(self, text: str | None) -> Any:
        """Text that is not of the declared type stays text, for the column's own error."""
        try:
            return self.convert(text) if text else None
        except (KeyError, ValueError):
            return text


_SWITCHES = {"true": True, "1": True, "false": False, "0": False}
_CONVERTERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("int", "integer", "long", "short", "byte"), int),
    **dict.fromkeys(("float", "double"), float),
    "boolean": lambda text: _SWITCHES[text.strip().lower()],
}


def _defaults(keys: dict[str, _Key]) -> Record:
    return {key.name: key.value(key.default) for key in keys.values() if key.default is not None}


def _graphml(path: Path, data: bytes) -> _Records:
    root, records = _xml(data), _Records()
    graphs = root.findall("graph")
    if not graphs:
        raise InputError(f"{path} holds no graph.")
    if next(root.iter("hyperedge"), None) is not None:
        raise InputError(f"{path} has hyperedges. Give each edge two ends.")
    keys: dict[str, dict[str, _Key]] = {"node": {}, "edge": {}, "graph": {}}
    for element in root.findall("key"):
        key = _Key.of(element, element.get("attr.name"), element.get("attr.type"))
        for owner in keys.keys() & {element.get("for", "all")} or keys:
            keys[owner][element.attrib["id"]] = key
    defaults = {owner: _defaults(each) for owner, each in keys.items()}
    every_key = keys["graph"] | keys["edge"] | keys["node"]

    def attributes(element: Element) -> Record:
        return defaults[element.tag] | dict(_graphml_values(element, every_key))

    # Writers often number the nodes of each graph from the start.
    graphs_of_id = Counter(
        each for graph in graphs for each in {n.get("id") for n in graph.iter("node")}
    )
    ids_are_local = max(graphs_of_id.values(), default=0) > 1
    names = [graph.get("id") for graph in graphs]
    if not all(names) or len(set(names)) < len(names):
        names = [str(number) for number in range(1, len(graphs) + 1)]
    for name, graph in zip(names, graphs, strict=True):
        prefix = f"{name}/" if ids_are_local else ""
        # In a set of graphs, a graph's own attributes, such as its label, stand on its nodes.
        group, shared = ({"graph": name}, attributes(graph)) if len(graphs) > 1 else ({}, {})
        for node in graph.iter("node"):
            records.add_node({"id": prefix + node.attrib["id"], **group}, shared | attributes(node))
        for part in graph.iter("graph"):
            usual = str(part.get("edgedefault") == "directed")
            for edge in part.findall("edge"):
                source, target = (prefix + edge.attrib[end] for end in ("source", "target"))
                directed = _SWITCHES[edge.get("directed", usual).lower()]
                records.add_edge(source, target, directed, attributes(edge))
    return records


def _graphml_values(element: Element, keys: dict[str, _Key]) -> Iterator[tuple[str, Any]]:
    for data in element.findall("data"):
        key = keys[data.attrib["key"]]
        if not len(data):
            yield key.name, key.value(data.text)
            continue
        # yEd keeps these inside its drawing of a node.
        if label := data.findtext(".//NodeLabel"):
            yield "label", label
        if (geometry := data.find(".//Geometry")) is not None:
            yield from ((axis, float(geometry.attrib[axis])) for axis in "xy")
        if (shape := data.find(".//Shape")) is not None:
            yield "shape_type", shape.get("type")


def _gexf(path: Path, data: bytes) -> _Records:
    graphs, records = _xml(data).findall("graph"), _Records()
    if len(graphs) != 1:
        raise InputError(f"{path} holds {len(graphs)} graphs, and GEXF allows one.")
    graph = graphs[0]
    keys: dict[str, dict[str, _Key]] = {"node": {}, "edge": {}}
    for block in graph.findall("attributes"):
        for element in block.findall("attribute"):
            key = _Key.of(element, element.get("title"), element.get("type"))
            keys[block.get("class", "node")][element.attrib["id"]] = key
    # Gephi writes a weight that changes over time under this key, without declaring it.
    keys["edge"].setdefault("weight", _Key("weight", float, None))
    defaults = {owner: _defaults(each) for owner, each in keys.items()}

    def attributes(element: Element, *built_in: str) -> Record:
        given: Record = {}
        for each in element.findall("attvalues/attvalue"):
            key = keys[element.tag][each.get("for") or each.attrib["id"]]
            # Several values over time make no column.
            given[key.name] = {} if key.name in given else key.value(each.get("value"))
        own = {name: element.get(name) for name in built_in if name in element.attrib}
        return own | defaults[element.tag] | given

    for node in graph.iter("node"):
        records.add_node({"id": node.attrib["id"]}, attributes(node, "label"))
    for edge in graph.iter("edge"):
        values = attributes(edge, "kind", "label")
        if "weight" in edge.attrib:
            values["weight"] = keys["edge"]["weight"].value(edge.get("weight"))
        directed = edge.get("type", graph.get("defaultedgetype")) == "directed"
        records.add_edge(edge.attrib["source"], edge.attrib["target"], directed, values)
    # Gephi leaves out a weight of 1, which is GEXF's default.
    if any("weight" in record for record in records.edges):
        for record in records.edges:
            record.setdefault("weight", 1)
    return records


def _gml(path: Path, data: bytes) -> _Records:
    import networkx as nx

    # networkx refuses a repeated edge unless the file says that it may have some.
    text = re.sub(r"(?m)^\s*multigraph\s+\d\b", "", data.decode("utf-8-sig"))
    text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1)
    graph, records = nx.parse_gml(text, label=None), _Records()
    # GML's ids are numbers, so it keeps a node's name in `label`.
    labels = nx.get_node_attributes(graph, "label")
    are_names = len({label for label in labels.values() if isinstance(label, str)}) == len(graph)
    ids = labels if are_names or all(labels.get(node) == node for node in graph) else {}
    for node, attributes in graph.nodes.items():
        if ids:
            del attributes["label"]
        records.add_node({"id": str(ids.get(node, node))}, attributes)
    for source, target, attributes in graph.edges(data=True):
        ends = [str(ids.get(node, node)) for node in (source, target)]
        records.add_edge(ends[0], ends[1], graph.is_directed(), attributes)
    return records
