"""Whether a label column holds words, numbers, vectors or sets. Test rows are not looked at."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from sheafpinn.data.files.contents import Contents
from sheafpinn.data.files.labels import has_no_label
from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.lists import Lists, in_brackets
from sheafpinn.data.files.numerals import NumberReader, parse, plain_numbers
from sheafpinn.data.files.options import Options
from sheafpinn.data.files.schema import ColumnSchema, Kind
from sheafpinn.data.files.table import Column, matches
from sheafpinn.data.names import (
    FEW,
    NO_LABEL,
    category_finder,
    folded,
    in_order,
    listing,
    merged_spellings,
    quoted,
    whole,
)
from sheafpinn.data.raw import Mask
from sheafpinn.data.task_choice import MOST_CLASSES, TaskChoice
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)


def given_markers(
    contents: Contents, columns: Sequence[Column], seen: Mask, options: Options
) -> list[str] | None:
    """The values that mean no label, if the user or the format says which."""
    if options.unlabelled is not None:
        return [whole(folded(str(marker))) for marker in options.unlabelled]
    if not contents.archive or options.task == "regression":
        return None
    # Arrays number their classes from 0, and have −1 where there is none.
    arrays = [column.filter(seen) for column in columns]
    numbers = [
        Lists.of(each).numbers.values if each.is_list else each.stored_numbers for each in arrays
    ]
    if all(each is not None and 0 in each and (each[each < 0] == -1).all() for each in numbers):
        return ["-1"]
    return None


def infer_labels(
    columns: Sequence[Column],
    seen: Mask,
    markers: Sequence[str] | None,
    task: TaskChoice,
    reader: NumberReader,
) -> list[ColumnSchema]:
    """`seen` marks the rows that may be looked at. Without `markers`, the usual ones hold."""
    no_label = sorted(NO_LABEL) if markers is None else markers
    if len(columns) > 1:
        return [_number_schema(column, no_label, reader) for column in columns]
    column = columns[0]
    sample = column.filter(seen & ~has_no_label(column, no_label))
    kind = _Sample(sample, task, reader).kind()
    if kind == "number":
        return [_number_schema(column, no_label, reader)]
    schema = ColumnSchema(column.key, "label", kind=kind, no_label=no_label)
    if kind == "category":
        return [_class_schema(column.filter(seen), schema, markers is None)]
    lists = Lists.of(sample)
    if kind == "set":
        return [replace(schema, categories=_set_items(column, lists, no_label))]
    return [replace(schema, length=lists.usual_length)]


def _number_schema(column: Column, no_label: Sequence[str], reader: NumberReader) -> ColumnSchema:
    parsed = reader.numbers(column)
    if np.isnan(parsed.values).all():
        parsed = reader.numbers_or_dates(column)
    return ColumnSchema(
        column.key, "label", "", "number", parsed.mark, parsed.date_order, no_label=no_label
    )


def _class_schema(seen: Column, schema: ColumnSchema, may_keep_markers: bool) -> ColumnSchema:
    names = merged_spellings(seen.tally())
    kept = _markers_that_are_classes(names) if may_keep_markers else []
    if kept:
        log.warning(
            "%s: %s counts as a class. If it means no label, set dataset.unlabelled=[%s].",
            seen.table.path,
            listing(kept),
            ",".join(kept),
        )
    no_label = [marker for marker in schema.no_label if marker not in map(folded, kept)]
    classes = [name for name in names if whole(folded(name)) not in no_label]
    return replace(schema, categories=in_order(classes), no_label=no_label)


def _markers_that_are_classes(names: Collection[str]) -> list[str]:
    """Among words these may be classes: no disease, an unknown cause, North America."""
    classes = [name for name in names if folded(name) not in NO_LABEL and name != "-1"]
    if len(classes) > 1 and all(whole(name).lstrip("-").isdigit() for name in classes):
        return []
    words = {"none", "unknown"}
    if "+" in classes:
        words.add("-")
    if any(len(name) == 2 and name == name.upper() for name in classes):
        words.add("na")
    return sorted(name for name in names if folded(name) in words)


def _set_items(column: Column, seen: Lists, no_label: Sequence[str]) -> list[str]:
    names = in_order(merged_spellings(seen.items.tally()))
    if not names:
        raise InputError(f"{column.table.path}: column {quoted(column.name)} is empty.")
    check_size(column.table.path, len(names), "classes")
    place_of = category_finder(names)
    every_item = Lists.of(column.filter(~has_no_label(column, no_label))).items.tally()
    if others := [item for item in every_item if place_of(item) < 0]:
        log.warning(
            "%s: no training node has the label %s, so it is neither predicted nor scored",
            column.table.path,
            listing(others),
        )
    return names


@dataclass(frozen=True)
class _Sample:
    """The labels that may be looked at, and the task that the user asked for."""

    column: Column
    task: TaskChoice
    reader: NumberReader

    def kind(self) -> Kind:
        column = self.column
        if column.is_list:
            return self._list_kind(Lists.of(column), is_explicit=True) or "category"
        if not column.is_text:
            is_number = self.task == "regression" or bool(
                matches(column.head(1).cells, r"^-?[\d.e+-]+$").all()
            )
            return self._number_kind() if is_number else "category"
        if plain_numbers(column.cells):
            return self._number_kind()

        distinct = replace(column, array=column.text.unique())
        cells = distinct.cells
        is_word = (parse(cells, ".").text & parse(cells, ",").text) | ~matches(cells, r"\d")
        if not is_word.any() and not in_brackets(cells):
            return "set" if self._commas_part_labels(distinct) else self._number_kind()
        if kind := self._list_kind(Lists.of(distinct), in_brackets(cells)):
            return kind
        # A slip among many numbers is reported as one, when they are read.
        is_slip = self.task == "auto" and len(cells) > FEW and 10 * is_word.sum() <= len(cells)
        return "number" if is_slip or self.task == "regression" else "category"

    def _number_kind(self) -> Kind:
        """For cells that are all numbers. As classes, `1.1` and `1.10` or `7` and `007` differ."""
        if self.task in ("multilabel", "regression"):
            return "set" if self.task == "multilabel" else "number"
        if pc.count_distinct(self.column.array[: 100 * MOST_CLASSES]).as_py() > MOST_CLASSES:
            return "number"
        distinct = replace(self.column, array=self.column.array.unique())
        spellings = set(map(whole, distinct.values))
        if len(spellings) < 2:
            return "category"  # The other class may be `none`.
        numbers = np.unique(parse(distinct.cells).values, equal_nan=False)
        may_be_classes = len(spellings) <= FEW or (numbers == numbers.round()).all()
        collide = len(numbers) < len(spellings)
        return "category" if collide and (may_be_classes or self.task != "auto") else "number"

    def _commas_part_labels(self, distinct: Column) -> bool:
        """Whether `0,3` is the labels 0 and 3, where it may also be a number."""
        if self.task != "auto" or self.reader.layout.decimal:
            return self.task == "multilabel"
        has_comma = matches(distinct.cells, ",")
        if (
            not has_comma.any()
            or not matches(distinct.cells, r"^(0|[1-9]\d*)(,(0|[1-9]\d*))*$").all()
        ):
            return False
        lists = Lists.of(distinct)
        if lists.repeat_an_item:
            return False
        within_cell = np.diff(lists.rows) == 0
        signs = [
            (np.diff(lists.numbers.values)[within_cell] > 0).all(),  # as sorted lists are
            _share_items(lists),
            not self.reader.expects_commas(beside=distinct),
        ]
        if sum(signs) < 2:
            return False
        raise InputError(
            f"{distinct.table.path}: {quoted(distinct.cell(int(has_comma.argmax())))} in column "
            f"{quoted(distinct.name)} may be a list of labels or a number. Set "
            "dataset.task=multilabel, or else dataset.decimal=comma or dataset.decimal=point."
        )

    def _list_kind(self, lists: Lists, is_explicit: bool) -> Kind | None:
        """None if the cells are no lists. Explicit ones have brackets, or a type of their own."""
        count_by_place = lists.hold_measurements or (lists.are_even_numbers and lists.sizes.all())
        if count_by_place and (is_explicit or lists.usual_length > 1):
            return self._numeric_list_kind(lists)
        if self.task != "auto":
            return "set" if self.task == "multilabel" else None
        if is_explicit:
            return "set" if (lists.sizes != 1).any() else None
        if lists.sizes.max(initial=0) < 2 or not _share_items(lists):
            return None
        has_list_separator = matches(lists.column.cells, "[;|]").any()
        return "set" if has_list_separator or _items_move(lists) else None

    def _numeric_list_kind(self, lists: Lists) -> Kind | None:
        values = lists.numbers.values
        are_marks = np.isin(values[~np.isnan(values)], (-1, 0, 1)).all()
        if are_marks and lists.usual_length > 1:
            is_one_hot = values.min() == 0 and np.bincount(lists.rows, values).max() == 1
            return "one-hot" if is_one_hot and self.task in ("auto", "classification") else "vector"
        if self.task == "classification" and lists.usual_length > 1:
            return None
        if self.task == "multilabel":
            return "set"
        if self.task != "auto" or lists.usual_length == 1 or lists.hold_measurements:
            return "vector"
        raise InputError(
            f"{lists.column.table.path}: {quoted(lists.column.name)} holds {lists.usual_length} "
            "whole numbers for each node. To predict the first, with the others as features, set "
            f"'dataset.label={lists.column.name}[0]'. If all are measurements, set "
            "dataset.task=regression; if they name labels, dataset.task=multilabel."
        )


def _share_items(distinct: Lists) -> bool:
    """Whether fewer items combine into more cells."""
    return len(distinct.items.values) < len(distinct.sizes)


def _items_move(lists: Lists) -> bool:
    """Whether an item stands at several places, as the parts of `Low, urban` never do."""
    starts = lists.sizes.cumsum() - lists.sizes
    places = np.arange(len(lists.rows)) - starts[lists.rows]
    pairs = places * len(lists.items.values) + lists.items.codes
    return len(np.unique(pairs)) > len(lists.items.values)
