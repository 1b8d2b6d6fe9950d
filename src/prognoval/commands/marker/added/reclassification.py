"""Cases and controls that cross each threshold when the marker is added."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from prognoval.commands.marker.added.gains import PerformanceGains
from prognoval.core.arrays import BoolArray
from prognoval.core.estimate import Estimate
from prognoval.metrics.cluster_correction import adjust_degrees_of_freedom
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.interval_rules import compute_proportion_interval
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings


@dataclass(frozen=True)
class Crossing:
    """The patients of a group who cross a threshold in one direction."""

    count: int
    """Excludes censored patients."""
    proportion: Interval | str
    """Weighted for censoring."""


@dataclass(frozen=True)
class Reclassification:
    """The crossings of one threshold among the cases or among the controls."""

    threshold: float
    group: str
    """`cases` or `controls`."""
    patient_count: int
    up: Crossing
    down: Crossing
    net_gain: Estimate | None
    """The corrected gain in sensitivity for cases, and in specificity for controls."""


def estimate_reclassification(
    gains: PerformanceGains, settings: IntervalSettings
) -> Iterator[Reclassification]:
    """Yield the crossings between the two final models. There are none unless they give risks."""
    sample, evaluator = gains.model.target.sample, gains.model.evaluator
    if evaluator.final_prediction.kind != "risk":
        return
    is_case = evaluator.time_grid.is_case.take(evaluator.time_index)
    is_control = (sample.to_cohort_order(sample.weights) > 0) & ~is_case
    groups = (("cases", is_case, "sensitivity"), ("controls", is_control, "specificity"))
    for threshold in evaluator.parameters.thresholds:
        was_flagged = gains.versus.evaluator.final_prediction.values >= threshold
        is_flagged = evaluator.final_prediction.values >= threshold
        for group, is_member, metric_name in groups:
            up, down = (
                Crossing(
                    int(np.count_nonzero(is_moved & is_member)),
                    _estimate_moved_proportion(sample, is_moved, is_member, settings),
                )
                for is_moved in (is_flagged & ~was_flagged, was_flagged & ~is_flagged)
            )
            net_gain = gains.corrected.get(MetricKey(metric_name, threshold))
            member_count = int(np.count_nonzero(is_member))
            yield Reclassification(threshold, group, member_count, up, down, net_gain)


def _estimate_moved_proportion(
    sample: RankedSample, is_moved: BoolArray, is_member: BoolArray, settings: IntervalSettings
) -> Interval | str:
    """Return the proportion of the members who moved, on the whole cohort's censoring weights.

    The patients who move are often too few for an observed risk of their own, as in a 2 by 2 table.
    """
    is_moved, is_member = (mask.take(sample.ranking.order) for mask in (is_moved, is_member))
    if not (total := sample.estimate_weighted_mean(is_member.astype(np.float64))).value:
        return "there are no such patients"
    proportion = sample.estimate_weighted_mean((is_moved & is_member).astype(np.float64)) / total
    is_case = sample.event_table.case_indicator
    compute_effective_size = partial(
        sample.event_table.compute_effective_size,
        is_case if sample.is_case[is_member].all() else 1 - is_case,
    )
    is_binomial = sample.is_iid and not sample.time_grid.has_censoring
    settings = adjust_degrees_of_freedom(settings, sample)
    return compute_proportion_interval(
        proportion.value, proportion.compute_se(), compute_effective_size, is_binomial, settings
    ).clip_to(intervals.UNIT_BOUNDS)
