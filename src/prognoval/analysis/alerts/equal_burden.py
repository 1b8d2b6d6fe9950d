"""Compares the event sensitivity of two scores at the same number of alerts."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from prognoval.analysis.alerts.encounters import Encounters, ScoreSeries, to_milliseconds
from prognoval.analysis.alerts.performance import build_template_row, count_events
from prognoval.analysis.alerts.ratios import limit_degrees_of_freedom
from prognoval.analysis.alerts.replay import AlertReplay, replay_series
from prognoval.analysis.alerts.spec import AlertSpec
from prognoval.analysis.evaluation.estimate_rows import build_difference_row
from prognoval.core.arrays import FloatArray
from prognoval.core.estimate import Estimate
from prognoval.kernels.alerts import count_alerts
from prognoval.stats.intervals import DIFFERENCE_BOUNDS, Interval, compute_wald_interval

_SLOPE_SPAN = 1.5
"""The slope of sensitivity in burden is a secant, from this factor below to this factor above."""


@dataclass(frozen=True)
class MatchedThreshold:
    """The thresholds of `model` whose burdens bracket that of the reference at `threshold`."""

    model: str
    threshold: float
    snooze: float
    bracket: tuple[float, ...]
    """One threshold if its burden is exactly the reference's. It is empty if none attains it."""


@dataclass(frozen=True, eq=False)
class _Mixture:
    """The expected alerts if each encounter is given one of two adjacent thresholds at random."""

    thresholds: tuple[float, ...]
    replays: tuple[AlertReplay, ...]
    weights: tuple[float, ...]

    @property
    def alert_counts(self) -> FloatArray:
        counts = [replay.alert_counts for replay in self.replays]
        return np.asarray(np.average(counts, axis=0, weights=self.weights))

    @property
    def catch_probabilities(self) -> FloatArray:
        """A row for each window, and a column for each event."""
        masks = [replay.is_caught for replay in self.replays]
        return np.asarray(np.average(masks, axis=0, weights=self.weights))


def _replay_threshold(
    encounters: Encounters, series: ScoreSeries, threshold: float, snooze: float, spec: AlertSpec
) -> AlertReplay:
    flagged = series.select_rows(series.values >= threshold)
    return replay_series(encounters, flagged, snooze, spec.windows)


@dataclass(eq=False)
class _BurdenCurve:
    """The number of alerts of one score, which never increases with the threshold."""

    encounters: Encounters
    series: ScoreSeries
    spec: AlertSpec
    counts: dict[tuple[float, float], int] = field(default_factory=dict)

    @cached_property
    def thresholds(self) -> FloatArray:
        """Every distinct rule, from the one that never alerts to the one that always does."""
        return np.append(math.inf, np.unique(self.series.values)[::-1])

    def count_alerts(self, threshold: float, snooze: float) -> int:
        if (key := (threshold, snooze)) not in self.counts:
            series = self.series
            self.counts[key] = count_alerts(
                series.offsets, series.times, series.values, threshold, to_milliseconds(snooze)
            )
        return self.counts[key]

    def get_max_count(self, snooze: float) -> int:
        return self.count_alerts(self.thresholds[-1], snooze)

    def match_count(self, alert_count: float, snooze: float) -> _Mixture:
        """Return the rule that fires `alert_count` alerts, which must be attainable and above 0."""
        index = bisect_left(
            self.thresholds, alert_count, key=lambda value: self.count_alerts(value, snooze)
        )
        thresholds = tuple(self.thresholds[[index, index - 1]].tolist())
        higher, lower = (self.count_alerts(value, snooze) for value in thresholds)
        weight = (alert_count - lower) / (higher - lower)
        size = 1 if weight == 1 else 2
        replays = tuple(
            _replay_threshold(self.encounters, self.series, value, snooze, self.spec)
            for value in thresholds[:size]
        )
        return _Mixture(thresholds[:size], replays, (weight, 1 - weight)[:size])

    def estimate_slopes(self, alert_count: int, snooze: float) -> FloatArray:
        """Return the events caught per additional alert near `alert_count`, for each window."""
        low = alert_count / _SLOPE_SPAN
        high = min(alert_count * _SLOPE_SPAN, self.get_max_count(snooze))
        low_caught, high_caught = (
            self.match_count(count, snooze).catch_probabilities.sum(axis=1) for count in (low, high)
        )
        return np.asarray((high_caught - low_caught) / (high - low))


def compare_at_equal_burden(
    encounters: Encounters, spec: AlertSpec
) -> Iterator[tuple[MatchedThreshold, list[Estimate]]]:
    """Compare each other score with the first that has thresholds, at each of its rules."""
    reference = next(series for series in encounters.series if spec.thresholds[series.name])
    others = (series for series in encounters.series if series is not reference)
    for curve in (_BurdenCurve(encounters, series, spec) for series in others):
        for threshold in spec.thresholds[reference.name]:
            for snooze in spec.snoozes:
                yield _compare_rule(curve, reference, threshold, snooze)


def _compare_rule(
    curve: _BurdenCurve, reference: ScoreSeries, threshold: float, snooze: float
) -> tuple[MatchedThreshold, list[Estimate]]:
    encounters, series, spec = curve.encounters, curve.series, curve.spec
    replay = _replay_threshold(
        encounters, reference, reference.convert_scale(threshold), snooze, spec
    )
    alert_count = int(replay.alert_counts.sum())
    template = replace(
        build_template_row(encounters, series),
        measure="matched_sensitivity",
        threshold=threshold,
        snooze=snooze,
    )
    rows = [replace(template, horizon=window) for window in spec.windows]
    if not 0 < alert_count <= curve.get_max_count(snooze):
        reason = "no threshold fires so many alerts" if alert_count else "no alert fired"
        rows = [build_difference_row(row, reference.name, reason, spec.settings) for row in rows]
        return MatchedThreshold(series.name, threshold, snooze, ()), rows
    mixture = curve.match_count(alert_count, snooze)
    extra_catches = mixture.catch_probabilities - replay.is_caught
    extra_alerts = mixture.alert_counts - replay.alert_counts
    slopes = curve.estimate_slopes(alert_count, snooze)
    for index, row in enumerate(rows):
        interval = _estimate_difference(
            encounters, extra_catches[index], slopes[index] * extra_alerts, spec
        )
        cuts = count_events(*(member.is_caught[index] for member in (replay, *mixture.replays)))
        settings = limit_degrees_of_freedom(spec.settings, encounters.event_cluster_count)
        rows[index] = build_difference_row(
            replace(row, cuts=cuts), reference.name, interval, settings
        )
    bracket = tuple(series.convert_scale(t) for t in mixture.thresholds if math.isfinite(t))
    return MatchedThreshold(series.name, threshold, snooze, bracket), rows


def _estimate_difference(
    encounters: Encounters, extra_catches: FloatArray, burden_effects: FloatArray, spec: AlertSpec
) -> Interval | str:
    """Return the mean of `extra_catches` over the events.

    `burden_effects` is each encounter's influence on the events caught through the matched
    threshold, which is itself estimated. One discordant event is added to the variance, since
    there may be none by chance.
    """
    difference, event_count = float(extra_catches.mean()), extra_catches.size
    influence = -burden_effects
    influence[encounters.event_indices] += extra_catches - difference
    totals = np.bincount(encounters.clusters, influence)
    se = math.sqrt(float(np.square(totals).sum()) + 1) / event_count
    settings = limit_degrees_of_freedom(spec.settings, encounters.event_cluster_count)
    interval = compute_wald_interval(difference, se, settings, "paired influence functions")
    return interval.clip_to(DIFFERENCE_BOUNDS)
