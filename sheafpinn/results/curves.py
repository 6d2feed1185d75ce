"""A run's learning curves."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from sheafpinn.results.figure import as_label, panels, save_figure
from sheafpinn.results.records import Record


def draw_learning_curves(folder: Path, title: str) -> None:
    """From the record and the history in a run's folder."""
    record, history = Record.load(folder), pd.read_csv(folder / "history.csv")
    best_epoch, metric = record["best_epoch"], record["metric"]
    has_physics = bool((history["physics_loss"] > 0).any())
    figure, axes = panels(2 + has_physics)
    figure.suptitle(as_label(title))
    axes[0].plot(
        history["epoch"], history[["train_loss", "val_loss"]], label=["train", "validation"]
    )
    axes[0].set_ylabel("loss")
    axes[1].plot(history["epoch"], history["val_score"], "C1")
    axes[1].set_ylabel(f"validation {metric}")
    if has_physics:
        axes[2].semilogy(history["epoch"], history["physics_loss"], "C0")
        low, high = np.log10(axes[2].get_ylim())
        axes[2].set(ylabel="physics loss", ylim=(10 ** np.floor(low), 10 ** np.ceil(high)))
    for panel in axes:
        panel.axvline(best_epoch, color="grey", linestyle=":")
        panel.set_xlabel("epoch (dotted: chosen)")
        panel.minorticks_off()
    # Every run draws this, and an automatic layout would draw it three times.
    figure.set_layout_engine(None)
    figure.subplots_adjust(0.75 / figure.get_figwidth(), 0.22, 0.99, 0.9, wspace=0.25)
    figure.legend(loc="lower center", ncols=2, fontsize="small", frameon=False)
    save_figure(figure, folder / "learning_curves.png")


if __name__ == "__main__":
    for place, name in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        draw_learning_curves(Path(place), name)
