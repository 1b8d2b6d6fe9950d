"""The definition of a metric: its estimator, its interval and its requirements of the data."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal

from prognoval.core.arrays import FloatArray
from prognoval.core.outcome import EVENT_KINDS, TIME_TO_EVENT_KINDS, OutcomeKind
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.intervals import UNBOUNDED, Bounds, Interval, IntervalSettings
from prognoval.stats.pooling_scale import PoolingScale

type IntervalRule[View] = Callable[[View, LinearizedEstimate, IntervalSettings], Interval]


type MetricSection = Literal["discrimination", "calibration", "accuracy", "groups", "decisions"]
"""The sections of a report's table of metrics, in order."""


class MetricFamily(Enum):
    """A form of estimator whose members are resampled and pooled in the same way."""

    CONCORDANCE = auto()
    """A proportion of concordant pairs. Both predictions of a pair must come from one model."""
    PROPORTION = auto()
    """A proportion of patients, whose standard error determines its denominator."""
    CALIBRATION_INTERCEPT = auto()
    CALIBRATION_SLOPE = auto()
    CALIBRATION_DISTANCE = auto()
    """A summary of the distance from a calibration curve, which sampling error inflates."""


class MetricRequirement(Enum):
    """A requirement on the data. Each value completes a sentence about the metrics that lack it."""

    PROBABILITY = "need a predicted probability (--risk)"
    HAZARD = "need a predicted probability (--risk) or a Cox model (--model)"
    UNADJUSTED_CENSORING = (
        "depend on the cohort's own censoring, which --censoring-predictors removes"
    )
    FOLLOW_UP = "need follow-up times (--time and --event)"
    HORIZON = "need a horizon (--horizon)"
    SINGLE_CAUSE = "are defined only without competing events"
    NO_DELAYED_ENTRY = "are biased by delayed entry (--delayed-entry)"
    HARM_THRESHOLD = "need the risk at which treating becomes worthwhile (--harm-threshold)"
    OUTCOME_TYPE = "are for another type of outcome (--outcome-type)"
    RISK_CURVES = "need a --horizon, and a --model that gives a risk at every time up to it"
    NO_IMPUTATION = "describe the uncertainty of one data set, and not of several imputed ones"

    @property
    def outcome_kinds(self) -> frozenset[OutcomeKind]:
        """The kinds of outcome for which this requirement can be met."""
        match self:
            case MetricRequirement.FOLLOW_UP:
                return TIME_TO_EVENT_KINDS
            case MetricRequirement.SINGLE_CAUSE:
                return EVENT_KINDS - {OutcomeKind.COMPETING_RISKS}
            case _:
                return EVENT_KINDS

    def is_met_by(self, sample: RankedSample) -> bool:
        is_risk = sample.ranking.prediction.kind == "risk"
        match self:
            case MetricRequirement.PROBABILITY:
                return is_risk
            case MetricRequirement.HAZARD:
                return is_risk or sample.ranking.prediction.is_index
            case MetricRequirement.UNADJUSTED_CENSORING:
                return sample.has_entry_weights or not (
                    sample.sampling and sample.sampling.reweighting
                )
            case MetricRequirement.FOLLOW_UP | MetricRequirement.SINGLE_CAUSE:
                return sample.time_grid.outcome_kind in self.outcome_kinds
            case MetricRequirement.RISK_CURVES:
                return sample.ranking.prediction.curves is not None
            case MetricRequirement.NO_IMPUTATION:
                return sample.sampling is None or sample.sampling.imputation_count == 1
            case MetricRequirement.NO_DELAYED_ENTRY:
                return not sample.time_grid.has_delayed_entry
            case MetricRequirement.HORIZON:
                return sample.time_grid.has_endpoint
            case MetricRequirement.HARM_THRESHOLD:
                return is_risk or sample.parameters.harm_threshold is not None
            case MetricRequirement.OUTCOME_TYPE:
                return False


@dataclass(frozen=True)
class BootstrapRule[View]:
    """The bootstrap interval of a metric whose percentile interval would undercover."""

    compute_statistic: Callable[[View], float | FloatArray]
    """Returns what each replicate stores in place of the estimate."""
    compute_interval: Callable[[View, LinearizedEstimate, FloatArray, IntervalSettings], Interval]
    """Returns the interval from those statistics, which have a row for each replicate."""
    is_nonsmooth: bool = False
    """Whether the influence function omits a part of the error that two models do not share."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Metric[View]:
    """A performance metric, with all that other packages need to know about it.

    `View` is `RankedSample`, or `ThresholdPartition` if `is_per_threshold`.
    """

    name: str
    alias: str | None = None
    """The name in options and reports, if it shares that name with a metric of another outcome."""
    label: str
    """The heading in tables and figures."""
    long_name: str | None = None
    """The name in a sentence of a paper's Methods. With None, the Methods do not list it."""
    short_name: str | None = None
    """The name in running text, where neither `long_name` nor `name` would serve."""
    interpretation: str
    """One line that tells a reader how to interpret the value."""
    section: MetricSection
    family: MetricFamily | None = None
    estimate: Callable[[View], LinearizedEstimate]
    compute_interval: IntervalRule[View]
    compute_no_information_value: Callable[[View], float] | None = None
    """Returns the value if each outcome is paired with every prediction, for the .632+ design."""
    bounds: Bounds = UNBOUNDED
    ideal_value: float | None = None
    """The value for a calibrated model, which a figure marks with a reference line."""
    unpoolable_reason: str | None = None
    """The reason why estimates from several studies must not be averaged, if there is one."""
    requirements: tuple[MetricRequirement, ...] = ()
    joint_kinds: frozenset[OutcomeKind] = frozenset()
    """The multinomial, ordinal or continuous kinds that it is for. Empty for an event's metric."""
    bootstrap_rule: BootstrapRule[View] | None = None
    has_interval: bool = True
    """False for a summary of sampling uncertainty, which is not resampled or judged."""
    is_valid_with_few_events: bool = False
    """Whether the coverage study shows its interval to hold with few events, without widening."""
    uses_censoring_weights: bool = True
    """Whether its interval needs widening where few patients are followed to the horizon."""
    depends_on_model: bool = True
    """False for a property of the cohort alone, which has no optimism."""
    is_validation_only: bool = False
    """Whether it is defined only for a fixed model, so that internal validation omits it."""
    is_per_threshold: bool = False
    is_comparable: bool = True
    """Whether a difference between two models is meaningful."""
    better_direction: Literal["higher", "lower"] | None = None
    """Set for the metrics on which the summary compares models."""
    is_default: bool = True
    is_headline: bool = False
    is_percentage: bool = False

    @property
    def reported_name(self) -> str:
        return self.alias or self.name

    @property
    def outcome_kinds(self) -> frozenset[OutcomeKind]:
        """The kinds of outcome for which all of `requirements` can be met."""
        kinds = (requirement.outcome_kinds for requirement in self.requirements)
        return self.joint_kinds or EVENT_KINDS.intersection(*kinds)

    @property
    def difference_bounds(self) -> Bounds:
        return self.bounds[0] - self.bounds[1], self.bounds[1] - self.bounds[0]

    @property
    def pooling_scale(self) -> PoolingScale:
        """The scale on which estimates are averaged over studies or imputed data sets."""
        return PoolingScale.from_bounds(self.bounds)

    def compute_bootstrap_statistic(self, view: View) -> float | FloatArray:
        """Return what a replicate stores: the estimate, unless `bootstrap_rule` is set."""
        rule = self.bootstrap_rule
        return rule.compute_statistic(view) if rule else self.estimate(view).value

    def find_unmet_requirement(self, sample: RankedSample) -> MetricRequirement | None:
        """Return the first of `requirements` that `sample` does not meet, if there is one."""
        if self.joint_kinds and sample.outcome_kind not in self.joint_kinds:
            return MetricRequirement.OUTCOME_TYPE
        return next(
            (requirement for requirement in self.requirements if not requirement.is_met_by(sample)),
            None,
        )


type AnyMetric = Metric[Any]
