"""sheafpinn predict"""

from pathlib import Path

from sheafpinn.errors import InputError
from sheafpinn.runner.config.composed import Composed
from sheafpinn.runner.predict import predict_run
from sheafpinn.runner.workspace import Workspace


def run(composed: Composed) -> None:
    config = composed.values
    if not config["run"]:
        raise InputError("Name the folder that `sheafpinn train` printed: run=FOLDER.")
    record = predict_run(
        Path(str(config["run"])).expanduser().absolute(),
        config.get("dataset") or {},
        config.get("diffusion") or {},
        Workspace.of(composed),
    )
    graph = "a new graph" if record["new_graph"] else "its training graph"
    rows = f"{record['nodes']:,} nodes of {graph}"
    if record["graphs"]:
        rows = f"{record['graphs']:,} graphs of {graph.removesuffix('graph')}set"
    print(f"{record['model']} labelled {rows}")
    if record["diffusion_error"] is not None:
        error, change = record["diffusion_error"], record["diffusion_change"]
        print(f"  diffusion by {record['diffusion']}: error {error:.1e}, change {change:.2f}")
    print(f"  {record.folder / 'predictions.csv'}")
