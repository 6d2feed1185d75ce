"""A trained model on disk: tensors and plain values only, so that loading runs no pickled code."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from sheafpinn.atomic import replacing
from sheafpinn.data.files.schema import Schema
from sheafpinn.data.graph import Level, TaskName
from sheafpinn.errors import InputError
from sheafpinn.tensor_files import load_tensors
from sheafpinn.training.migrations import STEPS

FORMAT_VERSION = 3
FILE_NAME = "checkpoint.pt"


@dataclass(frozen=True)
class Checkpoint:
    # The run's resolved settings. A group names its code by a `_config_`, so modules can move.
    settings: dict[str, Any]
    state: dict[str, Any]  # the model's state_dict
    sizes: dict[str, Any]  # what the model is built with, beside the number of classes
    class_names: list[str]
    schema: Schema | None  # how a user's files were read
    data_hash: str | None  # None where today's reader cannot give the same one
    task: TaskName = "classification"
    level: Level = "node"
    units: dict[str, Any] = field(default_factory=dict)  # see `Task.units`
    weight_unit: float = 1.0  # edge weights are divided by it
    inputs_hash: str | None = None  # of a user's files, which may come without their labels

    @property
    def num_features(self) -> int:
        return self.sizes["num_features"]

    def save(self, path: Path) -> None:
        fields = vars(self) | {"schema": self.schema and self.schema.to_dict()}
        stamps = {"format_version": FORMAT_VERSION, "checksum": _checksum(fields)}
        with replacing(path) as scratch:
            torch.save(stamps | fields, scratch)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        if not path.is_file():
            raise InputError(
                f"There is no checkpoint at {path}. Name the folder of a finished run."
            )
        damaged = (
            f"{path} is truncated, damaged or not a sheafpinn checkpoint. "
            "Copy it again, or train again."
        )
        fields = load_tensors(path, damaged)
        try:
            version = fields.pop("format_version")
            if version <= FORMAT_VERSION:
                if version > 1 and fields.pop("checksum") != _checksum(fields):
                    raise ValueError("wrong checksum")
                for step in range(version, FORMAT_VERSION):
                    STEPS[step](fields)
                schema = fields.pop("schema")
                return cls(schema=schema and Schema.from_dict(schema), **fields)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise InputError(damaged) from error
        raise InputError(
            f"{path} has format version {version}, and this sheafpinn reads up to version "
            f"{FORMAT_VERSION}. Upgrade sheafpinn."
        )


def _checksum(fields: Mapping[str, Any]) -> str:
    digest = hashlib.sha256()
    for chunk in _chunks(fields):
        digest.update(chunk)
    return digest.hexdigest()


def _chunks(value: Any) -> Iterator[bytes]:
    """A value's content, the same on every device and in every version of torch."""
    if isinstance(value, torch.Tensor) and value.layout != torch.strided:
        entries = value.to_sparse_coo().coalesce()
        yield from _chunks([list(value.shape), entries.indices(), entries.values()])
    elif isinstance(value, torch.Tensor):
        yield f"{value.dtype}{list(value.shape)}".encode()
        packed = value.detach().cpu().clone(memory_format=torch.contiguous_format)
        yield packed.view(-1).view(torch.uint8).numpy().tobytes()
    elif isinstance(value, Mapping):
        yield from _chunks(list(value.items()))
    elif isinstance(value, list | tuple | set):
        yield f"[{len(value)}]".encode()
        for item in sorted(value, key=ascii) if isinstance(value, set) else value:
            yield from _chunks(item)
    else:
        yield f"{value!a},".encode()
