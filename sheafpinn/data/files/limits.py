"""The largest input accepted. Each limit is checked before the memory it guards is taken."""

from pathlib import Path

from sheafpinn.data.task_choice import MOST_CLASSES
from sheafpinn.errors import InputError

# Libraries turn every item of these formats into a Python object, of ten times its size or more.
MARKUP = "bytes of XML, GML or JSON"
LIMITS = {
    "bytes": 2_000_000_000,
    MARKUP: 500_000_000,
    "cells": 200_000_000,
    "nodes": 2_000_000,
    "edges": 20_000_000,
    "features": 100_000,
    "classes": MOST_CLASSES,
    "types": 100_000,
}


def check_size(path: Path, count: int, unit: str) -> None:
    if count > LIMITS[unit]:
        raise InputError(
            f"{path} is too large: it holds at least {count:,} {unit} and the limit is "
            f"{LIMITS[unit]:,}. Use a part of the graph, or train from Python on sampled batches."
        )
