"""sheafpinn describe"""

import json
import logging
import textwrap
from collections.abc import Sequence

from sheafpinn.data.describe import column_rows, overview
from sheafpinn.runner.config.composed import Composed
from sheafpinn.runner.config.request import RunRequest
from sheafpinn.runner.config.settings import RunSettings, Source
from sheafpinn.runner.workspace import Workspace

_WIDTH = 100
_SOURCES = {
    Source.TASK: "the default for this task",
    Source.PACKAGED_CONFIG: "a packaged config",
    Source.PRESET: "the preset",
    Source.OWN_CONFIG: "your config",
    Source.COMMAND_LINE: "the command line",
}


def run(composed: Composed) -> None:
    # The log would say in short what is printed here in full.
    logging.getLogger("sheafpinn").setLevel(logging.WARNING)
    workspace, request = Workspace.of(composed), RunRequest.of(composed)
    graph = workspace.load(request.dataset).graph
    settings = request.resolve(graph)

    preset = f"{settings.preset.name or 'none'}, because {settings.preset.reason}"
    lines = {"Data set": settings.dataset.name, **overview(graph, settings.split)}
    lines |= {"Model": settings.model.name, "Preset": preset}
    if settings.alternatives:
        names = ", ".join(str(network.candidate) for network in settings.networks)
        lines["Networks"] = f"{names}. Each is trained, and the best on validation is kept"
    _print_rows(list(lines.items()))
    if graph.schema:
        for title, table in (("Node", graph.schema.nodes), ("Edge", graph.schema.edges)):
            if table.columns:
                print()
                _print_rows([(f"{title} column", "Role", "Why"), *column_rows(table)])
    for network in settings.networks:
        if rows := _setting_rows(network):
            title = f"Setting of '{network.candidate}'" if network.candidate else "Setting"
            print()
            _print_rows([(title, "Value", "From"), *rows])


def _setting_rows(settings: RunSettings) -> list[tuple[str, str, str]]:
    """All but those that keep their default."""
    return [
        (key, json.dumps(value, ensure_ascii=False).strip('"'), _SOURCES[source])
        for key, value in settings.flat().items()
        if (source := settings.sources.get(key)) in _SOURCES
    ]


def _print_rows(rows: Sequence[Sequence[str]]) -> None:
    """In aligned columns, of which the last wraps."""
    widths = [max(len(row[k]) for row in rows) + 2 for k in range(len(rows[0]) - 1)]
    for *cells, last in rows:
        start = "".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
        lines = textwrap.wrap(
            last, max(_WIDTH - len(start), 40), break_on_hyphens=False, break_long_words=False
        )
        print(start + ("\n" + " " * len(start)).join(lines))
