"""Estimates the sample size that would decide an inconclusive criterion, if the estimate held."""

import math

from scipy.special import logit

from prognoval.core.estimate import Estimate
from prognoval.core.traits import EstimateTrait
from prognoval.reporting.verdicts.decision_rule import CriterionBounds

MAX_PATIENTS = 10**9


def estimate_required_patients(row: Estimate, bounds: CriterionBounds) -> int | None:
    """Return the number of patients at which the interval of `row` would not cross `bounds`.

    An interval narrows with the square root of the sample size, on the scale on which it was
    computed. The result is None if no size suffices, as when the estimate is on a bound.
    """
    estimate, lower, upper = row.estimate, row.lower, row.upper
    if estimate is None or lower is None or upper is None or not row.n or bounds.requires_certainty:
        return None
    if estimate < bounds.at_least:
        crossings = [(upper, bounds.at_least)]
    elif estimate > bounds.at_most:
        crossings = [(lower, bounds.at_most)]
    else:
        sides = (lower, bounds.at_least), (upper, bounds.at_most)
        crossings = [(limit, bound) for limit, bound in sides if not bounds.contains(limit)]
    distances = [
        [_compute_scaled_distance(row.traits, estimate, v) for v in pair] for pair in crossings
    ]
    if not distances or not all(bound_distance > 0 for _, bound_distance in distances):
        return None
    required_count = (
        row.n
        * max(
            min(limit_distance / bound_distance, MAX_PATIENTS)
            for limit_distance, bound_distance in distances
        )
        ** 2
    )
    return (
        round_up_sample_size(max(required_count, row.n + 1))
        if required_count <= MAX_PATIENTS
        else None
    )


def _compute_scaled_distance(
    traits: tuple[EstimateTrait, ...], estimate: float, value: float
) -> float:
    if "score_interval" in traits and 0 < value < 1:
        return abs(estimate - value) / math.sqrt(value * (1 - value))
    if "logit_scale" in traits:
        return abs(float(logit(estimate) - logit(value)))
    if "log_scale" in traits and min(estimate, value) > 0:
        return abs(math.log(estimate / value))
    return abs(estimate - value)


def round_up_sample_size(patient_count: float) -> int:
    """Round `patient_count` up to two significant digits, the precision of the forecast."""
    step: int = 10 ** max(math.floor(math.log10(patient_count)) - 1, 0)
    return math.ceil(patient_count / step - 1e-9) * step
