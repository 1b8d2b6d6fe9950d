"""The estimates of one score over the grid of thresholds, windows and snoozes.

Each row's `cuts` hold the counts of encounters that its value implies, for suppression.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prognoval.analysis.alerts.binary_samples import (
    build_encounter_sample,
    estimate_encounter_metrics,
    estimate_window_metrics,
)
from prognoval.analysis.alerts.encounters import MS_PER_HOUR, NEVER, Encounters, ScoreSeries
from prognoval.analysis.alerts.ratios import (
    ClusteredRatio,
    Counts,
    estimate_proportion,
    estimate_quantile,
    estimate_rate,
    invert_proportion,
)
from prognoval.analysis.alerts.replay import AlertReplay, replay_series
from prognoval.analysis.alerts.spec import AlertSpec
from prognoval.analysis.evaluation.estimate_rows import build_estimate_row
from prognoval.core.arrays import BoolArray, Int64Array
from prognoval.core.disclosure import CutCounts
from prognoval.core.estimate import Estimate
from prognoval.metrics.alert_measures import NUMBER_NEEDED
from prognoval.stats.intervals import Interval

WINDOW_PROPORTIONS = ("sensitivity", "specificity", "ppv", "npv")
_ENCOUNTER_METRICS = ("auc", "sensitivity", "specificity", "ppv")
_LEAD_TIME_QUANTILES = frozendict(lead_time=0.5, lead_time_q1=0.25, lead_time_q3=0.75)
_NO_EVENTS = "there are no events"


def count_events(*masks: BoolArray) -> tuple[CutCounts, ...]:
    """Return the number of events in each of `masks`, as the `cuts` of a row."""
    counts = (float(np.count_nonzero(mask)) for mask in masks)
    return tuple(CutCounts(count, count, 0.0) for count in counts)


def build_template_row(encounters: Encounters, series: ScoreSeries) -> Estimate:
    """Return a row with the score's name, and the numbers of encounters and events."""
    return Estimate(
        measure="", model=series.name, n=encounters.size, events=encounters.event_indices.size
    )


def estimate_event_rate(encounters: Encounters, spec: AlertSpec) -> Estimate:
    """Return the number of first events per 100 patient-days at risk."""
    ratio = ClusteredRatio.from_rows(
        encounters.onsets != NEVER, encounters.days_at_risk / 100, encounters.clusters
    )
    row = Estimate(
        measure="events_per_100_days", n=encounters.size, events=encounters.event_indices.size
    )
    return build_estimate_row(row, estimate_rate(ratio, spec.settings))


def estimate_performance(
    encounters: Encounters, series: ScoreSeries, spec: AlertSpec
) -> list[Estimate]:
    """Return every estimate of `series` in `encounters`."""
    template = build_template_row(encounters, series)
    thresholds = sorted(map(series.convert_scale, spec.thresholds[series.name]))
    all_scores = replay_series(encounters, series, 0, spec.windows)
    rows: list[Estimate] = []
    flagged_cuts: dict[float | None, tuple[CutCounts, ...]] = {None: ()}
    window_cuts: dict[tuple[float, float | None], tuple[CutCounts, ...]] = {}
    flagged = series
    for threshold in thresholds:
        # Each threshold filters the rows of the one below it, so high thresholds cost little.
        flagged = flagged.select_rows(flagged.values >= threshold)
        row = replace(template, threshold=series.convert_scale(threshold))
        evaluation = _ThresholdEvaluation(encounters, flagged, all_scores, spec, row)
        rows += evaluation.iterate_rows()
        flagged_cuts[threshold] = (*count_events(evaluation.is_alerted), evaluation.control_cut)
        for index, window in enumerate(spec.windows):
            window_cuts[window, threshold] = evaluation.get_window_cuts(index)

    def build_row(name: str, threshold: float | None, interval: Interval | str) -> Estimate:
        user_threshold = None if threshold is None else series.convert_scale(threshold)
        return build_estimate_row(
            replace(template, measure=name, threshold=user_threshold), interval
        )

    sample = build_encounter_sample(encounters, series, thresholds)
    intervals = estimate_encounter_metrics(sample, _ENCOUNTER_METRICS, spec.settings)
    for key, interval in intervals.items():
        cuts = flagged_cuts[key.threshold]
        cuts = {"sensitivity": cuts[:1], "specificity": cuts[1:]}.get(key.name, cuts)
        row = build_row(f"encounter_{key.name}", key.threshold, interval)
        rows.append(replace(row, cuts=cuts))
    for window, case_counts in zip(spec.windows, all_scores.true_counts, strict=True):
        window_cuts[window, None] = count_events(case_counts > 0)
    for window, intervals in estimate_window_metrics(
        encounters, series, all_scores, thresholds, spec
    ):
        for key, interval in intervals.items():
            cuts = window_cuts.get((window, key.threshold), ())
            rows.append(replace(build_row(*key, interval), horizon=window, cuts=cuts))
    return rows


@dataclass(frozen=True, eq=False)
class _ThresholdEvaluation:
    """The measures at one threshold. `flagged` holds the scores at or above it."""

    encounters: Encounters
    flagged: ScoreSeries
    all_scores: AlertReplay
    spec: AlertSpec
    template: Estimate

    @cached_property
    def unsnoozed(self) -> AlertReplay:
        return replay_series(self.encounters, self.flagged, 0, self.spec.windows)

    @cached_property
    def first_alerts(self) -> Int64Array:
        """The time of each event's first alert, which no snooze can suppress, or `NEVER`."""
        return self.flagged.find_first_times()[self.encounters.event_indices]

    @cached_property
    def is_alerted(self) -> BoolArray:
        is_alerted: BoolArray = self.first_alerts != NEVER
        return is_alerted

    @cached_property
    def control_cut(self) -> CutCounts:
        """The number of encounters with an alert and no event."""
        count = float(np.count_nonzero(self.flagged.row_counts) - self.is_alerted.sum())
        return CutCounts(count, 0.0, count)

    def get_window_cuts(self, index: int) -> tuple[CutCounts, ...]:
        return *count_events(self.unsnoozed.is_caught[index]), self.control_cut

    def iterate_rows(self) -> Iterator[Estimate]:
        timing_rows = list(self._iterate_timing_rows())
        for snooze in self.spec.snoozes:
            replay = (
                replay_series(self.encounters, self.flagged, snooze, self.spec.windows)
                if snooze
                else self.unsnoozed
            )
            yield replace(self._build_burden_row(replay), snooze=snooze)
            for index, window in enumerate(self.spec.windows):
                for row in self._iterate_alert_rows(replay, index):
                    yield replace(row, horizon=window, snooze=snooze)
            yield from (replace(row, snooze=snooze) for row in timing_rows)
        for index, window in enumerate(self.spec.windows):
            yield from (replace(row, horizon=window) for row in self._iterate_window_rows(index))

    def _build_row(
        self, name: str, interval: Interval | str, cuts: tuple[CutCounts, ...]
    ) -> Estimate:
        return build_estimate_row(replace(self.template, measure=name, cuts=cuts), interval)

    def _estimate_event_proportion(self, is_counted: BoolArray) -> Interval | str:
        clusters = self.encounters.event_clusters
        ratio = ClusteredRatio.from_rows(is_counted, np.ones(clusters.size), clusters)
        return estimate_proportion(ratio, self.spec.settings, _NO_EVENTS)

    def _estimate_score_proportion(
        self,
        numerators: Counts,
        denominators: Counts,
        empty_reason: str,
        max_cluster_count: int | None = None,
    ) -> Interval | str:
        encounters = self.encounters
        ratio = ClusteredRatio.from_rows(numerators, denominators, encounters.clusters)
        if max_cluster_count is None:
            max_cluster_count = encounters.event_cluster_count
        return estimate_proportion(ratio, self.spec.settings, empty_reason, max_cluster_count)

    def _build_burden_row(self, replay: AlertReplay) -> Estimate:
        encounters = self.encounters
        ratio = ClusteredRatio.from_rows(
            replay.alert_counts, encounters.days_at_risk / 100, encounters.clusters
        )
        # With no false alert, the burden is that of the events alone.
        cuts = (*count_events(self.is_alerted & (not self.control_cut.controls)), self.control_cut)
        interval = estimate_rate(ratio, self.spec.settings)
        return self._build_row("alerts_per_100_days", interval, cuts)

    def _iterate_alert_rows(self, replay: AlertReplay, index: int) -> Iterator[Estimate]:
        is_caught, is_reached = replay.is_caught[index], self.unsnoozed.is_caught[index]
        is_alerted = self.is_alerted
        for name, is_counted, cuts in (
            ("event_sensitivity", is_caught, count_events(is_caught)),
            ("missed_too_early", is_alerted & ~is_reached, count_events(is_alerted, is_reached)),
            ("missed_snoozed", is_reached & ~is_caught, count_events(is_reached, is_caught)),
            ("missed_never", ~is_alerted, count_events(is_alerted)),
        ):
            yield self._build_row(name, self._estimate_event_proportion(is_counted), cuts)
        ppv = self._estimate_score_proportion(
            replay.true_counts[index], replay.uncensored_counts[index], "no alert fired"
        )
        cuts = (*count_events(is_caught), self.control_cut)
        yield self._build_row("alert_ppv", ppv, cuts)
        yield self._build_row(NUMBER_NEEDED, invert_proportion(ppv), cuts)

    def _iterate_timing_rows(self) -> Iterator[Estimate]:
        encounters, is_alerted = self.encounters, self.is_alerted
        events, clusters = encounters.event_indices, encounters.event_clusters
        lead_times = (encounters.onsets[events] - self.first_alerts)[is_alerted] / MS_PER_HOUR
        for name, probability in _LEAD_TIME_QUANTILES.items():
            interval = estimate_quantile(
                lead_times, clusters[is_alerted], probability, self.spec.settings
            )
            yield self._build_row(name, interval, count_events(is_alerted))
        if encounters.action_times is not None:
            action_times = encounters.action_times[events]
            has_action = action_times != NEVER
            is_first = has_action & (self.first_alerts < action_times)
            ratio = ClusteredRatio.from_rows(is_first, has_action, clusters)
            reason = "no event has a time of action"
            interval = estimate_proportion(ratio, self.spec.settings, reason)
            cuts = count_events(has_action, is_first)
            yield self._build_row("alert_before_action", interval, cuts)

    def _iterate_window_rows(self, index: int) -> Iterator[Estimate]:
        """Yield the proportions over scores, from each encounter's two-by-two table."""
        cases, scores = self.all_scores.true_counts[index], self.all_scores.uncensored_counts[index]
        true_positives = self.unsnoozed.true_counts[index]
        positives = self.unsnoozed.uncensored_counts[index]
        true_negatives = scores - cases - (positives - true_positives)
        fractions = (
            (true_positives, cases, "no score is within the window of an event"),
            (true_negatives, scores - cases, "every score is within the window of an event"),
            (true_positives, positives, "no score reaches the threshold"),
            (true_negatives, scores - positives, "every score reaches the threshold"),
        )
        cuts = self.get_window_cuts(index)
        # The variance of specificity comes from the patients in the rarer of its two cells.
        specificity_cluster_count = min(
            self.encounters.count_patients(positives > true_positives),
            self.encounters.count_patients(true_negatives > 0),
        )
        for name, fraction in zip(WINDOW_PROPORTIONS, fractions, strict=True):
            max_cluster_count = specificity_cluster_count if name == "specificity" else None
            interval = self._estimate_score_proportion(*fraction, max_cluster_count)
            yield self._build_row(name, interval, cuts)
