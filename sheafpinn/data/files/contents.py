"""A user's files, opened: which rows are nodes and edges, before any column is given a role."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sheafpinn.data.files import storage
from sheafpinn.data.files.archive import Archive, read_archive, read_matrix
from sheafpinn.data.files.edge_table import EdgeRows, OpenedEdges, join_ends, open_edge_table
from sheafpinn.data.files.feature_file import Block, FeatureTable
from sheafpinn.data.files.features import Field
from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.lists import Lists
from sheafpinn.data.files.markup import read_markup
from sheafpinn.data.files.nodes import Nodes, identify, read_node_table
from sheafpinn.data.files.numerals import NumberReader
from sheafpinn.data.files.options import Files, Layout, Options
from sheafpinn.data.files.schema import Schema, TableSchema
from sheafpinn.data.files.storage import format_of
from sheafpinn.data.files.table import InputTable, standard_array, table_of_columns
from sheafpinn.errors import InputError

_PLACE_IN_LIST = re.compile(r"(.+)\[\d+\]")


@dataclass(frozen=True)
class Hints:
    """Names that help to find a header, the ids and the ends: the user's, or those of training."""

    labels: Sequence[str] = ()
    usual_ids: Sequence[str] = ()
    node_names: Sequence[str] = ()
    usual_ends: Sequence[str] = ()
    edge_names: Sequence[str] = ()
    # How training's columns were written.
    saved_nodes: TableSchema = field(default_factory=TableSchema)
    saved_edges: TableSchema = field(default_factory=TableSchema)

    @classmethod
    def of_options(cls, options: Options) -> "Hints":
        edge_names = [options.weight, options.edge_type, *(options.edge_features or ())]
        return cls(
            labels=options.label,
            node_names=[*options.kinds, *options.ignore],
            edge_names=[name for name in edge_names if name],
        )

    @classmethod
    def of_schema(cls, schema: Schema) -> "Hints":
        ids = [column.name for column in schema.nodes.having("id")]
        # An id column without a name was the first, which need not hold for a new table.
        usual_ids = ["id", "#1"] if ids in ([""], ["#1"]) else ids
        ends = [*schema.edges.having("source"), *schema.edges.having("target")]
        return cls(
            labels=[column.name for column in schema.nodes.having("label")],
            usual_ids=usual_ids,
            node_names=[rule.name for rule in schema.nodes.rules],
            usual_ends=[column.name for column in ends],
            edge_names=[each.name for each in schema.edges.having("weight", "type", "attribute")],
            saved_nodes=schema.nodes,
            saved_edges=schema.edges,
        )


@dataclass(frozen=True, eq=False)
class Contents:
    nodes: Nodes
    node_reader: NumberReader
    edges: EdgeRows
    edge_reader: NumberReader
    fields: list[Field]  # the columns of the node table and of a wide feature table, ids aside
    block: Block | None = None
    archive: Archive | None = None
    nested: Sequence[str] = ()  # a graph file's attributes that make no column
    # The error for the first node that the feature file, or the edges, name but no table lists.
    unlisted_in_features: InputError | None = None
    unlisted_in_edges: InputError | None = None
    # Features that were derived from the edges, which takes long, by the number of positions.
    derived: dict[int, dict[str, NDArray[np.float64]]] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return self.nodes.table.path


def open_files(files: Files, layout: Layout, hints: Hints) -> Contents:
    files = Files(*(Path(each).expanduser() if each else None for each in files))
    opener = _Opener(layout, hints, files.features)
    if files.nodes and files.edges and not files.path:
        return opener.tables(files.nodes, files.edges)
    if files.path and not files.nodes and not files.edges:
        if format_of(files.path) in storage.MARKUP_FORMATS:
            return opener.graph_file(files.path)
        if format_of(files.path) not in storage.ARCHIVE_FORMATS:
            raise storage.unknown_format(files.path)
        if not files.features:
            return opener.archive(files.path)
    raise InputError(
        "Give either dataset.nodes=FILE and dataset.edges=FILE, with dataset.features=FILE "
        "if the features have a file of their own, or dataset.path=FILE alone."
    )


@dataclass(frozen=True)
class _Opener:
    layout: Layout
    hints: Hints
    features: Path | None

    def tables(self, nodes_path: Path, edges_path: Path) -> Contents:
        layout, hints = self.layout, self.hints
        id_names = [layout.id] if layout.id else hints.usual_ids
        table = read_node_table(nodes_path, id_names, [*hints.labels, *hints.node_names])
        nodes = self._identify(table)
        feature_table = self._feature_table(nodes)
        unlisted_in_features = None
        if feature_table:
            nodes, _, unlisted_in_features = nodes.including(feature_table.id_column)
        if format_of(edges_path) in storage.MATRIX_FORMATS:
            edges = _array_edges(edges_path, nodes)
        else:
            edges = open_edge_table(
                edges_path, nodes, layout.ends, hints.usual_ends, hints.edge_names
            )
        nodes.refuse_totals(edges.rows.index)
        if edges.unlisted and self.features:
            raise edges.unlisted
        contents = self._contents(edges.nodes, edges.rows, feature_table)
        return replace(
            contents, unlisted_in_features=unlisted_in_features, unlisted_in_edges=edges.unlisted
        )

    def graph_file(self, path: Path) -> Contents:
        markup = read_markup(path)
        declared, ends = identify(markup.nodes, "id"), markup.edges.columns[:2]
        index = np.stack([declared.require(column) for column in ends])
        rows = EdgeRows(index, markup.edges, ends, is_graph_file=True)
        if rows.direction:
            # Parallel undirected edges are repeats, whichever end each one names first.
            rows = replace(
                rows, index=np.where(rows.direction.is_directed, index, np.sort(index, axis=0))
            )
        nodes = self._identify(markup.nodes)
        return replace(
            self._contents(nodes, rows, self._feature_table(nodes)), nested=markup.nested
        )

    def archive(self, path: Path) -> Contents:
        arrays = {_list_name(label) or label for label in self.hints.labels}
        if len(arrays) > 1:
            raise InputError(f"{path}: name one array, of shape [nodes, labels], as dataset.label.")
        archive = read_archive(path, next(iter(arrays), None))
        nodes = identify(_with_places(archive.nodes, self.hints.labels), "id")
        block = None if archive.features is None else Block.of_matrix(path, archive.features)
        return replace(self._contents(nodes, archive.edges, None), block=block, archive=archive)

    def _identify(self, table: InputTable) -> Nodes:
        table = _with_places(table, self.hints.labels)
        return identify(table, self.layout.id, self.hints.usual_ids)

    def _feature_table(self, nodes: Nodes) -> FeatureTable | None:
        if not self.features or format_of(self.features) in storage.MATRIX_FORMATS:
            return None
        return FeatureTable.open(self.features, nodes)

    def _contents(self, nodes: Nodes, edges: EdgeRows, features: FeatureTable | None) -> Contents:
        saved = self.hints.saved_nodes.by_name
        node_reader = NumberReader(nodes.table, self.layout, saved)
        edge_reader = NumberReader(edges.table, self.layout, self.hints.saved_edges.by_name)
        owners = np.arange(len(nodes.table))
        columns = [column for column in nodes.table.columns if column is not nodes.id_column]
        fields = [Field(column, owners, len(nodes), node_reader) for column in columns]

        block = None
        if features:
            found = features.contents(
                nodes.require(features.id_column), len(nodes), self.layout, saved
            )
            if isinstance(found, Block):
                block = found
            else:
                fields += found
                check_size(features.table.path, len(found) * len(nodes), "cells")
        elif self.features:
            matrix = read_matrix(self.features).features(nodes.in_matrix_order())
            block = Block.of_matrix(self.features, matrix)
        check_size(nodes.table.path, len(fields), "features")
        return Contents(nodes, node_reader, edges, edge_reader, fields, block)


def _array_edges(path: Path, nodes: Nodes) -> OpenedEdges:
    """An adjacency matrix, or pairs of ids."""
    array = read_matrix(path)
    if array.is_adjacency(len(nodes)):
        rows = array.edges(len(nodes), 0, {})
        return OpenedEdges(replace(rows, index=nodes.in_matrix_order()[rows.index]), nodes, None)
    sources, targets = array.pairs()
    table = table_of_columns(path, {"source": sources, "target": targets}, "edge")
    return join_ends(table, table.columns, nodes)


def _list_name(label: str) -> str | None:
    """`info`, for the label `info[2]`."""
    found = _PLACE_IN_LIST.fullmatch(label)
    return found[1] if found else None


def _with_places(table: InputTable, labels: Sequence[str]) -> InputTable:
    """If a label is one place of a column of lists, each place becomes a column."""
    for label in labels:
        name = _list_name(label)
        column = table.find(name) if name and not table.find(label) else None
        if column is None:
            continue
        lists, position = Lists.of(column), table.columns.index(column)
        places = lists.matrix(lists.usual_length).T
        header, arrays = list(table.header), list(table.arrays)
        header[position : position + 1] = [f"{column.name}[{k}]" for k in range(len(places))]
        arrays[position : position + 1] = [standard_array(each.copy()) for each in places]
        table = replace(table, header=header, arrays=arrays)
    return table
