"""Parses risk classes, and orders them from the best prognosis to the worst."""

from collections.abc import Sequence

import numpy as np

from prognoval.cohort.columns.labels import LabelColumn, TooManyLabelsError, read_labels
from prognoval.cohort.columns.levels import Level
from prognoval.cohort.columns.missing_codes import check_label_codes
from prognoval.cohort.missing import CompleteRows
from prognoval.core.cohort import Prediction
from prognoval.core.column_specs import PredictionColumn
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_argument, quote_text
from prognoval.core.notices import CohortNotice, EmptyClasses
from prognoval.io import limits
from prognoval.io.table import SourceColumn


def read_risk_classes(column: SourceColumn, order: Sequence[str]) -> LabelColumn:
    """Return the labels of a --group column. Labels in `order` are never suspected of meaning
    missing.
    """
    try:
        labels = read_labels(column, limits.MAX_LABELS)
    except TooManyLabelsError:
        raise InputError(
            f"{column.title} holds more than {limits.MAX_LABELS} different values, too many for "
            "--group. Pass it with --score if it is a ranking."
        ) from None
    check_label_codes(labels, order)
    return labels


def to_class_prediction(
    labels: LabelColumn, prediction_spec: PredictionColumn, rows: CompleteRows
) -> tuple[Prediction, tuple[CohortNotice, ...]]:
    """Return the prediction on the complete `rows`. Empty classes are omitted, so ranks are
    consecutive.
    """
    ordered = _order_levels(labels, prediction_spec)
    codes = rows.select(labels.codes)
    sizes = dict(zip(labels.levels, np.bincount(codes, minlength=len(labels.levels)), strict=True))
    present_levels = [level for level in ordered if sizes[level]]
    ranks = np.array(
        [
            present_levels.index(level) + 1.0 if level in present_levels else 0.0
            for level in labels.levels
        ]
    )
    names = tuple(_format_class_name(level, present_levels) for level in present_levels)
    prediction = Prediction(
        prediction_spec.model, "class", ranks[codes], prediction_spec.horizon, classes=names
    )
    empty_classes = [
        str(name)
        for name in prediction_spec.order
        if labels.find_level(name, "--order") not in present_levels
    ]
    if not empty_classes:
        return prediction, ()
    notice = EmptyClasses(prediction_spec.model, labels.column.name.strip(), tuple(empty_classes))
    return prediction, (notice,)


def _format_class_name(level: Level, levels: Sequence[Level]) -> str:
    is_ambiguous = sum(sibling.value_label == level.value_label for sibling in levels) > 1
    return level.value_label if level.value_label and not is_ambiguous else level.display_text


def _order_levels(labels: LabelColumn, prediction_spec: PredictionColumn) -> list[Level]:
    if prediction_spec.order and prediction_spec.lower_is_riskier:
        raise InputError(
            f"{labels.column.title} has both --order and --lower-is-riskier. "
            "Pass only --order, with the best prognosis first."
        )
    if order := prediction_spec.order or labels.column.order:
        ordered = _apply_explicit_order(labels, order)
    elif truths := labels.infer_booleans():
        ordered = sorted(truths, key=truths.__getitem__)
    elif _has_numeric_order(labels):
        ordered = list(labels.levels)
    else:
        names = format_argument(",".join(level.text for level in labels.levels))
        raise InputError(
            f"{labels.description}, whose order is unknown. List them from the best prognosis to "
            f"the worst, rearranging --order {names}."
        )
    return ordered[::-1] if prediction_spec.lower_is_riskier else ordered


def _has_numeric_order(labels: LabelColumn) -> bool:
    """Return whether the codes define the order. They do not if labelled against it, as with 0 for
    Yes.
    """
    truths = [level.labelled_boolean for level in labels.levels]
    return all(level.is_number for level in labels.levels) and truths != [True, False]


def _apply_explicit_order(labels: LabelColumn, order: Sequence[str]) -> list[Level]:
    ordered: list[Level] = []
    for level in filter(None, (labels.find_level(name, "--order") for name in order)):
        if level in ordered:
            raise InputError(
                f"The order of column {quote_text(labels.column.name)} names {level.quoted_text} "
                "twice. Pass --order with each class once."
            )
        ordered.append(level)
    for level in labels.levels:
        if level not in ordered:
            raise InputError(
                f"{labels.column.title} holds {labels.cite_level(level)}, which --order does not "
                f"list.{format_suggestion(level.text, map(str, order))} Correct it, or add it to "
                "--order."
            )
    return ordered
