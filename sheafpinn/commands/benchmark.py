"""sheafpinn benchmark"""

from sheafpinn.commands.train import require_finished
from sheafpinn.results.records import Record
from sheafpinn.results.summary import Pool
from sheafpinn.runner.config.composed import Composed
from sheafpinn.runner.config.request import RunRequest
from sheafpinn.runner.inference import time_runs
from sheafpinn.runner.job import train_run
from sheafpinn.runner.workspace import Workspace


def run(composed: Composed) -> None:
    require_finished(job(composed, Workspace.of(composed)))


def job(composed: Composed, workspace: Workspace) -> Record:
    request = RunRequest.of(composed)
    record = train_run(request, workspace)
    if not record.ok:
        return record
    time_runs([record], [workspace.load(request.dataset).graph], workspace, seconds=2.0)
    timing = record["timing"]
    print(f"{request.provisional.label} on {timing['machine']}")
    for part in ("inference", "diffusion"):
        if record[f"{part}_ms"] is not None:
            print(
                f"  {part}: median {record[f'{part}_ms']:.3f} ms, interquartile range "
                f"{timing[f'{part}_iqr_ms']:.3f} ms, {timing[f'{part}_repeats']} calls"
                + Pool([record]).eager_note(f"{part}_ms")
            )
    print(f"  {record.folder}")
    return record
