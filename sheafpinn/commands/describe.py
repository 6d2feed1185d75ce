"""sheafpinn describe"""

import logging
import textwrap
from collections.abc import Sequence

from omegaconf import DictConfig

from sheafpinn.data.describe import column_rows, overview
from sheafpinn.runner.config.settings import RunSettings, Workspace

_WIDTH = 100


def run(cfg: DictConfig, overrides: Sequence[str]) -> None:
    # The log would say in short what is printed here in full.
    logging.getLogger("sheafpinn").setLevel(logging.WARNING)
    workspace, settings = Workspace.of(cfg), RunSettings.of(cfg, overrides)
    graph = settings.load_graph(workspace.data_dir)
    settings = settings.suited_to(graph)

    preset = f"{settings.preset or 'none'}, because {settings.origin.reason}"
    lines = {"Data set": settings.dataset.name, **overview(graph, settings.split)}
    lines |= {"Model": settings.model.name, "Preset": preset}
    _print_rows(list(lines.items()))
    if graph.schema:
        for title, table in (("Node", graph.schema.nodes), ("Edge", graph.schema.edges)):
            if table.columns:
                print()
                _print_rows([(f"{title} column", "Role", "Why"), *column_rows(table)])


def _print_rows(rows: Sequence[Sequence[str]]) -> None:
    """In aligned columns, of which the last wraps."""
    widths = [max(len(row[k]) for row in rows) + 2 for k in range(len(rows[0]) - 1)]
    for *cells, last in rows:
        start = "".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
        lines = textwrap.wrap(
            last, max(_WIDTH - len(start), 40), break_on_hyphens=False, break_long_words=False
        )
        print(start + ("\n" + " " * len(start)).join(lines))
