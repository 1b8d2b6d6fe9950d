"""The metrics of all the classes of a multinomial or ordinal outcome together."""

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int8Array, Int64Array
from prognoval.core.outcome import CLASS_KINDS, OutcomeKind
from prognoval.kernels.polytomous import sum_class_wins
from prognoval.metrics import curve_areas
from prognoval.metrics.definition import Metric, MetricFamily
from prognoval.metrics.interval_rules import (
    INFLUENCE_METHOD,
    compute_concordance_interval,
    make_influence_rule,
)
from prognoval.samples.joint_sample import ClassSample
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import cache_per_sample
from prognoval.samples.ranking import clip_risk
from prognoval.stats import intervals
from prognoval.stats.intervals import POSITIVE_BOUNDS, UNIT_BOUNDS, Interval, IntervalSettings

_MAX_DEGREES_OF_FREEDOM = 120.0
"""With more, a 95% interval would widen by under 1%."""


@cache_per_sample
def _sort_by_each_risk(sample: ClassSample) -> list[tuple[Int64Array, Int8Array, BoolArray]]:
    """Return, for each class's risk: the ascending order, its classes and the ends of its ties."""
    orderings = []
    for risks in sample.class_risks:
        order = np.argsort(risks)
        ascending = risks.take(order)
        is_tie_end = np.append(ascending[1:] != ascending[:-1], True)
        orderings.append((order, sample.codes.take(order), is_tie_end))
    return orderings


@cache
def _compute_quadrature(class_count: int) -> FloatArray:
    """Return Gauss-Legendre nodes and weights on [0, 1], exact for a degree below `class_count`."""
    nodes, weights = np.polynomial.legendre.leggauss((class_count + 1) // 2)
    return np.array([(nodes + 1) / 2, weights / 2])


def pdi(sample: ClassSample) -> LinearizedEstimate:
    """Return the polytomous discrimination index (Van Calster et al., 2012).

    One patient is drawn from each class. The index is the chance that a class's own patient has the
    highest risk of that class, averaged over classes, with ties shared equally.
    """
    sample.check_all_classes()
    class_count = sample.outcome.class_count

    def sum_wins(row_wins: FloatArray) -> float:
        total, wins = 0.0, np.empty(row_wins.size)
        for target, (order, codes, is_tie_end) in enumerate(_sort_by_each_risk(sample.original)):
            total += sum_class_wins(
                *(sample.counts.take(order), codes, is_tie_end, target),
                *(1 / sample.class_totals, _compute_quadrature(class_count), wins),
            )
            if wins.size:
                row_wins[order] += wins
        return min(total / class_count, 1.0)

    @cache
    def compute_with_influence() -> tuple[float, FloatArray]:
        row_wins = np.zeros(sample.counts.size)
        value = sum_wins(row_wins)
        return value, _scale_within_classes(sample, row_wins / class_count - value)

    # A replicate needs no influence function, and the cohort gets both from one pass.
    value = sum_wins(np.empty(0)) if sample.parent else compute_with_influence()[0]
    return LinearizedEstimate.from_influence(value, sample, lambda: compute_with_influence()[1])


def ordinal_c(sample: ClassSample) -> LinearizedEstimate:
    """Return the mean, over pairs of classes, of the AUC of the expected rank."""
    sample.check_all_classes()
    class_count, is_tie_end = sample.outcome.class_count, sample.ranking.is_tie_end
    tie_index = np.cumsum(is_tie_end) - is_tie_end
    placements = np.zeros(sample.counts.size)
    for code, total in enumerate(sample.class_totals):
        tied = np.bincount(tie_index, sample.counts * (sample.codes == code)) / total
        below = (np.cumsum(tied) - tied / 2).take(tie_index)
        placements += np.sign(sample.codes - np.int8(code)) * below + (sample.codes < code)
    pair_count = math.comb(class_count, 2)
    class_means = sample.sum_by_class(sample.counts * placements) / sample.class_totals
    return LinearizedEstimate.from_influence(
        float(np.clip(class_means.sum() / (2 * pair_count), 0, 1)),
        sample,
        lambda: _scale_within_classes(
            sample, (placements - class_means.take(sample.codes)) / pair_count
        ),
    )


def _scale_within_classes(sample: ClassSample, deviations: FloatArray) -> FloatArray:
    """Return the influence of `deviations` from class means, with DeLong's Bessel corrections."""
    sizes = sample.class_totals
    if sample.unweighted_counts is not None:
        sizes = np.full(sizes.size, sample.patient_count)
    factors = np.sqrt(sizes / np.maximum(sizes - 1, 1)) / sample.class_totals
    deviations *= factors.take(sample.codes)
    return deviations


def _compute_rank_interval(
    sample: ClassSample, estimate: LinearizedEstimate, settings: IntervalSettings
) -> Interval:
    """Return a logit interval, on Student's t if small classes dominate the variance."""
    row_counts = sample.unweighted.class_totals
    smallest, second_smallest = np.sort(row_counts)[:2]
    interval = compute_concordance_interval(
        estimate, smallest, second_smallest, settings, INFLUENCE_METHOD
    )
    if interval.is_at_boundary:
        return interval
    variances = sample.sum_by_class(sample.counts * estimate.compute_influence() ** 2)
    degrees_of_freedom = float(variances.sum() ** 2 / (variances**2 / (row_counts - 1)).sum())
    if degrees_of_freedom >= min(_MAX_DEGREES_OF_FREEDOM, settings.degrees_of_freedom):
        return interval
    return intervals.widen_to_student_t(interval, degrees_of_freedom, settings, "small classes")


def _get_own_risks(sample: ClassSample) -> FloatArray:
    return sample.class_risks[sample.codes, np.arange(sample.codes.size)]


@cache_per_sample
def _compute_squared_errors(sample: ClassSample) -> FloatArray:
    errors = np.zeros(sample.codes.size)
    for code, risks in enumerate(sample.class_risks):
        errors += np.square((sample.codes == code) - risks)
    return errors


@cache_per_sample
def _compute_log_losses(sample: ClassSample) -> FloatArray:
    return -np.log(clip_risk(_get_own_risks(sample)))


@cache_per_sample
def _compute_split_errors(sample: ClassSample) -> FloatArray:
    errors, risks = np.zeros(sample.codes.size), np.zeros(sample.codes.size)
    for code in range(sample.outcome.class_count - 1, 0, -1):
        risks += sample.class_risks[code]
        errors += np.square((sample.codes >= code) - np.minimum(risks, 1))
    return errors / (sample.outcome.class_count - 1)


def _estimate_mean_loss(sample: ClassSample, losses: FloatArray) -> LinearizedEstimate:
    return sample.estimate_weighted_mean(losses).apply_bessel_correction(sample.patient_count)


def multiclass_brier(sample: ClassSample) -> LinearizedEstimate:
    """Return the mean of the squared errors summed over classes, from 0 to 2."""
    return _estimate_mean_loss(sample, _compute_squared_errors(sample.original))


def multiclass_log_loss(sample: ClassSample) -> LinearizedEstimate:
    """Return the mean negative log of the risk of the observed class."""
    return _estimate_mean_loss(sample, _compute_log_losses(sample.original))


def ranked_probability_score(sample: ClassSample) -> LinearizedEstimate:
    """Return the mean of the Brier scores of the splits."""
    return _estimate_mean_loss(sample, _compute_split_errors(sample.original))


def _sum_no_information_errors(
    sample: ClassSample, risks: FloatArray, observed: FloatArray
) -> float:
    """Return the total Brier score of the rows of `risks`, if they are unrelated to outcomes."""
    errors = (risks**2 - 2 * observed[:, None] * risks).sum(axis=0) + observed.sum()
    return sample.estimate_mean(errors).value


def _compute_no_information_brier(sample: ClassSample) -> float:
    proportions = sample.class_totals / sample.patient_count
    return _sum_no_information_errors(sample, sample.class_risks, proportions)


def _compute_no_information_log_loss(sample: ClassSample) -> float:
    proportions = sample.class_totals / sample.patient_count
    return sample.estimate_mean(-proportions @ np.log(clip_risk(sample.class_risks))).value


def _compute_no_information_rps(sample: ClassSample) -> float:
    proportions = np.cumsum(sample.class_totals[:0:-1]) / sample.patient_count
    risks = np.cumsum(sample.class_risks[:0:-1], axis=0)
    return _sum_no_information_errors(sample, risks, proportions) / proportions.size


def _compute_brier_interval(
    value: float, se: float, settings: IntervalSettings, method: str
) -> Interval:
    halved = intervals.compute_logit_interval(value / 2, se / 2, settings, method)
    return halved.transform_linearly(2)


_ORDINAL = frozenset({OutcomeKind.ORDINAL})
_define_rank_metric = partial(
    Metric[ClassSample],
    section="discrimination",
    family=MetricFamily.CONCORDANCE,
    compute_interval=_compute_rank_interval,
    is_valid_with_few_events=True,
    bounds=UNIT_BOUNDS,
    better_direction="higher",
    is_headline=True,
)
_define_loss_metric = partial(Metric[ClassSample], section="accuracy", better_direction="lower")
_make_loss_rule = partial(make_influence_rule, depends_on_outcome=False)
PAIRWISE_AUC = replace(
    curve_areas.METRICS[0],
    name="pairwise_auc",
    label="Pairwise AUC",
    long_name="the AUC for each pair of classes (conditional risk method)",
    interpretation="How well the risks tell two classes apart. 0.5 is chance.",
    joint_kinds=frozenset({OutcomeKind.MULTINOMIAL}),
)
"""Unlike the others, it takes the `RankedSample` of a `ClassPair`."""
METRICS = (
    _define_rank_metric(
        name="pdi",
        label="PDI",
        long_name="the polytomous discrimination index (PDI)",
        interpretation=(
            "Of one patient from each class, how often a class's own patient has its highest "
            "risk. Chance is 1 over the number of classes."
        ),
        estimate=pdi,
        compute_no_information_value=lambda sample: 1 / sample.outcome.class_count,
        joint_kinds=frozenset({OutcomeKind.MULTINOMIAL}),
    ),
    _define_rank_metric(
        name="ordinal_c",
        label="Ordinal C",
        long_name="the ordinal C index",
        interpretation=(
            "How often two patients of different classes are ranked in order, averaged over pairs "
            "of classes. 0.5 is chance."
        ),
        estimate=ordinal_c,
        compute_no_information_value=lambda _: 0.5,
        joint_kinds=_ORDINAL,
    ),
    PAIRWISE_AUC,
    _define_loss_metric(
        name="ranked_probability_score",
        label="Ranked probability score",
        long_name="the ranked probability score",
        interpretation="The mean of the Brier scores of the splits. Lower is better.",
        estimate=ranked_probability_score,
        compute_interval=_make_loss_rule(intervals.compute_logit_interval),
        compute_no_information_value=_compute_no_information_rps,
        bounds=UNIT_BOUNDS,
        joint_kinds=_ORDINAL,
        is_headline=True,
    ),
    _define_loss_metric(
        name="multiclass_brier",
        alias="brier",
        label="Brier score",
        long_name="the Brier score",
        interpretation="The squared errors summed over classes, from 0 to 2. Lower is better.",
        estimate=multiclass_brier,
        compute_interval=_make_loss_rule(_compute_brier_interval),
        compute_no_information_value=_compute_no_information_brier,
        bounds=(0.0, 2.0),
        joint_kinds=CLASS_KINDS,
        is_headline=True,
    ),
    _define_loss_metric(
        name="multiclass_log_loss",
        alias="log_loss",
        label="Log loss",
        long_name="log loss",
        interpretation="Like the Brier score, but harsher on confident mistakes. Lower is better.",
        estimate=multiclass_log_loss,
        compute_interval=_make_loss_rule(intervals.compute_log_interval),
        compute_no_information_value=_compute_no_information_log_loss,
        bounds=POSITIVE_BOUNDS,
        joint_kinds=CLASS_KINDS,
        is_headline=True,
    ),
)
