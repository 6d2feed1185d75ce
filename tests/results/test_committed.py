"""The tables in the repository hold figures that could be true."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from figures import undrawn_series

from sheafpinn.experiments.article import table4
from sheafpinn.experiments.speed import kernels, solvers
from sheafpinn.experiments.studies import ablation, accuracy, generalization

OUTPUTS = Path(__file__).parents[2] / "outputs"
TABLES = [
    path
    for path in sorted(OUTPUTS.glob("tables/*.csv"))
    if "-" not in path.stem and path.stem not in ("summary", "comparison")
]
# What a column's name promises: the least value, and the greatest.
RANGES = {
    r"(.*_)?ms(_mean)?|(.*_)?seconds|products|nodes|edges|parameters|peak_gb": (1e-9, np.inf),
    r"(test|val)_mean|p_value|p_unadjusted|physics_share": (0, 1),
    r".*_std|(.*_)?error|.*distance": (0, np.inf),
    r"failed|missing": (0, 0),
}


@pytest.mark.parametrize("path", TABLES, ids=lambda path: path.stem)
def test_a_committed_table_is_plausible(path):
    numbers = pd.read_csv(path).select_dtypes("number")
    assert len(numbers) and not np.isinf(numbers).any(axis=None)
    for name, column in numbers.items():
        for pattern, (low, high) in RANGES.items():
            if re.fullmatch(pattern, name) and "iqr" not in name:
                assert column.dropna().between(low, high).all(), name
    markdown = path.with_suffix(".md").read_text("utf-8")
    assert not re.search(r"\b(nan|None)\b", markdown)
    request = json.loads((OUTPUTS / "requests" / f"{path.stem}.json").read_text("utf-8"))
    assert bool(request["key"]) == (f"Request {request['key']}" in markdown)


def test_more_products_buy_a_polynomial_less_error():
    table = pd.read_csv(OUTPUTS / "tables" / "solvers.csv")
    polynomials = table[table["solver"].isin(["chebyshev", "pinn"])]
    assert list(polynomials["setting"]) == [f"K = {count}" for count in polynomials["products"]]
    for _, rows in polynomials.groupby(["dataset", "t", "solver"]):
        assert rows["error"].iloc[-1] < rows["error"].iloc[0]


@pytest.mark.parametrize("module", [solvers, kernels, table4, accuracy, ablation, generalization])
def test_every_series_in_a_legend_is_drawn(module):
    table = pd.read_csv(OUTPUTS / "tables" / f"{module.__name__.rpartition('.')[2]}.csv")
    if module is solvers:
        table = table[table["dataset"] == "cora"]
    draw = module._figure if module is generalization else module._draw
    assert undrawn_series(draw(table)) == []


def test_a_series_at_zero_on_a_log_axis_would_be_noticed():
    table = pd.read_csv(OUTPUTS / "tables" / "solvers.csv").query("dataset == 'cora' and t == 1")
    table.loc[table["solver"] == "pinn", "products"] = 0
    assert undrawn_series(solvers._draw(table)) == ["pinn"]
