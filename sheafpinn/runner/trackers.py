"""A copy of a run's curves and scores in TensorBoard or Weights & Biases, as it trains."""

import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from sheafpinn.errors import InputError
from sheafpinn.results.records import file_safe
from sheafpinn.training.progress import Epoch

Tracker = Literal["tensorboard", "wandb"]
OnEpoch = Callable[[Epoch], None]


def require_tracker(tracker: Tracker | None) -> None:
    # A folder of logs with the library's name would pass for a namespace package.
    if tracker and not getattr(find_spec(tracker), "origin", None):
        raise InputError(f"tracker={tracker} needs an extra: pip install {tracker}")


def tracking(
    tracker: Tracker | None, output_dir: Path, title: str, record: Mapping[str, Any]
) -> AbstractContextManager[OnEpoch | None]:
    """Gives what to call after each epoch. The scores are read from `record` on leaving."""
    if tracker is None:
        return nullcontext()
    output_dir.mkdir(parents=True, exist_ok=True)
    return {"tensorboard": _tensorboard, "wandb": _wandb}[tracker](output_dir, title, record)


@contextmanager
def _tensorboard(output_dir: Path, title: str, record: Mapping[str, Any]) -> Iterator[OnEpoch]:
    from torch.utils.tensorboard import SummaryWriter

    name = f"{file_safe(title)}-{record['run_id']}-{uuid.uuid4().hex[:6]}"
    with SummaryWriter(output_dir / "tensorboard" / name) as writer:

        def on_epoch(epoch: Epoch) -> None:
            for key, value in _curves(epoch).items():
                writer.add_scalar(key, value, epoch.epoch)

        yield on_epoch
        settings = {
            key: value if isinstance(value, int | float) else str(value)
            for key, value in _settings(record).items()
        }
        writer.add_hparams(settings, _results(record), run_name=".")


@contextmanager
def _wandb(output_dir: Path, title: str, record: Mapping[str, Any]) -> Iterator[OnEpoch]:
    import wandb

    try:
        run = wandb.init(
            project=os.environ.get("WANDB_PROJECT", "sheafpinn"),
            dir=output_dir,
            name=title,
            group=record["group_id"],
            config=_settings(record) | {"run_id": record["run_id"]},
            # Runs that train side by side are open at once.
            reinit="create_new",
            settings=wandb.Settings(console="off", silent=True),
        )
    except wandb.Error as error:
        raise InputError(f"wandb could not start: {error} (or set WANDB_MODE=offline)") from error
    try:
        yield lambda epoch: run.log(_curves(epoch), step=epoch.epoch)
        run.summary.update(_results(record))
    finally:
        run.finish(exit_code=int(record["val_score"] is None))


def _curves(epoch: Epoch) -> dict[str, float]:
    return {key: value for key, value in epoch._asdict().items() if key != "epoch"}


def _settings(record: Mapping[str, Any]) -> dict[str, Any]:
    (flat,) = pd.json_normalize(record["settings"]).to_dict("records")
    return flat


def _results(record: Mapping[str, Any]) -> dict[str, float]:
    keys = ("val_score", "test_score", "best_epoch", "diffusion_error", "train_seconds")
    return {f"final/{key}": record[key] for key in keys if record.get(key) is not None}
