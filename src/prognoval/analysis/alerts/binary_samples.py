"""Applies the registered metrics to encounters, and to scores within a window."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from prognoval.analysis.alerts.encounters import NEVER, Encounters, ScoreSeries, to_milliseconds
from prognoval.analysis.alerts.ratios import limit_degrees_of_freedom
from prognoval.analysis.alerts.replay import AlertReplay
from prognoval.analysis.alerts.spec import AlertSpec
from prognoval.core.arrays import BoolArray, FloatArray, Int8Array, Int32Array, Int64Array
from prognoval.core.cohort import Prediction, PredictionKind
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import EventOutcome
from prognoval.core.study_design import StudyDesign
from prognoval.metrics.evaluator import MetricEvaluator, MetricKey
from prognoval.metrics.few_events import widen_for_event_count
from prognoval.samples.ranked_sample import MetricParameters, RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.sampling import SamplingDesign
from prognoval.samples.time_grid import build_time_grid
from prognoval.stats.intervals import Interval, IntervalSettings

type MetricIntervals = dict[MetricKey, Interval | str]


def _build_sample(
    ranking: Ranking, is_case: BoolArray, clusters: Int32Array | None, thresholds: Sequence[float]
) -> RankedSample:
    time_grid, time_index = build_time_grid(EventOutcome(is_case.view(np.int8)), None)
    sample = RankedSample.from_ranking(ranking, time_grid, time_index)
    sampling = SamplingDesign.from_design(StudyDesign(cluster=clusters), is_case.size)
    return replace(sample, parameters=MetricParameters(tuple(thresholds))).with_sampling(sampling)


def build_encounter_sample(
    encounters: Encounters, series: ScoreSeries, thresholds: Sequence[float]
) -> RankedSample:
    """Return the encounters ranked by their highest score."""
    ranking = Ranking.from_prediction(Prediction(series.name, "score", series.find_maxima()))
    clusters = None if encounters.cluster_count == encounters.size else encounters.clusters
    return _build_sample(ranking, encounters.onsets != NEVER, clusters, thresholds)


def estimate_encounter_metrics(
    sample: RankedSample, names: tuple[str, ...], settings: IntervalSettings
) -> MetricIntervals:
    """Return the metrics `names` of `sample`, as `validate` estimates them."""
    evaluator = MetricEvaluator(names)
    intervals = evaluator.compute_intervals(sample, settings)
    keys = evaluator.list_keys(sample.parameters.thresholds)
    reasons = evaluator.compute_values(sample) if len(intervals) < len(keys) else {}
    return {key: intervals.get(key) or str(reasons[key]) for key in keys}


def estimate_window_metrics(
    encounters: Encounters,
    series: ScoreSeries,
    all_scores: AlertReplay,
    thresholds: Sequence[float],
    spec: AlertSpec,
) -> Iterator[tuple[float, MetricIntervals]]:
    """Yield each window of `spec` with its metrics over the scores of `series`.

    Small-sample corrections count the patients with a case or a control in `all_scores`, whichever
    are fewer. An event with no score in the window contributes no case.
    """
    evaluator, windows = MetricEvaluator(("auc", *spec.metric_names)), spec.windows
    lengths = np.array([*map(to_milliseconds, windows)])
    values, clusters, min_case_index, uncensored_count = _sort_scores(encounters, series, lengths)
    kind: PredictionKind = "risk" if series.is_risk else "score"
    for index, window in enumerate(windows):
        is_uncensored = uncensored_count > index
        if not is_uncensored.any():
            reason = "no score has its whole window within the extract"
            yield window, dict.fromkeys(evaluator.list_keys(tuple(thresholds)), reason)
            continue
        rows = slice(None) if is_uncensored.all() else is_uncensored
        prediction = Prediction(series.name, kind, values[rows])
        ranking = Ranking(prediction, np.arange(prediction.values.size), prediction.values)
        sample = _build_sample(ranking, min_case_index[rows] <= index, clusters[rows], thresholds)
        case_counts = all_scores.true_counts[index]
        patient_count = min(
            encounters.count_patients(case_counts > 0),
            encounters.count_patients(all_scores.uncensored_counts[index] > case_counts),
        )
        yield window, _estimate_metrics(evaluator, sample, patient_count, spec.settings)
        sample.release_caches()
        del sample, ranking


def _sort_scores(
    encounters: Encounters, series: ScoreSeries, lengths: Int64Array
) -> tuple[FloatArray, Int32Array, Int8Array, Int8Array]:
    """Return the scores in ascending order, so that every window reads memory in sequence.

    With the values come each score's patient, the index of the first of `lengths` in which it is
    a case, and the number of `lengths` that end within the extract.
    """
    lead_times = np.repeat(encounters.onsets, series.row_counts) - series.times
    min_case_index, uncensored_count = np.zeros((2, lead_times.size), np.int8)
    for length in lengths.tolist():
        min_case_index += lead_times > length
        uncensored_count += series.times <= encounters.extract_end - length
    del lead_times
    order = np.argsort(series.values)
    clusters = np.repeat(encounters.clusters, series.row_counts).take(order)
    return (
        series.values.take(order),
        clusters,
        min_case_index.take(order),
        uncensored_count.take(order),
    )


def _estimate_metrics(
    evaluator: MetricEvaluator,
    sample: RankedSample,
    patient_count: int,
    settings: IntervalSettings,
) -> MetricIntervals:
    settings = limit_degrees_of_freedom(settings, patient_count)
    intervals: MetricIntervals = {}
    for view, threshold, metrics in evaluator.iterate_stages(sample):
        for metric in metrics:
            key = MetricKey(metric.name, threshold)
            try:
                interval = metric.compute_interval(view, metric.estimate(view), settings)
            except NotEstimableError as error:
                intervals[key] = str(error)
                continue
            interval = widen_for_event_count(interval, patient_count, settings)
            intervals[key] = interval.clip_to(metric.bounds)
    return intervals
