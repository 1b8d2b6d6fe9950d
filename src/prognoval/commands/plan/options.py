"""The options of `plan`."""

from dataclasses import replace

from prognoval.config.options.analysis import (
    MAX_GROUPS,
    DisclosureOptions,
    IntervalOptions,
    MethodOptions,
)
from prognoval.config.options.cohort import OutcomeType, OutcomeTypeOptions
from prognoval.config.options.declaration import Option, option, option_group
from prognoval.config.options.value_types import (
    InputSource,
    Integer,
    OneOrMany,
    Probability,
    RawNumber,
    Real,
    Repeated,
    Text,
)

MIN_PATIENTS, MAX_PATIENTS = 10, 100_000_000
_MAX_THRESHOLDS, _MAX_CLASSES = 10, 12
_TIME = Real(1e-9, 1e9)


@option_group
class PlanOptions(IntervalOptions, DisclosureOptions):
    """The options of `plan`."""

    outcome_type: Option[OutcomeType, OutcomeType | None] = replace(
        OutcomeTypeOptions.outcome_type,
        group="Expected",
        description="continuous or multinomial, unless it is an event.",
    )
    prevalence: Option[RawNumber, float | None] = option(
        Probability(1e-6, 1 - 1e-6),
        "Expected",
        "The risk of the event, by the horizon if any.",
        "P",
    )
    auc: Option[RawNumber, float | None] = option(
        Real(0.5001, 0.9999), "Expected", "The model's AUC, or C statistic.", "C"
    )
    horizon: Option[RawNumber, float | None] = option(
        _TIME, "Expected", "The time by which the event is predicted.", "T"
    )
    patients: Option[RawNumber, int | None] = option(
        Integer(MIN_PATIENTS, MAX_PATIENTS),
        "Expected",
        "The reverse question: what can so many show?",
        "N",
    )
    parameters: Option[RawNumber, int | None] = option(
        Integer(1, 100_000), "To develop", "The number of candidate coefficients.", "K"
    )
    cox_snell: Option[RawNumber, float | None] = option(
        Real(1e-9, 1), "To develop", "Expected Cox-Snell R-squared.", "R2"
    )
    nagelkerke: Option[RawNumber, float] = option(
        Real(1e-6, 1), "To develop", "Expected Nagelkerke R-squared.", "R2", default=0.15
    )
    shrinkage: Option[RawNumber, float] = option(
        Real(0.5, 1), "To develop", "The least acceptable shrinkage.", "S", default=0.9
    )
    rate: Option[RawNumber, float | None] = option(
        _TIME, "To develop", "Events for each unit of follow-up.", "R"
    )
    follow_up: Option[RawNumber, float | None] = option(
        _TIME, "To develop", "The mean length of follow-up.", "T"
    )
    width: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text()), "To validate", "An interval's whole width, or none.", "MEASURE=W"
    )
    protocol: Option[object, object] = option(
        InputSource(), "To validate", "Plan for this protocol's verdicts, not for widths.", "FILE"
    )
    power: Option[RawNumber, float] = option(
        Real(0.1, 0.991), "To validate", "The required probability of a verdict.", "P", default=0.8
    )
    threshold: Option[OneOrMany[RawNumber], tuple[float, ...]] = option(
        Repeated(Probability(), _MAX_THRESHOLDS), "To validate", "For net benefit.", "P"
    )
    groups: Option[RawNumber, int] = replace(
        MethodOptions.groups, group="To validate", description="Equal groups for PSEP."
    )
    cuts: Option[OneOrMany[RawNumber], tuple[float, ...]] = option(
        Repeated(Probability(), MAX_GROUPS - 1), "To validate", "Cut the groups at this risk.", "P"
    )
    oe_ratio: Option[RawNumber, float] = option(
        Real(0.01, 100), "To validate", "Expected O/E.", "X", default=1.0
    )
    slope: Option[RawNumber, float] = option(
        Real(0.1, 10), "To validate", "Expected calibration slope.", "X", default=1.0
    )
    logit_mean: Option[RawNumber, float | None] = option(
        Real(-12, 12), "To validate", "Mean of the logit of predicted risk.", "X"
    )
    logit_sd: Option[RawNumber, float | None] = option(
        Real(0.001, 10), "To validate", "Its SD. The two replace --prevalence and --auc.", "X"
    )
    censoring: Option[RawNumber, float | None] = option(
        Probability(is_closed=True),
        "To validate",
        "Proportion lost before the horizon if event-free.",
        "P",
    )
    competing_risk: Option[RawNumber, float] = option(
        Probability(is_closed=True),
        "To validate",
        "The risk of a competing event by the horizon.",
        "P",
        default=0.0,
    )
    r_squared: Option[RawNumber, float | None] = option(
        Real(1e-4, 0.9999), "Other outcomes", "Continuous: the model's expected R-squared.", "R2"
    )
    mean: Option[RawNumber, float | None] = option(
        Real(-1e12, 1e12), "Other outcomes", "Continuous, to develop: the outcome's mean.", "X"
    )
    sd: Option[RawNumber, float | None] = option(
        Real(1e-12, 1e12), "Other outcomes", "Continuous: the outcome's SD.", "X"
    )
    class_proportion: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), _MAX_CLASSES),
        "Other outcomes",
        "Multinomial: a class's proportion or count.",
        "CLASS=P",
    )
    pairwise_auc: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), _MAX_CLASSES**2),
        "Other outcomes",
        'Of two classes: "A vs B=0.8". The rest take --auc.',
        "PAIR=C",
    )
    simulations: Option[RawNumber, int | None] = option(
        Integer(20, 20_000),
        "Intervals",
        "Simulated studies of each size.",
        "N",
        default_description="100 to 300",
    )
    seed: Option[RawNumber, int] = replace(
        MethodOptions.seed, description="The seed of simulated studies."
    )
