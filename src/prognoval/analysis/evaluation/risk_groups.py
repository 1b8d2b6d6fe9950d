"""The observed risks, ratios, tests and incidence curves of a model's risk groups."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from prognoval.analysis.evaluation.event_curves import (
    IncidenceCurve,
    estimate_incidence_curve,
    predict_group_curves,
)
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.arrays import FloatArray
from prognoval.core.disclosure import CutCounts
from prognoval.core.errors import NotEstimableError, try_estimate
from prognoval.core.round_numbers import choose_round_edges
from prognoval.metrics import curves
from prognoval.metrics.cut_counts import count_cuts
from prognoval.metrics.group_ratios import RatioOrReason, estimate_group_ratios
from prognoval.metrics.group_sandwich import compute_sandwich_tests, estimate_sandwich_ratios
from prognoval.metrics.group_tests import HypothesisTest, compute_group_tests
from prognoval.metrics.interval_rules import compute_risk_interval
from prognoval.samples.event_table import EventTable
from prognoval.samples.grouping import RiskGroups
from prognoval.samples.partitions import tabulate_groups
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.intervals import UNIT_BOUNDS, Interval, IntervalSettings

_PSEP_POINT_COUNT = 20


@dataclass(frozen=True, eq=False)
class ConfidenceBand:
    """A curve with its pointwise confidence limits."""

    x: FloatArray
    y: FloatArray
    lower: FloatArray
    upper: FloatArray


@dataclass(frozen=True, eq=False)
class RiskGroupCurves:
    """The risk groups over follow-up, from time 0 to `end_time`."""

    end_time: float
    tick_times: tuple[float, ...]
    incidence: tuple[IncidenceCurve, ...]
    psep: ConfidenceBand | None
    """None if there is only one group."""
    predicted: tuple[FloatArray, FloatArray] | None
    """Times, and each group's mean predicted risks by them. None if the model gives no curve."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RiskGroupResult:
    """The results of one target's risk groups, in order from the lowest predicted risk."""

    target: EvaluationTarget
    grouping: RiskGroups
    settings: IntervalSettings
    patient_counts: tuple[float, ...]
    """Without weights, as are `event_counts`."""
    event_counts: tuple[float, ...]
    cut_counts: tuple[CutCounts, ...]
    predicted_risks: tuple[float, ...]
    """Empty unless the predictions are risks."""
    observed_risks: tuple[Interval | str, ...]
    """Empty for follow-up without a horizon."""
    ratios: tuple[RatioOrReason, ...]
    """The odds or hazard ratio of each group after the first, relative to the first."""
    tests: tuple[HypothesisTest, ...]
    """The tests of any difference and of a trend. Empty if there is only one group."""
    curves: RiskGroupCurves | None = None

    @property
    def group_count(self) -> int:
        return len(self.patient_counts)

    @property
    def order_violations(self) -> list[tuple[str, str]] | None:
        """The labels of adjacent groups (lower, higher) of which the higher did no worse.

        It is None if there is only one group, or some group's risk is not estimable.
        """
        estimates = self.observed_risks or self.ratios
        levels = [level.estimate for level in estimates if not isinstance(level, str)]
        if len(levels) < len(estimates) or self.group_count < 2:
            return None
        steps = pairwise(levels if self.observed_risks else [1.0, *levels])
        neighbours = zip(pairwise(self.grouping.labels), steps, strict=True)
        return [labels for labels, (low, high) in neighbours if high <= low]


def estimate_observed_risk(event_table: EventTable, settings: IntervalSettings) -> Interval | str:
    """Return the observed risk in `event_table`, or the reason why it is not estimable."""
    return try_estimate(lambda: compute_risk_interval(event_table, settings).clip_to(UNIT_BOUNDS))


def compute_mean_risks(sample: RankedSample, edges: Sequence[int]) -> tuple[float, ...]:
    """Return the mean prediction in the rows between each pair of adjacent `edges`."""
    return tuple(
        sample.estimate_mean(sample.ranking.values, *rows).value for rows in pairwise(edges)
    )


def analyze_risk_groups(
    target: EvaluationTarget,
    settings: IntervalSettings,
    predicted_risks: Sequence[float] | None = None,
    *,
    with_curves: bool = False,
) -> RiskGroupResult:
    """Return the results of the risk groups of `target`, which must have a grouping.

    Args:
        target: The model, cohort and horizon.
        settings: The level and method of the intervals.
        predicted_risks: Each group's predicted risk, in place of the mean of its predictions.
        with_curves: Whether to compute the curves over follow-up, for a time-to-event outcome.
    """
    sample, grouping = target.sample, target.grouping
    assert grouping is not None
    tables = tabulate_groups(sample)
    unweighted_tables = (
        tables if sample.unweighted is sample else tabulate_groups(sample.unweighted)
    )
    if predicted_risks is None and sample.ranking.prediction.kind == "risk":
        predicted_risks = compute_mean_risks(sample, grouping.edges)
    if sample.is_iid and not sample.censoring:
        ratios = estimate_group_ratios(tables, settings)
    else:
        ratios = estimate_sandwich_ratios(sample, settings)
    tests: Sequence[HypothesisTest] = ()
    if len(tables) > 1:
        tests = compute_group_tests(tables) if sample.is_iid else compute_sandwich_tests(sample)
    group_curves = None
    if with_curves and sample.time_grid.is_time_to_event:
        # With delayed entry, a group's early risk sets may be too small for a curve.
        with suppress(NotEstimableError):
            group_curves = _compute_curves(
                sample, tables, unweighted_tables, tuple(predicted_risks or ()), settings
            )
    return RiskGroupResult(
        target=target,
        grouping=grouping,
        settings=settings,
        patient_counts=tuple(table.patient_count for table in unweighted_tables),
        event_counts=tuple(table.event_count for table in unweighted_tables),
        cut_counts=count_cuts(sample, grouping.edges),
        predicted_risks=tuple(predicted_risks or ()),
        observed_risks=tuple(
            estimate_observed_risk(table, settings)
            for table in tables
            if sample.time_grid.has_endpoint
        ),
        ratios=tuple(ratios),
        tests=tuple(tests),
        curves=group_curves,
    )


def _compute_curves(
    sample: RankedSample,
    tables: Sequence[EventTable],
    unweighted_tables: Sequence[EventTable],
    predicted_risks: tuple[float, ...],
    settings: IntervalSettings,
) -> RiskGroupCurves:
    time_grid = sample.time_grid
    # Rounded, since the longest follow-up is one patient's.
    end_time = time_grid.horizon or float(choose_round_edges(0, float(time_grid.time[-2]), 10)[-1])
    ticks = choose_round_edges(0, end_time, 6)
    ticks = ticks[ticks <= end_time]

    psep = None
    if len(tables) > 1:
        times = np.linspace(0, end_time, _PSEP_POINT_COUNT + 1)
        for table in (tables[0], tables[-1]):
            times = times[~np.isnan(curves.compute_cumulative_incidence(table, times))]
        times = curves.select_spaced_times([unweighted_tables[0], unweighted_tables[-1]], times)
        psep = ConfidenceBand(
            times, *curves.compute_psep_curve(tables[-1], tables[0], times, settings)
        )
    incidence = tuple(
        estimate_incidence_curve(*pair, ticks, end_time, sample.counts.size, settings)
        for pair in zip(tables, unweighted_tables, strict=True)
    )
    predicted = predict_group_curves(sample, predicted_risks)
    return RiskGroupCurves(end_time, tuple(ticks.tolist()), incidence, psep, predicted)
