"""Figures that others have published, each with its source and protocol."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

ARTICLE = "Belkova et al. 2026"


class Published(NamedTuple):
    mean: float | None = None
    std: float | None = None

    def __str__(self) -> str:
        spread = "" if self.std is None else f" ± {self.std:g}"
        return "" if self.mean is None else f"{self.mean:g}{spread}"


@cache
def published_figures() -> pd.DataFrame:
    """Columns: source, table, dataset, method, protocol, quantity, mean, std."""
    return pd.read_csv(Path(__file__).with_name("published.csv")).fillna({"dataset": ""})


def article_figure(dataset: str, method: str, quantity: str) -> Published:
    """The article's figure, or an empty one if it gives none."""
    rows = published_figures().set_index(["source", "dataset", "method", "quantity"]).sort_index()
    key = (ARTICLE, dataset, method, quantity)
    if key not in rows.index:
        return Published()
    row = rows.loc[[key]].iloc[0]
    return Published(float(row["mean"]), None if pd.isna(row["std"]) else float(row["std"]))


def published_scores(dataset: str, protocol: str) -> pd.DataFrame:
    """The rows of `published_figures` that used this protocol on this data set."""
    figures = published_figures()
    names = {
        "public": "public split",
        "geom-gcn": "ten Geom-GCN splits",
        "geom-gcn-directed": "directed; ten Geom-GCN splits",
        "platonov": "Platonov splits",
    }
    return figures[(figures["dataset"] == dataset) & (figures["protocol"] == names.get(protocol))]


def best_published(dataset: str, protocol: str) -> str:
    """The best published score under this protocol with its method, or "" if there is none."""
    rows = published_scores(dataset, protocol)
    if rows.empty:
        return ""
    best = rows.loc[rows["mean"].idxmax()]
    return f"{best['mean']:g} ({best['method']})"
