"""A trained model on disk: tensors and plain values only, so that loading runs no pickled code."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from sheafpinn.atomic import replacing
from sheafpinn.errors import InputError

FORMAT_VERSION = 1
FILE_NAME = "checkpoint.pt"


@dataclass(frozen=True)
class Checkpoint:
    settings: dict[str, Any]  # the run's resolved settings
    state: dict[str, Any]  # the model's state_dict
    num_features: int
    class_names: list[str]
    encoding: dict[str, Any] | None
    data_hash: str

    def save(self, path: Path) -> None:
        with replacing(path) as scratch:
            torch.save({"format_version": FORMAT_VERSION, **vars(self)}, scratch)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        if not path.is_file():
            raise InputError(
                f"There is no checkpoint at {path}. Name the folder of a finished run."
            )
        try:
            fields = torch.load(path, map_location="cpu", weights_only=True)
            version = fields.pop("format_version")
            if version == FORMAT_VERSION:
                return cls(**fields)
        except (
            *(RuntimeError, OSError, EOFError, pickle.UnpicklingError),
            *(LookupError, TypeError, AttributeError, ValueError),
        ) as error:
            raise InputError(
                f"{path} is truncated, damaged or not a sheafpinn checkpoint. "
                "Copy it again, or train again."
            ) from error
        raise InputError(
            f"{path} has format version {version}, and this sheafpinn reads version "
            f"{FORMAT_VERSION}. Upgrade sheafpinn."
        )
