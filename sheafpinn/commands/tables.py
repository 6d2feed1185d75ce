"""sheafpinn tables"""

from pathlib import Path

from sheafpinn.errors import InputError
from sheafpinn.results.comparison import comparison_table
from sheafpinn.results.figure import save_figure
from sheafpinn.results.records import load_records
from sheafpinn.results.summary import pool_records, summary_table
from sheafpinn.results.sweep_plots import sweep_plots
from sheafpinn.results.tradeoff import accuracy_against_time
from sheafpinn.runner.config.composed import Composed


def run(composed: Composed) -> None:
    config = composed.values
    output_dir = Path(str(config["output_dir"])).expanduser().absolute()
    pools = pool_records(load_records(output_dir))
    if not pools:
        raise InputError(f"There are no runs under {output_dir}. Train first, or set output_dir.")
    tables = [summary_table(pools)]
    if config["baseline"] is not None:
        tables.append(comparison_table(pools, str(config["baseline"])))
    lines = [tables[-1].markdown()]
    for table in tables:
        lines.append(f"Written to {table.write(output_dir)}, with .csv and .tex beside it")
    for name, figure in [("summary", accuracy_against_time(pools)), *sweep_plots(pools)]:
        if figure:
            save_figure(figure, path := output_dir / "figures" / f"{name}.png")
            lines.append(f"Drawn in {path}, with .pdf beside it")
    print(*lines, sep="\n")
