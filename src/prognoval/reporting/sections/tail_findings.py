"""The finding that a model's highest or lowest risks are wrong."""

from collections.abc import Iterator, Sequence

from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.core.disclosure import build_policy
from prognoval.core.finding import Finding, Severity
from prognoval.core.formatting import format_percent
from prognoval.metrics.tail_calibration import TailCalibration
from prognoval.reporting.sections.model_findings import classify_departure
from prognoval.reporting.verdicts.conventions import (
    RATIO_BOUNDS,
    TAIL_FINDING_CODE,
    compute_ici_limit,
)
from prognoval.stats.error_budget import ErrorBudget

_OVERALL_METRICS = ("oe_ratio", "calibration_slope")


def build_tail_findings(
    result: ModelPerformance, estimates: Sequence[TailCalibration], budget: ErrorBudget
) -> Iterator[Finding]:
    """Yield at most one finding, on the tail whose error is most certainly large.

    It is a problem if the whole interval is beyond the conventional limits, and a caution if only
    the estimate is. `budget` is that of this model and horizon.
    """
    target = result.target
    if (risks := result.diagnostics.risks) is None:
        return
    max_error = compute_ici_limit(risks.observed_risk)
    tails = [
        tail
        for tail in estimates
        if _get_nearest_limit(tail) != tail.predicted
        and _exceeds_limits(tail.observed, tail.predicted, max_error)
    ]
    if not tails:
        return

    def rank_tail(tail: TailCalibration) -> tuple[bool, float]:
        limit = _get_nearest_limit(tail)
        return _exceeds_limits(limit, tail.predicted, max_error), abs(limit - tail.predicted)

    worst = max(tails, key=rank_tail)
    is_problem = rank_tail(worst)[0]
    overall = (
        classify_departure(name, result.get_interval(name), budget) for name in _OVERALL_METRICS
    )
    if not is_problem and "problem" in overall:
        return  # The finding on O/E or the slope already implies this.
    direction = "high" if worst.predicted > worst.observed else "low"
    summary = f"The {worst.side} risks of {target.display_name} are too {direction}"
    message = (
        f"{summary}: in that {format_percent(worst.proportion, 1)} of patients it predicts "
        f"{format_percent(worst.predicted)}, and {format_percent(worst.observed)} had the event"
        f"{target.horizon_label}."
    )
    level: Severity = "problem" if is_problem else "caution"
    events = worst.observed * worst.patient_count
    policy = build_policy(
        "measures",
        "groups",
        "thresholds",
        counts=(events, worst.patient_count - events),
        fallback=summary + ".",
    )
    yield Finding(TAIL_FINDING_CODE, message, level, **target.scope, policy=policy)


def _get_nearest_limit(tail: TailCalibration) -> float:
    """Return the value in the interval that is nearest to the predicted risk."""
    return min(max(tail.predicted, tail.lower), tail.upper)


def _exceeds_limits(observed: float, predicted: float, max_error: float) -> bool:
    """Return whether the error exceeds `max_error`, and the rarer outcome's O/E is extreme."""
    if predicted > 0.5:
        observed, predicted = 1 - observed, 1 - predicted
    is_proportionate = RATIO_BOUNDS[0] * predicted <= observed <= RATIO_BOUNDS[1] * predicted
    return abs(observed - predicted) > max_error and not is_proportionate
