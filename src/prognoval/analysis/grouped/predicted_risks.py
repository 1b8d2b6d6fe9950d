"""The source of a grouped cohort's predicted risks, and the sampling error that they carry."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from prognoval.analysis.grouped.samples import create_risk_sample
from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import GroupedCohort
from prognoval.core.errors import NotEstimableError
from prognoval.metrics.definition import AnyMetric
from prognoval.samples.ranked_sample import MetricParameters
from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings


@dataclass(frozen=True, eq=False)
class GroupPredictions:
    """The predicted risk of each group."""

    risks: FloatArray
    source: str
    """A sentence that says where the risks come from."""
    intervals: tuple[Interval, ...] = ()
    """The interval of each risk, if it is a proportion observed in another cohort."""


def get_group_predictions(
    cohort: GroupedCohort, first_cohort: GroupedCohort, settings: IntervalSettings
) -> GroupPredictions | str:
    """Return the predicted risks of `cohort`, or the reason why it has no usable ones."""
    if cohort.case_control:
        return "its share of events was set by the case-control design"
    if cohort.predicted is not None:
        return GroupPredictions(cohort.predicted, "Predicted risks are the table's.")
    if cohort is first_cohort:
        return (
            "the table has no `predicted` column, and a cohort's own risks would fit it perfectly"
        )
    if first_cohort.case_control:
        return f"{first_cohort.name} is a case-control sample, which supplies no predicted risks"
    if cohort.group_names != first_cohort.group_names:
        return f"its groups are not those of {first_cohort.name}"
    if not first_cohort.patients.all():
        return f"{first_cohort.name} has an empty group, which supplies no predicted risk"
    risks = first_cohort.events / first_cohort.patients
    pairs = zip(risks.tolist(), first_cohort.patients.tolist(), strict=True)
    risk_intervals = tuple(
        intervals.compute_wilson_interval(risk, size, settings) for risk, size in pairs
    )
    return GroupPredictions(
        risks, f"Predicted risks are those observed in {first_cohort.name}.", risk_intervals
    )


def propagate_prediction_error(
    interval: Interval,
    metric: AnyMetric,
    cohort: GroupedCohort,
    predicted: GroupPredictions,
    parameters: MetricParameters,
) -> Interval:
    """Widen `interval` for the sampling error of the cohort that supplied the predicted risks."""

    def estimate_at(group: int, risk: float) -> float:
        risks = np.where(np.arange(predicted.risks.size) == group, risk, predicted.risks)
        sample = create_risk_sample(
            cohort, risks, parameters, keep_ranks=metric.section == "groups"
        )
        try:
            return metric.estimate(sample).value
        except NotEstimableError:
            return interval.estimate

    inputs = [
        (risk_interval, partial(estimate_at, group))
        for group, risk_interval in enumerate(predicted.intervals)
    ]
    method = f"{interval.method}, with the error of the predicted risks"
    widened = replace(intervals.propagate_uncertainty(interval, inputs), method=method)
    return replace(widened, traits=(*interval.traits, "uncertain_predictions")).clip_to(
        metric.bounds
    )
