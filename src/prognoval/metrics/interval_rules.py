"""Interval rules that several metrics share."""

from collections.abc import Callable

from prognoval.metrics.definition import IntervalRule
from prognoval.samples.event_table import EventTable
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.reweighting import PrevalenceReweighting
from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings

INFLUENCE_METHOD = "influence function"

type IntervalFormula = Callable[[float, float, IntervalSettings, str], Interval]


def make_influence_rule(
    formula: IntervalFormula = intervals.compute_wald_interval, *, depends_on_outcome: bool = True
) -> IntervalRule[RankedSample]:
    """Return a rule that applies `formula` to the standard error from the influence function.

    The interval is widened where the cohort shows no variation.
    """

    def compute_interval(
        sample: RankedSample, estimate: LinearizedEstimate, settings: IntervalSettings
    ) -> Interval:
        se = estimate.compute_se()
        if intervals.is_zero_se(se) or (depends_on_outcome and sample.event_table.risk in (0, 1)):
            wald_interval = intervals.compute_wald_interval(
                estimate.value, se, settings, INFLUENCE_METHOD
            )
            return intervals.widen_for_zero_count(
                wald_interval, sample.effective_sample_size, 1, settings
            )
        return formula(estimate.value, se, settings, INFLUENCE_METHOD)

    return compute_interval


def compute_proportion_interval(
    proportion: float,
    se: float,
    compute_effective_size: Callable[[], float],
    is_binomial: bool,
    settings: IntervalSettings,
) -> Interval:
    """Return Wilson's interval, on the size of a binomial sample that would have the same `se`."""
    size = (
        compute_effective_size()
        if proportion in (0, 1) or intervals.is_zero_se(se)
        else proportion * (1 - proportion) / se**2
    )
    method = "Wilson" if is_binomial else "Wilson, effective sample size"
    return intervals.compute_wilson_interval(proportion, size, settings, method)


def compute_risk_interval(table: EventTable, settings: IntervalSettings) -> Interval:
    """Return the interval of the observed risk in `table`."""
    is_binomial = not (table.time_grid.has_censoring or table.sum_by_unit)
    return compute_proportion_interval(
        table.risk, table.risk_se, table.compute_effective_size, is_binomial, settings
    )


def compute_cohort_risk_interval(sample: RankedSample, settings: IntervalSettings) -> Interval:
    """Return the interval of the observed risk in `sample`. An assumed prevalence has no error."""
    risk = sample.event_table.risk
    if sample.sampling and isinstance(sample.sampling.reweighting, PrevalenceReweighting):
        return Interval(risk, 0.0, risk, risk, "assumed with --prevalence", is_at_boundary=True)
    return compute_risk_interval(sample.event_table, settings)


def compute_concordance_interval(
    estimate: LinearizedEstimate,
    case_count: float,
    control_count: float,
    settings: IntervalSettings,
    method: str,
) -> Interval:
    """Return the interval of a proportion of concordant pairs."""
    se = estimate.compute_se()
    if intervals.is_zero_se(se) or not 0 < estimate.value < 1:
        return intervals.compute_auc_score_interval(
            estimate.value, case_count, control_count, settings
        )
    if min(case_count, control_count) < 2:
        # The variance within a class cannot be estimated from one patient.
        score_interval = intervals.compute_auc_score_interval(
            estimate.value, case_count, control_count, settings
        )
        return Interval(
            estimate.value,
            se,
            score_interval.lower,
            score_interval.upper,
            score_interval.method,
            is_at_boundary=True,
        )
    return intervals.compute_logit_interval(estimate.value, se, settings, method)
