"""The table that papers print: models down, data sets across, and tests against a baseline."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from sheafpinn.errors import unknown
from sheafpinn.results.latex import Bold
from sheafpinn.results.published import published_scores
from sheafpinn.results.records import Tuning
from sheafpinn.results.significance import ASSUMED_RATIO, Paired, holm, paired_test
from sheafpinn.results.summary import Pool, runs_note
from sheafpinn.results.table import Table
from sheafpinn.results.variants import Description, brief_variants, describe, variants, words

LEVEL = 0.05


@dataclass(frozen=True)
class _Cell:
    pool: Pool
    column: str
    row: str
    described: Description
    variant: Description  # what tells it from the column's other cells of the same model

    @property
    def model(self) -> str:
        return self.described["model.name"]


def comparison_table(
    pools: Sequence[Pool], baseline: str | None, name: str = "comparison"
) -> Table:
    """`baseline` is a model's name, perhaps followed by `key=value` words that pick a variant."""
    cells = _cells([pool for pool in pools if pool.records])
    data = pd.DataFrame(
        {"dataset": cell.column, "model": cell.row} | cell.pool.columns() for cell in cells
    )
    merit = data["test_mean"].astype(float) * [cell.pool.style.sign for cell in cells]
    # Equal counts of right answers must tie, in whatever order they were added.
    data["rank"] = merit.round(12).groupby(data["dataset"]).rank(ascending=False)
    complete = data.groupby("dataset")["rank"].transform("count") == data["model"].nunique()
    data["mean_rank"] = data["rank"].where(complete).groupby(data["model"]).transform("mean")
    notes = _notes(cells, data["dataset"][complete].nunique())
    tests = None
    if baseline:
        data = data.join(_tests(cells, baseline))
        tests = _differences(cells, data, baseline)
        notes.append(f"↑ better, ↓ worse than {baseline}, at an adjusted p below {LEVEL:g}.")
    published, sources = _published(cells)
    if sources:
        notes.append(
            "Published rows are their authors' figures under the same protocol, with other "
            "tuning budgets. They are neither ranked nor tested. "
            f"Sources: {'; '.join(sources)}."
        )
    display = pd.concat([_scores(cells, data), published])
    return Table(name, "Test scores", data, display, notes, data["model"].nunique(), tests)


def _columns(described: Sequence[Description]) -> list[str]:
    """Each pool's data set, and if that name stands for different data, what tells them apart."""
    keys = [(each["dataset.name"], each["data"]) for each in described]
    settings = {
        key: {name: value for name, value in each.items() if name.startswith("dataset.")}
        for key, each in zip(keys, described, strict=True)
    }
    differing = variants(list(settings.values()), [name for name, _ in settings])
    labels = {
        key: " ".join([key[0], *words(each)]) for key, each in zip(settings, differing, strict=True)
    }
    # Files may have changed under the same settings.
    counts = Counter(labels.values())
    return [
        f"{labels[key]} data={key[1]}" if counts[labels[key]] > 1 else labels[key] for key in keys
    ]


def _cells(pools: Sequence[Pool]) -> list[_Cell]:
    firsts = [pool.records[0] for pool in pools]
    described = [describe(each) | {"preset": each["preset"] or "none"} for each in firsts]
    columns, models = _columns(described), [each["model"] for each in firsts]
    families = list(zip(columns, models, strict=True))
    differing, sizes = brief_variants(described, families), Counter(families)
    known = [
        (family[1], each)
        for family, each in zip(families, differing, strict=True)
        if sizes[family] > 1
    ]
    cells = []
    for pool, (column, model), own, variant in zip(
        pools, families, described, differing, strict=True
    ):
        # A model's only cell in this column joins the row of another column that describes it.
        fitting = (each for other, each in known if other == model and _has(own, each))
        shown = variant if sizes[column, model] > 1 else min(fitting, key=len, default={})
        cells.append(_Cell(pool, column, " ".join([model, *words(shown)]), own, variant))
    return cells


def _has(described: Description, variant: Description) -> bool:
    return set(words(variant)) <= set(words(described))


def _tests(cells: Sequence[_Cell], baseline: str) -> pd.DataFrame:
    model, *wanted = baseline.split()
    rivals = [
        cell
        for cell in cells
        if baseline == cell.row or (cell.model == model and set(wanted) <= {*words(cell.described)})
    ]
    if not rivals:
        raise unknown("baseline", baseline, list(dict.fromkeys(cell.row for cell in cells)))
    rows = []
    for cell in cells:
        found = [each for each in rivals if each.column == cell.column]
        if len(found) > 1:
            named = [each for each in found if each.row == baseline]
            found = named or [each for each in found if _has(cell.described, each.variant)]
        if len(found) != 1:
            rows.append({"baseline": None} | Paired()._asdict())
        else:
            paired = Paired(0.0) if found[0] is cell else paired_test(cell.pool, found[0].pool)
            rows.append({"baseline": found[0].row} | paired._asdict())
    tests = pd.DataFrame(rows)
    return tests.assign(p_value=holm(tests["p_unadjusted"]))


def _scores(cells: Sequence[_Cell], data: pd.DataFrame) -> pd.DataFrame:
    best = data["rank"] == data.groupby("dataset")["rank"].transform("min")
    rows: dict[str, dict[str, object]] = {}
    for cell, row, is_best in zip(cells, data.itertuples(), best, strict=True):
        text = cell.pool.score_cell()
        if getattr(row, "p_value", 1) < LEVEL:
            text += " ↑" if row.difference * cell.pool.style.sign > 0 else " ↓"
        rows.setdefault(cell.row, {})[cell.column] = Bold(text) if is_best else text
    table = pd.DataFrame(list(rows.values()), columns=data["dataset"].unique())
    table.insert(0, "model", list(rows), allow_duplicates=True)
    ranks = data.groupby("model", sort=False)["mean_rank"].first()
    return table.assign(**{"mean rank": list(ranks.map("{:.2f}".format, na_action="ignore"))})


def _published(cells: Sequence[_Cell]) -> tuple[pd.DataFrame, list[str]]:
    """A row for each method, and where its figures come from."""
    rows: dict[str, dict[str, str]] = {}
    sources = []
    for cell in cells:
        first = cell.pool.records[0]
        for each in published_scores(first["dataset"], first["protocol"]).itertuples():
            if each.quantity == f"{first['metric']}_percent":
                label = f"{each.method}, published"
                rows.setdefault(label, {"model": label})[cell.column] = f"{each.mean:g}"
                sources.append(f"{each.method.split(' (')[0]} from {each.source}")
    return pd.DataFrame(list(rows.values())), list(dict.fromkeys(sources))


def _differences(cells: Sequence[_Cell], data: pd.DataFrame, baseline: str) -> Table | None:
    rows = []
    for cell, row in zip(cells, data.itertuples(), strict=True):
        if row.baseline != cell.row:
            signed = (cell.pool.gap_text(each) for each in (row.ci_low, row.ci_high))
            tested = row.samples > 1
            rows.append(
                {
                    "dataset": cell.column,
                    "model": cell.row,
                    "against": "no baseline" if pd.isna(row.baseline) else row.baseline,
                    "difference": cell.pool.gap_text(row.difference) if row.samples else "",
                    "95% interval": " to ".join(signed) if tested else "",
                    "samples": row.samples,
                    "p": f"{row.p_unadjusted:.2g}" if tested else "",
                    "adjusted p": f"{row.p_value:.2g}" if tested else "",
                }
            )
    display = pd.DataFrame(rows)
    title = f"Differences from {baseline}"
    return Table("", title, data, display, list(_test_notes(cells, data))) if rows else None


def _test_notes(cells: Sequence[_Cell], data: pd.DataFrame) -> Iterator[str]:
    yield (
        "Two-sided paired t-tests on shared splits and seeds. With several splits a sample is a "
        "split's mean, and the variance has Nadeau and Bengio's correction for their overlap. With "
        "one, a sample is a seed, and the result holds for that split only. Holm's method adjusts "
        f"p over all {data['p_value'].count()} tests; the intervals are not adjusted."
    )
    if any(
        ratio == ASSUMED_RATIO and cell.pool.records[0]["split_sizes"] is None
        for cell, ratio in zip(cells, data["test_train_ratio"], strict=True)
    ):
        yield (
            "Where records lack the sizes of their splits, the test part is taken to be "
            f"{ASSUMED_RATIO:g} times the training part."
        )
    if data["baseline"].isna().any():
        yield (
            "No baseline: it has no runs on that data, or several variants of which none shares "
            "the row's settings. Give its row's whole name to pick one."
        )


def _notes(cells: Sequence[_Cell], ranked: int) -> list[str]:
    def grouped(pairs: Iterator[tuple[str, str]]) -> str:
        members: dict[str, dict[str, None]] = {}
        for kind, member in pairs:
            members.setdefault(kind, {})[member] = None
        *rare, common = sorted(members, key=lambda kind: len(members[kind]))
        listed = (f"{kind} for {', '.join(members[kind])}; " for kind in rare)
        return f"{''.join(listed)}otherwise {common}" if rare else common

    def tuning(cell: _Cell) -> tuple[str, str]:
        alike = all(each.pool.tuning == cell.pool.tuning for each in cells if each.row == cell.row)
        return cell.pool.tuning, cell.row if alike else f"{cell.row} on {cell.column}"

    metrics = grouped((cell.pool.score_label, cell.column) for cell in cells)
    counts = [len(cell.pool.finished) for cell in cells]
    sizes = " to ".join(map(str, sorted({min(counts), max(counts)})))
    notes = [
        f"Metric: {metrics}. Mean ± sample standard deviation; the best mean is in bold. Ranks are "
        f"averaged over the data sets on which every row has a score, {ranked} in all.",
        f"{runs_note(cell.pool for cell in cells)} Runs in a cell: {sizes}.",
    ]
    if any(cell.pool.tuning != Tuning.NONE for cell in cells):
        notes.append(f"Settings: {grouped(map(tuning, cells))}.")
    return notes
