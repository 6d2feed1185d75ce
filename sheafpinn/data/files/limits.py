"""The largest input accepted. Each limit is checked before the memory it guards is taken."""

from pathlib import Path

from sheafpinn.errors import InputError

LIMITS = {
    "bytes": 500_000_000,
    "cells": 50_000_000,
    "nodes": 500_000,
    "edges": 5_000_000,
    "features": 100_000,
    "classes": 200,
}


def check_size(path: Path, count: int, unit: str) -> None:
    if count > LIMITS[unit]:
        raise InputError(
            f"{path} is too large: it holds {count:,} {unit} and the limit is {LIMITS[unit]:,}. "
            "Use a part of the graph, or train from Python on sampled batches."
        )


def check_file(path: Path) -> None:
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}.")
    check_size(path, path.stat().st_size, "bytes")
