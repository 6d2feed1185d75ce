"""sheafpinn train"""

from sheafpinn.errors import SheafPinnError
from sheafpinn.results.records import OVERLAP_NOTE, Record, Tuning, metric_style
from sheafpinn.runner.config.composed import Composed
from sheafpinn.runner.config.request import RunRequest
from sheafpinn.runner.job import outcome, train_run
from sheafpinn.runner.sweep import Wanted
from sheafpinn.runner.workspace import Workspace


def run(composed: Composed) -> None:
    workspace = Workspace.of(composed)
    record = train_run(RunRequest.of(composed), workspace, reuse=False, curves=True)
    require_finished(record)
    print(f"{record['model']} on {record['dataset']} (preset: {record['preset'] or 'none'})")
    print(f"  {outcome(record.fields)}")
    if "majority_share" in record.fields:
        print(
            f"  test: balanced accuracy {record['balanced_accuracy']:.2%}, macro-F1 "
            f"{record['macro_f1']:.2%}; the majority's share is {record['majority_share']:.2%}"
        )
    for metric, score in record["test_metrics"].items():
        if metric != record["metric"]:
            print(f"  test: {metric} {metric_style(metric).text(score)}")
    if record["tuning"] == Tuning.OVERLAPPING:
        print(f"  {OVERLAP_NOTE}")
    if record["diffusion_error"] is not None:
        error, change = record["diffusion_error"], record["diffusion_change"]
        print(f"  diffusion by {record['diffusion']}: error {error:.1e}, change {change:.2f}")
    print(f"  {record.folder}")


def job(composed: Composed, workspace: Workspace) -> Wanted:
    return Wanted(RunRequest.of(composed), workspace)


def require_finished(record: Record) -> None:
    if not record.ok:
        raise SheafPinnError(f"{record['error']}\nThe run is recorded as failed in {record.folder}")
