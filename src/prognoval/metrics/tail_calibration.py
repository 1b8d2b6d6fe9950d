"""Observed against predicted risk among the highest and the lowest predictions.

O/E, the slope and ICI average over all patients, so they can miss a large error in a few.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from scipy.special import betaincinv

from prognoval.core.errors import NotEstimableError
from prognoval.metrics.interval_rules import compute_risk_interval
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.error_budget import ErrorBudget

type TailSide = Literal["lowest", "highest"]

_TAIL_PROPORTIONS = (0.1, 0.02, 0.005)
_MAX_TAIL_PROPORTION = 0.5
"""Tied predictions enlarge a tail. A larger proportion of the patients is not treated as a tail."""
_MIN_TAIL_PATIENTS = 50


@dataclass(frozen=True)
class TailCalibration:
    """The predicted and the observed risk in one tail of the predictions."""

    side: TailSide
    proportion: float
    """The proportion of all patients that are in the tail."""
    patient_count: float
    """The unweighted number of patients in the tail."""
    predicted: float
    observed: float
    lower: float
    upper: float
    """Clopper-Pearson limits of `observed`, simultaneous over all the tails."""


def estimate_tail_calibration(sample: RankedSample, budget: ErrorBudget) -> list[TailCalibration]:
    """Return the calibration in each tail of `sample` that is large enough to estimate.

    `budget` is shared by the tails' intervals. `sample` must hold risks and have an endpoint.
    """
    row_ranges = dict.fromkeys(_find_tail_rows(sample))
    tails = []
    for side, start, end in row_ranges:
        try:
            tails.append(_estimate_tail(sample, side, start, end, budget.split(len(row_ranges))))
        except NotEstimableError:
            continue
    return tails


def _find_tail_rows(sample: RankedSample) -> Iterator[tuple[TailSide, int, int]]:
    values, counts = sample.ranking.values, sample.unweighted.counts
    for proportion in _TAIL_PROPORTIONS:
        low, high = sample.compute_quantiles([proportion, 1 - proportion])
        candidates: tuple[tuple[TailSide, int, int], ...] = (
            ("lowest", 0, int(values.searchsorted(low, side="right"))),
            ("highest", sample.ranking.find_first_at_least(high), values.size),
        )
        for side, start, end in candidates:
            is_tail = sample.counts[start:end].sum() <= _MAX_TAIL_PROPORTION * sample.patient_count
            if is_tail and counts[start:end].sum() >= _MIN_TAIL_PATIENTS:
                yield side, start, end


def _estimate_tail(
    sample: RankedSample, side: TailSide, start: int, end: int, budget: ErrorBudget
) -> TailCalibration:
    wilson = compute_risk_interval(sample.tabulate_rows(start, end), budget.settings)
    observed = wilson.estimate
    # The effective sample size, from the score equation at the Wilson limit further from 0 and 1.
    limit = wilson.upper if observed < 0.5 else wilson.lower
    size = budget.settings.z**2 * limit * (1 - limit) / (limit - observed) ** 2
    cases, controls, tail_area = size * observed, size * (1 - observed), budget.alpha / 2
    return TailCalibration(
        side,
        proportion=float(sample.counts[start:end].sum()) / sample.patient_count,
        patient_count=float(sample.unweighted.counts[start:end].sum()),
        predicted=sample.estimate_mean(sample.ranking.unrounded, start, end).value,
        observed=observed,
        lower=float(betaincinv(cases, controls + 1, tail_area)) if cases > 0 else 0.0,
        upper=float(betaincinv(cases + 1, controls, 1 - tail_area)) if controls > 0 else 1.0,
    )
