"""From the name of a PyTorch Geometric data set to its graphs."""

import difflib
import os
import random
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from inspect import Parameter, signature
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from torch_geometric import datasets
from torch_geometric.data import Data, Dataset, HeteroData

from sheafpinn.data.entities import read_entities
from sheafpinn.data.graph import TaskName
from sheafpinn.data.pyg_values import Names
from sheafpinn.errors import InputError

# Refused by name, before anything is downloaded.
_TEMPORAL = ("BitcoinOTC", "GDELT", "GDELTLite", "ICEWS18", "JODIEDataset")
# Classes that hold one part at a time: the argument, and its value for each part.
_PARTS: list[tuple[str, tuple[Any, ...]]] = [
    ("split", ("train", "val", "test")),
    ("train", (True, None, False)),
]
_DECLARED_TASKS: dict[Any, TaskName] = {
    "binary_classification": "classification",
    "multiclass_classification": "classification",
    "regression": "regression",
}


@dataclass(frozen=True)
class PygSet:
    parts: list[list[Data]]  # all graphs, or the set's own training, validation and test graphs
    task: TaskName | None  # if the set declares it
    unused: str  # a remark on data that only an option would read
    names: Names = field(default_factory=Names)
    has_integer_labels: bool = False  # even if `y` is stored as floats

    @property
    def graphs(self) -> list[Data]:
        return [graph for part in self.parts for graph in part]


def load_set(data_dir: Path, source: str, options: Mapping[str, Any], seed: int) -> PygSet:
    class_name, _, name = source.partition("/")
    reader = _reader(class_name)
    parameters = signature(reader).parameters
    arguments = {**options, **({"name": name} if name else {})}
    if "root" in options or ".." in Path(str(arguments.get("name"))).parts:
        raise InputError(f"{class_name} is kept under data_dir/pyg. Set data_dir to move it.")
    if "name" in parameters.keys() - arguments and parameters["name"].default is Parameter.empty:
        raise InputError(f"{class_name} holds several sets: dataset.source={class_name}/NAME.")
    root = data_dir / "pyg" / class_name
    with ExitStack() as stack:
        if "root" in parameters:
            arguments["root"] = str(root)
            root.mkdir(parents=True, exist_ok=True)
            if os.access(root, os.W_OK):
                stack.enter_context(FileLock(root / ".download.lock", mode=0o666))
        guarded = _guarded(reader, source, stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(_seeded(seed))
        first = _load(guarded, source, arguments)
        parts = [first.graphs]
        for key, (default, *others) in _PARTS:
            if key in parameters and parameters[key].default == default and key not in arguments:
                parts += [
                    [] if each is None else _load(guarded, source, arguments | {key: each}).graphs
                    for each in others
                ]
    # A set without parts, such as CSL, answers with the same graphs each time.
    return first if _same(parts[0], parts[-1]) else replace(first, parts=parts)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Generated sets draw from the global generators, which are put back afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            random.seed(seed)
            np.random.seed(seed)
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _reader(name: str) -> type:
    known = {each.lower(): each for each in datasets.__all__ if each[0].isupper()}
    if name not in known.values():
        close = [known[each] for each in difflib.get_close_matches(name.lower(), known)]
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise InputError(f"'{name}' is not a class of torch_geometric.datasets.{hint}")
    if name in (*datasets.hyper_datasets, *_TEMPORAL):
        raise _unsupported(name)
    return getattr(datasets, name)


def _guarded(reader: Any, source: str, scratch: str) -> type:
    """PyG would trust a stale processed/ folder, and the half of a file that a download left."""

    def download(self: Dataset) -> None:
        raw = Path(self.raw_dir)
        before = set(raw.iterdir())
        try:
            reader.download(self)
        except BaseException as error:
            for path in set(raw.glob("*")) - before:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            if isinstance(error, ImportError) or not isinstance(error, Exception):
                raise
            raise InputError(
                f"Could not download {source} ({_cause(error)}). "
                f"Retry later, or put its raw files in {raw}."
            ) from error

    members = {"processed_dir": scratch, "log": property(lambda _: False, lambda *_: None)}
    downloads = getattr(reader, "download", Dataset.download) is not Dataset.download
    return type(reader.__name__, (reader,), members | ({"download": download} if downloads else {}))


def _load(reader: type, source: str, arguments: Mapping[str, Any]) -> PygSet:
    try:
        if issubclass(reader, datasets.Entities):
            return _entities(reader, arguments)
        if issubclass(reader, datasets.TUDataset):
            dataset, unused = _whole_tu_set(reader, arguments)
        else:
            dataset, unused = reader(**arguments), ""
        graphs = list(dataset)
    except (InputError, MemoryError):
        raise
    except ImportError as error:
        raise InputError(f"{source} needs a package that is not installed: {error}") from error
    except Exception as error:  # each class fails in its own way on a wrong name, option or file
        raise InputError(
            f"PyTorch Geometric could not load {source} ({_cause(error)}). "
            "Check the name, dataset.options and the raw files."
        ) from error
    if not graphs:
        raise InputError(f"{source} holds no graph.")
    if not isinstance(graphs[0], Data | HeteroData):
        raise _unsupported(source)
    return PygSet([graphs], _DECLARED_TASKS.get(str(getattr(dataset, "task", None))), unused)


def _whole_tu_set(reader: type, arguments: Mapping[str, Any]) -> tuple[Dataset, str]:
    """PyG drops attributes even where they are the only data, and the last edgeless graphs."""
    dataset = reader(**arguments)
    wanted, unused = {}, ""
    for item in ("node", "edge"):
        option = f"use_{item}_attr"
        if option in arguments or not dataset.sizes[f"num_{item}_attributes"]:
            continue
        if dataset.sizes[f"num_{item}_labels"]:
            unused += f"; dataset.options.{option}=true adds the {item} attributes"
        else:
            wanted[option] = True
    if wanted:
        dataset = reader(**arguments, **wanted)
    # Each holds the offset of every graph, and then the end.
    slices = dataset.slices or {}
    length = max(map(len, slices.values()), default=0)
    for name, offsets in slices.items():
        slices[name] = torch.cat([offsets, offsets[-1].repeat(length - len(offsets))])
    return dataset, unused


def _entities(reader: type, arguments: Mapping[str, Any]) -> PygSet:
    """PyG's class only fetches the files."""
    idle = dict.fromkeys(("process", "load"), lambda *_, **__: None)
    fetched = type(reader.__name__, (reader,), idle)(**arguments)
    graph, names = read_entities(Path(fetched.raw_dir), fetched.name)
    return PygSet([[graph]], None, "", names, has_integer_labels=True)


def _same(first: list[Data], second: list[Data]) -> bool:
    def is_twin(one: Data, other: Data) -> bool:
        return isinstance(one, HeteroData) or one.edge_index.equal(other.edge_index)

    return first is second or (len(first) == len(second) and all(map(is_twin, first, second)))


def _cause(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip()[:200]}".splitlines()[0].rstrip(": ")


def _unsupported(source: str) -> InputError:
    return InputError(
        f"{source} is temporal or a hypergraph. Edges must be fixed, and join two nodes each."
    )
