"""The raw files of PyTorch Geometric's `Entities`: AIFB, MUTAG, BGS and AM.

PyG's own reader numbers nodes, relations and classes in the order of Python's sets, which differs
in each process. Here they are sorted by name.
"""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from sheafpinn.data.names import quoted
from sheafpinn.data.pyg_values import Names
from sheafpinn.errors import InputError

# The columns of the nodes and of their labels.
_COLUMNS = {
    "aifb": ("person", "label_affiliation"),
    "mutag": ("bond", "label_mutagenic"),
    "bgs": ("rock", "label_lithogenesis"),
    "am": ("proxy", "label_cateogory"),
}


def read_entities(folder: Path, name: str) -> tuple[Data, Names]:
    """One edge for each triple. `y` is NaN for the nodes without a label."""
    triples = _triples(folder / f"{name}_stripped.nt.gz")
    ends, nodes = pd.factorize(np.concatenate([triples[:, 0], triples[:, 2]]), sort=True)
    edge_type, relations = pd.factorize(triples[:, 1], sort=True)

    node_column, label_column = _COLUMNS[name]
    train, test = (
        pd.read_csv(folder / f"{part}Set.tsv", sep="\t") for part in ("training", "test")
    )
    labelled = pd.concat([train, test])
    rows = pd.Index(nodes).get_indexer("<" + labelled[node_column] + ">")
    if (rows < 0).any():
        stranger = labelled[node_column].iloc[rows.argmin()]
        raise InputError(f"{folder} labels {quoted(stranger)}, which no triple names.")
    classes, class_names = pd.factorize(labelled[label_column].astype(str), sort=True)
    y = torch.full((len(nodes),), torch.nan, dtype=torch.float64)
    y[rows] = torch.from_numpy(classes).double()
    every_node = np.arange(len(nodes))
    graph = Data(
        num_nodes=len(nodes),
        edge_index=torch.from_numpy(ends.reshape(2, -1)),
        edge_type=torch.from_numpy(edge_type),
        y=y,
        train_mask=torch.from_numpy(np.isin(every_node, rows[: len(train)])),
        test_mask=torch.from_numpy(np.isin(every_node, rows[len(train) :])),
    )
    return graph, Names(_bare(nodes), _bare(relations), list(class_names))


def _triples(path: Path) -> np.ndarray:
    """[triples, 3] of text. Only the last term of N-Triples can hold a space. A stop follows."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        lines = [line.strip() for line in file]
    statements = [line[:-1].rstrip() for line in lines if line and not line.startswith("#")]
    return np.array([statement.split(maxsplit=2) for statement in statements], dtype=object)


def _bare(terms: np.ndarray) -> list[str]:
    """Addresses without their angle brackets."""
    return [term[1:-1] if term.startswith("<") else term for term in terms]
