"""Removes single patients' values from a model before it is written to a file."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context
from itertools import chain, pairwise
from typing import Any

import numpy as np

from prognoval.analysis.development.results import InternalValidationResult
from prognoval.core.arrays import FloatArray
from prognoval.core.disclosure import DEFAULT_MIN_CELL
from prognoval.core.errors import InputError
from prognoval.core.estimate import SUPPRESSED_REASON
from prognoval.core.inputs import CategoricalArray
from prognoval.core.report import Report
from prognoval.core.round_numbers import choose_round_edges, choose_round_step
from prognoval.metrics.binning import MIN_BIN_COUNT
from prognoval.models.baseline import TIME_TOLERANCE
from prognoval.models.files import build_model
from prognoval.models.kinds import CauseSpecificModel, Model, StratifiedModel
from prognoval.procedures.fitted_regression import FittedRegression
from prognoval.reporting.disclosure.cell_rule import build_cell_rule

_TIME_STEP_COUNT = 250
_END_STEP_COUNT = 20
"""The baseline ends on a coarser grid, since its last time is one patient's."""
_RANGE_STEP_COUNT = 10
_MIN_DISTINCT_TIMES = 3
"""The common step of fewer event times could be one patient's time."""


def suppress_model(model: Model, validation: InternalValidationResult, report: Report) -> Model:
    """Return `model` with round times and ranges, and without what `report` suppresses.

    `validation` holds the patients whom the model must not reveal. `report` is the result as it is
    saved, whose `min_cell` applies to the model too.

    Raises:
        InputError: If a linear model's coefficients give the mean of fewer patients than that.
    """
    min_cell, fitted = report.min_cell or 1, validation.final_model
    if min_cell == 1 or not isinstance(fitted, FittedRegression):
        return model
    if (patient := validation.cohort.design.patient) is not None:
        min_cell = (min_cell - 1) * int(np.bincount(patient).max()) + 1  # The counts are of rows.
    if (fitted.count_smallest_category() or min_cell) < min_cell:
        raise InputError(
            "--save-model cannot write this linear model: a category of its predictors has fewer "
            "patients than the minimum cell size, so the coefficients would give their outcomes. "
            "Merge that category with another, or pass --min-cell 1 if the file stays private."
        )
    content = _round_ranges(model, fitted, min_cell)
    if fitted.context.has_follow_up:
        event_times = [*map(fitted.list_event_times, fitted.context.stratum_codes)]
        _round_baselines(content, event_times, fitted.context.horizons, min_cell)
    _suppress_development(content["development"], report, min_cell)
    return build_model(content)


def prepare_unsaved_model(
    model: Model, validation: InternalValidationResult, report: Report
) -> Model:
    """Return `model` with round ranges and the same risks, marked for `tabulate_for_publication`.

    `report` is the result as it was computed. If its `min_cell` is 1, nothing changes.
    """
    if report.min_cell == 1 or not isinstance(validation.final_model, FittedRegression):
        return model
    min_cell = build_cell_rule(report, report.min_cell or DEFAULT_MIN_CELL).min_rows
    model = build_model(_round_ranges(model, validation.final_model, min_cell))
    for member in _list_cause_specific_models(model):
        member.mark_event_times(min_cell)
    return model


def _list_cause_specific_models(model: object) -> list[CauseSpecificModel]:
    members = [m.model for m in model.members] if isinstance(model, StratifiedModel) else [model]
    return [member for member in members if isinstance(member, CauseSpecificModel)]


def get_publication_min_cell(model: object) -> int | None:
    """Return the `min_cell` that `prepare_unsaved_model` marked `model` with, if it did."""
    return next((m.publication_min_cell for m in _list_cause_specific_models(model)), None)


def tabulate_for_publication(model: Model, horizons: Sequence[float], min_cell: int) -> Model:
    """Return a cause-specific `model` with no event time in its baselines.

    They stay exact at `horizons`, and elsewhere at points `min_cell` or more events apart.
    """
    content = model.model_dump(exclude_defaults=True)
    members = _list_cause_specific_models(model)
    event_times = [[hazard.baseline.jump_times for hazard in m.causes.values()] for m in members]
    _round_baselines(content, event_times, horizons, min_cell)
    return build_model(content)


def _list_hazards(content: dict[str, Any]) -> list[list[dict[str, Any]]]:
    """Return the table of each cause, in each stratum of the fitted model `content`."""
    strata = content.get("strata") or [content]
    return [
        [*stratum["causes"].values()] if "causes" in stratum else [stratum] for stratum in strata
    ]


def _round_ranges(model: Model, fitted: FittedRegression, min_cell: int) -> dict[str, Any]:
    """Return the content of `model`, with round ranges for the inputs of `fitted`."""
    content = model.model_dump(exclude_defaults=True)
    inherited = fitted.context.original_model.inputs if fitted.context.original_model else {}
    for name, description in content.get("inputs", {}).items():
        values = fitted.context.inputs[name] if name not in inherited else None
        if "range" in description and not isinstance(values, CategoricalArray | None):
            description["range"] = round_range(values, min_cell)
    return content


def round_range(values: FloatArray, min_cell: int) -> tuple[float, float]:
    """Return round limits that enclose `values`, and equal no extreme that only a few share."""
    low, high = float(values.min()), float(values.max())
    step = choose_round_step(high - low, _RANGE_STEP_COUNT)
    lower, upper = choose_round_edges(low, high, _RANGE_STEP_COUNT)[[0, -1]].tolist()
    if np.count_nonzero(values == high) >= min_cell:
        upper = high if high == float(f"{high:.2g}") else upper
    elif upper <= high:
        upper += step
    if np.count_nonzero(values == low) >= min_cell:
        lower = low if low == float(f"{low:.2g}") else lower
    elif lower >= low and low:
        lower -= step
    if lower <= 0 < low:  # A logarithm needs a positive limit.
        lower = float(Context(1, ROUND_FLOOR).create_decimal(repr(float(np.nextafter(low, 0)))))
    return float(f"{lower:.12g}"), float(f"{upper:.12g}")


def _round_baselines(
    content: dict[str, Any],
    event_times: Sequence[Sequence[FloatArray]],
    horizons: Sequence[float],
    min_cell: int,
) -> None:
    """Replace each step function by a table at round times. `event_times` is by stratum and cause.

    A cause-specific risk depends on the size of the jumps. Coarse times, such as whole years, keep
    their spacing and the product limit. Otherwise the table is integrated as a continuous hazard.
    """
    resolution = None
    if content["kind"] == "cause_specific":
        resolution = _find_time_resolution(np.concatenate([*chain.from_iterable(event_times)]))
        content["product_limit"] = resolution is not None
    for hazards, times in zip(_list_hazards(content), event_times, strict=True):
        if hazards[0].get("step_function"):
            _round_stratum_baselines(hazards, times, horizons, min_cell, resolution)


def _find_time_resolution(event_times: FloatArray) -> float | None:
    """Return the step of which all `event_times` are multiples, if it is coarse."""
    times = np.unique(event_times[event_times > 0])
    if times.size < _MIN_DISTINCT_TIMES:
        return None
    step_count = np.round(times[-1] / np.diff(times, prepend=0).min())
    multiples = times / times[-1] * step_count
    is_regular = np.allclose(multiples, multiples.round(), rtol=TIME_TOLERANCE, atol=0)
    return float(times[-1] / step_count) if is_regular and step_count <= _TIME_STEP_COUNT else None


def _round_stratum_baselines(
    hazards: Sequence[dict[str, Any]],
    event_times: Sequence[FloatArray],
    horizons: Sequence[float],
    min_cell: int,
    resolution: float | None,
) -> None:
    key = "baseline_cumulative_hazard"
    tables = [np.array(hazard[key]) for hazard in hazards]
    last_time = float(min(table[-1, 0] for table in tables))
    coarse_grid = choose_round_edges(0, last_time, _END_STEP_COUNT)
    fixed_times = [horizon for horizon in horizons if horizon and horizon <= last_time]
    end = max([float(coarse_grid[coarse_grid <= last_time][-1]), *fixed_times])
    grid = choose_round_edges(0, end, _TIME_STEP_COUNT)
    if resolution:
        grid = np.array([float(f"{time:.14g}") for time in np.arange(0, end, resolution)])
    grid = np.union1d(grid[grid < end], [*fixed_times, end])
    limits = grid * (1 + TIME_TOLERANCE)
    for hazard, table, times in zip(hazards, tables, event_times, strict=True):
        steps = table[:, 0].searchsorted(limits, side="right")
        exact_hazards = np.append(0, table[:, 1])[steps]
        counts = (times if resolution else np.unique(times)).searchsorted(limits, side="right")
        knots = _select_knots(counts, np.isin(grid, fixed_times), max(min_cell, MIN_BIN_COUNT))
        smoothed = np.interp(grid, grid[knots], exact_hazards[knots])
        hazard[key] = np.column_stack([grid, smoothed])[1:].tolist()


def _select_knots(jump_counts: np.ndarray, is_fixed: np.ndarray, min_count: int) -> list[int]:
    """Return the grid points that keep their exact hazard: ends, horizons and distant ones."""
    required = sorted({0, *np.flatnonzero(is_fixed).tolist(), jump_counts.size - 1})
    knots = [0]
    for start, end in pairwise(required):
        for index in range(start + 1, end):
            count = jump_counts[index]
            if min(count - jump_counts[knots[-1]], jump_counts[end] - count) >= min_count:
                knots.append(index)
        knots.append(end)
    return knots


def _suppress_development(development: dict[str, Any], report: Report, min_cell: int) -> None:
    suppressed_keys = {
        (row.measure, row.horizon, row.threshold)
        for row in report.measures
        if row.reason == SUPPRESSED_REASON
        and (row.stage, row.centre, row.outcome_class) == ("corrected", None, None)
    }
    development["claims"] = [
        claim
        for claim in development.get("claims", ())
        if (claim["measure"], claim.get("horizon"), claim.get("threshold")) not in suppressed_keys
    ]
    development["inputs"] = {
        name: summary
        for name, summary in development.get("inputs", {}).items()
        if not any(
            0 < round(proportion * development["patients"]) < min_cell
            for proportion in summary.get("shares", {}).values()
        )
    }
