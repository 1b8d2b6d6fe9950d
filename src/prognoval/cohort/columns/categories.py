"""Converts a column's labels to named categories, such as centres or subgroups."""

import re
from collections import Counter

import numpy as np

from prognoval.cohort.columns.labels import LabelColumn
from prognoval.cohort.columns.levels import Level
from prognoval.core.inputs import CategoricalArray
from prognoval.io.text import is_text_column


def to_categories(labels: LabelColumn) -> CategoricalArray:
    """Return `labels` as categories, in the file's declared order or else in natural sort order."""
    spellings = _choose_spellings(labels)
    value_label_counts = Counter(level.value_label for level in labels.levels)
    names = [
        level.value_label
        if level.value_label and value_label_counts[level.value_label] == 1
        else spellings.get(level.key, level.display_text)
        for level in labels.levels
    ]
    exact_spellings = _get_exact_spellings(labels)
    declared_levels = labels.column.order or labels.column.declared_levels
    declared_ranks = {
        Level.from_value(name, exact_spellings).key: rank
        for rank, name in enumerate(declared_levels)
    }
    order = sorted(
        range(len(names)),
        key=lambda index: (
            declared_ranks.get(labels.levels[index].key, 0),
            _get_natural_sort_key(labels.levels[index]),
        ),
    )
    codes = np.append(np.argsort(order), -1).astype(np.int32).take(labels.codes)
    return CategoricalArray(codes, tuple(names[position] for position in order))


def drop_unused_levels(categories: CategoricalArray) -> CategoricalArray:
    """Return `categories` with only the levels that occur. No value may be missing."""
    is_used = np.bincount(categories.codes, minlength=len(categories.levels)) > 0
    if is_used.all():
        return categories
    codes = (np.cumsum(is_used) - 1).astype(np.int32).take(categories.codes)
    return CategoricalArray(
        codes, tuple(categories.levels[index] for index in np.flatnonzero(is_used))
    )


def _choose_spellings(labels: LabelColumn) -> dict[float | str, str]:
    """Return one original spelling of each label, such as 007, independent of the row order."""
    if not is_text_column(labels.column):
        return {}
    cell_texts = sorted((str(cell).strip() for cell in labels.column.cells.unique()), reverse=True)
    exact_spellings = _get_exact_spellings(labels)
    return {Level.from_value(text, exact_spellings).key: text for text in cell_texts}


def _get_exact_spellings(labels: LabelColumn) -> set[str]:
    return {level.text for level in labels.levels if level.key == level.text}


def _get_natural_sort_key(level: Level) -> tuple[bool, float, list[str]]:
    if isinstance(number := Level.from_value(level.text).key, float):
        return False, number, [level.text]
    text = str(level.key)
    return True, 0.0, [re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), text), text]
