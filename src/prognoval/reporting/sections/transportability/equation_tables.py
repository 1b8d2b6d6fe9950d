"""The tables of a refitted equation: its inputs, its coefficients and its tests."""

from collections.abc import Iterator, Mapping
from functools import partial

from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.transportability.equation_checks import EquationChecks, TestFamily
from prognoval.analysis.transportability.score_tests import TestOrReason
from prognoval.core.disclosure import build_policy
from prognoval.core.elements import Cell, IntervalCell, Table, TableColumn
from prognoval.core.estimate import to_finite
from prognoval.reporting.sections.cells import to_interval_cell
from prognoval.reporting.sections.risk_groups import TEST_COLUMNS, build_test_row


def build_equation_tables(
    target: EvaluationTarget, strata: Mapping[str, EquationChecks]
) -> Iterator[Table]:
    """Yield the tables `variables`, `coefficients` and `equation_tests`, with rows by stratum."""
    parts = [(f"{label}: " if label else "", checks) for label, checks in strata.items()]
    scope_label = f"{target.scope_label}{target.horizon_label}"
    build_table = partial(
        Table, section="questions", **target.scope, policy=build_policy("measures", "refits")
    )
    yield build_table(
        name="variables",
        title=f"The inputs {scope_label}: do they still matter?",
        columns=(
            TableColumn("input", "Input", "text"),
            TableColumn("multiple", "Effect here / published"),
            *TEST_COLUMNS,
        ),
        rows=tuple(
            {
                "input": prefix + effect.name,
                "multiple": to_interval_cell(effect.ratio),
                **_build_test_cells(effect.test),
            }
            for prefix, checks in parts
            for effect in checks.effects
        ),
        note="1 is the published effect, and 0 none. Each test is of no effect, given the other "
        "inputs. An input that varies little here can matter and yet not show it.",
    )
    yield build_table(
        name="coefficients",
        title=f"The coefficients {scope_label}, published and refitted",
        columns=(
            TableColumn("term", "Term", "text"),
            TableColumn("published", "Published"),
            TableColumn("here", "Here"),
            TableColumn("change", "Change"),
        ),
        rows=tuple(
            {
                "term": prefix + coefficient.label,
                "published": to_finite(coefficient.published),
                "here": to_interval_cell(coefficient.refitted),
                "change": to_interval_cell(coefficient.difference),
            }
            for prefix, checks in parts
            for coefficient in checks.coefficients
        ),
        note="A spline's coefficients mean little one by one.",
    )
    yield build_table(
        name="equation_tests",
        title=f"Tests of the equation {scope_label}",
        columns=(TableColumn("hypothesis", "Hypothesis", "text"), *TEST_COLUMNS),
        rows=tuple(
            {"hypothesis": prefix + hypothesis, **_build_test_cells(test)}
            for prefix, checks in parts
            for hypothesis, test in _list_tests(checks)
        ),
        note="A small P value counts against the hypothesis. A large one does not support it.",
    )


def _build_test_cells(test: TestOrReason) -> dict[str, Cell]:
    if isinstance(test, str):
        return {"chi_square": IntervalCell(None, reason=test)}
    return build_test_row(test)


def _list_tests(checks: EquationChecks) -> Iterator[tuple[str, TestOrReason]]:
    """Yield each null hypothesis with its test."""
    if checks.joint_test and checks.slope_test:
        yield "The coefficients are as published", checks.joint_test.test
        yield "The slope of the index is 1", checks.slope_test
    yield "The coefficients are in the published proportions", checks.proportionality_test.test
    yield "The index needs no curve", checks.link_test.test
    yield from _list_family_tests("The form is right", "all inputs", checks.form_tests)
    if hazards := checks.hazards_tests:
        yield "Hazards are proportional: the index", hazards.index.test
        yield from _list_family_tests("Hazards are proportional", "all terms", hazards.terms)


def _list_family_tests(
    hypothesis: str, joint_label: str, family: TestFamily | None
) -> Iterator[tuple[str, TestOrReason]]:
    if family:
        yield f"{hypothesis}: {joint_label}", family.joint.test
        for input_test in family.by_input:
            yield f"{hypothesis}: {input_test.input_name}", input_test.test
