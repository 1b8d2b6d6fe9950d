"""The six questions of Altman and Royston (2000, section 4.5), each with its answer."""

from collections.abc import Iterator

from prognoval.analysis.evaluation.estimate_rows import build_blank_row, build_estimate_row
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.risk_groups import RiskGroupResult
from prognoval.analysis.transportability.questions import QuestionResults
from prognoval.core.disclosure import DisclosurePolicy, build_policy
from prognoval.core.elements import Table
from prognoval.core.finding import Finding
from prognoval.core.formatting import (
    format_list,
    format_number,
    format_p_value,
    format_percent,
    format_truncated_list,
)
from prognoval.metrics.evaluator import MetricKey
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.risk_groups import format_order_violations
from prognoval.reporting.sections.transportability.equation_answers import (
    format_method_note,
    join_stratum_answers,
)
from prognoval.reporting.sections.transportability.equation_tables import build_equation_tables
from prognoval.reporting.sections.transportability.formatting import (
    QUESTION_COLUMNS,
    build_question_rows,
    format_fixed_interval,
)

_QUESTIONS = (
    "Do the same variables still matter?",
    "Is the functional form right?",
    "Are the coefficients compatible?",
    "How well does it fit?",
    "Is the order of the groups kept?",
    "Do their event rates differ?",
)
_MULTIPLICITY_NOTE = (
    "The answers allow for the number of tests, so a P value just under 0.05 shows no fault. "
    "A large P value is never evidence that the model is right: it may only be untested."
)
_SINGLE_GROUP_ANSWER = "Not answered: the patients all fall in one risk group."


def build_questions_section(results: QuestionResults) -> Iterator[ReportElement]:
    """Yield the slope of the index, the table of answers, the equation's tables and any finding."""
    target = results.performance.target
    if not results.is_points:
        row = build_blank_row(target, MetricKey("index_slope"))
        yield build_estimate_row(row, results.index_slope)
    checks = {label: part for label, part in results.equations.items() if not isinstance(part, str)}
    equation_answers = join_stratum_answers(results.equations)
    method_note = format_method_note(checks, target.sample) if checks else ""
    answers = [*(answer.text for answer in equation_answers), _format_fit_answer(results)]
    if groups := results.groups:
        answers.append(_format_order_answer(groups, results.has_group_reversal))
        answers.append(_format_separation_answer(groups, results.performance))
    else:
        answers += [_SINGLE_GROUP_ANSWER] * 2
    yield Table(
        name="questions",
        title=f"Six questions about {target.title}{target.horizon_label}",
        section="questions",
        columns=QUESTION_COLUMNS,
        rows=build_question_rows(_QUESTIONS, answers),
        note=f"{method_note} {_MULTIPLICITY_NOTE}".strip(),
        **target.scope,
        policy=DisclosurePolicy(content="questions", topics=("measures", "refits")),
    )
    if checks:
        yield from build_equation_tables(target, checks)
    departures = [clause for answer in equation_answers for clause in answer.departures]
    if departures := departures + _list_stratum_departures(results):
        message = (
            f"For {target.display_name}{target.horizon_label}, the data show that "
            f"{format_list(departures)}. The report's six questions say more."
        )
        policy = build_policy("measures", "refits")
        yield Finding("equation_departs", message, "note", **target.scope, policy=policy)


def _list_stratum_departures(results: QuestionResults) -> list[str]:
    """The ratios are left to --by, whose suppression rules cover them."""
    ratios = results.miscalibrated_strata
    labels_by_direction = {
        "low": [label for label, ratio in ratios.items() if ratio > 1],
        "high": [label for label, ratio in ratios.items() if ratio < 1],
    }
    return [
        f"the risks are too {direction} in the {'strata' if labels[1:] else 'stratum'} "
        f"{format_truncated_list(labels, 4)}"
        for direction, labels in labels_by_direction.items()
        if labels
    ]


def _format_fit_answer(results: QuestionResults) -> str:
    performance = results.performance
    if performance.target.sample.ranking.prediction.kind != "risk":
        harrell_c = performance.get_interval("harrell_c")
        concordance = harrell_c or performance.get_interval("auc")
        name = "Harrell's C" if harrell_c else "AUC"
        detail = f": {name} is {format_fixed_interval(concordance)}" if concordance else ""
        return f"It gives no risks here to compare with outcomes, only a ranking{detail}."
    sentences = []
    if ratio := performance.get_interval("oe_ratio"):
        detail = f": the risks are too {'high' if ratio.estimate < 1 else 'low'} overall"
        detail *= results.is_oe_ratio_rejected
        sentences.append(f"Observed / expected is {format_fixed_interval(ratio)}{detail}.")
    if departures := _list_stratum_departures(results):
        sentences.append(f"The data show that {format_list(departures)}. For estimates, pass --by.")
    if slope := performance.get_interval("calibration_slope"):
        detail = f": the risks are too {'extreme' if slope.estimate < 1 else 'timid'}"
        detail *= results.is_calibration_slope_rejected
        sentences.append(f"The calibration slope is {format_fixed_interval(slope)}{detail}.")
    if ici := performance.get_interval("ici"):
        points = format_fixed_interval(ici.transform_linearly(100), 1)
        sentences.append(f"On average, a risk is out by {points} percentage points.")
    if brier := performance.get_interval("scaled_brier"):
        sentences.append(f"The scaled Brier score is {format_fixed_interval(brier)}.")
    return " ".join(sentences) or "Not answered: no measure of calibration is estimable."


def _format_order_answer(groups: RiskGroupResult, has_reversal: bool) -> str:
    intervals = groups.observed_risks or groups.ratios
    if groups.order_violations is None:
        reason = next(interval for interval in intervals if isinstance(interval, str))
        return f"It cannot be told: {reason}."
    estimates = [interval.estimate for interval in intervals if not isinstance(interval, str)]
    if groups.observed_risks:
        name, values = "observed risks", [format_percent(risk) for risk in estimates]
    else:
        name, values = "hazard ratios", [format_number(ratio) for ratio in (1, *estimates)]
    detail = (
        f"From the best predicted prognosis to the worst, the {name} are "
        f"{format_truncated_list(values, 10)}."
    )
    if not groups.order_violations:
        return f"Yes, in these patients. {detail}"
    violations = format_truncated_list(format_order_violations(groups), 3)
    if has_reversal:
        return f"No: {violations}. {detail}"
    return f"Unsettled: {violations}, which chance could explain. {detail}"


def _format_separation_answer(groups: RiskGroupResult, performance: ModelPerformance) -> str:
    overall, trend = groups.tests
    detail = ""
    if psep := performance.get_interval("psep"):
        detail = f" The worst and the best differ by {format_fixed_interval(psep)} (PSEP)."
    if overall.p_value is None:
        return f"It cannot be tested, since too few patients or events bear on it.{detail}"
    tests = f"{overall.name}, {format_p_value(overall.p_value)}"
    if trend.p_value is not None and groups.group_count > 2:
        tests += f"; for a trend, {format_p_value(trend.p_value)}"
    if overall.p_value < 1 - groups.settings.level:
        return f"Yes ({tests}).{detail} Whether that is enough is a clinical question."
    return f"The data do not show that they do ({tests}).{detail}"
