"""Ratios and tests of risk groups with sandwich variances, for clustered or weighted samples."""

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.metrics.group_ratios import RatioOrReason, compute_ratio_interval
from prognoval.metrics.group_tests import HypothesisTest, compute_group_score_tests
from prognoval.samples.partitions import tabulate_groups
from prognoval.samples.ranked_sample import RankedSample, cache_per_sample
from prognoval.stats.cox import CoxModel
from prognoval.stats.intervals import IntervalSettings


def estimate_sandwich_ratios(
    sample: RankedSample, settings: IntervalSettings
) -> list[RatioOrReason]:
    """Return the ratio of each risk group after the first, against the first."""
    try:
        effects, covariance = _estimate_log_ratios(sample)
    except NotEstimableError as error:
        return [str(error)] * (len(sample.parameters.group_edges) - 2)
    pairs = zip(effects, covariance.diagonal(), strict=True)
    return [compute_ratio_interval(effect, variance, settings) for effect, variance in pairs]


def compute_sandwich_tests(sample: RankedSample) -> tuple[HypothesisTest, HypothesisTest]:
    """Return Wald tests of any difference between the log ratios, and of a trend in them."""
    name = "Robust Wald"
    try:
        effects, covariance = _estimate_log_ratios(sample)
    except NotEstimableError:
        return HypothesisTest(f"{name} test", None), HypothesisTest(f"{name} test for trend", None)
    # Multiplying the effects by their precision gives scores whose covariance is that precision.
    precision = np.linalg.pinv(covariance, hermitian=True)
    return compute_group_score_tests(
        name, np.append(0, precision @ effects), np.pad(precision, (1, 0))
    )


@cache_per_sample
def _estimate_log_ratios(sample: RankedSample) -> tuple[FloatArray, FloatArray]:
    sample = sample.risk_set_sample
    edges, tables = sample.parameters.group_edges, tabulate_groups(sample)
    if len(tables) < 2 or not all(table.event_count for table in tables):
        raise NotEstimableError("a group has no events")
    group = np.repeat(np.arange(len(tables)), np.diff(edges))
    if sample.time_grid.is_time_to_event:
        design = (group == np.arange(1, len(tables))[:, None]).astype(np.float64)
        fitted_sample = sample.complete_cases if sample.censoring else sample
        model = CoxModel.from_time_index(
            design,
            fitted_sample.time_index,
            fitted_sample.time_grid.is_case,
            fitted_sample.unweighted_counts,
            fitted_sample.entry_slot,
        )
        fit = model.fit(fitted_sample.counts)
        influences = model.compute_influences(fit, fitted_sample.counts)
        return fit.coefficients, sample.compute_covariance(
            map(sample.compute_influence, influences) if sample.censoring else influences
        )
    risks, sizes = np.array([(table.risk, table.patient_count) for table in tables]).T
    if risks.max() == 1:
        raise NotEstimableError("everybody in a group had the event")
    log_odds_influence = (sample.is_case - risks[group]) / (sizes * risks * (1 - risks))[group]
    contrasts = (
        (group == other).astype(np.float64) - (group == 0) for other in range(1, len(tables))
    )
    log_odds = np.log(risks / (1 - risks))
    return log_odds[1:] - log_odds[0], sample.compute_covariance(
        log_odds_influence * contrast for contrast in contrasts
    )
