"""Descriptive statistics of a cohort's inputs, subgroups, predictions and follow-up."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.cohort import Cohort
from prognoval.core.formatting import format_exact
from prognoval.core.inputs import CategoricalArray, InputValues
from prognoval.core.outcome import TIME_TO_EVENT_KINDS, OutcomeKind

_MAX_VARIABLES = 30
_MIN_VALUES_FOR_QUARTILES = 20

type VariableRole = Literal["column", "risk", "score", "follow_up"]


class Variable(NamedTuple):
    """A column of the data, a model's predictions, or the follow-up time."""

    role: VariableRole
    name: str
    horizon: float | None = None


@dataclass(frozen=True)
class Quartiles:
    """The quartiles of a variable's `count` observed values."""

    count: int
    values: tuple[float, ...]
    """The lower quartile, median and upper quartile, rounded, as each may be a patient's value."""


@dataclass(frozen=True)
class CohortCharacteristics:
    """A summary of each variable: its quartiles, or the count of each level that occurs."""

    summaries: tuple[tuple[Variable, Quartiles | dict[str, int]], ...]
    variable_count: int
    examined_count: int
    """The number of leading variables that were summarized, if they had enough values."""
    is_first_imputation: bool
    ignores_weights: bool


def summarize_characteristics(cohort: Cohort) -> CohortCharacteristics:
    """Return unweighted summaries of the variables of `cohort`, in its first imputed data set."""
    design = cohort.design
    if design.imputation is not None:
        cohort = cohort.take(np.flatnonzero(design.imputation == 0))
    variables = list(_iterate_variables(cohort))
    return CohortCharacteristics(
        summaries=tuple(
            (variable, summary)
            for variable, values in variables[:_MAX_VARIABLES]
            if (summary := _summarize_values(values, may_be_codes=variable.role != "risk"))
        ),
        variable_count=len(variables),
        examined_count=min(len(variables), _MAX_VARIABLES),
        is_first_imputation=design.imputation is not None,
        ignores_weights=design.weight is not None,
    )


def _iterate_variables(cohort: Cohort) -> Iterator[tuple[Variable, InputValues]]:
    inputs = {name: source[name] for source in cohort.inputs.values() for name in source}
    for name, values in {**inputs, **cohort.design.subgroups}.items():
        yield Variable("column", name), values
    for prediction in cohort.predictions:
        model, values = prediction.model, prediction.values
        if prediction.kind == "risk":
            yield Variable("risk", model, prediction.horizon), values
        elif prediction.kind == "class":
            codes = values.astype(np.int64) - 1
            yield Variable("column", model), CategoricalArray(codes, prediction.classes)
        elif prediction.kind == "value":
            yield Variable("column", f"Prediction: {model}"), values
        elif prediction.kind == "score":
            yield Variable("score", model), -values if prediction.is_negated else values
    if cohort.outcome.kind is OutcomeKind.CONTINUOUS:
        yield Variable("column", "Outcome"), cohort.outcome.arrays[0]
    elif cohort.outcome.kind in TIME_TO_EVENT_KINDS:
        yield Variable("follow_up", ""), cohort.outcome.follow_up_time


def _summarize_values(
    values: InputValues, *, may_be_codes: bool
) -> Quartiles | dict[str, int] | None:
    if isinstance(values, CategoricalArray):
        counts = np.bincount(values.codes[values.codes >= 0], minlength=len(values.levels))
        return _count_levels(values.levels, counts)
    observed = np.sort(values)
    observed = observed[: observed.searchsorted(np.nan)]
    if observed.size < _MIN_VALUES_FOR_QUARTILES:
        return None
    if may_be_codes and (code_counts := _count_category_codes(observed)):
        return code_counts
    quartiles = (_compute_rounded_quantile(observed, level) for level in (0.25, 0.5, 0.75))
    return Quartiles(observed.size, tuple(quartiles))


def _compute_rounded_quantile(sorted_values: FloatArray, probability: float) -> float:
    rank = probability * (sorted_values.size - 1)
    value = float(np.interp(rank % 1, (0, 1), sorted_values[int(rank) : int(rank) + 2]))
    return round(value) if abs(value) >= 100 else float(f"{value:.3g}")


def _count_category_codes(sorted_values: FloatArray) -> dict[str, int]:
    """Return the count of each value if all are a few small integers, as category codes are."""
    low, high = sorted_values[0], sorted_values[-1]
    if high - low > 4 or low != int(low) or abs(low) > 9:
        return {}
    codes = np.arange(low, high + 1)
    counts = sorted_values.searchsorted(codes, "right") - sorted_values.searchsorted(codes)
    return (
        _count_levels(map(format_exact, codes), counts)
        if counts.sum() == sorted_values.size
        else {}
    )


def _count_levels(levels: Iterable[str], counts: Int64Array) -> dict[str, int]:
    return {level: count for level, count in zip(levels, counts.tolist(), strict=True) if count}
