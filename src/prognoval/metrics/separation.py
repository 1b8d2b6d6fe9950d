"""Altman and Royston's separation between the worst and the best risk group."""

import math
from dataclasses import replace
from functools import partial

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.metrics.definition import BootstrapRule, Metric, MetricFamily, MetricRequirement
from prognoval.metrics.interval_rules import compute_risk_interval, make_influence_rule
from prognoval.samples.event_table import EventTable
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.partitions import get_extreme_groups
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats import intervals
from prognoval.stats.intervals import (
    DIFFERENCE_BOUNDS,
    UNBOUNDED,
    UNIT_BOUNDS,
    Interval,
    IntervalSettings,
)


def p_worst(sample: RankedSample) -> LinearizedEstimate:
    """Return the observed risk in the group with the worst predicted prognosis."""
    groups = get_extreme_groups(sample)
    return groups.estimate_observed_risk(groups.high)


def p_best(sample: RankedSample) -> LinearizedEstimate:
    """Return the observed risk in the group with the best predicted prognosis."""
    groups = get_extreme_groups(sample)
    return groups.estimate_observed_risk(groups.low)


def psep(sample: RankedSample) -> LinearizedEstimate:
    """Return `p_worst` minus `p_best`."""
    groups = get_extreme_groups(sample)
    return groups.estimate_observed_risk(groups.high) - groups.estimate_observed_risk(groups.low)


def psep_reciprocal(sample: RankedSample) -> LinearizedEstimate:
    """Return 1 / PSEP."""
    separation = psep(sample)
    if not separation.value:
        raise NotEstimableError("PSEP is 0")
    return separation.apply_delta_method(1 / separation.value, -1 / separation.value**2)


def predicted_psep(sample: RankedSample) -> LinearizedEstimate:
    """Return the mean predicted risk in the worst group minus that in the best."""
    get_extreme_groups(sample)
    sample.check_population()
    edges, risk = sample.parameters.group_edges, sample.ranking.values
    separation = sample.estimate_mean(risk, *edges[-2:]) - sample.estimate_mean(risk, *edges[:2])
    return separation.apply_bessel_correction(sample.patient_count)


def compute_separation_interval(
    worst: EventTable, best: EventTable, settings: IntervalSettings
) -> Interval:
    """Return the interval of the observed risk in `worst` minus that in `best`."""
    risk_intervals = compute_risk_interval(worst, settings), compute_risk_interval(best, settings)
    newcombe_interval = intervals.compute_difference_interval(
        *risk_intervals, "Newcombe", worst.compute_risk_correlation(best)
    )
    if settings.use_published and not intervals.is_zero_se(newcombe_interval.se):
        interval = intervals.compute_wald_interval(
            newcombe_interval.estimate, newcombe_interval.se, settings, "Wald"
        )
        return replace(interval, traits=("published_wald",))
    return newcombe_interval


def _compute_psep_interval(
    sample: RankedSample, _: LinearizedEstimate, settings: IntervalSettings
) -> Interval:
    groups = get_extreme_groups(sample)
    return compute_separation_interval(groups.high, groups.low, settings).clip_to(DIFFERENCE_BOUNDS)


def invert_interval(interval: Interval) -> Interval:
    """Return the interval of the reciprocal, which is open on one side if `interval` includes 0."""
    reciprocal = replace(
        interval, estimate=1 / interval.estimate, se=interval.se / interval.estimate**2
    )
    if interval.lower > 0 or interval.upper < 0:
        return replace(reciprocal, lower=1 / interval.upper, upper=1 / interval.lower)
    lower, upper = (
        (1 / interval.upper, math.inf) if interval.estimate > 0 else (-math.inf, 1 / interval.lower)
    )
    note = "The interval of PSEP includes 0, so that of its reciprocal has no end."
    return replace(reciprocal, lower=lower, upper=upper, note=note)


def _compute_reciprocal_bootstrap_interval(
    sample: RankedSample, _: LinearizedEstimate, draws: FloatArray, settings: IntervalSettings
) -> Interval:
    return invert_interval(
        intervals.compute_percentile_interval(psep(sample).value, draws, settings)
    )


def _compute_worst_interval(
    sample: RankedSample, _: LinearizedEstimate, settings: IntervalSettings
) -> Interval:
    return compute_risk_interval(get_extreme_groups(sample).high, settings)


def _compute_best_interval(
    sample: RankedSample, _: LinearizedEstimate, settings: IntervalSettings
) -> Interval:
    return compute_risk_interval(get_extreme_groups(sample).low, settings)


_define_metric = partial(
    Metric[RankedSample],
    section="groups",
    is_valid_with_few_events=True,
    bounds=UNIT_BOUNDS,
    requirements=(MetricRequirement.HORIZON,),
)
METRICS = (
    _define_metric(
        name="p_worst",
        label="Risk in the worst group",
        short_name="risk in the worst group",
        interpretation="The observed risk where the predicted prognosis was worst (p_worst).",
        family=MetricFamily.PROPORTION,
        estimate=p_worst,
        compute_interval=_compute_worst_interval,
        is_percentage=True,
    ),
    _define_metric(
        name="p_best",
        label="Risk in the best group",
        short_name="risk in the best group",
        interpretation="The observed risk where the predicted prognosis was best (p_best).",
        family=MetricFamily.PROPORTION,
        estimate=p_best,
        compute_interval=_compute_best_interval,
        is_percentage=True,
    ),
    _define_metric(
        name="psep",
        label="Separation (PSEP)",
        long_name="the difference in risk between the worst and best groups (PSEP)",
        short_name="PSEP",
        interpretation="Risk in the worst group less risk in the best. 0 is no separation.",
        estimate=psep,
        compute_interval=_compute_psep_interval,
        bounds=DIFFERENCE_BOUNDS,
        better_direction="higher",
        is_headline=True,
    ),
    _define_metric(
        name="predicted_psep",
        label="Predicted separation",
        short_name="predicted PSEP",
        interpretation=(
            "The same difference in predicted risk. A smaller PSEP is a sign of overoptimism."
        ),
        estimate=predicted_psep,
        compute_interval=make_influence_rule(depends_on_outcome=False),
        uses_censoring_weights=False,
        requirements=(MetricRequirement.PROBABILITY,),
    ),
    _define_metric(
        name="psep_reciprocal",
        label="1 / PSEP",
        short_name="1 / PSEP",
        interpretation=(
            "So many patients of the worst group have one more event than as many of the best."
        ),
        estimate=psep_reciprocal,
        compute_interval=lambda sample, estimate, settings: invert_interval(
            _compute_psep_interval(sample, estimate, settings)
        ),
        bootstrap_rule=BootstrapRule(
            lambda sample: psep(sample).value, _compute_reciprocal_bootstrap_interval
        ),
        bounds=UNBOUNDED,
        unpoolable_reason=(
            "it is unbounded where PSEP nears 0, so take the reciprocal of the pooled PSEP"
        ),
        is_comparable=False,
    ),
)
