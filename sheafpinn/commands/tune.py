"""sheafpinn tune"""

import shlex

from sheafpinn.errors import InputError
from sheafpinn.results.records import metric_style
from sheafpinn.runner.config.component import check_settings
from sheafpinn.runner.config.composed import Composed
from sheafpinn.runner.config.request import RunRequest
from sheafpinn.runner.tuning.search import Search
from sheafpinn.runner.tuning.settings import TuneSettings
from sheafpinn.runner.workspace import Workspace


def run(composed: Composed) -> None:
    print(
        job(composed, Workspace.of(composed))
        or "Another process is ending this search, and writes its preset."
    )


def job(composed: Composed, workspace: Workspace) -> str | None:
    """The result to print, if this is the last of the study's workers."""
    if workspace.tracker:
        raise InputError("A search keeps its trials in its study, and takes no tracker.")
    tune = TuneSettings(**check_settings(TuneSettings, composed.values["tune"], "tune."))
    search = Search(RunRequest.of(composed), tune, workspace)
    if not (result := search.run()):
        return None
    path, score = result
    lines = []
    if path.name != "preset.yaml":
        lines.append(f"{path.with_name('preset.yaml')} has been edited, and is left as it is.")
    shown = metric_style(search.graph.metric).text(score)
    lines.append(f"Best mean validation score: {shown}. Use it by adding:")
    lines.append(f"  {shlex.quote(f'preset={path}')}")
    return "\n".join(lines)
