"""The tables and findings that attribute a model's discrimination to case mix or coefficients."""

from collections.abc import Iterator

from prognoval.analysis.evaluation.estimate_rows import build_blank_row, build_estimate_row
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.transportability.discrimination import DiscriminationAnalysis
from prognoval.core.disclosure import build_policy
from prognoval.core.elements import Cell, Table, TableColumn
from prognoval.core.finding import Finding
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.cells import to_interval_cell
from prognoval.reporting.sections.transportability.formatting import (
    QUESTION_COLUMNS,
    build_question_rows,
    excludes_zero,
    format_fixed,
    format_fixed_interval,
)
from prognoval.stats.intervals import Interval

_NEGLIGIBLE_DIFFERENCE = 0.01
"""A smaller difference in an AUC or C is not reported as important, even if it is significant."""
_QUESTIONS = ("Are the patients more alike?", "Are the coefficients wrong?")
_POLICY = build_policy("measures", "development")


def build_discrimination_section(
    target: EvaluationTarget, analysis: DiscriminationAnalysis
) -> Iterator[ReportElement]:
    """Yield the estimate rows, the explanation and the table of observed and expected values."""
    name = analysis.observed.measure
    intervals = {
        f"expected_{name}": analysis.validation.expected,
        f"{name}_less_expected": analysis.validation.difference,
    }
    if analysis.recalibrated:
        intervals["auc_less_recalibrated"] = analysis.recalibrated.difference
    for row_name, interval in intervals.items():
        yield build_estimate_row(build_blank_row(target, MetricKey(row_name)), interval)
    label = METRIC_REGISTRY[name].label
    yield from _build_explanation(target, label, analysis)
    yield _build_expected_table(target, label, analysis)


def _build_explanation(
    target: EvaluationTarget, label: str, analysis: DiscriminationAnalysis
) -> Iterator[Table | Finding]:
    tested = analysis.recalibrated or analysis.validation
    expected, difference = analysis.validation.expected, tested.difference
    if isinstance(expected, str) or isinstance(difference, str) or isinstance(tested.expected, str):
        return
    answers = (
        _format_case_mix_answer(label, expected, analysis),
        _format_coefficients_answer(difference, analysis.are_coefficients_rejected),
    )
    yield Table(
        name="explanation",
        title=f"Case mix or coefficients? {target.title}{target.horizon_label}",
        section="case_mix",
        columns=QUESTION_COLUMNS,
        rows=build_question_rows(_QUESTIONS, answers),
        **target.scope,
        policy=_POLICY,
    )
    opening = f"{label} of {target.display_name}{target.horizon_label}"
    if analysis.are_coefficients_rejected and difference.estimate < -_NEGLIGIBLE_DIFFERENCE:
        message = (
            f"{opening} falls short of the {format_fixed(tested.expected.estimate, 3)} that these "
            "patients would give if its coefficients were right, by "
            f"{format_fixed_interval(difference.transform_linearly(-1), 3)}. The case mix does not "
            "explain that: the coefficients are wrong here."
        )
        yield Finding("below_expected", message, **target.scope, policy=_POLICY)
    elif analysis.change and (analysis.change.difference.upper or 0) < 0:
        message = " ".join([f"{opening} fell from development.", *answers])
        yield Finding("discrimination_fell", message, "note", **target.scope, policy=_POLICY)


def _build_expected_table(
    target: EvaluationTarget, label: str, analysis: DiscriminationAnalysis
) -> Table:
    columns = [
        TableColumn("cohort", "Cohort", "text"),
        TableColumn("found", "Found"),
        TableColumn("expected", "Expected if the model were right"),
        TableColumn("gap", "Found less expected"),
    ]
    validation_row: dict[str, Cell] = {
        "cohort": "Here",
        "found": to_interval_cell(analysis.observed),
        "expected": to_interval_cell(analysis.validation.expected),
        "gap": to_interval_cell(analysis.validation.difference),
    }
    if analysis.recalibrated:
        columns.append(TableColumn("recalibrated_gap", "The same, at the observed level of risk"))
        validation_row["recalibrated_gap"] = to_interval_cell(analysis.recalibrated.difference)
    rows = [validation_row]
    if analysis.change:
        expected = analysis.development_expected
        development_row: dict[str, Cell] = {
            "cohort": "Development",
            "found": to_interval_cell(analysis.change.development.interval),
            "expected": None if expected is None else to_interval_cell(expected),
        }
        rows.insert(0, development_row)
    return Table(
        name="expected",
        title=f"{label} {target.scope_label}{target.horizon_label}, found and expected",
        section="case_mix",
        columns=tuple(columns),
        rows=tuple(rows),
        **target.scope,
        policy=_POLICY,
    )


def _format_case_mix_answer(
    label: str, expected: Interval, analysis: DiscriminationAnalysis
) -> str:
    opening = f"If the model were right, {label} here would be {format_fixed(expected.estimate, 3)}"
    reference, effect = analysis.reference, analysis.case_mix_effect
    if reference is None or effect is None:
        return f"{opening}. {_format_sd_change(analysis.index_sd_change)}"
    opening += f", against {format_fixed(reference.estimate, 3)} at development"
    if not excludes_zero(effect) or abs(effect.estimate) < _NEGLIGIBLE_DIFFERENCE:
        change = format_fixed_interval(effect, 3)
        return f"{opening}, so the case mix accounts for a change of {change}."
    magnitude = format_fixed(abs(effect.estimate), 3)
    if effect.estimate > 0:
        return f"{opening}: the patients here are more varied, which alone adds {magnitude}."
    return f"{opening}: the patients here are more alike, which alone costs {magnitude}."


def _format_sd_change(change: Interval | None) -> str:
    if change is None:
        return "To compare that with the development cohort's, pass --development DATA."
    opening = (
        f"The SD of the index differs from that at development by {format_fixed_interval(change)}"
    )
    if not excludes_zero(change):
        return f"{opening}."
    return f"{opening}: the patients here are more {'alike' if change.estimate < 0 else 'varied'}."


def _format_coefficients_answer(difference: Interval, is_rejected: bool) -> str:
    opening = (
        "What was found differs from what its coefficients imply by "
        f"{format_fixed_interval(difference, 3)}"
    )
    if not is_rejected:
        return (
            f"{opening}. That does not show that the coefficients are wrong, but leaves room for "
            f"them to cost up to {format_fixed(max(-difference.lower, 0), 3)}."
        )
    if abs(difference.estimate) < _NEGLIGIBLE_DIFFERENCE:
        return f"{opening}, which is beyond chance but slight."
    if difference.estimate < 0:
        return f"{opening}: the coefficients are wrong here, and rank less well than they promise."
    return f"{opening}: the coefficients are wrong here, in that they understate the differences."
