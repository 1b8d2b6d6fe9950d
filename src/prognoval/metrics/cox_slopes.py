"""Cox coefficients of one function of the prediction: the Cox slope and Royston's D."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from prognoval.core.arrays import FloatArray
from prognoval.metrics.definition import IntervalRule, Metric, MetricFamily, MetricRequirement
from prognoval.metrics.misspecification import compute_coefficient_interval
from prognoval.metrics.recalibration import check_not_constant
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample, cache_per_sample
from prognoval.stats import intervals
from prognoval.stats.cox import CoxModel
from prognoval.stats.intervals import Interval, IntervalSettings
from prognoval.stats.newton import NewtonFit

type CoxFitter = Callable[[RankedSample], tuple[CoxModel, NewtonFit]]

_MAX_KURTOSIS = 5.0
"""A linear predictor with a higher kurtosis is taken to have outliers. A normal one has 3."""


@cache_per_sample
def _compute_centred_cloglog(sample: RankedSample) -> FloatArray:
    ranking = sample.ranking
    x = ranking.values if ranking.prediction.is_index else ranking.cloglog
    return x - sample.estimate_mean(x).value


def _accumulate_blom_scores(patient_count: int) -> FloatArray:
    """Return the cumulative sums of Blom's normal scores, starting with 0."""
    lower_half = ndtri((np.arange(1, patient_count // 2 + 1) - 3 / 8) / (patient_count + 1 / 4))
    sums = np.append(0.0, np.cumsum(lower_half))
    # The scores are symmetric about 0, so the sums are symmetric too.
    return np.append(sums, sums[::-1][1 - patient_count % 2 :])


@cache_per_sample
def _accumulate_cohort_blom_scores(sample: RankedSample) -> FloatArray:
    return _accumulate_blom_scores(round(sample.patient_count))


def _compute_normal_scores(sample: RankedSample) -> FloatArray:
    """Return Blom's scores of the predictions, averaged over ties, in the units of Royston's D."""
    is_same_size = round(sample.patient_count) == round(sample.original.patient_count)
    sums = _accumulate_cohort_blom_scores(sample.original if is_same_size else sample)
    last_rows = np.flatnonzero(sample.ranking.is_tie_end)
    ends = np.append(0, sample.cumulative_counts[last_rows])
    # Under sampling weights a tie may end part of the way through a patient's score.
    floors = np.minimum(ends.astype(np.int64), sums.size - 2)
    interpolated_sums = sums[floors] + (ends - floors) * (sums[floors + 1] - sums[floors])
    scores = np.diff(interpolated_sums) / np.maximum(np.diff(ends), 1e-6) / math.sqrt(8 / math.pi)
    return np.repeat(scores, np.diff(last_rows, prepend=-1))


def _make_cox_fitter(compute_term: Callable[[RankedSample], FloatArray]) -> CoxFitter:
    @cache_per_sample
    def fit_model(sample: RankedSample) -> tuple[CoxModel, NewtonFit]:
        check_not_constant(sample, sample.ranking.values)
        values, start = compute_term(sample), None
        if sample.parameters.is_training_data and (
            sum_of_squares := (weighted := sample.counts * values) @ values
        ):
            # The least squares coefficient of the model's linear predictor on the term.
            start = np.array(
                [weighted @ _compute_centred_cloglog(sample.original) / sum_of_squares]
            )
        if sample.parent:
            cohort_model, cohort_fit = fit_model(sample.parent)
            model = replace(
                cohort_model, design=values[None], unweighted_counts=sample.unweighted_counts
            )
            return model, model.fit(
                sample.counts, cohort_fit.coefficients if start is None else start
            )
        model = CoxModel.from_time_index(
            values[None],
            sample.time_index,
            sample.time_grid.is_case,
            sample.unweighted_counts,
            sample.entry_slot,
        )
        return model, model.fit(sample.counts, start)

    return fit_model


def _make_coefficient_estimator(
    fit_model: CoxFitter,
) -> Callable[[RankedSample], LinearizedEstimate]:
    def estimate(sample: RankedSample) -> LinearizedEstimate:
        if sample.needs_weighted_hazards:
            return sample.estimate_on_complete_cases(estimate)
        sample = sample.without_entry_weights
        model, fit = fit_model(sample)
        value = float(fit.coefficients[0])
        return LinearizedEstimate.from_influence(
            value, sample, lambda: model.compute_dfbeta(fit, sample.counts, np.ones(1))
        )

    return estimate


def _compute_kurtosis(centred: FloatArray) -> float:
    squares = np.square(centred)
    return centred.size * float(squares @ squares) / float(squares.sum()) ** 2


def _make_wald_rule(fit_model: CoxFitter) -> IntervalRule[RankedSample]:
    def compute_interval(
        sample: RankedSample, estimate: LinearizedEstimate, settings: IntervalSettings
    ) -> Interval:
        if (sample.needs_weighted_hazards or not sample.is_iid) and not intervals.is_zero_se(
            se := estimate.compute_se()
        ):
            return intervals.compute_wald_interval(estimate.value, se, settings, "sandwich")
        sample = sample.without_entry_weights
        model, fit = fit_model(sample)
        se = math.sqrt(fit.covariance[0, 0])
        # A Cox sandwich costs as much as the fit, so it is computed only where outliers exist.
        if _compute_kurtosis(model.design[0]) > _MAX_KURTOSIS:
            return compute_coefficient_interval(estimate, se, sample, settings)
        return intervals.compute_wald_interval(estimate.value, se, settings, "Wald")

    return compute_interval


_fit_slope_model = _make_cox_fitter(lambda sample: _compute_centred_cloglog(sample.original))
_fit_royston_model = _make_cox_fitter(_compute_normal_scores)

_define_metric = partial(
    Metric[RankedSample], is_valid_with_few_events=True, uses_censoring_weights=False
)
METRICS = (
    _define_metric(
        name="royston_d",
        label="Royston's D",
        long_name="Royston's D",
        interpretation="The log hazard ratio between the riskier and the safer half. 0 is chance.",
        section="discrimination",
        estimate=_make_coefficient_estimator(_fit_royston_model),
        compute_interval=_make_wald_rule(_fit_royston_model),
        requirements=(MetricRequirement.FOLLOW_UP, MetricRequirement.SINGLE_CAUSE),
    ),
    _define_metric(
        name="cox_slope",
        label="Cox slope",
        long_name="the slope from a Cox model",
        interpretation=(
            "The slope under proportional hazards, in follow-up to any horizon. 1 is ideal."
        ),
        section="calibration",
        family=MetricFamily.CALIBRATION_SLOPE,
        estimate=_make_coefficient_estimator(_fit_slope_model),
        compute_interval=_make_wald_rule(_fit_slope_model),
        ideal_value=1.0,
        requirements=(
            MetricRequirement.FOLLOW_UP,
            MetricRequirement.HAZARD,
            MetricRequirement.SINGLE_CAUSE,
        ),
    ),
)
