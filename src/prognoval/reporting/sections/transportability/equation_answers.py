"""The answers to Altman and Royston's first three questions, which concern the equation."""

from collections.abc import Mapping
from dataclasses import dataclass

from prognoval.analysis.transportability.equation_checks import (
    EffectStatus,
    EquationChecks,
    InputEffect,
    ProportionalHazardsTests,
    TestFamily,
)
from prognoval.analysis.transportability.score_tests import TestOrReason
from prognoval.analysis.transportability.stratum_checks import ChecksByStratum
from prognoval.core.formatting import format_count, format_p_value, format_truncated_list
from prognoval.reporting.sections.transportability.formatting import (
    excludes_zero,
    format_fixed_interval,
)
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.intervals import Interval

_MIN_EVENTS_PER_COEFFICIENT = 5
_REGRESSION_LABELS = frozendict(
    logistic="logistic regression", cox="Cox regression", fine_gray="Fine and Gray's regression"
)
_STATUS_LABELS = frozendict(
    {
        EffectStatus.RETAINED: "Still important",
        EffectStatus.ATTENUATED: "Important, but less so",
        EffectStatus.DIFFERENT_SHAPE: "Important, but in another way",
        EffectStatus.REVERSED: "Reversed",
        EffectStatus.POSSIBLY_ABSENT: "Weaker than published, and perhaps of no effect",
        EffectStatus.INCONCLUSIVE: (
            "Unsettled, since neither no effect nor the published one is ruled out"
        ),
        EffectStatus.NOT_ESTIMABLE: "Cannot be judged here",
    }
)


@dataclass(frozen=True)
class EquationAnswer:
    """The answer to one question, or a part of it."""

    text: str
    departures: tuple[str, ...] = ()
    """A clause for each significant departure from the equation, to follow `the data show that`."""


def join_stratum_answers(strata: ChecksByStratum) -> list[EquationAnswer]:
    """Return the answers about the variables, the functional form and the coefficients."""
    by_stratum = (_build_stratum_answers(label, checks) for label, checks in strata.items())
    return [
        EquationAnswer(
            " ".join(answer.text for answer in answers),
            tuple(departure for answer in answers for departure in answer.departures),
        )
        for answers in zip(*by_stratum, strict=True)
    ]


def _build_stratum_answers(label: str, checks: EquationChecks | str) -> list[EquationAnswer]:
    builders = (_build_variables_answer, _build_form_answer, _build_coefficients_answer)
    answers = [
        EquationAnswer(f"Not answered: {checks}.") if isinstance(checks, str) else build(checks)
        for build in builders
    ]
    if not label:
        return answers
    return [
        EquationAnswer(
            f"Stratum {label}. {answer.text}",
            tuple(f"{departure} in the stratum {label}" for departure in answer.departures),
        )
        for answer in answers
    ]


def format_method_note(strata: Mapping[str, EquationChecks], sample: RankedSample) -> str:
    """Return the note on how the equation was refitted to `sample`, in each of `strata`."""
    checks = min(strata.values(), key=lambda c: c.event_count / max(c.fitted_coefficient_count, 1))
    kind, time_grid = checks.regression_kind, sample.time_grid
    event_count, coefficient_count = checks.event_count, checks.fitted_coefficient_count
    is_stratified = "" not in strata
    # The number of events in a stratum is not shown, since no suppression rule covers it.
    events = "few events in a stratum" if is_stratified else format_count(event_count, "event")
    notes = {
        f"The first three come from {_REGRESSION_LABELS[kind]} with the published index "
        "as an offset.": True,
        "Each stratum is refitted on its own patients.": is_stratified,
        "The coefficients are those of log time, divided by minus the scale.": checks.is_converted,
        "Follow-up is cut at the horizon.": kind != "logistic" and time_grid.horizon,
        "Patients are weighted for censoring.": kind == "logistic" and time_grid.has_censoring,
        "They are about the cause-specific hazard of this event, not of those that compete "
        "with it.": kind == "cox" and time_grid.has_competing_events,
        "The published effects are the points times what a point is worth here.": checks.is_points,
        "A term on one side of which all outcomes are alike is drawn towards its published "
        "value, by a weak prior.": any(part.has_penalized_terms for part in strata.values()),
        f"With {events} for "
        f"{format_count(coefficient_count, 'coefficient')}, the tests are rough.": (
            event_count < _MIN_EVENTS_PER_COEFFICIENT * coefficient_count
        ),
    }
    return " ".join(note for note, is_applicable in notes.items() if is_applicable)


def _build_variables_answer(checks: EquationChecks) -> EquationAnswer:
    by_status = {
        status: [effect for effect in checks.effects if effect.status is status]
        for status in _STATUS_LABELS
    }
    text = " ".join(
        f"{_STATUS_LABELS[status]}: {format_truncated_list([*map(_format_effect, effects)])}."
        for status, effects in by_status.items()
        if effects
    )
    text += " Each number is the effect here as a multiple of the published one."
    if names := [effect.name for effect in by_status[EffectStatus.REVERSED]]:
        return EquationAnswer(text, (f"the effect of {format_truncated_list(names)} is reversed",))
    return EquationAnswer(text)


def _format_effect(effect: InputEffect) -> str:
    if isinstance(effect.ratio, str):
        return effect.name
    return f"{effect.name} {format_fixed_interval(effect.ratio)}"


def _build_form_answer(checks: EquationChecks) -> EquationAnswer:
    parts = [_build_input_form_answer(checks.form_tests), _build_link_answer(checks)]
    if checks.hazards_tests:
        parts.append(_build_hazards_answer(checks.hazards_tests))
    elif checks.regression_kind == "fine_gray":
        parts.append(EquationAnswer("Proportional subdistribution hazards are not checked."))
    departures = tuple(departure for part in parts for departure in part.departures)
    return EquationAnswer(" ".join(part.text for part in parts), departures)


def _build_input_form_answer(tests: TestFamily | None) -> EquationAnswer:
    if tests is None:
        return EquationAnswer("No input has a curve to check, since each is a category.")
    if not tests.joint.is_rejected:
        return EquationAnswer(_format_no_evidence("a better curve for any input", tests.joint.test))
    names = format_truncated_list(tests.rejected_inputs) or "the inputs"
    return EquationAnswer(
        f"Another curve for {names} fits better ({_format_test(tests.joint.test)}).",
        (f"the form of {names} is wrong",),
    )


def _build_link_answer(checks: EquationChecks) -> EquationAnswer:
    link = checks.link_test
    if not link.is_rejected:
        return EquationAnswer(_format_no_evidence("a bend in the index", link.test))
    return EquationAnswer(
        f"The outcome does not follow the index in a line ({_format_test(link.test)}).",
        ("the outcome is not linear in the index",),
    )


def _build_hazards_answer(tests: ProportionalHazardsTests) -> EquationAnswer:
    index, joint = tests.index, tests.terms.joint if tests.terms else tests.index
    index_p, joint_p = _format_test(index.test), _format_test(joint.test)
    p_values = f"{index_p} for the index, and {joint_p} for all the terms"
    if index.is_rejected or joint.is_rejected:
        names = format_truncated_list(tests.terms.rejected_inputs if tests.terms else ())
        names = names or ("the index" if index.is_rejected else "the inputs")
        return EquationAnswer(
            f"Hazards are not proportional: the effect of {names} changes with time ({p_values}).",
            ("hazards are not proportional",),
        )
    if isinstance(index.test, str) and isinstance(joint.test, str):
        return EquationAnswer(f"Proportional hazards were not tested: {index.test}.")
    return EquationAnswer(f"The data do not show that effects change with time ({p_values}).")


def _build_coefficients_answer(checks: EquationChecks) -> EquationAnswer:
    joint, proportionality = checks.joint_test, checks.proportionality_test
    if joint is None:
        return _build_points_answer(checks)
    slope = f"The slope of the index is {format_fixed_interval(checks.slope)}, where 1 is ideal"
    if not joint.is_rejected:
        text = _format_no_evidence("that they differ from those published", joint.test)
        return EquationAnswer(f"{text} {slope}. The table of coefficients shows what is left open.")
    text = f"No: together they differ from those published ({_format_test(joint.test)}). {slope}"
    if proportionality.is_rejected:
        text += f", and no one factor would put them right ({_format_test(proportionality.test)})"
    return EquationAnswer(
        f"{text}.{_format_changed_coefficients(checks)}", ("the coefficients have changed",)
    )


def _build_points_answer(checks: EquationChecks) -> EquationAnswer:
    test, clause = checks.proportionality_test, "the points are out of proportion"
    if test.is_rejected:
        text = f"No: {clause} to the effects here ({_format_test(test.test)})."
        return EquationAnswer(text + _format_changed_coefficients(checks), (clause,))
    text = _format_no_evidence(f"that {clause} to the effects here", test.test)
    return EquationAnswer(f"{text} Points have no scale of their own to check.")


def _format_changed_coefficients(checks: EquationChecks) -> str:
    labels = [
        coefficient.label
        for coefficient in checks.coefficients
        if isinstance(coefficient.difference, Interval) and excludes_zero(coefficient.difference)
    ]
    return f" Those that moved most clearly: {format_truncated_list(labels, 4)}." if labels else ""


def _format_test(test: TestOrReason) -> str:
    if isinstance(test, str) or test.p_value is None:
        return f"not tested: {test}"
    return format_p_value(test.p_value)


def _format_no_evidence(alternative: str, test: TestOrReason) -> str:
    if isinstance(test, str):
        return f"There is no test to show {alternative}: {test}."
    return f"The data do not show {alternative} ({_format_test(test)})."
