"""Net benefit: true positives minus weighted false positives, per patient."""

import math
from dataclasses import replace
from functools import partial

from prognoval.core.errors import NotEstimableError
from prognoval.metrics.definition import IntervalRule, Metric, MetricRequirement
from prognoval.metrics.interval_rules import (
    INFLUENCE_METHOD,
    compute_cohort_risk_interval,
    compute_risk_interval,
)
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.partitions import ThresholdPartition
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats import intervals
from prognoval.stats.intervals import UNBOUNDED, Interval, IntervalSettings


def compute_harm_odds(partition: ThresholdPartition) -> float:
    """Return the harm of a false positive, in units of the benefit of a true positive."""
    is_risk = partition.sample.ranking.prediction.kind == "risk"
    harm_threshold = partition.threshold if is_risk else partition.sample.parameters.harm_threshold
    assert harm_threshold is not None
    return harm_threshold / (1 - harm_threshold)


def _compute_treatment_benefit(risk: LinearizedEstimate, odds: float) -> LinearizedEstimate:
    return risk * (1 + odds) - odds


def estimate_net_benefit(partition: ThresholdPartition, odds: float) -> LinearizedEstimate:
    """Return the net benefit of treating the flagged. A false positive weighs `odds`."""
    benefit = partition.estimate_proportion_flagged()
    if benefit.value:
        benefit *= _compute_treatment_benefit(
            partition.estimate_observed_risk(partition.high), odds
        )
    return benefit.apply_bessel_correction(partition.sample.patient_count)


def net_benefit(partition: ThresholdPartition) -> LinearizedEstimate:
    """Return the net benefit at the harm threshold of `partition`."""
    return estimate_net_benefit(partition, compute_harm_odds(partition))


def compute_treat_all_benefit(sample: RankedSample, odds: float) -> float:
    """Return the net benefit of treating all patients. A false positive weighs `odds`."""
    return _compute_treatment_benefit(sample.estimate_observed_risk(), odds).value


def net_benefit_treat_all(partition: ThresholdPartition) -> LinearizedEstimate:
    """Return the net benefit of treating all patients, at the harm threshold of `partition`."""
    benefit = _compute_treatment_benefit(
        partition.estimate_cohort_risk(), compute_harm_odds(partition)
    )
    return benefit.apply_bessel_correction(partition.sample.patient_count)


def net_benefit_gain(partition: ThresholdPartition) -> LinearizedEstimate:
    """Return the net benefit of the model minus that of treating all patients."""
    return net_benefit(partition) - net_benefit_treat_all(partition)


def standardized_net_benefit(partition: ThresholdPartition) -> LinearizedEstimate:
    """Return the net benefit over the observed risk, which is that of a perfect model."""
    sample = partition.sample
    sample.check_both_outcomes()
    risk = partition.estimate_cohort_risk().apply_bessel_correction(sample.patient_count)
    return net_benefit(partition) / risk


def _compute_standardized_interval(
    partition: ThresholdPartition, estimate: LinearizedEstimate, settings: IntervalSettings
) -> Interval:
    benefit = _make_influence_rule(on_flagged=True)(partition, net_benefit(partition), settings)
    se = estimate.compute_se()
    if benefit.is_at_boundary or intervals.is_zero_se(se) or estimate.value >= 1:
        return benefit.transform_linearly(1 / partition.sample.event_table.risk)
    return intervals.compute_log_interval(
        1 - estimate.value, se, settings, INFLUENCE_METHOD
    ).transform_linearly(-1, 1)


def _make_influence_rule(*, on_flagged: bool) -> IntervalRule[ThresholdPartition]:
    """Return the interval rule of a gain over a default strategy.

    The gain over treating none depends on the flagged patients (`on_flagged`), and the gain over
    treating all on the others.
    """

    def compute_interval(
        partition: ThresholdPartition, estimate: LinearizedEstimate, settings: IntervalSettings
    ) -> Interval:
        wald_interval = intervals.compute_wald_interval(
            estimate.value, estimate.compute_se(), settings, INFLUENCE_METHOD
        )
        patient_count, odds = partition.sample.patient_count, compute_harm_odds(partition)
        if intervals.is_zero_se(wald_interval.se) or partition.sample.event_table.risk in (0, 1):
            return intervals.widen_for_zero_count(
                wald_interval, partition.sample.effective_sample_size, max(odds, 1), settings
            )
        table, sign = (partition.high, 1) if on_flagged else (partition.low, -1)
        try:
            if 0 < table.risk < 1:
                return wald_interval
        except NotEstimableError:
            return wald_interval
        risk = compute_risk_interval(table, settings)
        # The influence function takes a risk of 0 in 4 as known, so its own limits are added.
        derivative = sign * (1 + odds) * table.patient_count / patient_count
        risk_input = (
            risk,
            lambda other_risk: estimate.value + derivative * (other_risk - risk.estimate),
        )
        method = f"{INFLUENCE_METHOD} and Wilson"
        return replace(
            intervals.propagate_uncertainty(wald_interval, [risk_input]),
            method=method,
            is_at_boundary=True,
        )

    return compute_interval


def _compute_treat_all_interval(
    partition: ThresholdPartition, estimate: LinearizedEstimate, settings: IntervalSettings
) -> Interval:
    odds = compute_harm_odds(partition)
    return compute_cohort_risk_interval(partition.sample, settings).transform_linearly(
        1 + odds, -odds
    )


_define_metric = partial(
    Metric[ThresholdPartition],
    section="decisions",
    bounds=(-math.inf, 1.0),
    requirements=(MetricRequirement.HORIZON, MetricRequirement.HARM_THRESHOLD),
    is_per_threshold=True,
    better_direction="higher",
)
METRICS = (
    _define_metric(
        name="net_benefit",
        label="Net benefit",
        long_name="net benefit",
        interpretation=(
            "Events caught for each patient, less the harm of false alarms. Treating nobody gives"
            " 0."
        ),
        estimate=net_benefit,
        compute_interval=_make_influence_rule(on_flagged=True),
    ),
    _define_metric(
        name="standardized_net_benefit",
        label="Standardized net benefit",
        long_name="standardized net benefit",
        interpretation="The net benefit, as a share of that of a perfect model.",
        estimate=standardized_net_benefit,
        compute_interval=_compute_standardized_interval,
        better_direction=None,
        is_default=False,
    ),
    _define_metric(
        name="net_benefit_treat_all",
        label="Treating all",
        short_name="net benefit of treating all",
        interpretation="The net benefit of treating everybody.",
        estimate=net_benefit_treat_all,
        compute_interval=_compute_treat_all_interval,
        is_valid_with_few_events=True,
        depends_on_model=False,
        is_comparable=False,
    ),
    _define_metric(
        name="net_benefit_gain",
        label="Gain over treating all",
        short_name="gain over treating all",
        interpretation="The model's net benefit less that of treating everybody.",
        estimate=net_benefit_gain,
        compute_interval=_make_influence_rule(on_flagged=False),
        bounds=UNBOUNDED,
        is_comparable=False,
    ),
)
