"""`dataset=treebank`: the words of the English Web Treebank's development part as a graph."""

from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
import torch

from sheafpinn.data.download import raw_folder
from sheafpinn.data.graph import Graph
from sheafpinn.data.prepare import prepare
from sheafpinn.data.raw import Labels, RawGraph
from sheafpinn.operators.edges import Edges

_FEWEST_OCCURRENCES = 4
_NAMED_CLASSES = 17


def treebank(data_dir: Path, directed: bool = True) -> Graph:
    """Edges lead from a word's syntactic `head` to it, and to the `next` word of its sentence.

    The features are the word, its last two letters and its shape. The label is its syntactic role.
    """
    words = _words(raw_folder(data_dir, "treebank/raw") / "en_ewt-ud-dev.conllu")
    lower = words["form"].str.lower()
    columns = [_without_rare(lower), _without_rare(lower.str[-2:]), words["form"].map(_shape)]

    roles = words["role"].str.partition(":")[0]
    commonest = roles.value_counts().index[:_NAMED_CLASSES]
    classes, names = pd.factorize(roles.where(roles.isin(commonest), "other"), sort=True)
    raw = RawGraph(
        source="The treebank",
        x=scipy.sparse.hstack([_indicators(column) for column in columns], format="csr"),
        edges=_edges(words),
        edge_type_names=["head", "next"],
        directed=directed,
        labels=Labels.of_classes(classes, list(names)),
    )
    return prepare(raw)


def _words(path: Path) -> pd.DataFrame:
    """CoNLL-U also has rows for ranges of words and for left-out ones, whose ids are not whole."""
    rows = [line.split("\t") for line in path.read_text("utf-8").split("\n")]
    words = [(int(row[0]), row[1], int(row[6]), row[7]) for row in rows if row[0].isdigit()]
    return pd.DataFrame(words, columns=["place", "form", "head", "role"])


def _edges(words: pd.DataFrame) -> Edges:
    """Places count from 1 in each sentence, and its root has the head 0."""
    nodes = np.arange(len(words))
    heads = nodes - words["place"].to_numpy() + words["head"].to_numpy()
    from_heads = np.stack([heads, nodes])[:, words["head"] > 0]
    to_next = np.stack([nodes - 1, nodes])[:, words["place"] > 1]
    edge_type = np.repeat([0, 1], [from_heads.shape[1], to_next.shape[1]])
    return Edges(
        torch.from_numpy(np.hstack([from_heads, to_next])), type=torch.from_numpy(edge_type)
    )


def _without_rare(values: pd.Series) -> pd.Series:
    """Rare ones share the empty name, which no word has."""
    return values.where(values.map(values.value_counts()) >= _FEWEST_OCCURRENCES, "")


def _shape(form: str) -> str:
    if form[0].isdigit():
        return "number"
    if form[0].isupper():
        return "capital"
    return "lower" if form[0].isalpha() else "sign"


def _indicators(values: pd.Series) -> scipy.sparse.csr_array:
    codes = pd.factorize(values, sort=True)[0]
    return scipy.sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
