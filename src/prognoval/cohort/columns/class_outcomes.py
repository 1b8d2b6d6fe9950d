"""Determines the classes of a multinomial or ordinal outcome, and their order."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from prognoval.cohort.columns.categories import to_categories
from prognoval.cohort.columns.labels import LabelColumn, TooManyLabelsError, read_labels
from prognoval.cohort.columns.levels import Level, group_similar_labels
from prognoval.cohort.columns.missing_codes import check_label_codes
from prognoval.core.column_specs import ClassColumns
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_argument, format_list, quote_text
from prognoval.core.outcome import MAX_CLASSES, ClassOutcome
from prognoval.core.summaries import OutcomeCoding
from prognoval.io.table import SourceColumn


def read_outcome_classes(column: SourceColumn, spec: ClassColumns) -> LabelColumn:
    """Parse `column` as class labels. Raises `InputError` for too many, or for a suspected code."""
    try:
        labels = read_labels(column, MAX_CLASSES)
    except TooManyLabelsError:
        raise InputError(
            f"{column.title} holds more than {MAX_CLASSES} different values, the limit for "
            f"--outcome-type {spec.kind}. Merge classes, or pass --outcome-type continuous if it "
            "is a measurement."
        ) from None
    check_label_codes(labels, (*spec.order, *spec.predicted_classes))
    for group in group_similar_labels(level.text for level in labels.levels if not level.is_number):
        citations = [labels.cite_level(level) for level in labels.levels if level.text in group]
        raise InputError(
            f"{column.title} holds {format_list(citations)}, which differ only in punctuation. "
            "Spell them alike if they are one class, or rename one."
        )
    return labels


def encode_class_outcome(
    labels: LabelColumn, spec: ClassColumns, rows: np.ndarray | slice = slice(None)
) -> ClassOutcome:
    """Return the outcome of `rows`. A missing value gets an arbitrary class.

    The classes are those that occur in `rows`, and those that a model predicts.

    Raises:
        InputError: If there are fewer than two classes, or their order is unknown.
    """
    codes = labels.codes[rows]
    counts = np.bincount(codes[codes >= 0], minlength=len(labels.levels))
    predicted = {name: _resolve_level(labels, name) for name in spec.predicted_classes}
    absent = {level.key: level for level in predicted.values() if level not in labels.levels}
    predicted = {name: absent.get(level.key, level) for name, level in predicted.items()}
    used = {*(labels.levels[index] for index in np.flatnonzero(counts)), *predicted.values()}
    _check_all_predicted(labels, used, predicted)
    levels = [level for level in _order_levels(labels, spec, [*absent.values()]) if level in used]
    if not 2 <= len(levels) <= MAX_CLASSES:
        raise InputError(
            f"{labels.description}, but --outcome-type {spec.kind} needs from 2 to {MAX_CLASSES} "
            f"classes among the patients who are analysed, and there are {len(levels)}."
        )
    class_indices = [levels.index(level) if level in used else 0 for level in labels.levels]
    classes = _format_class_names(levels)
    separator = " < " if spec.is_ordered else ", "
    return ClassOutcome(
        np.array([*class_indices, 0], np.int8).take(codes),
        classes,
        spec.is_ordered,
        OutcomeCoding(
            f"{labels.column.name.strip()} ({spec.kind}): {separator.join(classes)}",
            kind="ordinal" if spec.is_ordered else "multinomial",
            classes=classes,
        ),
        frozendict({name: levels.index(level) for name, level in predicted.items()}),
    )


def _resolve_level(labels: LabelColumn, name: str) -> Level:
    """Return the level of `labels` that `name` denotes, or a new level if no row has it."""
    if level := labels.find_level(name, "the class"):
        return level
    requested = Level.from_value(name)
    for code, value_label in labels.column.value_labels.items():
        coded = Level.from_value(code)
        labelled = Level(coded.key, coded.text, coded.is_number, value_label)
        if labelled.is_named_by(requested):
            return labelled
    return requested


def _check_all_predicted(
    labels: LabelColumn, used: set[Level], predicted: dict[str, Level]
) -> None:
    if not predicted:
        return
    for level in labels.levels:
        if level in used and level not in predicted.values():
            raise InputError(
                f"{labels.column.title} holds {labels.cite_level(level)}, a class that has no "
                f"predicted risk. The predicted classes are "
                f"{format_list([quote_text(name) for name in predicted])}."
                f"{format_suggestion(level.text, predicted)} Give a risk for every class, or leave "
                "those patients out with --where."
            )


def _order_levels(labels: LabelColumn, spec: ClassColumns, absent: Sequence[Level]) -> list[Level]:
    """Return the levels of `labels` and `absent`, from the lowest or the reference class."""
    levels = [*labels.levels, *absent]
    if order := spec.order or (labels.column.order if spec.is_ordered else ()):
        return _apply_order(labels, levels, order)
    if booleans := None if absent else labels.infer_booleans():
        return sorted(booleans, key=booleans.__getitem__)
    if all(level.is_number for level in levels):
        return sorted(levels, key=lambda level: level.key)
    if spec.model_order:
        # Levels that occur only in excluded rows are not among the model's classes.
        keys = {_resolve_level(labels, name).key for name in spec.predicted_classes}
        return _apply_order(
            labels, [level for level in levels if level.key in keys], spec.model_order
        )
    if spec.is_ordered:
        names = format_argument(",".join(level.text for level in levels))
        raise InputError(
            f"{labels.description}, whose order is unknown. List them from the lowest class to "
            f"the highest, rearranging --order {names}."
        )
    first_rows = [int(labels.get_level_mask(level).argmax()) for level in labels.levels]
    ranks = to_categories(labels).codes[first_rows]
    return [*(labels.levels[index] for index in np.argsort(ranks)), *absent]


def _apply_order(labels: LabelColumn, levels: Sequence[Level], order: Sequence[str]) -> list[Level]:
    keys = [_resolve_level(labels, name).key for name in order]
    for name, key in zip(order, keys, strict=True):
        if keys.count(key) > 1:
            raise InputError(f"--order names {quote_text(name)} twice. List each class once.")
    for level in levels:
        if level.key not in keys:
            raise InputError(
                f"The outcome {quote_text(labels.column.name.strip())} has the class "
                f"{level.quoted_text}, which --order does not list."
                f"{format_suggestion(level.text, order)} Correct it, or add it to --order."
            )
    return sorted(levels, key=lambda level: keys.index(level.key))


def _format_class_names(levels: Sequence[Level]) -> tuple[str, ...]:
    label_counts = Counter(level.value_label for level in levels)
    return tuple(
        level.value_label
        if level.value_label and label_counts[level.value_label] == 1
        else level.display_text
        for level in levels
    )
