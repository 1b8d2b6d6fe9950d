"""Classification metrics at a threshold: sensitivity, specificity and the predictive values."""

from collections.abc import Callable
from functools import partial

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.metrics.definition import IntervalRule, Metric, MetricFamily, MetricRequirement
from prognoval.metrics.interval_rules import compute_proportion_interval, compute_risk_interval
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.partitions import ThresholdPartition
from prognoval.stats.intervals import UNIT_BOUNDS, Interval, IntervalSettings


def _get_case_indicator(partition: ThresholdPartition) -> FloatArray:
    return partition.sample.event_table.case_indicator


def _get_control_indicator(partition: ThresholdPartition) -> FloatArray:
    return 1 - partition.sample.event_table.case_indicator


def sensitivity(partition: ThresholdPartition) -> LinearizedEstimate:
    """Return the proportion of cases that are flagged."""
    return partition.estimate_proportion_flagged_among(cases=True)


def specificity(partition: ThresholdPartition) -> LinearizedEstimate:
    """Return the proportion of controls that are not flagged."""
    return 1 - partition.estimate_proportion_flagged_among(cases=False)


def ppv(partition: ThresholdPartition) -> LinearizedEstimate:
    """Return the observed risk among flagged patients."""
    if not partition.high.patient_count:
        raise NotEstimableError("nobody is flagged")
    return partition.estimate_observed_risk(partition.high)


def npv(partition: ThresholdPartition) -> LinearizedEstimate:
    """Return 1 minus the observed risk among patients who are not flagged."""
    if not partition.low.patient_count:
        raise NotEstimableError("everybody is flagged")
    return 1 - partition.estimate_observed_risk(partition.low)


def _make_wilson_rule(
    get_indicator: Callable[[ThresholdPartition], FloatArray],
) -> IntervalRule[ThresholdPartition]:
    def compute_interval(
        partition: ThresholdPartition, estimate: LinearizedEstimate, settings: IntervalSettings
    ) -> Interval:
        sample = partition.sample
        compute_size = partial(sample.event_table.compute_effective_size, get_indicator(partition))
        is_binomial = sample.is_iid and not sample.time_grid.has_censoring
        return compute_proportion_interval(
            estimate.value, estimate.compute_se(), compute_size, is_binomial, settings
        )

    return compute_interval


def _compute_flagged_interval(
    partition: ThresholdPartition, estimate: LinearizedEstimate, settings: IntervalSettings
) -> Interval:
    sample = partition.sample
    return compute_proportion_interval(
        estimate.value,
        estimate.compute_se(),
        lambda: sample.effective_sample_size,
        sample.is_iid,
        settings,
    )


_define_metric = partial(
    Metric[ThresholdPartition],
    section="decisions",
    family=MetricFamily.PROPORTION,
    is_valid_with_few_events=True,
    bounds=UNIT_BOUNDS,
    requirements=(MetricRequirement.HORIZON,),
    is_per_threshold=True,
    is_percentage=True,
)
METRICS = (
    _define_metric(
        name="share_flagged",
        label="Flagged",
        interpretation="The share of patients at or past the threshold.",
        estimate=ThresholdPartition.estimate_proportion_flagged,
        compute_interval=_compute_flagged_interval,
        uses_censoring_weights=False,
    ),
    _define_metric(
        name="sensitivity",
        label="Sensitivity",
        long_name="sensitivity",
        interpretation="Of patients with the event, the share flagged.",
        estimate=sensitivity,
        compute_interval=_make_wilson_rule(_get_case_indicator),
    ),
    _define_metric(
        name="specificity",
        label="Specificity",
        long_name="specificity",
        interpretation="Of patients without the event, the share not flagged.",
        estimate=specificity,
        compute_interval=_make_wilson_rule(_get_control_indicator),
    ),
    _define_metric(
        name="ppv",
        label="PPV",
        long_name="positive predictive value (PPV)",
        interpretation="Of flagged patients, the share with the event.",
        estimate=ppv,
        compute_interval=lambda partition, _, settings: compute_risk_interval(
            partition.high, settings
        ),
    ),
    _define_metric(
        name="npv",
        label="NPV",
        long_name="negative predictive value (NPV)",
        interpretation="Of patients not flagged, the share without the event.",
        estimate=npv,
        compute_interval=lambda partition, _, settings: compute_risk_interval(
            partition.low, settings
        ).transform_linearly(-1, 1),
    ),
)
