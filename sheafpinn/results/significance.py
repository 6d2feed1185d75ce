"""A paired t-test for runs on overlapping splits, and a correction for making many."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from sheafpinn.results.summary import Pool

# Test over training size, where records lack them: that of 50/25/25, a little above 48/32/20.
ASSUMED_RATIO = 0.5
DIFFERENCE_NOTE = (
    "Differences are paired by run, in points ± one standard error. Where there are several "
    "splits, each is one sample, and the error has Nadeau and Bengio's correction for overlap."
)


class Paired(NamedTuple):
    """A mean difference, its 95% interval and two-sided p-value, from `samples` splits or seeds."""

    difference: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    p_unadjusted: float = np.nan
    samples: int = 0
    test_train_ratio: float = np.nan
    standard_error: float = np.nan


def corrected_t_test(gaps: Sequence[float], ratio: float) -> Paired:
    """Nadeau and Bengio's test: the mean of J gaps has the variance (1/J + ratio)·s².

    `ratio` is the test part's size over the training part's. With 0 this is the plain t-test.
    """
    count, mean = len(gaps), float(np.mean(gaps))
    if count < 2:
        return Paired(mean, samples=count)
    error = float(np.sqrt((1 / count + ratio) * np.var(gaps, ddof=1)))
    half = error * stdtrit(count - 1, 0.975)
    p = 2 * stdtr(count - 1, -abs(mean) / error) if error else float(mean == 0)
    return Paired(mean, mean - half, mean + half, p, count, ratio, error)


def paired_test(pool: Pool, baseline: Pool) -> Paired:
    """The test score less the baseline's, over the splits and seeds that both finished."""
    gaps = pd.Series(pool.gaps(baseline), dtype=float)
    if gaps.empty:
        return Paired()
    # Seeds of one split share all their data, so among several splits they count as one sample.
    by_split = gaps.groupby(level=0).mean()
    if len(by_split) == 1:
        return corrected_t_test(list(gaps), 0.0)
    sizes = {
        record["split"]: record["split_sizes"]
        for record in (*pool.finished, *baseline.finished)
        if record["split_sizes"] and record["split"] in by_split.index
    }
    ratios = [test / train for train, _, test in sizes.values()]
    return corrected_t_test(list(by_split), float(np.mean(ratios or ASSUMED_RATIO)))


def difference_cell(pool: Pool, baseline: Pool) -> str:
    """The mean difference ± its standard error. Tables that show it carry `DIFFERENCE_NOTE`."""
    paired = paired_test(pool, baseline)
    if paired.samples < 2:
        return ""
    error = pool.gap_text(paired.standard_error).removeprefix("+")
    return f"{pool.gap_text(paired.difference)} ± {error}"


def holm(p_values: pd.Series) -> pd.Series:
    """Holm's adjusted p-values. Missing ones stay missing, and do not count."""
    ordered = p_values.dropna().sort_values()
    adjusted = (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)
    return adjusted.reindex(p_values.index)
