"""Turn features into a matrix, by rules that are fitted once and saved with the model."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from sheafpinn.data.files.features import Categories, Feature, Numbers
from sheafpinn.data.files.schema import CategoryRule, NumericRule, Rule
from sheafpinn.data.graph import SPARSE_DENSITY
from sheafpinn.data.names import category_finder, listing, merged_spellings, quoted
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

# A column whose largest magnitude is this many times its median one is compressed by asinh.
HEAVY_TAIL = 100
MAX_SCALED = 1e6


class CategoryLimits(NamedTuple):
    fewest_rows: int
    most_categories: int


# A value on one node only would name that node.
OF_NODES = CategoryLimits(2, 1000)
# Edge attributes are a dense matrix with a row for each edge. Types have no such limit.
OF_EDGES = CategoryLimits(1, 64)


def fit_rules(features: Sequence[Feature], count: int, limits: CategoryLimits) -> list[Rule]:
    """A rule for each feature that varies over `count` nodes or edges.

    They are sorted by name, so that the order of the columns never matters.
    """
    rules: list[Rule | None] = [
        _numeric_rule(each, count)
        if isinstance(each, Numbers)
        else _category_rule(each, count, limits)
        for each in sorted(features, key=lambda feature: feature.name)
    ]
    return [rule for rule in rules if rule is not None]


def _numeric_rule(feature: Numbers, count: int) -> NumericRule | None:
    missing = np.isnan(feature.values)
    has_gaps, present = bool(missing.any()), count - int(missing.sum())
    # Sorted, so that rounding does not depend on the order of the rows.
    nonzeros = np.sort(feature.values[~missing & (feature.values != 0)])
    zeros = present - len(nonzeros)
    if not len(nonzeros) or (not zeros and nonzeros[0] == nonzeros[-1]):
        if not present or not has_gaps:
            return None
        value = float(nonzeros[0]) if len(nonzeros) else 0.0
        return NumericRule(feature.name, value, value, abs(value) or 1.0, flag_missing=True)

    magnitudes = np.abs(nonzeros)
    middle = (len(magnitudes) - 1) // 2
    median = float(np.partition(magnitudes, middle)[middle])
    knee = median if magnitudes.max() / HEAVY_TAIL > median else None
    if knee:
        nonzeros = np.arcsinh(nonzeros / knee)
    # Squares of large values would overflow.
    unit = max(-nonzeros[0], nonzeros[-1])
    nonzeros = nonzeros / unit
    mean = nonzeros.sum() / present
    if zeros >= len(nonzeros):
        # Centring would fill a sparse matrix, and turn indicators into large spikes.
        centre, variance = 0.0, np.mean(nonzeros**2)
    else:
        centre, variance = mean, (np.sum((nonzeros - mean) ** 2) + zeros * mean**2) / present
    mean, centre, scale = (float(each * unit) for each in (mean, centre, np.sqrt(variance)))
    return NumericRule(feature.name, mean, centre, scale, knee, has_gaps)


def _category_rule(feature: Categories, count: int, limits: CategoryLimits) -> CategoryRule | None:
    tally = merged_spellings(feature.column.tally())
    usable = [value for value, rows in tally.items() if limits.fewest_rows <= rows < count]
    commonest = sorted(usable, key=lambda value: (-tally[value], value))[: limits.most_categories]
    return CategoryRule(feature.name, sorted(commonest)) if commonest else None


class _Input(NamedTuple):
    """A column of the matrix, which is zero outside `rows`."""

    rows: NDArray[np.int64]
    values: NDArray[Any]


def apply_rules(rules: Sequence[Rule], features: Sequence[Feature], count: int) -> Any:
    """The matrix [count, inputs], dense or sparse. Every rule needs the feature of its name."""
    by_name = {feature.name: feature for feature in features}
    inputs: list[_Input] = []
    for rule in rules:
        feature = by_name[rule.name]
        if isinstance(rule, NumericRule) and isinstance(feature, Numbers):
            inputs += _scaled(rule, feature, count)
        elif isinstance(rule, CategoryRule) and isinstance(feature, Categories):
            inputs += _indicators(rule, feature)
        else:
            raise InputError(
                f"The model was trained on {quoted(rule.name)} as categories, and this file holds "
                "numbers only. Give it a column of its own in a table."
            )
    sizes = [len(each.rows) for each in inputs]
    if sum(sizes) >= SPARSE_DENSITY * count * len(inputs):
        transposed = np.zeros((len(inputs), count), np.float32)
        for column, (rows, values) in zip(transposed, inputs, strict=True):
            column[rows] = values
        return np.ascontiguousarray(transposed.T)
    all_rows = np.concatenate([each.rows for each in inputs], dtype=np.int32, casting="unsafe")
    all_values = np.concatenate([each.values for each in inputs])
    starts = np.cumsum([0, *sizes]).astype(np.int32)
    return scipy.sparse.csc_array((all_values, all_rows, starts), (count, len(inputs))).tocsr()


def _scaled(rule: NumericRule, feature: Numbers, count: int) -> Iterator[_Input]:
    rows, given = feature.owners, feature.values
    if rule.centre and len(rows) < count:
        rows, given = np.arange(count), feature.dense(count)
    missing = np.isnan(given)
    values = np.arcsinh(given / rule.knee) if rule.knee else given
    if missing.any():
        values = np.where(missing, rule.mean, values)
    values = (values - rule.centre) / rule.scale
    is_wild = ~(np.abs(values) <= MAX_SCALED)
    if is_wild.any():
        raise InputError(
            f"Feature {quoted(feature.name)} holds {given[is_wild.argmax()]:g}, far outside the "
            "values that the model was trained on. Check its unit."
        )
    # Adding 0 turns −0 into 0, so that dense and sparse files give the same bytes.
    yield _Input(rows, values.astype(np.float32) + 0)
    if rule.flag_missing:
        yield _marks(rows[missing])
    elif missing.any():
        log.info("%s: %d missing values take the saved mean", quoted(feature.name), missing.sum())


def _indicators(rule: CategoryRule, feature: Categories) -> Iterator[_Input]:
    place_of = category_finder(rule.categories)
    if others := [value for value in feature.column.tally() if place_of(value) < 0]:
        name = quoted(feature.name)
        log.info("%s: rare or new values set no indicator: %s", name, listing(others))
    places = feature.column.lookup(place_of)
    order = np.argsort(places, kind="stable")
    starts = np.searchsorted(places[order], np.arange(len(rule.categories)))
    for rows in np.split(feature.owners[order], starts)[1:]:
        yield _marks(rows)


def _marks(rows: NDArray[np.int64]) -> _Input:
    return _Input(rows, np.ones(len(rows), np.float32))
