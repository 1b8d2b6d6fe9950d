"""Runs the tests of a published equation within each of its strata."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from prognoval.analysis.evaluation.cohort_evaluation import CohortEvaluation
from prognoval.analysis.transportability.equation import EquationRefit, choose_regression
from prognoval.analysis.transportability.equation_checks import EquationChecks, run_equation_checks
from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import InputError, NotEstimableError, try_estimate
from prognoval.core.inputs import ModelInputs
from prognoval.models.kinds import Model, StratifiedModel, Stratum
from prognoval.stats.error_budget import ErrorBudget
from prognoval.stats.intervals import Interval, compute_wald_interval

MAX_STRATA = 12
MIN_STRATUM_EVENTS = 10

type ChecksByStratum = Mapping[str, EquationChecks | str]
"""Each stratum's tests or the reason for having none. The whole cohort has the label ""."""


def check_equation(
    model: Model,
    inputs: ModelInputs,
    index: FloatArray,
    evaluation: CohortEvaluation,
    position: int,
) -> ChecksByStratum:
    """Test `model`, whose sample is at `position` in `evaluation`, in each occupied stratum."""
    if not isinstance(model, StratifiedModel):
        return {"": try_estimate(lambda: _refit(model, inputs, index, evaluation, position, 1))}
    strata = _list_occupied_strata(model, inputs)
    if len(strata) > MAX_STRATA:
        return {"": f"an equation is refitted only in up to {MAX_STRATA} strata"}

    def refit_rows(member: Model, rows: Int64Array) -> EquationChecks:
        choose_regression(member, evaluation.targets[position].sample)
        subset = _evaluate_stratum(evaluation, rows)
        return _refit(member, inputs.take(rows), index[rows], subset, position, len(strata))

    checks = {s.label: try_estimate(partial(refit_rows, s.model, rows)) for s, rows in strata}
    first = next(iter(checks.values()))
    is_one_reason = isinstance(first, str) and all(other == first for other in checks.values())
    return {"": first} if is_one_reason else checks


def pool_slopes(checks: ChecksByStratum, evaluation: CohortEvaluation) -> Interval | str:
    """Return the slope of the index. Those of strata are averaged by inverse variance."""
    slopes = [part.slope for part in checks.values() if not isinstance(part, str)]
    if len(slopes) < len(checks):
        label, reason = next(item for item in checks.items() if isinstance(item[1], str))
        return f"in the stratum {label}, {reason}" if label else str(reason)
    if len(slopes) == 1:
        return slopes[0]
    if evaluation.cohort.design.cluster is not None:
        return "strata may share clusters, so each has its own slope, among the six questions"
    weights = np.array([slope.se**-2 for slope in slopes])
    estimate = float(np.average([slope.estimate for slope in slopes], weights=weights))
    settings, method = evaluation.interval_settings, f"{slopes[0].method}, pooled over strata"
    return compute_wald_interval(estimate, float(weights.sum()) ** -0.5, settings, method)


def find_miscalibrated_strata(
    model: StratifiedModel,
    inputs: ModelInputs,
    evaluation: CohortEvaluation,
    position: int,
    budget: ErrorBudget,
) -> dict[str, float]:
    """Return the O/E ratio of each stratum, by label, in which it differs from 1.

    A refit has its own intercept or baseline, and errors in two strata can cancel overall, so no
    other test detects a wrong baseline. The strata share `budget`.
    """
    strata, ratios = _list_occupied_strata(model, inputs), {}
    sample = evaluation.targets[position].sample
    min_count = MIN_STRATUM_EVENTS * max(evaluation.cohort.design.imputation_count, 1)
    for member, rows in strata:
        try:
            subset = evaluation.evaluate_subset(rows, lambda metric: metric.name == "oe_ratio")
        except InputError:
            continue
        # With few events both observed and expected, the result would describe single patients.
        event_count = subset.targets[position].sample.unweighted.event_table.event_count
        if max(event_count, sample.ranking.prediction.values[rows].sum()) < min_count:
            continue
        ratio = subset.performances[position].get_interval("oe_ratio")
        if ratio and budget.split(len(strata)).rejects_oe_ratio(ratio):
            ratios[member.label] = ratio.estimate
    return ratios


def _list_occupied_strata(
    model: StratifiedModel, inputs: ModelInputs
) -> list[tuple[Stratum, Int64Array]]:
    strata = zip(model.members, model.split_rows(inputs), strict=True)
    return [(member, rows) for member, rows in strata if rows.size]


def _evaluate_stratum(evaluation: CohortEvaluation, rows: Int64Array) -> CohortEvaluation:
    try:
        subset = evaluation.evaluate_subset(rows, lambda _: False)
    except InputError:
        raise NotEstimableError("its follow-up is too short") from None
    event_count = subset.targets[0].sample.unweighted.event_table.event_count
    cohort = evaluation.cohort
    if not cohort.outcome.is_time_to_event:
        event_count = min(event_count, rows.size - event_count)
    if event_count < MIN_STRATUM_EVENTS * max(cohort.design.imputation_count, 1):
        raise NotEstimableError("too few patients or events bear on it")
    return subset


def _refit(
    model: Model,
    inputs: ModelInputs,
    index: FloatArray,
    evaluation: CohortEvaluation,
    position: int,
    stratum_count: int,
) -> EquationChecks:
    sample, settings = evaluation.targets[position].sample, evaluation.interval_settings
    refit = EquationRefit.from_model(model, inputs, index, sample, settings)
    return run_equation_checks(refit, stratum_count)
