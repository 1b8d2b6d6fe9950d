"""Compares the distribution of each model input between development and validation."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from prognoval.cohort.columns.levels import Level
from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Cohort
from prognoval.core.column_specs import InputColumn
from prognoval.core.estimate import to_finite
from prognoval.core.formatting import format_exact
from prognoval.core.inputs import CategoricalArray, InputValues
from prognoval.kernels.sums import dot_product
from prognoval.models.metadata import InputDistribution
from prognoval.models.predictor import Predictor
from prognoval.terms.evaluate import find_missing

MAX_INPUTS = 100
_MAX_UNDECLARED_LEVELS = 20
"""Text with more levels, which the model does not declare, could hold names or ids."""


@dataclass(frozen=True, eq=False)
class WeightedCohort:
    """A cohort with the weight of each row, in the cohort's order."""

    cohort: Cohort
    weights: FloatArray


@dataclass(frozen=True)
class NumericComparison:
    """The mean and SD of a numeric input in both cohorts. An unknown value is None."""

    label: str
    development_mean: float | None
    development_sd: float | None
    validation_mean: float | None
    validation_sd: float | None
    standardised_difference: float | None


@dataclass(frozen=True)
class LevelComparison:
    """The proportion of patients at one level of an input in both cohorts."""

    label: str
    development_proportion: float | None
    validation_proportion: float
    standardised_difference: float | None


type InputComparison = NumericComparison | LevelComparison


@dataclass(frozen=True, kw_only=True)
class CaseMixComparison:
    """The comparisons of the first `MAX_INPUTS` inputs of each model."""

    by_model: Mapping[str, tuple[InputComparison, ...]]
    is_truncated: bool
    validation_row_count: int
    development_row_count: int | None
    """None if the development values come from model files."""


@dataclass(frozen=True)
class _InputSummary:
    """The moments of a numeric input, or the proportion at each level of a categorical one."""

    mean: float = math.nan
    sd: float = math.nan
    proportions: Mapping[str, float] | None = None


def compare_case_mix(
    models: Sequence[Predictor], validation: WeightedCohort, development: WeightedCohort | None
) -> CaseMixComparison:
    """Compare the inputs of `models`. Without `development`, their files' records are used."""
    return CaseMixComparison(
        by_model={model.name: _compare_inputs(model, validation, development) for model in models},
        is_truncated=any(len(model.input_request.columns) > MAX_INPUTS for model in models),
        validation_row_count=validation.weights.size,
        development_row_count=development.weights.size if development else None,
    )


def _compare_inputs(
    model: Predictor, validation: WeightedCohort, development: WeightedCohort | None
) -> tuple[InputComparison, ...]:
    model_file = model.model_file
    records = model_file.development.inputs if model_file and model_file.development else {}
    if not (development or records):
        return ()
    comparisons: dict[str, InputComparison] = {}
    for column in model.input_request.columns[:MAX_INPUTS]:
        validation_summary = _summarize_input(model.name, column, validation)
        if validation_summary is None:
            continue
        development_summary = (
            _summarize_input(model.name, column, development)
            if development
            else _convert_record(records.get(column.name), column)
        )
        declaration = model_file.inputs.get(column.name) if model_file else None
        label = (declaration and declaration.label) or column.name
        label += f" ({column.unit})" if column.unit and column.unit not in label else ""
        label += f" [{column.name}]" if label in comparisons else ""
        for comparison in _compare_summaries(
            label, validation_summary, development_summary or _InputSummary()
        ):
            comparisons[comparison.label] = comparison
    return tuple(comparisons.values())


def _summarize_input(
    model_name: str, column: InputColumn, weighted: WeightedCohort
) -> _InputSummary | None:
    values: InputValues | None = weighted.cohort.inputs[model_name].get(column.name)
    if values is None:
        return None
    weights = weighted.weights
    if column.is_optional:
        is_known = ~find_missing(values)
        values, weights = values[is_known], weights[is_known]
        if not weights.any():
            return None
    weights = weights / weights.sum()
    if isinstance(values, CategoricalArray):
        if len(values.levels) > _MAX_UNDECLARED_LEVELS and not column.levels:
            return None
        totals = np.bincount(values.codes, weights, len(values.levels)).tolist()
        return _InputSummary(proportions=dict(zip(values.levels, totals, strict=True)))
    if column.levels:
        proportions = {
            _format_level(level): float(weights[values == level].sum()) for level in column.levels
        }
        return _InputSummary(proportions=proportions)
    mean, row_count = dot_product(weights, values), values.size
    variance = dot_product(weights, np.square(values - mean)) * row_count / max(row_count - 1, 1)
    return _InputSummary(mean, math.sqrt(variance))


def _format_level(level: float | str) -> str:
    return level if isinstance(level, str) else format_exact(level)


def _convert_record(record: InputDistribution | None, column: InputColumn) -> _InputSummary | None:
    if record is None:
        return None
    if record.mean is not None and record.sd is not None:
        return _InputSummary(record.mean, record.sd)
    names = {Level.from_value(level).key: _format_level(level) for level in column.levels}
    proportions = {
        names.get(Level.from_value(level).key, level): proportion
        for level, proportion in record.shares.items()
    }
    return _InputSummary(proportions=proportions)


def _compare_summaries(
    label: str, validation: _InputSummary, development: _InputSummary
) -> Iterator[InputComparison]:
    if validation.proportions and math.isfinite(development.mean):
        validation = _compute_level_moments(validation.proportions)
    elif development.proportions and not validation.proportions:
        development = _compute_level_moments(development.proportions)
    if not validation.proportions:
        difference = validation.mean - development.mean
        yield NumericComparison(
            label,
            to_finite(development.mean),
            to_finite(development.sd),
            to_finite(validation.mean),
            to_finite(validation.sd),
            _standardize_difference(difference, validation.sd**2, development.sd**2),
        )
        return
    for level in {**validation.proportions, **(development.proportions or {})}:
        p, p0 = (
            min(summary.proportions.get(level, 0.0), 1.0) if summary.proportions else math.nan
            for summary in (validation, development)
        )
        standardised = _standardize_difference(p - p0, p * (1 - p), p0 * (1 - p0))
        yield LevelComparison(f"{label}: {level}", to_finite(p0), p, standardised)


def _compute_level_moments(proportions: Mapping[str, float]) -> _InputSummary:
    """Return the moments of numeric levels, for comparison with a cohort that has only moments."""
    if not all(Level.from_value(level).is_number for level in proportions):
        return _InputSummary()
    values, weights = np.array([float(level) for level in proportions]), list(proportions.values())
    mean = float(np.average(values, weights=weights))
    return _InputSummary(mean, math.sqrt(np.average(np.square(values - mean), weights=weights)))


def _standardize_difference(difference: float, *variances: float) -> float | None:
    pooled_sd = math.sqrt(sum(variances) / 2)
    return to_finite(round(difference / pooled_sd, 9)) if pooled_sd > 1e-12 else None
