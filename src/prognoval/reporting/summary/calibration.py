"""The summary item on calibration."""

from collections.abc import Sequence

from prognoval.analysis.evaluation.estimate_rows import to_interval
from prognoval.core import verdicts
from prognoval.core.estimate import Estimate
from prognoval.core.report import SummaryItem, Tone
from prognoval.metrics.registry import DISTANCE_METRICS
from prognoval.reporting.sections.model_findings import classify_departure
from prognoval.reporting.summary.frequencies import (
    choose_denominator,
    format_frequency,
    format_frequency_limits,
)
from prognoval.reporting.summary.lines import (
    APPARENT_NOTE,
    SummaryLine,
    combine_lines,
    join_sentences,
)
from prognoval.reporting.verdicts.conventions import (
    CONVENTIONAL_METRICS,
    RATIO_BOUNDS,
    find_tail_finding,
)
from prognoval.reporting.verdicts.decision_rule import CriterionBounds, decide_interval
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates
from prognoval.stats.error_budget import ErrorBudget
from prognoval.stats.intervals import IntervalSettings

QUESTION = "Are its risks right?"
NO_RISKS_ITEM = SummaryItem(
    QUESTION, "There are no predicted risks to check.", "Not judged", topic="calibration"
)
_CURVE_METRICS = ("calibration_slope", *DISTANCE_METRICS)
_CALIBRATION_METRICS = ("oe_ratio", "calibration_intercept", *_CURVE_METRICS)
_INCONCLUSIVE_TEXT = "The data neither show nor rule out errors that would matter."


def build_calibration_item(estimate_sets: Sequence[ScopedEstimates]) -> SummaryItem | None:
    """Return the item on calibration, or None if no calibration metric was computed."""
    return combine_lines(QUESTION, "calibration", estimate_sets, _build_line)


def _build_line(estimates: ScopedEstimates) -> SummaryLine | None:
    if not estimates.has_metric(*CONVENTIONAL_METRICS):
        return None
    ratio, slope = estimates.get_row("oe_ratio"), estimates.get_row("calibration_slope")
    budget = ErrorBudget(IntervalSettings(estimates.report.level))
    fault_text = join_sentences(
        _describe_mean_error(ratio, budget), _describe_slope_error(slope, budget)
    )
    if not fault_text and find_tail_finding(estimates.report.findings, estimates):
        fault_text = "Its most extreme risks are wrong."
    short, tone, note = _conclude_calibration(
        estimates, _decide_calibration(estimates, ratio, slope), fault_text
    )
    text = join_sentences(_describe_frequencies(estimates), fault_text)
    return SummaryLine(short, tone, text, note) if text else SummaryLine(short, tone, note)


def _conclude_calibration(
    estimates: ScopedEstimates, status: verdicts.VerdictStatus, fault_text: str
) -> tuple[str, Tone, str]:
    if status == "met":
        opening = "Over all places together, the" if estimates.has_centres else "The"
        return (
            "Close enough",
            "good",
            f"{opening} data show that its errors are within the set limits.",
        )
    if status == "not met":
        return (
            "No",
            "bad",
            "" if fault_text else "Some risks miss by more than the set limits allow.",
        )
    if fault_text:
        return "Not quite", "unsure", "The data leave open whether that is beyond the set limits."
    if estimates.is_apparent:
        return "Cannot tell", "unsure", APPARENT_NOTE
    if estimates.is_corrected and estimates.report.setting == "internal":
        note = (
            f"Any model fitted to these patients is right for them on average. {_INCONCLUSIVE_TEXT}"
        )
        return "Cannot tell", "unsure", note
    if _decide_ratio(estimates.get_row("oe_ratio")) == "met":
        note = "These results do not show whether its low and high risks are right too."
        return "About right on average", "unsure", note
    return "Cannot tell", "unsure", _INCONCLUSIVE_TEXT


def _decide_calibration(
    estimates: ScopedEstimates, *ratios: Estimate | None
) -> verdicts.VerdictStatus:
    """Return the status of the statistical criteria on calibration. Other criteria are ignored."""
    report_verdicts = estimates.report.verdicts
    criteria = [
        judgement
        for judgement in filter(
            estimates.matches_scope, report_verdicts.statistical.criteria if report_verdicts else ()
        )
        if judgement.versus is None and judgement.measure in _CALIBRATION_METRICS
    ]
    statuses = {judgement.verdict for judgement in criteria} or set(map(_decide_ratio, ratios))
    if "not met" in statuses:
        return "not met"
    is_thorough = any(judgement.measure in _CURVE_METRICS for judgement in criteria)
    is_thorough &= any(judgement.measure != "calibration_slope" for judgement in criteria)
    return "met" if statuses == {"met"} and is_thorough else "inconclusive"


def _decide_ratio(row: Estimate | None) -> verdicts.VerdictStatus:
    return (
        decide_interval(CriterionBounds(*RATIO_BOUNDS), row.estimate, row.lower, row.upper)
        if row
        else "inconclusive"
    )


def _describe_frequencies(estimates: ScopedEstimates) -> str:
    observed, expected = estimates.get_row("observed_risk"), estimates.get_value("mean_risk")
    # A pooled risk is not that of any patients, and a prevalence was assumed and not observed.
    is_observed = (
        not estimates.report.profile.is_meta_analysis and not estimates.report.settings.prevalence
    )
    if observed and expected is not None and is_observed:
        denominator = choose_denominator(observed.estimate, expected)
        predicate, verb = (
            ("to be in it", "were") if estimates.outcome_class else ("to have the event", "did")
        )
        return (
            f"Of {denominator:,} patients, it expected {format_frequency(expected, denominator)} "
            f"{predicate}{estimates.horizon_suffix}, and "
            f"{format_frequency(observed.estimate or 0, denominator)} {verb}"
            f"{format_frequency_limits(observed, denominator)}."
        )
    if ratio := estimates.get_row("oe_ratio"):
        return (
            f"For every 100 events that it expected{estimates.horizon_suffix}, there were "
            f"{format_frequency(ratio.estimate or 0, 100, is_proportion=False)}"
            f"{format_frequency_limits(ratio, 100, is_proportion=False)}."
        )
    return ""


def _describe_mean_error(ratio: Estimate | None, budget: ErrorBudget) -> str:
    if not (ratio and classify_departure("oe_ratio", to_interval(ratio), budget)):
        return ""
    return f"Its risks run too {'high' if (ratio.estimate or 0) < 1 else 'low'} on average."


def _describe_slope_error(slope: Estimate | None, budget: ErrorBudget) -> str:
    if not (slope and classify_departure("calibration_slope", to_interval(slope), budget)):
        return ""
    if (slope.estimate or 0) < 1:
        return "Its risks are too far apart: patients differ less than it says."
    return "Its risks are too close together: patients differ more than it says."
