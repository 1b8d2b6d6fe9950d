"""Confidence intervals from summary statistics. None has zero width or exceeds its bounds."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, stdtr, stdtrit

from prognoval.core.arrays import FloatArray
from prognoval.core.traits import EstimateTrait

type Bounds = tuple[float, float]

UNBOUNDED: Bounds = (-math.inf, math.inf)
UNIT_BOUNDS: Bounds = (0.0, 1.0)
DIFFERENCE_BOUNDS: Bounds = (-1.0, 1.0)
POSITIVE_BOUNDS: Bounds = (0.0, math.inf)

_TOLERANCE = 1e-12


@dataclass(frozen=True)
class IntervalSettings:
    """The confidence level, and the other settings that all intervals of an analysis share."""

    level: float = 0.95
    use_published: bool = False
    """Whether to give the unadjusted Wald intervals that papers print, as for O/E and PSEP."""
    seed: int = 0
    """The random seed of intervals that simulate or resample."""
    degrees_of_freedom: float = math.inf
    """Finite where standard errors are estimated from few clusters."""

    @cached_property
    def z(self) -> float:
        """The two-sided critical value of the t distribution."""
        return float(stdtrit(self.degrees_of_freedom, 0.5 + self.level / 2))

    @property
    def tail_probabilities(self) -> tuple[float, float]:
        return 0.5 - self.level / 2, 0.5 + self.level / 2


@dataclass(frozen=True)
class Interval:
    """An estimate with its uncertainty. An infinite limit leaves that side open."""

    estimate: float
    se: float
    lower: float
    upper: float
    method: str
    is_at_boundary: bool = False
    """Whether the data show no variation, as with 29 events in 29, so resampling is futile."""
    note: str | None = None
    bias: float = 0.0
    """The estimate minus a median-unbiased estimate."""
    is_distance: bool = False
    """Whether the estimate is a distance, whose true value may be exactly 0."""
    traits: tuple[EstimateTrait, ...] = ()
    tie_margins: tuple[float, float] = (0.0, 0.0)
    """The parts of the lower and upper margin that allow for a threshold's moving across a tie."""

    def clip_to(self, bounds: Bounds) -> Interval:
        """Return the interval with its limits clipped to `bounds`, and containing the estimate."""
        # Rounding can carry an estimate just past its bound, as with a Brier score of 1.
        nearest = min(max(self.estimate, bounds[0]), bounds[1])
        estimate = nearest if abs(nearest - self.estimate) < _TOLERANCE else self.estimate
        lower = min(max(self.lower, bounds[0]), estimate)
        upper = max(min(self.upper, bounds[1]), estimate)
        return replace(self, estimate=estimate, lower=lower, upper=upper)

    def transform_linearly(self, slope: float, shift: float = 0.0) -> Interval:
        """Return the interval of `slope * estimate + shift`."""
        lower, upper = sorted((slope * self.lower + shift, slope * self.upper + shift))
        estimate = slope * self.estimate + shift
        return replace(self, estimate=estimate, se=abs(slope) * self.se, lower=lower, upper=upper)


def is_zero_se(se: float) -> bool:
    """Return whether `se` is 0, apart from rounding error."""
    return se < _TOLERANCE


def compute_wald_interval(
    estimate: float, se: float, settings: IntervalSettings, method: str
) -> Interval:
    """Return `estimate` plus and minus the critical value times `se`."""
    margin = settings.z * se
    return Interval(estimate, se, estimate - margin, estimate + margin, method)


def compute_logit_interval(
    estimate: float, se: float, settings: IntervalSettings, method: str
) -> Interval:
    """Return the Wald interval on the logit scale, by the delta method."""
    margin = settings.z * se / (estimate * (1 - estimate))
    lower, upper = (float(expit(logit(estimate) + sign * margin)) for sign in (-1, 1))
    return Interval(estimate, se, lower, upper, f"{method}, logit scale", traits=("logit_scale",))


def compute_log_interval(
    estimate: float, se: float, settings: IntervalSettings, method: str
) -> Interval:
    """Return the Wald interval on the log scale, by the delta method."""
    factor = math.exp(min(settings.z * se / estimate, 700))
    lower, upper = estimate / factor, estimate * factor
    return Interval(estimate, se, lower, upper, f"{method}, log scale", traits=("log_scale",))


def compute_wilson_interval(
    proportion: float, sample_size: float, settings: IntervalSettings, method: str = "Wilson"
) -> Interval:
    """Return Wilson's score interval for a binomial `proportion`."""
    prior = settings.z**2 / sample_size
    variance = proportion * (1 - proportion) / sample_size
    centre = (proportion + prior / 2) / (1 + prior)
    margin = settings.z * math.sqrt(variance + prior / (4 * sample_size)) / (1 + prior)
    lower = 0.0 if proportion == 0 else centre - margin
    upper = 1.0 if proportion == 1 else centre + margin
    se, is_at_boundary = math.sqrt(variance), proportion in (0, 1)
    return Interval(
        proportion, se, lower, upper, method, is_at_boundary, traits=("score_interval",)
    )


def widen_for_zero_count(
    interval: Interval, patient_count: float, max_effect: float, settings: IntervalSettings
) -> Interval:
    """Widen `interval` for a type of patient whose count in this cohort is 0 by chance.

    Wilson's limit for 0 in `patient_count` bounds their proportion, and each of them could change
    the metric by `max_effect`.
    """
    margin = max_effect * compute_wilson_interval(0, patient_count, settings).upper
    limits = (interval.lower - margin, interval.upper + margin)
    return Interval(interval.estimate, interval.se, *limits, "score bound", is_at_boundary=True)


def widen_to_student_t(
    interval: Interval, degrees_of_freedom: float, settings: IntervalSettings, reason: str
) -> Interval:
    """Scale both margins of `interval` to the critical value of Student's t."""
    t_settings = replace(
        settings, degrees_of_freedom=min(degrees_of_freedom, settings.degrees_of_freedom)
    )
    lower, upper = (
        interval.estimate + t_settings.z / settings.z * (limit - interval.estimate)
        for limit in (interval.lower, interval.upper)
    )
    method = f"{interval.method}; widened for {reason}"
    return replace(interval, lower=lower, upper=upper, method=method)


def compute_hanley_mcneil_variance(auc: float, case_count: float, control_count: float) -> float:
    """Return Hanley and McNeil's variance of `auc`, with Newcombe's mean of the two group sizes."""
    other_count = (case_count + control_count) / 2 - 1
    inflation = 1 + other_count * ((1 - auc) / (2 - auc) + auc / (1 + auc))
    return auc * (1 - auc) * inflation / (case_count * control_count)


def compute_auc_score_interval(
    auc: float, case_count: float, control_count: float, settings: IntervalSettings
) -> Interval:
    """Return Newcombe's (2006) score interval for `auc`, on Hanley and McNeil's variance."""

    def find_limit(outer: float) -> float:
        inner = auc
        for _ in range(60):
            middle = (inner + outer) / 2
            variance = compute_hanley_mcneil_variance(middle, case_count, control_count)
            is_inside = (middle - auc) ** 2 <= settings.z**2 * variance
            inner, outer = (middle, outer) if is_inside else (inner, middle)
        return outer

    return Interval(auc, 0.0, find_limit(0.0), find_limit(1.0), "Newcombe's score interval", True)


def compute_percentile_interval(
    estimate: float, draws: FloatArray, settings: IntervalSettings
) -> Interval:
    """Return the percentile interval of the bootstrap `draws`."""
    # Type 6 puts a limit at the (B + 1) * tail-th replicate, so few replicates do not narrow it.
    lower, upper = np.quantile(draws, settings.tail_probabilities, method="weibull").tolist()
    se = float(draws.std(ddof=1))
    return Interval(estimate, se, lower, upper, "bootstrap percentile").clip_to(UNBOUNDED)


def compute_difference_interval(
    first: Interval, second: Interval, method: str, correlation: float = 0
) -> Interval:
    """Return the interval of `first` minus `second`, by MOVER (Zou and Donner 2008).

    The variances are recovered from the limits. From two Wilson intervals, this is Newcombe's
    interval.
    """

    def combine_margins(first_margin: float, second_margin: float) -> float:
        return math.sqrt(
            max(
                first_margin**2 + second_margin**2 - 2 * correlation * first_margin * second_margin,
                0,
            )
        )

    def compute_margin(decreasing: Interval, increasing: Interval) -> float:
        lower_margin = decreasing.estimate - decreasing.bias - decreasing.lower
        upper_margin = increasing.upper - (increasing.estimate - increasing.bias)
        return (
            lower_margin + upper_margin
            if decreasing.is_distance and decreasing.lower <= 0
            else combine_margins(lower_margin, upper_margin)
        )

    estimate = first.estimate - second.estimate
    centre = estimate - (first.bias - second.bias)
    lower, upper = centre - compute_margin(first, second), centre + compute_margin(second, first)
    is_at_boundary = first.is_at_boundary or second.is_at_boundary
    return Interval(
        estimate, combine_margins(first.se, second.se), lower, upper, method, is_at_boundary
    )


def propagate_uncertainty(
    interval: Interval, inputs: Iterable[tuple[Interval, Callable[[float], float]]]
) -> Interval:
    """Widen `interval` for independent `inputs`, each with the estimate as a function of it.

    The changes in the estimate at each input's limits are added in quadrature. Unlike the delta
    method, this remains valid at a boundary, such as 29 events in 29.
    """
    lower_margins, upper_margins, standard_errors = (
        [interval.estimate - interval.lower],
        [interval.upper - interval.estimate],
        [interval.se],
    )
    for input_interval, estimate_at in inputs:
        shifts = [
            0,
            estimate_at(input_interval.lower) - interval.estimate,
            estimate_at(input_interval.upper) - interval.estimate,
        ]
        lower_margins.append(-min(shifts))
        upper_margins.append(max(shifts))
        standard_errors.append(
            (upper_margins[-1] + lower_margins[-1])
            / (input_interval.upper - input_interval.lower)
            * input_interval.se
        )
    lower, upper = (
        interval.estimate - math.hypot(*lower_margins),
        interval.estimate + math.hypot(*upper_margins),
    )
    return replace(interval, se=math.hypot(*standard_errors), lower=lower, upper=upper)


def compute_p_value(interval: Interval, settings: IntervalSettings) -> float:
    """Return the two-sided P value against 0, which agrees with the limits of `interval`."""
    nearer_limit = interval.lower if interval.estimate > 0 else interval.upper
    margin = abs(interval.estimate - nearer_limit) or settings.z * interval.se
    if not margin:
        return 1.0
    return float(
        2 * stdtr(settings.degrees_of_freedom, -settings.z * abs(interval.estimate) / margin)
    )
