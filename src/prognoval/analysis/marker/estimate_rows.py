"""Converts the log ratios and tests of a marker's regression to result rows."""

import math
from dataclasses import replace

import numpy as np

from prognoval.analysis.evaluation.estimate_rows import build_estimate_row
from prognoval.core.estimate import Estimate
from prognoval.core.outcome import EventOutcome
from prognoval.stats import intervals
from prognoval.stats.chi_square import ChiSquareTest
from prognoval.stats.intervals import Interval, IntervalSettings

_MAX_LOG_RATIO = 700


def build_fit_row(outcome: EventOutcome, model: str) -> Estimate:
    """Return the template row for the results of a fit, which uses all follow-up."""
    event_count = int(np.count_nonzero(outcome.status == 1))
    return Estimate(measure="", model=model, n=outcome.status.size, events=event_count)


def build_ratio_row(
    template: Estimate, log_ratio: Interval | str, settings: IntervalSettings
) -> Estimate:
    """Return `template` with the ratio, its interval and its P value, or with a reason."""
    if isinstance(log_ratio, str):
        return build_estimate_row(template, log_ratio)
    if max(-log_ratio.lower, log_ratio.upper) > _MAX_LOG_RATIO:
        reason = "it is too large or small to hold, so change the marker's unit"
        return build_estimate_row(template, reason)
    estimate = math.exp(log_ratio.estimate)
    se, p_value = estimate * log_ratio.se, intervals.compute_p_value(log_ratio, settings)
    ratio = intervals.compute_log_interval(estimate, se, settings, log_ratio.method)
    return replace(build_estimate_row(template, ratio), p_value=p_value)


def build_chi_square_row(template: Estimate, test: ChiSquareTest) -> Estimate:
    """Return `template` with the statistic and P value of `test`, or with a reason."""
    if not test.df:
        return build_estimate_row(template, "the term is a sum of the other columns")
    return replace(
        template,
        estimate=float(test.statistic),
        se=0.0,
        p_value=test.p_value,
        method=f"chi-square on {test.df} df",
        note="A test statistic, which has no interval.",
    )
