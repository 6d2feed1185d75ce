"""Join the node, edge and feature tables."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sheafpinn.data.files.columns import Feature, Kind, wide_features
from sheafpinn.data.files.contents import Contents, Labels
from sheafpinn.data.files.edges import read_edges
from sheafpinn.data.files.feature_table import (
    long_features,
    long_layout,
    read_feature_table,
    wide_rows,
)
from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.nodes import (
    Nodes,
    find_label,
    read_labels,
    read_nodes,
    read_split,
    refuse_totals,
)
from sheafpinn.data.files.numerals import DecimalMark, NumberReader
from sheafpinn.data.files.table import Table, folded, listing, quoted
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tables:
    nodes: Path
    edges: Path
    features: Path | None = None
    id: str | None = None
    label: str | None = None
    decimal: DecimalMark | None = None

    def read_labelled(self, kinds: Mapping[str, Kind], ignore: Sequence[str]) -> Contents:
        """Read everything. `kinds` and `ignore` hold folded column names."""
        nodes = read_nodes(self.nodes, self.id, self.label)
        table = nodes.table
        label = table.column(find_label(nodes, self.label))
        names = {"id": folded(table.header[nodes.id_column]), "label": folded(label.name)}
        log.info("%s: ids in %s, labels in %s", table.path, *map(quoted, names.values()))
        edges = read_edges(self.edges, nodes)
        refuse_totals(nodes, edges)
        numbers, class_names = read_labels(label)
        masks, split = None, table.find("split")
        if split is not None and "split" not in names.values():
            column = table.column(split)
            masks = read_split(column, numbers >= 0)[None] if column.tally() else None
        reserved = {"split", *names.values()} - {""}
        features, skipped, long = self._features(nodes, kinds, reserved | set(ignore), False)
        seen = {folded(name) for name in skipped} | {folded(item.name) for item in features}
        if unknown := sorted({*kinds, *ignore} - seen):
            raise InputError(
                f"dataset.numeric, dataset.categorical or dataset.ignore names {listing(unknown)}, "
                f"but no table has such a feature. {table.path} has {listing(table.header)}."
            )
        if ignore:
            log.info("Left out as asked: %s", listing(ignore))
        labels = Labels(numbers, class_names, masks)
        return Contents(table.path, nodes.ids, edges, features, labels, names, long)

    def read_unlabelled(self, kinds: Mapping[str, Kind], names: dict[str, str]) -> Contents:
        """Read only the features in `kinds`. `names` holds the training graph's column names."""
        names = {"id": "id", "label": "label"} | names
        nodes = read_nodes(self.nodes, self.id, names["label"], usual_id=names["id"])
        edges = read_edges(self.edges, nodes)
        refuse_totals(nodes, edges)
        reserved = {"split", *names.values()}
        features, skipped, long = self._features(nodes, kinds, set(), True)
        unused = [name for name in skipped if name and folded(name) not in reserved]
        return Contents(self.nodes, nodes.ids, edges, features, None, names, long, unused)

    def _features(
        self, nodes: Nodes, kinds: Mapping[str, Kind], skip: set[str], only_kinds: bool
    ) -> tuple[list[Feature], list[str], frozenset[str]]:
        """The features, the names skipped, and the names that a long table gave."""
        features: list[Feature] = []
        skipped: list[str] = []

        def wanted(name: str, key: str) -> bool:
            keep = key in kinds if only_kinds else folded(name) not in skip
            if not keep:
                skipped.append(name)
            return keep

        def add_wide(table: Table, id_column: int, rows: np.ndarray) -> None:
            check_size(table.path, len(table.header) - 1, "features")
            positions = [
                position
                for position, name in enumerate(table.header)
                if position != id_column and wanted(name, folded(name))
            ]
            check_size(table.path, len(positions) * len(nodes.ids), "cells")
            reader = NumberReader(table, self.decimal)
            features.extend(wide_features(reader, positions, rows, len(nodes.ids), kinds.get))

        add_wide(nodes.table, nodes.id_column, np.arange(len(nodes.ids)))
        long: list[Feature] = []
        if self.features:
            table, id_column = read_feature_table(self.features, nodes)
            if layout := long_layout(table, id_column):
                found = long_features(NumberReader(table, self.decimal), id_column, layout, nodes)
                long = [item for item in found if wanted(item.name, item.name)]
                if text := [item.name for item in long if kinds.get(item.name) == "categorical"]:
                    raise InputError(
                        f"{table.path} has a row for each value, so it holds numbers only. "
                        f"Give the categories {listing(text)} columns of their own."
                    )
                features.extend(long)
            else:
                add_wide(table, id_column, wide_rows(table, id_column, nodes))
        uses = Counter(feature.name for feature in features)
        if twice := [name for name, count in uses.items() if count > 1]:
            raise InputError(
                f"{self.nodes} and {self.features} both have {listing(twice)}. "
                "Rename or remove one of each."
            )
        return features, skipped, frozenset(feature.name for feature in long)
