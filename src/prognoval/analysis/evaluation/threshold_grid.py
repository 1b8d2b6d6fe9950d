"""The consequences of flagging patients at each of a grid of thresholds."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.disclosure import CutCounts
from prognoval.core.errors import NotEstimableError
from prognoval.core.round_numbers import choose_round_edges
from prognoval.metrics.clinical_utility import (
    compute_harm_odds,
    compute_treat_all_benefit,
    estimate_net_benefit,
)
from prognoval.metrics.cut_counts import count_at_thresholds
from prognoval.samples.partitions import ThresholdPartition, partition_at_thresholds
from prognoval.samples.ranked_sample import RankedSample

_MAX_STEPS = 20
_MIN_PATIENTS_PER_STEP = 5
"""Two stops with fewer patients between them could disclose one patient's data."""


def choose_slider_denominator(risk: float | None) -> int:
    """Return a round number of patients among whom at least 20 have the event, at `risk`."""
    return next((size for size in (1_000, 10_000) if size * (risk or 1) >= 20), 100_000)


class ClassificationCounts(TypedDict):
    """Expected true positives, false positives and false negatives, keyed as in a slider stop."""

    caught: float
    needless: float
    missed: float


@dataclass(frozen=True)
class ThresholdOutcome:
    """The expected results of flagging at one threshold, per `denominator` of its grid."""

    threshold: float
    """On the ranked scale."""
    counts: ClassificationCounts
    net_benefit: float | None
    treat_all_benefit: float | None
    cut_counts: CutCounts


@dataclass(frozen=True, eq=False)
class ThresholdGrid:
    """One target's results at ascending thresholds, among `denominator` patients."""

    target: EvaluationTarget
    denominator: int
    outcomes: tuple[ThresholdOutcome, ...]


def compute_threshold_grid(target: EvaluationTarget) -> ThresholdGrid | None:
    """Return the grid of `target`, or None unless it has thresholds with an estimable PPV."""
    sample = target.sample
    if not (sample.parameters.thresholds and target.has_metric("ppv")):
        return None
    denominator, outcomes = choose_slider_denominator(sample.event_table.risk), []
    for partition in partition_at_thresholds(sample, list_slider_thresholds(sample)):
        with suppress(NotEstimableError):
            outcomes.append(_estimate_outcome(target, partition, denominator))
    return ThresholdGrid(target, denominator, tuple(outcomes)) if outcomes else None


def _estimate_outcome(
    target: EvaluationTarget, partition: ThresholdPartition, denominator: int
) -> ThresholdOutcome:
    net_benefit = treat_all_benefit = None
    if target.has_metric("net_benefit"):
        odds = compute_harm_odds(partition)
        net_benefit = denominator * estimate_net_benefit(partition, odds).value
        treat_all_benefit = denominator * compute_treat_all_benefit(partition.sample, odds)
    risks = (band.risk if band.patient_count else 0.0 for band in (partition.high, partition.low))
    flagged_proportion = partition.estimate_proportion_flagged().value
    counts = compute_classification_counts(denominator, flagged_proportion, *risks)
    (cut_counts,) = count_at_thresholds(partition.sample, [partition.threshold])
    return ThresholdOutcome(partition.threshold, counts, net_benefit, treat_all_benefit, cut_counts)


def compute_classification_counts(
    patient_count: int, flagged_proportion: float, risk_if_flagged: float, risk_if_unflagged: float
) -> ClassificationCounts:
    """Return the expected counts among `patient_count` patients."""
    return {
        "caught": patient_count * flagged_proportion * risk_if_flagged,
        "needless": patient_count * flagged_proportion * (1 - risk_if_flagged),
        "missed": patient_count * (1 - flagged_proportion) * risk_if_unflagged,
    }


def list_slider_thresholds(sample: RankedSample) -> list[float]:
    """Return the thresholds of `sample`, and round ones wherever enough patients lie between."""
    ranking, thresholds = sample.ranking, list(sample.parameters.thresholds)
    if ranking.prediction.kind == "class":
        return [float(position) for position in range(2, len(ranking.prediction.classes) + 1)]
    low, high = sample.compute_quantiles([0.01, 0.995])
    imputation_count = sample.sampling.imputation_count if sample.sampling else 1
    used_positions = [0, ranking.values.size, *map(ranking.find_first_at_least, thresholds)]
    for edge in choose_round_edges(low, high, _MAX_STEPS).tolist():
        position = ranking.find_first_at_least(edge)
        is_allowed = ranking.prediction.kind != "risk" or 0 < edge < 1
        if (
            is_allowed
            and np.abs(np.subtract(used_positions, position)).min()
            >= _MIN_PATIENTS_PER_STEP * imputation_count
        ):
            thresholds.append(edge)
            used_positions.append(position)
    return sorted(thresholds)
