"""Hazard ratios, or odds ratios for a binary outcome, of each risk group against the best."""

import math
from collections.abc import Sequence

import numpy as np

from prognoval.core.errors import NotEstimableError
from prognoval.samples.event_table import EventTable
from prognoval.stats import intervals
from prognoval.stats.cox import CoxModel
from prognoval.stats.intervals import Interval, IntervalSettings

type RatioOrReason = Interval | str
"""An interval, or the reason why there is none."""


def estimate_group_ratios(
    groups: Sequence[EventTable], settings: IntervalSettings
) -> list[RatioOrReason]:
    """Return the ratio of each of `groups` after the first, against the first."""
    if not groups[0].event_count:
        return ["nobody in the best group had the event"] * (len(groups) - 1)
    groups_with_events = [group for group in groups if group.event_count]
    estimate_ratios = (
        _estimate_hazard_ratios if groups[0].time_grid.is_time_to_event else _estimate_odds_ratios
    )
    ratio_iterator = iter(
        estimate_ratios(groups_with_events, settings) if len(groups_with_events) > 1 else ()
    )
    return [
        next(ratio_iterator) if group.event_count else "nobody in it had the event"
        for group in groups[1:]
    ]


def compute_ratio_interval(
    log_ratio: float, variance: float, settings: IntervalSettings
) -> Interval:
    """Return the Wald interval of a ratio, from its logarithm and the `variance` of that."""
    ratio = math.exp(log_ratio)
    return intervals.compute_log_interval(ratio, ratio * math.sqrt(variance), settings, "Wald")


def _estimate_odds_ratios(
    groups: Sequence[EventTable], settings: IntervalSettings
) -> list[RatioOrReason]:
    def compare_with_best(group: EventTable) -> RatioOrReason:
        table = np.array([group.counts, groups[0].counts])
        if not table.all():
            return "everybody in one of the two groups had the event"
        log_odds = np.log(table[:, 0] / table[:, 1])
        return compute_ratio_interval(log_odds[0] - log_odds[1], (1 / table).sum(), settings)

    return [compare_with_best(group) for group in groups[1:]]


def _estimate_hazard_ratios(
    groups: Sequence[EventTable], settings: IntervalSettings
) -> list[RatioOrReason]:
    """Return cause-specific hazard ratios. Omitting a group with no events does not change them."""
    counts = np.array([group_index.counts for group_index in groups])
    group_index, time_index = np.nonzero(counts)
    design = (group_index == np.arange(1, len(groups))[:, None]).astype(np.float64)
    model = CoxModel.from_time_index(
        design, time_index.astype(np.int32), groups[0].time_grid.is_case
    )
    try:
        fit = model.fit(counts[group_index, time_index])
    except NotEstimableError as error:
        return [str(error)] * len(design)
    terms = zip(fit.coefficients, fit.covariance.diagonal(), strict=True)
    return [
        compute_ratio_interval(coefficient, variance, settings) for coefficient, variance in terms
    ]
