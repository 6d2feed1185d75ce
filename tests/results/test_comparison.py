from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sheafpinn.errors import InputError
from sheafpinn.results.comparison import comparison_table
from sheafpinn.results.records import Record
from sheafpinn.results.significance import corrected_t_test, difference_cell, holm, paired_test
from sheafpinn.results.summary import Pool
from sheafpinn.results.sweep_plots import sweep_plots


def pool(scores, model="ours", dataset="d", settings=(), **fields):
    """`scores` maps (split, seed) to a test score, or lists those of splits 0, 1, …"""
    if not isinstance(scores, dict):
        scores = {(split, 0): score for split, score in enumerate(scores)}
    names = {"dataset": dataset, "model": model, "diffusion": "none"}
    sections = {group: {"name": name} for group, name in names.items()} | {"train": {}}
    sections["model"] |= dict(settings)
    shared = dict.fromkeys(["timing", "preset", "diffusion_error", "diffusion_change"]) | names
    shared |= {"status": "ok", "metric": "accuracy", "protocol": "random", "hardware": "cpu"}
    shared |= {"data_hash": dataset, "versions": {"sheafpinn": "0"}, "settings": sections}
    shared |= {"tuning": "untuned", "sources": {}, "split_sizes": None, "candidate_keys": []}
    shared |= {"run_id": "r", "inference_ms": None, "diffusion_ms": None} | fields
    runs = (
        {"split": s, "seed": n, "test_score": v, "val_score": v} for (s, n), v in scores.items()
    )
    return Pool([Record(Path(), shared | run) for run in runs])


@pytest.mark.parametrize("seed", range(5))
def test_seeds_of_one_split_get_scipys_paired_test(seed):
    ours, theirs = np.random.default_rng(seed).random((2, 4 + seed))
    result = paired_test(*(pool({(0, n): v for n, v in enumerate(x)}) for x in (ours, theirs)))
    expected = stats.ttest_rel(ours, theirs)
    assert result.p_unadjusted == pytest.approx(expected.pvalue)
    assert (result.ci_low, result.ci_high) == pytest.approx(tuple(expected.confidence_interval()))


def test_overlapping_splits_widen_the_interval_and_more_seeds_do_not_narrow_it():
    # Gaps of 1, 2 and 3 points: s² = 1, so t = 2/√(1/3 + 40/60) = 2, on 2 degrees of freedom.
    sizes = {"split_sizes": [60, 10, 40]}
    result = paired_test(pool([0.51, 0.62, 0.73], **sizes), pool([0.5, 0.6, 0.7]))
    assert result.p_unadjusted == pytest.approx(1 - 2 / 6**0.5)
    assert result.ci_high == pytest.approx(0.02 + 0.01 * 4.302653)
    runs = [(split, seed) for split in range(3) for seed in range(4)]
    ours = pool({run: 0.01 * (run[0] + 1) for run in runs}, **sizes)
    theirs = pool(dict.fromkeys(runs, 0.0))
    assert paired_test(ours, theirs) == pytest.approx(result)
    assert difference_cell(ours, theirs) == "+2.00 ± 1.00"


def test_the_correction_keeps_false_alarms_rare_where_the_plain_test_does_not():
    # Two rules that are equally good in the population, scored on resampled test parts.
    generator, alarms = np.random.default_rng(0), {0.0: 0, 0.25: 0}
    for _ in range(300):
        gap_of_node = generator.normal(size=100)
        gaps = [generator.choice(gap_of_node, 20, replace=False).mean() for _ in range(10)]
        for ratio in alarms:
            alarms[ratio] += corrected_t_test(gaps, ratio).p_unadjusted < 0.05
    assert alarms[0.25] / 300 < 0.08 and alarms[0.0] / 300 > 0.2


def test_holm():
    adjusted = holm(pd.Series([0.01, 0.04, np.nan, 0.03, 0.005]))
    np.testing.assert_allclose(adjusted, [0.03, 0.06, np.nan, 0.06, 0.02])


def test_differences_are_paired_by_run():
    ours, theirs = pool([0.5, 0.9, 0.1]), pool({(1, 0): 0.87, (0, 0): 0.49})
    assert difference_cell(ours, theirs) == "+2.00 ± 1.41"
    assert difference_cell(ours, pool([0.4])) == ""
    assert paired_test(ours, theirs).difference == pytest.approx(0.02)
    assert paired_test(ours, ours).p_unadjusted == 1
    assert np.isnan(paired_test(ours, pool([0.4])).p_unadjusted)
    assert paired_test(ours, pool({(5, 0): 0.4})).samples == 0


def test_the_best_is_bold_whichever_way_the_metric_points():
    high, low = [0.91, 0.92, 0.93], [0.5, 0.5, 0.52]
    pools = [pool(high), pool(low, "gcn")]
    pools += [pool(high, dataset="e", metric="mae"), pool(low, "gcn", "e", metric="mae")]
    table = comparison_table([*pools, pool(high, dataset="f")], "gcn")
    assert (
        "| ours | **92.00 ± 1.00 ↑** | 0.92 ± 0.01 ↓ | **92.00 ± 1.00** | 1.50 |"
        in table.markdown()
    )
    assert "2 in all" in table.markdown() and "no baseline" in table.markdown()
    ours = table.data.iloc[0]
    assert ours.difference == pytest.approx(0.92 - 1.52 / 3)
    assert ours.p_value == pytest.approx(2 * ours.p_unadjusted)


def test_published_rows_are_labelled_and_keep_to_their_protocol():
    def shown(protocol):
        return comparison_table([pool([0.8], dataset="citeseer", protocol=protocol)], None)

    public, other = shown("public"), shown("random")
    assert "| GRAND, published | 75.4 |" in public.markdown() and "NSD" not in public.markdown()
    assert "**80.00**" in public.markdown() and "published" not in other.markdown()


def test_variants_keep_their_rows_and_meet_a_like_baseline():
    pools = [
        pool([0.1 * depth + gain] * 2, model, settings={"depth": depth})
        for model, gain in (("ours", 0.05), ("gcn", 0))
        for depth in (1, 2)
    ]
    pools.append(pool([0.5], dataset="e", settings={"depth": 2}))
    data = comparison_table(pools, "gcn").data
    assert list(data["model"][[0, 1, 4]]) == [f"ours model.depth={depth}" for depth in (1, 2, 2)]
    assert list(data["difference"][:4]) == pytest.approx([0.05, 0.05, 0, 0])
    data = comparison_table(pools, "gcn model.depth=1").data
    assert list(data["difference"][:4]) == pytest.approx([0.05, 0.15, 0, 0.1])
    with pytest.raises(InputError, match="Unknown baseline 'gat'"):
        comparison_table(pools, "gat")


def test_rows_that_change_one_thing_line_up_across_data_sets_with_other_settings():
    pools = [
        pool([0.5], dataset=name, settings={"t": t, "afm": 1, "skip": 1} | change)
        for name, t in (("d", 1), ("e", 7))
        for change in ({}, {"afm": 0}, {"skip": 0}, {"t": 3})
    ]
    rows = comparison_table(pools, "ours").display["model"]
    assert list(rows) == ["ours", "ours model.afm=0", "ours model.skip=0", "ours model.t=3"]


def test_runs_on_other_data_are_never_paired():
    table = comparison_table([pool([0.5, 0.6]), pool([0.4, 0.4], "gcn", data_hash="new")], "gcn")
    assert table.data["dataset"].is_unique and table.data["p_value"].isna().all()


def test_a_swept_setting_is_drawn_in_numeric_order_with_a_band():
    pools = [pool([t / 100, t / 50], settings={"t": t}) for t in (10, 0.5, 2)]
    ((name, figure),) = sweep_plots([*pools, pool([0.3], "gcn")])
    (line,), (band,) = figure.axes[1].lines, figure.axes[1].collections
    assert name == "sweep_model_t"
    np.testing.assert_allclose(line.get_xydata(), [[0.5, 0.75], [2, 3], [10, 15]])
    assert band.get_paths()[0].vertices[:, 1].max() == pytest.approx(15 + 50**0.5)
