"""A small graph of three classes, and ways to write it down."""

import json

import numpy as np
import pandas as pd

from sheafpinn.data.files.read import read_new_graph
from sheafpinn.data.files.schema import Schema

N = 30
_RING = [(i, (i + step) % N) for i in range(N) for step in (2, 7)]
PAIRS = [_RING[k] for k in np.random.default_rng(0).permutation(len(_RING))]
EDGES = pd.DataFrame(PAIRS, columns=["source", "target"])


def nodes(**columns):
    label = np.repeat(["alder", "birch", "cedar"], N // 3)
    height = np.random.default_rng(1).uniform(1, 9, N).round(1)
    return pd.DataFrame({"id": range(N), "label": label, "height": height, **columns})


def write(folder, table=None, edges=EDGES, features=None):
    """Each table is a data frame or text. Returns the arguments of `read_files`."""
    tables = {"nodes": nodes() if table is None else table, "edges": edges, "features": features}
    files = {}
    for name, content in tables.items():
        if content is not None:
            files[name] = folder / f"{name}.csv"
            text = content if isinstance(content, str) else content.to_csv(index=False)
            files[name].write_bytes(text.encode())
    return files


def relabel(trained, files):
    """Read `files` by the trained graph's schema, as it comes back from a checkpoint."""
    schema = Schema.from_dict(json.loads(json.dumps(trained.schema.to_dict())))
    return read_new_graph(schema, trained.class_names, **files)


def feature_names(graph):
    return [rule.name for rule in graph.schema.nodes.rules]


def feature_kinds(graph):
    return {rule.name: rule.kind for rule in graph.schema.nodes.rules}
