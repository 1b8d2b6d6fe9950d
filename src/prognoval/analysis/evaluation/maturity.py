"""The length of follow-up in subsets of a cohort, and evaluation at a horizon that they reach."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prognoval.analysis.evaluation.cohort_evaluation import CohortEvaluation
from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.cohort import Prediction
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import TIME_TO_EVENT_KINDS, EventOutcome, compute_entry_index
from prognoval.metrics.calibration_splines import inverse_cloglog
from prognoval.metrics.recalibration import solve_shift
from prognoval.samples.event_table import EventTable
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.time_grid import build_time_grid
from prognoval.samples.truncated_table import TruncatedEventTable, TruncatedRows

_MIN_UNCENSORED_PROPORTION = 0.25
_HORIZON_FRACTIONS = (0.8, 0.6, 0.4, 0.2, 0.1, 0.05, 0.02)
"""A fixed set of horizons keeps the run time linear in the row count, for any number of subsets."""


def compute_follow_up_limits(
    outcome: EventOutcome, horizon: float | None, subsets: Sequence[Int64Array]
) -> FloatArray:
    """Return the time up to which each of `subsets` is adequately followed.

    That is where its reverse Kaplan-Meier curve falls below a quarter, or below half of the full
    cohort's value at `horizon` if that is lower. It is infinite where the curve never does.
    """
    if outcome.kind not in TIME_TO_EVENT_KINDS:
        return np.full(len(subsets), np.inf)
    min_uncensored = _MIN_UNCENSORED_PROPORTION
    if horizon is not None:
        times, uncensored = _estimate_censoring_curve(outcome)
        min_uncensored = min(min_uncensored, uncensored[times < horizon].min(initial=1) / 2)
    curves = (_estimate_censoring_curve(outcome.take(rows)) for rows in subsets)
    return np.array([times[curve < min_uncensored].min(initial=np.inf) for times, curve in curves])


def _estimate_censoring_curve(outcome: EventOutcome) -> tuple[FloatArray, FloatArray]:
    """Return the sorted times, and the reverse Kaplan-Meier curve just after each row."""
    is_censored = outcome.status == 0
    order = np.lexsort((is_censored, outcome.follow_up_time))
    at_risk = np.arange(order.size, 0, -1)
    times = outcome.follow_up_time[order]
    if outcome.entry is not None:
        entry_index = compute_entry_index(outcome.entry, times)
        at_risk -= order.size - np.bincount(entry_index, minlength=order.size).cumsum()
    return times, np.cumprod(1 - is_censored[order] / at_risk)


def choose_earlier_horizon(horizon: float, limit: float) -> float | None:
    """Return a round fraction of `horizon` that is at most `limit`, or None if there is none."""
    candidates = (float(f"{horizon * fraction:.2g}") for fraction in _HORIZON_FRACTIONS)
    return next((candidate for candidate in candidates if candidate <= limit), None)


def evaluate_at_earlier_horizon(
    overall: CohortEvaluation, reference_rows: Int64Array, horizon: float
) -> CohortEvaluation:
    """Return `overall` at an earlier `horizon`, with each model's risks rescaled to it.

    A risk p becomes 1 - (1 - p)^k, where k leaves O/E in `reference_rows` as it is at
    `overall.horizon`. So the result has the shape of the reference's baseline hazard, and the
    model's own level. Raises NotEstimableError if `reference_rows` have no events by `horizon`.
    """
    cohort = overall.cohort
    weights = cohort.design.weight
    weights = np.ones(reference_rows.size) if weights is None else weights[reference_rows]
    outcome = cohort.outcome.take(reference_rows)
    time_grid, time_index = build_time_grid(outcome, overall.horizon)
    if outcome.entry is not None:
        rows = TruncatedRows.from_entry(time_grid, time_index, outcome.entry)
        weights = weights * TruncatedEventTable(rows, weights).weights
    event_table = EventTable(time_grid, np.bincount(time_index, weights, time_grid.status.size))
    if not (early_risk := event_table.truncate(horizon).risk):
        raise NotEstimableError("the fully followed patients have no events so early")

    def rescale_prediction(sample: RankedSample) -> Prediction:
        prediction = replace(sample.ranking.prediction, horizon=None, groups=None)
        if prediction.kind != "risk":
            return prediction
        index = sample.to_cohort_order(sample.ranking.cloglog)

        def compute_mean_risk(shift: float) -> float:
            risks = inverse_cloglog(index[reference_rows] + shift)
            return float(np.average(risks, weights=weights))

        shift = solve_shift(compute_mean_risk, compute_mean_risk(0) * early_risk / event_table.risk)
        return replace(prediction, values=inverse_cloglog(index + shift), curves=None)

    predictions = tuple(rescale_prediction(target.sample) for target in overall.targets)
    return CohortEvaluation.from_cohort(
        overall.spec, replace(cohort, predictions=predictions), horizon
    )
