"""Runs every test of a refitted equation, and decides each at its part of the error rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from prognoval.analysis.transportability.budget import allocate_aspect_budget
from prognoval.analysis.transportability.equation import EquationRefit, InputTest
from prognoval.analysis.transportability.refit import RegressionKind
from prognoval.analysis.transportability.score_tests import TestOrReason
from prognoval.stats.error_budget import ErrorBudget
from prognoval.stats.intervals import Interval


class EffectStatus(Enum):
    """How an input's refitted effect compares with its published one."""

    RETAINED = auto()
    ATTENUATED = auto()
    DIFFERENT_SHAPE = auto()
    REVERSED = auto()
    POSSIBLY_ABSENT = auto()
    INCONCLUSIVE = auto()
    NOT_ESTIMABLE = auto()


@dataclass(frozen=True)
class DecidedTest:
    """A test, and whether it rejects its null hypothesis after the multiplicity correction."""

    test: TestOrReason
    is_rejected: bool


@dataclass(frozen=True)
class InputEffect:
    """The refitted effect of one input."""

    name: str
    test: TestOrReason
    """The test of no effect, given the other inputs."""
    ratio: Interval | str
    """The effect as a multiple of the published one."""
    status: EffectStatus


@dataclass(frozen=True)
class CoefficientChange:
    """One coefficient as published and as refitted."""

    label: str
    published: float
    refitted: Interval | str
    difference: Interval | str


@dataclass(frozen=True)
class TestFamily:
    """A joint test of all inputs, and a test of each."""

    joint: DecidedTest
    by_input: tuple[InputTest, ...]
    rejected_inputs: tuple[str, ...]


@dataclass(frozen=True)
class ProportionalHazardsTests:
    """The tests of proportional hazards for the index and for the terms."""

    index: DecidedTest
    terms: TestFamily | None
    """None if all events are at one time."""


@dataclass(frozen=True, kw_only=True)
class EquationChecks:
    """The results of refitting a published equation in the validation cohort."""

    regression_kind: RegressionKind
    is_points: bool
    is_converted: bool
    """Whether the coefficients were converted from log time ratios to the regression's scale."""
    event_count: float
    fitted_coefficient_count: int
    has_penalized_terms: bool
    slope: Interval
    effects: tuple[InputEffect, ...]
    coefficients: tuple[CoefficientChange, ...]
    joint_test: DecidedTest | None
    """The test that all coefficients are as published. None for points, which have no scale."""
    slope_test: TestOrReason | None
    proportionality_test: DecidedTest
    link_test: DecidedTest
    form_tests: TestFamily | None
    """None if no input is continuous."""
    hazards_tests: ProportionalHazardsTests | None
    """None unless the regression is a Cox model."""


def run_equation_checks(refit: EquationRefit, stratum_count: int = 1) -> EquationChecks:
    """Return the results of every test of `refit`, which shares its error rate among strata."""
    budget = allocate_aspect_budget(refit.settings).split(stratum_count)
    kind = refit.likelihood.kind
    input_budget = budget.split(len(refit.columns_by_input))
    return EquationChecks(
        regression_kind=kind,
        is_points=refit.is_points,
        is_converted=refit.model.kind == "accelerated_failure_time",
        event_count=refit.likelihood.sample.unweighted.event_table.event_count,
        fitted_coefficient_count=refit.terms_fit.solution.columns.size,
        has_penalized_terms=bool(refit.terms_fit.penalized_columns.size),
        slope=refit.slope,
        effects=tuple(
            _estimate_effect(refit, name, input_budget) for name in refit.columns_by_input
        ),
        coefficients=_list_coefficient_changes(refit),
        joint_test=None if refit.is_points else _decide_test(refit.joint_test, budget),
        slope_test=None if refit.is_points else refit.slope_test,
        proportionality_test=_decide_test(refit.proportionality_test, budget),
        link_test=_decide_test(refit.run_link_test(), budget),
        form_tests=_decide_family(refit.run_form_tests(), budget),
        hazards_tests=_decide_hazards_tests(refit, budget) if kind == "cox" else None,
    )


def _decide_test(test: TestOrReason, budget: ErrorBudget) -> DecidedTest:
    p_value = None if isinstance(test, str) else test.p_value
    return DecidedTest(test, p_value is not None and p_value < budget.alpha)


def _decide_family(tests: Sequence[InputTest], budget: ErrorBudget) -> TestFamily | None:
    """Decide `tests`, of which the first is the joint one. Return None if there are none."""
    if not tests:
        return None
    joint, *by_input = tests
    # Inputs are named only once the joint test rejects, so their tests can use the full rate.
    performed_count = sum(not isinstance(input_test.test, str) for input_test in by_input)
    input_budget = ErrorBudget(budget.settings).split(performed_count)
    rejected_inputs = tuple(
        str(input_test.input_name)
        for input_test in by_input
        if _decide_test(input_test.test, input_budget).is_rejected
    )
    return TestFamily(_decide_test(joint.test, budget), tuple(by_input), rejected_inputs)


def _decide_hazards_tests(refit: EquationRefit, budget: ErrorBudget) -> ProportionalHazardsTests:
    index_test, term_tests = refit.run_proportional_hazards_tests()
    half_budget = budget.split(2)
    return ProportionalHazardsTests(
        _decide_test(index_test, half_budget), _decide_family(term_tests, half_budget)
    )


def _list_coefficient_changes(refit: EquationRefit) -> tuple[CoefficientChange, ...]:
    return tuple(
        CoefficientChange(
            coefficient.label,
            coefficient.published,
            change
            if isinstance(change, str)
            else change.transform_linearly(1, coefficient.published),
            change,
        )
        for coefficient, change in refit.estimate_coefficient_changes()
    )


def _estimate_effect(refit: EquationRefit, name: str, budget: ErrorBudget) -> InputEffect:
    test, ratio = refit.estimate_input_effect(name)
    has_effect = _decide_test(test, budget).is_rejected
    return InputEffect(name, test, ratio, _classify_effect(ratio, has_effect, budget))


def _classify_effect(ratio: Interval | str, has_effect: bool, budget: ErrorBudget) -> EffectStatus:
    if isinstance(ratio, str):
        return EffectStatus.DIFFERENT_SHAPE if has_effect else EffectStatus.NOT_ESTIMABLE
    is_attenuated = ratio.upper < 1 and budget.rejects(ratio, 1)
    if ratio.upper < 0 and budget.rejects(ratio):
        return EffectStatus.REVERSED
    if ratio.lower > 0:
        return EffectStatus.ATTENUATED if is_attenuated else EffectStatus.RETAINED
    if has_effect:
        return EffectStatus.DIFFERENT_SHAPE
    return EffectStatus.POSSIBLY_ABSENT if is_attenuated else EffectStatus.INCONCLUSIVE
