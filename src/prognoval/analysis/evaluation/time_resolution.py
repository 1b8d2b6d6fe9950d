"""Detects event times that are recorded too coarsely for the horizon."""

from dataclasses import dataclass

from prognoval.core.cohort import Cohort
from prognoval.stats.coarse_times import infer_truncation_step, is_horizon_before_visit


@dataclass(frozen=True)
class CoarseTimes:
    """Evidence that many events are recorded on the wrong side of `horizon`."""

    horizon: float
    truncation_step: float | None
    """The step to which times are rounded down. None if they are heaped at a later visit."""


def diagnose_coarse_times(cohort: Cohort, horizon: float | None) -> CoarseTimes | None:
    """Return how the recorded event times of `cohort` bias the risk by `horizon`, if they do."""
    outcome, imputation_count = cohort.outcome, cohort.design.imputation_count
    if horizon is None or not outcome.is_time_to_event:
        return None
    event_times = outcome.follow_up_time[outcome.is_case]
    if step := infer_truncation_step(event_times, horizon, imputation_count):
        return CoarseTimes(horizon, step)
    if is_horizon_before_visit(event_times, horizon, imputation_count):
        return CoarseTimes(horizon, None)
    return None
