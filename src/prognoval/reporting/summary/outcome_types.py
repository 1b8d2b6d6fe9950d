"""The summary items of a multinomial, ordinal or continuous outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.core.estimate import Estimate
from prognoval.core.formatting import format_limits, format_number
from prognoval.core.report import Report, SummaryItem, Tone
from prognoval.reporting.summary.calibration import build_calibration_item
from prognoval.reporting.summary.decisions import QUESTION as DECISIONS_QUESTION
from prognoval.reporting.summary.decisions import build_decisions_item
from prognoval.reporting.summary.discrimination import build_discrimination_item
from prognoval.reporting.summary.frequencies import format_frequency, format_frequency_limits
from prognoval.reporting.summary.heterogeneity import build_heterogeneity_item
from prognoval.reporting.summary.lines import (
    APPARENT_NOTE,
    SummaryLine,
    combine_lines,
    join_sentences,
)
from prognoval.reporting.summary.scopes import is_above, is_below
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates

_NO_THRESHOLDS_ITEM = SummaryItem(
    DECISIONS_QUESTION,
    "That depends on the decision. Name the class that it concerns with --outcome-class, and the "
    "risk at which you would act with --threshold.",
    "Not judged",
    topic="decisions",
)
_INDIVIDUAL_QUESTION = "Can it foretell one patient's outcome?"
_INDIVIDUAL_ITEMS = frozendict(
    classes=SummaryItem(
        _INDIVIDUAL_QUESTION,
        "Risks describe a group of similar patients, and cannot say which class one is in.",
        "No",
    ),
    continuous=SummaryItem(
        _INDIVIDUAL_QUESTION,
        "A prediction is the mean of similar patients, whose own outcomes scatter around it.",
        "Only roughly",
    ),
)


def build_outcome_type_items(
    report: Report, estimate_sets: Sequence[ScopedEstimates]
) -> Iterator[SummaryItem | None]:
    """Yield the items on performance, which follow those on the design and the purpose."""
    joint = [estimates for estimates in estimate_sets if estimates.outcome_class is None]
    classes = [
        estimates
        for estimates in estimate_sets
        if estimates.outcome_class is not None and not estimates.has_metric("pairwise_auc")
    ]
    if report.outcome_type == "continuous":
        question = "Are its predictions right on average?"
        yield combine_lines(question, "calibration", joint, _build_mean_line)
        yield combine_lines("How close are its predictions?", "other", joint, _build_error_line)
        yield combine_lines("Does it hold from place to place?", "other", joint, _build_centre_line)
        yield _INDIVIDUAL_ITEMS["continuous"]
        return
    yield build_calibration_item(classes)
    yield build_discrimination_item(joint) or build_discrimination_item(classes)
    yield build_decisions_item(classes) or (
        None if report.settings.has_selected_metrics else _NO_THRESHOLDS_ITEM
    )
    yield build_heterogeneity_item(classes)
    yield _INDIVIDUAL_ITEMS["classes"]


def _format_value(row: Estimate) -> str:
    text = format_number(row.estimate or 0, 3)
    if row.lower is None or row.upper is None:
        return text
    return f"{text} ({format_limits(row.lower, row.upper)})"


def _build_mean_line(estimates: ScopedEstimates) -> SummaryLine | None:
    bias, slope = map(estimates.get_row, ("calibration_intercept", "calibration_slope"))
    if not (bias or slope):
        return None
    observed, predicted = estimates.get_row("observed_mean"), estimates.get_value("predicted_mean")
    means = ""
    if observed and predicted is not None:
        means = (
            f"It predicted a mean of {format_number(predicted, 3)}, and the observed mean was "
            f"{_format_value(observed)}."
        )
    faults = join_sentences(
        "Its predictions run too low." * is_above(bias, 0),
        "Its predictions run too high." * is_below(bias, 0),
        "Patients differ less than it says." * is_below(slope, 1),
        "Patients differ more than it says." * is_above(slope, 1),
    )
    verdicts = estimates.report.verdicts
    statuses = [
        result.verdict
        for result in (verdicts.statistical.criteria if verdicts else ())
        if estimates.matches_scope(result) and result.measure.startswith("calibration")
    ]
    line = SummaryLine("Cannot tell", "unsure", join_sentences(means, faults))
    if "not met" in statuses:
        return replace(line, short="No", tone="bad", note="That is beyond the set limits.")
    if statuses[1:] and set(statuses) == {"met"}:
        note = "The data show that its errors are within the set limits."
        return replace(line, short="Close enough", tone="good", note=note)
    if faults:
        note = "The data leave open whether that is beyond the set limits."
        return replace(line, short="Not quite", note=note)
    note = "The data neither show nor rule out errors that would matter."
    return replace(line, note=APPARENT_NOTE if estimates.is_apparent else note)


def _build_error_line(estimates: ScopedEstimates) -> SummaryLine | None:
    r_squared, error = estimates.get_row("r_squared"), estimates.get_row("mae", "rmse")
    if not (r_squared or error):
        return None
    sentences = []
    if error:
        kind = "on average" if error.measure == "mae" else "(root mean square)"
        sentences.append(f"It misses a patient's outcome by {_format_value(error)} {kind}.")
    if r_squared and (r_squared.estimate or 0) > 0:
        limits = format_frequency_limits(r_squared, 100) * is_above(r_squared, 0)
        percentage = format_frequency(r_squared.estimate or 0, 100)
        sentences.append(f"Of 100 parts of the variation, it explains {percentage}{limits}.")
    elif r_squared:
        sentences.append("Giving everybody the cohort's mean would have missed by less.")
    difference = estimates.get_row("rmse", is_difference=True)
    if difference and (is_above(difference, 0) or is_below(difference, 0)):
        size = "larger" if is_above(difference, 0) else "smaller"
        sentences.append(f"Its errors are {size} than those of {difference.versus}.")
    tone: Tone
    if is_below(r_squared, 0):
        short, tone = "Worse than the mean", "bad"
    elif is_above(r_squared, 0):
        short, tone = "Better than the mean", "unsure" if estimates.is_apparent else "neutral"
    else:
        short, tone = ("Not shown to beat the mean", "unsure") if r_squared else ("", "neutral")
    return SummaryLine(
        short, tone, join_sentences(*sentences), APPARENT_NOTE * estimates.is_apparent
    )


def _build_centre_line(estimates: ScopedEstimates) -> SummaryLine | None:
    if not estimates.has_centres:
        return None
    phrases = {
        "calibration_intercept": "outcomes would exceed predictions by",
        "mae": "it would miss by",
    }
    clauses = [
        f"{phrases[row.measure]} {format_limits(row.prediction_lower, row.prediction_upper)}"
        for row in estimates.rows
        if row.measure in phrases and row.versus is row.subgroup is None
        if row.prediction_lower is not None and row.prediction_upper is not None
    ]
    if not clauses:
        return SummaryLine("Cannot tell", "unsure", "These results give no range for a new place.")
    text = f"In a new place like these, the data suggest that {', and '.join(clauses)}, on average."
    has_heterogeneity = any(
        (finding.code, finding.model) == ("heterogeneity", estimates.scope.model)
        for finding in estimates.report.findings
    )
    return SummaryLine("It varies" if has_heterogeneity else "Not shown to vary", "unsure", text)
