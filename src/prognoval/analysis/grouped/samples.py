"""Converts a cohort of counts to a ranked sample with two weighted rows for each group."""

from dataclasses import replace

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import GroupedCohort, Prediction
from prognoval.core.outcome import EventOutcome
from prognoval.samples.ranked_sample import MetricParameters, RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.time_grid import build_time_grid


def create_rank_sample(cohort: GroupedCohort) -> RankedSample:
    """Return the sample whose prediction is the rank of each group."""
    ranks = np.arange(1.0, len(cohort.groups) + 1).repeat(2)
    return _create_sample(cohort, Prediction(cohort.name, "class", ranks, classes=cohort.groups))


def create_risk_sample(
    cohort: GroupedCohort,
    predicted: FloatArray,
    parameters: MetricParameters,
    *,
    keep_ranks: bool = False,
) -> RankedSample:
    """Return the sample whose prediction is `predicted`.

    `keep_ranks` preserves the groups' order, for group metrics, which need no sorted risks.
    """
    sample = _create_sample(
        cohort, Prediction(cohort.name, "risk", predicted.repeat(2)), keep_ranks
    )
    return replace(sample, parameters=parameters)


def _create_sample(
    cohort: GroupedCohort, prediction: Prediction, keep_ranks: bool = True
) -> RankedSample:
    counts = np.column_stack([cohort.events, cohort.patients - cohort.events]).ravel()
    outcome = EventOutcome(np.tile(np.array([1, 0], np.int8), len(cohort.groups)))
    # Stable, so that groups with one predicted risk stay in the order of their ranks.
    order = np.arange(counts.size) if keep_ranks else np.argsort(prediction.values, kind="stable")
    ranking = Ranking(prediction, order, prediction.values[order])
    return RankedSample.from_ranking(
        ranking, *build_time_grid(outcome, None), counts.astype(np.float64)
    )
