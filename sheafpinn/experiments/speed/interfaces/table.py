"""The experiment itself: time each comparison, and table the ratios."""

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
import torch
from annotated_types import Ge

from sheafpinn.bounds import NonNegativeFloat, PositiveInt
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.speed.interfaces import commands, library
from sheafpinn.experiments.speed.interfaces.sample import EDGES_PER_NODE, Comparison, Sample
from sheafpinn.results.environment import describe_machine
from sheafpinn.results.table import Table
from sheafpinn.results.timing import time_rivals

log = logging.getLogger(__name__)

Part = Literal["library", "start", "files", "published", "pretrain"]
# For each published set: its folder, the epochs of a run, and the seeds of a sweep.
_PUBLISHED = {"texas": ("texas", 200, 1), "cora": ("Cora", 200, 10)}
_PRETRAINING_STEPS = 200
# Runs on generated graphs last about this many epochs times nodes, within these bounds.
_WORK, _FEWEST_EPOCHS, _MOST_EPOCHS = 10**6, 10, 200


def run(
    context: Context,
    sizes: list[Annotated[int, Ge(100)]],
    parts: list[Part],
    seconds: NonNegativeFloat,
    rounds: PositiveInt,
) -> None:
    cpu, data, display = torch.device("cpu"), [], []
    with tempfile.TemporaryDirectory() as scratch:
        for given, each in _comparisons(context, Path(scratch), sizes, parts):
            # The reader reports what it found on every call.
            logging.disable(logging.INFO)
            try:
                timings = time_rivals(
                    {"ours": each.ours, "rival": each.rival}, cpu, seconds, rounds
                )
            finally:
                logging.disable(logging.NOTSET)
            ours, rival = timings.values()
            names: dict[str, Any] = {"entry": each.entry, "input": given, "rival": each.rival_name}
            ratio = rival.median_ms / ours.median_ms
            log.info("%s, %s: %.2f×", each.entry, given, ratio)
            data.append(names | ours.columns("ours") | rival.columns("rival") | {"speed_up": ratio})
            cells = {"ours (ms)": str(ours), "rival (ms)": str(rival)}
            display.append(names | cells | {"speed-up": f"{ratio:.2f}×"})
    notes = [
        "Median ± interquartile range, and the rival's time over ours: below 1× we are slower. "
        f"Generated graphs have {EDGES_PER_NODE} edges a node, 16 features and 6 classes. "
        "Commands, and load_run, are timed as whole processes; ours also write "
        "records and figures. The plain script trains PyG's two-layer GCN of width 64 for as many "
        "epochs. First use compiles every kernel. The sweep's workers have one thread each. "
        f"{describe_machine(cpu)}."
    ]
    frames = pd.DataFrame(data), pd.DataFrame(display)
    context.publish(Table("interfaces", "Commands and library entries", *frames, notes))


def _comparisons(
    context: Context, scratch: Path, sizes: list[int], parts: list[Part]
) -> Iterator[tuple[str, Comparison]]:
    samples = [Sample.write(size, scratch / str(size)) for size in dict.fromkeys(sizes)]
    for sample in samples if "library" in parts else ():
        yield from ((sample.title, each) for each in library.comparisons(sample))
    if "start" in parts:
        yield from (("", each) for each in commands.without_data(scratch))
    for sample in samples if "files" in parts else ():
        epochs = min(_MOST_EPOCHS, max(_FEWEST_EPOCHS, _WORK // sample.graph.num_nodes))
        found = commands.on_files(sample, epochs, trials=sample is samples[0])
        yield from ((sample.title, each) for each in found)
    for dataset, (folder, epochs, seeds) in _PUBLISHED.items() if "published" in parts else ():
        context.graph(context.request(dataset, "gcn"))  # downloads it
        raw = context.workspace.data_dir / folder / "raw"
        found = commands.on_published(dataset, raw, scratch, epochs, seeds)
        yield from ((dataset, each) for each in found)
    if "pretrain" in parts:
        yield from (("", each) for each in commands.pretraining(scratch, _PRETRAINING_STEPS))
