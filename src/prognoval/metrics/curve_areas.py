"""The areas under the ROC curve and the precision-recall curve."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.kernels.pairs import count_case_control_pairs
from prognoval.metrics.definition import Metric, MetricFamily, MetricRequirement
from prognoval.metrics.interval_rules import INFLUENCE_METHOD, compute_concordance_interval
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample, check_both_outcomes
from prognoval.stats import intervals
from prognoval.stats.intervals import UNIT_BOUNDS, Interval, IntervalSettings


def auc(sample: RankedSample) -> LinearizedEstimate:
    """Return the weighted proportion of concordant case-control pairs. A tie counts as one half."""
    rows = (sample.weights, sample.is_case, sample.ranking.is_tie_end)
    concordant_weight, cases, controls = count_case_control_pairs(*rows, np.empty(0))
    check_both_outcomes(cases, controls)
    value = min(concordant_weight / (cases * controls), 1.0)

    def compute_sd_factor(class_size: float) -> float:
        # DeLong takes the sd within each class. Under weights it is taken over the cohort.
        size = (
            sample.patient_count
            if sample.time_grid.has_censoring or sample.unweighted_counts is not None
            else class_size
        )
        return math.sqrt(size / max(size - 1, 1))

    def compute_influence() -> FloatArray:
        placements = np.empty(sample.counts.size)
        count_case_control_pairs(*rows, placements)
        class_index = sample.is_case.view(np.uint8)
        placements -= np.take([cases * (1 - value), controls * value], class_index)
        placements *= np.take(
            [-compute_sd_factor(controls), compute_sd_factor(cases)], class_index
        ) / (cases * controls)
        return sample.compute_influence(placements)

    return LinearizedEstimate.from_influence(value, sample, compute_influence)


def _compute_auc_interval(
    sample: RankedSample, estimate: LinearizedEstimate, settings: IntervalSettings
) -> Interval:
    is_case = sample.event_table.case_indicator
    class_sizes = (
        sample.event_table.compute_effective_size(is_case),
        sample.event_table.compute_effective_size(1 - is_case),
    )
    method = "DeLong" if sample.is_iid and not sample.time_grid.has_censoring else INFLUENCE_METHOD
    return compute_concordance_interval(estimate, *class_sizes, settings, method)


def sum_weights_by_prediction(sample: RankedSample) -> tuple[FloatArray, FloatArray]:
    """Return the case weight and the total weight at each distinct prediction, descending."""
    starts = np.flatnonzero(np.append(True, sample.ranking.is_tie_end[:-1]))
    cases = np.add.reduceat(sample.weights * sample.is_case, starts)
    return cases[::-1], np.add.reduceat(sample.weights, starts)[::-1]


def average_precision(sample: RankedSample) -> LinearizedEstimate:
    """Return the mean, over cases, of the precision at each case's own prediction."""
    sample.check_both_outcomes()
    cases, total_weights = sum_weights_by_prediction(sample)
    flagged_weights = np.maximum(np.cumsum(total_weights), np.finfo(float).tiny)
    precision = np.cumsum(cases) / flagged_weights
    case_total = float(cases.sum())
    value = min(float(cases @ precision) / case_total, 1.0)

    def compute_influence() -> FloatArray:
        def sum_from_lowest(values: FloatArray) -> FloatArray:
            return np.cumsum(values[::-1])

        case_influence = (
            sum_from_lowest(cases * (1 - precision) / flagged_weights) + precision[::-1] - value
        )
        control_influence = -sum_from_lowest(cases * precision / flagged_weights)
        tie_index = np.cumsum(sample.ranking.is_tie_end) - sample.ranking.is_tie_end
        return sample.compute_influence(
            np.where(sample.is_case, case_influence[tie_index], control_influence[tie_index])
            / case_total
        )

    return LinearizedEstimate.from_influence(
        value, sample, compute_influence
    ).apply_bessel_correction(sample.patient_count)


def _compute_precision_interval(
    sample: RankedSample, estimate: LinearizedEstimate, settings: IntervalSettings
) -> Interval:
    se = estimate.compute_se()
    if intervals.is_zero_se(se) or estimate.value == 1:
        return intervals.compute_wilson_interval(
            estimate.value, sample.event_table.event_count, settings
        )
    logit_interval = intervals.compute_logit_interval(
        estimate.value, se, settings, INFLUENCE_METHOD
    )
    return replace(
        logit_interval,
        lower=logit_interval.lower * max(1 - _estimate_precision_bias(sample) / estimate.value, 0),
    )


def _estimate_precision_bias(sample: RankedSample) -> float:
    """Return the upward bias of the average precision.

    Each case counts itself among those flagged. Controls that weigh more than cases are also absent
    from the top ranks more often than their weight implies.
    """
    cases, total_weights = sum_weights_by_prediction(sample)
    flagged_weights = np.maximum(np.cumsum(total_weights), np.finfo(float).tiny)
    precision, is_case = np.cumsum(cases) / flagged_weights, sample.event_table.case_indicator
    case_total, control_total = cases.sum(), total_weights.sum() - cases.sum()
    mean_case_weight = case_total / sample.event_table.compute_effective_size(is_case)
    mean_control_weight = control_total / sample.event_table.compute_effective_size(1 - is_case)
    excess = (1 - precision) * (
        mean_case_weight + precision * max(mean_control_weight - mean_case_weight, 0)
    )
    return float((cases / flagged_weights) @ excess / case_total)


_define_metric = partial(
    Metric[RankedSample],
    section="discrimination",
    bounds=UNIT_BOUNDS,
    requirements=(MetricRequirement.HORIZON,),
)
METRICS = (
    _define_metric(
        name="auc",
        label="AUC",
        long_name="the area under the ROC curve (AUC)",
        interpretation=(
            "How often a patient with the event is ranked above one without. 0.5 is chance."
        ),
        family=MetricFamily.CONCORDANCE,
        estimate=auc,
        compute_interval=_compute_auc_interval,
        compute_no_information_value=lambda _: 0.5,
        better_direction="higher",
        is_headline=True,
    ),
    _define_metric(
        name="average_precision",
        label="Average precision",
        long_name="average precision",
        interpretation="The PPV averaged over all sensitivities. Chance gives the observed risk.",
        estimate=average_precision,
        compute_interval=_compute_precision_interval,
        is_default=False,
    ),
)
