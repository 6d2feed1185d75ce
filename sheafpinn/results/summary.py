"""Means over seeds and splits. Runs are pooled only if nothing else about them differs."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sheafpinn.results.records import MetricStyle, Record, Tuning, metric_style
from sheafpinn.results.table import Table
from sheafpinn.results.variants import describe, natural, variants, words


@dataclass(frozen=True)
class Pool:
    """The runs behind one cell, and how many it should have had."""

    records: Sequence[Record]
    missing: int = 0

    @property
    def finished(self) -> list[Record]:
        return [record for record in self.records if record.ok]

    @property
    def failed(self) -> int:
        return len(self.records) - len(self.finished)

    @property
    def metric(self) -> str:
        return self.records[0]["metric"] if self.records else "accuracy"

    @property
    def style(self) -> MetricStyle:
        return metric_style(self.metric)

    @property
    def score_label(self) -> str:
        return f"{self.metric} (%)" if self.style.scale == 100 else self.metric

    def gap_text(self, gap: float) -> str:
        return f"{self.style.scale * gap:+{self.style.form}}"

    @property
    def timing_machine(self) -> str | None:
        """Of the machines and thread counts that timed these runs, the commonest."""
        machines = [record["timing"]["machine"] for record in self.finished if record["timing"]]
        return statistics.mode(sorted(machines)) if machines else None

    @property
    def tuning(self) -> str:
        """How these runs' settings were chosen, with counts if that differs between them."""
        counts = Counter(record["tuning"] for record in self.records)
        return "; ".join(
            f"{kind} in {count} of {len(self.records)}" if len(counts) > 1 else str(kind)
            for kind, count in sorted(counts.items())
        )

    def values(self, field: str) -> list[float]:
        records = self.finished
        if field.endswith("_ms"):
            machine = self.timing_machine
            records = [each for each in records if (each["timing"] or {}).get("machine") == machine]
        return [record[field] for record in records if record[field] is not None]

    def mean(self, field: str) -> float | None:
        return statistics.fmean(values) if (values := self.values(field)) else None

    def std(self, field: str) -> float | None:
        return statistics.stdev(values) if len(values := self.values(field)) > 1 else None

    def worst_error(self) -> float | None:
        return max(self.values("diffusion_error"), default=None)

    def score_cell(self, field: str = "test_score") -> str:
        """Mean ± sample standard deviation, and what the cell lacks."""
        counts = {"failed": self.failed, "missing": self.missing}
        gaps = ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)
        text = mean_and_std(self.mean(field), self.std(field), self.style.form, self.style.scale)
        return f"{text} ({gaps})" if text and gaps else text or gaps

    def gaps(self, other: "Pool") -> dict[tuple[int, int], float]:
        """Our test score less `other`'s, for each split and seed that both have."""
        own, theirs = (
            {(each["split"], each["seed"]): each["test_score"] for each in pool.finished}
            for pool in (self, other)
        )
        return {
            run: score - theirs[run]
            for run, score in own.items()
            if score is not None and theirs.get(run) is not None
        }

    def time_cell(self, field: str) -> str:
        return mean_and_std(self.mean(field), self.std(field), ".3g") + self.eager_note(field)

    def eager_ms(self, field: str) -> float | None:
        """The mean time without replay, if the timings were asked to replay."""
        key = field.replace("_ms", "_eager_ms")
        times = [timing[key] for timing in self._timings() if key in timing]
        return statistics.fmean(times) if times else None

    def eager_note(self, field: str) -> str:
        if (eager := self.eager_ms(field)) is None:
            return ""
        return f" (eager {eager:.3g})" if self._was_replayed(field) else " (eager only)"

    def speed_up_over(self, rival: "Pool", field: str) -> float | None:
        own, other = self.mean(field), rival.mean(field)
        if not (own and other):
            return None
        own_eager, other_eager = (
            pool.eager_ms(field) if pool._was_replayed(field) else None for pool in (self, rival)
        )
        return speed_up(own, own_eager, other, other_eager)

    def _was_replayed(self, field: str) -> bool:
        return any(timing.get(field.replace("_ms", "_replayed")) for timing in self._timings())

    def _timings(self) -> list[dict[str, Any]]:
        timings = [record["timing"] for record in self.finished if record["timing"]]
        return [timing for timing in timings if timing["machine"] == self.timing_machine]

    def columns(self) -> dict[str, Any]:
        """The CSV columns that every table of runs shares."""
        measures = {"test": "test_score", "val": "val_score"}
        measures |= {field: field for field in ("inference_ms", "diffusion_ms")}
        columns: dict[str, Any] = {"n": len(self.finished)}
        for name, field in measures.items():
            columns |= {f"{name}_mean": self.mean(field), f"{name}_std": self.std(field)}
        for field in ("inference_ms", "diffusion_ms"):
            if (eager := self.eager_ms(field)) is not None:
                columns[field.replace("_ms", "_eager_ms")] = eager
        first = self.records[0].fields if self.records else {}
        return columns | {
            "diffusion_error": self.worst_error(),
            "diffusion_change": self.mean("diffusion_change"),
            "failed": self.failed,
            "missing": self.missing,
            **{field: first.get(field) for field in ("metric", "protocol", "hardware")},
            "timed_on": self.timing_machine,
            "preset": first.get("preset"),
            "tuning": self.tuning,
            "runs": " ".join(record["run_id"] for record in self.records),
        }


def speed_up(
    own_ms: float, own_eager_ms: float | None, rival_ms: float, rival_eager_ms: float | None
) -> float:
    """The rival's time over ours: replayed if both were, else eager. A replay has an eager time."""
    if own_eager_ms and rival_eager_ms:
        return rival_ms / own_ms
    return (rival_eager_ms or rival_ms) / (own_eager_ms or own_ms)


def mean_and_std(mean: float | None, std: float | None, form: str, scale: float = 1) -> str:
    if mean is None:
        return ""
    spread = "" if std is None else f" ± {scale * std:{form.replace('3g', '2g')}}"
    return f"{scale * mean:{form}}{spread}"


def runs_note(pools: Iterable[Pool]) -> str:
    """Which splits and seeds each data set's cells hold, read from the runs themselves."""
    runs: dict[str, list[Record]] = defaultdict(list)
    for pool in pools:
        for record in pool.records:
            runs[record["dataset"]].append(record)
    datasets: dict[str, list[str]] = defaultdict(list)
    for dataset, records in runs.items():
        splits, seeds = (_span(key, {each[key] for each in records}) for key in ("split", "seed"))
        datasets[f"{records[0]['protocol']} {splits} and {seeds}"].append(dataset)
    listed = "; ".join(f"{which} for {', '.join(names)}" for which, names in datasets.items())
    return f"Runs: {listed or 'none'}."


def _span(noun: str, values: set[int]) -> str:
    low, high = min(values), max(values)
    if low == high:
        return f"{noun} {low}"
    whole = len(values) == high - low + 1
    return f"{noun}s {f'{low} to {high}' if whole else ', '.join(map(str, sorted(values)))}"


def number(value: float | None, form: str, unit: str = "") -> str:
    return "" if value is None else f"{value:{form}}{unit}"


def pool_records(records: Iterable[Record]) -> list[Pool]:
    groups: dict[tuple[str, ...], dict[str, Record]] = defaultdict(dict)
    for record in sorted(records, key=lambda each: (each["split"], each["seed"])):
        key = tuple(
            record[field] for field in ("dataset", "model", "diffusion", "group_id", "hardware")
        )
        groups[key][record["run_id"]] = record
    pools = {key: Pool(list(runs.values())) for key, runs in groups.items()}

    def order(key: tuple[str, ...]) -> tuple[Any, ...]:
        return key[:3], list(map(natural, describe(pools[key].records[0]).values())), key

    return [pools[key] for key in sorted(pools, key=order)]


def summary_table(pools: Sequence[Pool]) -> Table:
    data, display = [], []
    for pool, variant in zip(pools, _variants(pools), strict=True):
        first = pool.records[0]
        names = {field: first[field] for field in ("dataset", "model", "diffusion")}
        data.append(names | pool.columns() | {"variant": variant})
        display.append(
            names
            | {
                "variant": variant,
                "tuning": pool.tuning,
                "metric": pool.score_label,
                "n": len(pool.finished),
                "test": pool.score_cell(),
                "diffusion error": number(pool.worst_error(), ".1e"),
                "inference (ms)": pool.time_cell("inference_ms"),
            }
        )
    note = (
        "Mean ± sample standard deviation over seeds and splits; the worst diffusion error. "
        "Variant names what tells rows of one model apart. The CSV lists each row's runs."
    )
    return Table("summary", "Summary of runs", pd.DataFrame(data), pd.DataFrame(display), [note])


def summary_lines(records: Iterable[Record]) -> list[str]:
    pools = pool_records(records)
    lines = []
    for pool, variant in zip(pools, _variants(pools), strict=True):
        first = pool.records[0]
        name = f"{first['dataset']} {first['model']} {first['diffusion']} {variant}".rstrip()
        line = f"{name}: test {first['metric']} {pool.score_cell()}, n = {len(pool.finished)}"
        lines.append(line if pool.tuning == Tuning.NONE else f"{line} ({pool.tuning})")
    return lines


def _variants(pools: Sequence[Pool]) -> list[str]:
    """For each pool, the settings in which it differs from others with the same three names."""
    firsts = [pool.records[0] for pool in pools]
    names = [(each["dataset"], each["model"], each["diffusion"]) for each in firsts]
    return [" ".join(words(each)) for each in variants(list(map(describe, firsts)), names)]
