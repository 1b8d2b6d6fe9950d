"""Prepares a cohort for evaluation: checks its horizons and adds the models' predictions."""

import numpy as np

from prognoval.analysis.evaluation.spec import EvaluationSpec
from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Cohort
from prognoval.core.column_specs import FollowUpColumns
from prognoval.core.errors import InputError, try_estimate
from prognoval.core.formatting import format_exact, format_number
from prognoval.core.outcome import EventOutcome
from prognoval.samples.time_grid import build_time_grid
from prognoval.samples.truncated_table import TruncatedEventTable, TruncatedRows, find_sparse_period

MIN_EARLY_AT_RISK = 10


def check_horizon(
    outcome: EventOutcome, horizon: float | None, column: str, imputation_count: int = 1
) -> None:
    """Raise InputError if the follow-up in `column` gives no estimate of the risk by `horizon`."""
    if not outcome.is_time_to_event:
        return
    if not outcome.is_case.any():
        raise InputError(
            f"Nobody had the event ({outcome.description}), so there is nothing to predict. "
            "Check --event, --cause and --censored."
        )
    if horizon is not None:
        _check_follow_up(outcome, horizon, column)
    if outcome.entry is not None:
        _check_early_risk_sets(outcome, outcome.entry, horizon, imputation_count)


def _check_early_risk_sets(
    outcome: EventOutcome, entry: FloatArray, horizon: float | None, imputation_count: int
) -> None:
    rows = TruncatedRows.from_entry(*build_time_grid(outcome, horizon), entry)
    is_counted = np.ones(entry.size, np.bool_)
    if period := find_sparse_period(rows, is_counted, MIN_EARLY_AT_RISK * imputation_count):
        problem = "one event would dominate" if period.has_event else "events are missing from"
        raise InputError(
            f"With --delayed-entry, fewer than {MIN_EARLY_AT_RISK} patients are at risk at times "
            f"up to {format_number(period.end_time, 3)}, so {problem} the survival curve, and the "
            "risk from time 0 is unknown. Count both times from the moment of prediction, and not "
            "from birth. If they are, add patients who were followed from then, or move time 0 to "
            "a later landmark, with the risks of patients who are event-free at it."
        )
    table = TruncatedEventTable(rows, is_counted.astype(np.float64))
    if horizon is not None and isinstance(try_estimate(lambda: table.risk), str):
        raise InputError(
            f"With --delayed-entry, nobody is at risk at the horizon of {format_exact(horizon)}, "
            "so the risk by then is unknown. Choose an earlier --horizon."
        )


def _check_follow_up(outcome: EventOutcome, horizon: float, column: str) -> None:
    time, status, is_case = outcome.follow_up_time, outcome.status, outcome.is_case
    last_time = float(time.max())
    if not (is_case & (time <= horizon)).any():
        first_time, first_event_time = time.min(), time[is_case].min()
        raise InputError(
            f'There are no events by the horizon of {format_exact(horizon)}. Times in "{column}" '
            f"run from {format_number(first_time, 4)} to {format_number(last_time, 4)}, and the "
            f"first event is at {format_number(first_event_time, 4)}. Is --horizon in the same "
            "unit?"
        )
    if horizon > last_time and (status[time == last_time] == 0).any():
        raise InputError(
            f"Follow-up ends before the horizon of {format_exact(horizon)}, so the risk by then is "
            f"unknown. The last usable --horizon is {format_exact(last_time)}. Is it in the same "
            f'unit as "{column}"?'
        )


def prepare_cohort(cohort: Cohort, spec: EvaluationSpec) -> Cohort:
    """Check the horizons against `cohort`, and return it with every model's predictions."""
    if isinstance(spec.outcome, FollowUpColumns):
        for horizon in spec.horizons:
            check_horizon(
                cohort.outcome, horizon, spec.outcome.time, cohort.design.imputation_count
            )
    cohort = spec.models.add_predictions(cohort)
    return _sort_canonically(cohort) if spec.bootstrap else cohort


def _sort_canonically(cohort: Cohort) -> Cohort:
    """Sort the rows, so that bootstrap resamples do not depend on their order in the file."""
    outcome, design = cohort.outcome, cohort.design
    keys: list[np.ndarray | None] = [
        *(() if design.censoring is None else design.censoring),
        design.weight,
        *outcome.arrays,
        *(
            values
            for prediction in reversed(cohort.predictions)
            for values in np.atleast_2d(prediction.values.T)
        ),
    ]
    return cohort.take(np.lexsort([key for key in keys if key is not None]))
