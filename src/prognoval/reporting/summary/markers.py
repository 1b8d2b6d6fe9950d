"""The summary items of the three marker commands."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from prognoval.core.estimate import Estimate
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_number, format_percent
from prognoval.core.profile import ESTABLISHED_MODEL, MARKER_MODEL
from prognoval.core.report import Report, SummaryItem, Tone
from prognoval.core.time_units import format_horizon
from prognoval.reporting.summary.frequencies import (
    choose_denominator,
    format_frequency,
    format_frequency_difference,
    format_frequency_limits,
    negate_estimate,
)
from prognoval.reporting.summary.lines import MIXED, SummaryLine, combine_lines, join_sentences
from prognoval.reporting.summary.scopes import (
    is_above,
    is_below,
    list_summary_scopes,
)
from prognoval.reporting.summary.thresholds import format_decision_rule, list_requested_thresholds
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates

type Conclusions = Mapping[str, tuple[str, Tone]]
"""The short answer and tone for each finding code."""

_ASSOCIATION_TEXT = "It tells something new about the outcome"
_ADDED_VALUE_LINES = frozendict(
    marker_adds=SummaryLine("Yes", "good", f"{_ASSOCIATION_TEXT}, and enough to be of use."),
    marker_ranks_better=SummaryLine(
        "It ranks patients better",
        "neutral",
        f"{_ASSOCIATION_TEXT}, but is not shown to improve decisions.",
    ),
    marker_moves_risks=SummaryLine(
        "Yes, for some patients",
        "good",
        f"{_ASSOCIATION_TEXT}. It changes the risks of some patients a great deal, "
        "though measures over all patients show little of that.",
    ),
    marker_reweights=SummaryLine(
        "Not shown",
        "unsure",
        "It may only make up for the weights that the model gives its own inputs. Updating the "
        "model does that without the marker.",
    ),
    marker_redundant=SummaryLine("No", "bad", "It only repeats what the established model holds."),
    significant_but_useless=SummaryLine(
        "Too little to be of use", "bad", f"{_ASSOCIATION_TEXT}, but predictions hardly change."
    ),
    gain_seems_small=SummaryLine(
        "Seems too little to be of use",
        "unsure",
        f"{_ASSOCIATION_TEXT}, but predictions change little. A useful gain is not ruled out.",
    ),
    marker_not_shown=SummaryLine(
        "Not shown", "unsure", "What it seems to add to the established model could be chance."
    ),
    gain_uncertain=SummaryLine(
        "Not shown",
        "unsure",
        f"{_ASSOCIATION_TEXT}, but the data leave open whether predictions improve.",
    ),
)
_NO_ADDED_VALUE_CODES = frozenset({"marker_not_shown", "marker_reweights", "marker_redundant"})
_ROLE_CONCLUSIONS: Conclusions = frozendict(
    prognostic_and_predictive=("Both", "neutral"),
    predictive=("Predictive", "neutral"),
    prognostic=("Prognostic", "neutral"),
    cannot_tell=("Cannot tell", "unsure"),
)
_TREATMENT_RULE_CONCLUSIONS: Conclusions = frozendict(
    rule_gains=("Yes", "good"),
    rule_changes_nothing=("It changes nothing", "bad"),
    rule_not_shown=("Not shown", "unsure"),
)
_DRIFT_CONCLUSIONS: Conclusions = frozendict(
    drift_borne=("", "neutral"), fails_without_drift=("None", "bad")
)
SUMMARIZED_CODES = frozenset(
    {
        *_ADDED_VALUE_LINES,
        *_ROLE_CONCLUSIONS,
        *_TREATMENT_RULE_CONCLUSIONS,
        *_DRIFT_CONCLUSIONS,
        "assays_differ",
        "cut_cost",
    }
)
"""The codes of the findings that these items restate."""


def _build_item_from_findings(
    report: Report, question: str, conclusions: Conclusions, note: str = ""
) -> Iterator[SummaryItem]:
    findings: list[Finding] = [
        finding for finding in report.findings if finding.code in conclusions
    ]
    if findings:
        distinct_conclusions = {conclusions[finding.code] for finding in findings}
        short, tone = (
            distinct_conclusions.pop() if len(distinct_conclusions) == 1 else (MIXED, "unsure")
        )
        lines = [*dict.fromkeys(finding.message for finding in findings), note]
        yield SummaryItem(question, "\n".join(filter(None, lines)), short, tone)


def _select_rows(report: Report, metric_name: str) -> list[Estimate]:
    return [
        row for row in report.measures if row.measure == metric_name and row.estimate is not None
    ]


def build_added_value_items(
    report: Report, estimate_sets: Sequence[ScopedEstimates]
) -> Iterator[SummaryItem | None]:
    """Yield the items on whether a marker improves prediction and decisions."""
    yield combine_lines(
        "Does the marker improve prediction?", "other", estimate_sets, _build_prediction_gain_line
    )
    question = "Would measuring it lead to better decisions?"
    yield combine_lines(question, "decisions", estimate_sets, _build_net_benefit_gain_line)
    yield from _build_dichotomization_item(report)


def _describe_concordance_gain(gains: Iterable[Estimate]) -> str:
    """Describe the gain in AUC or C, preferring one whose interval excludes 0."""
    rankings = [row for row in gains if row.measure in ("auc", "harrell_c")]
    if (row := min(rankings, key=lambda row: not is_above(row, 0), default=None)) is None:
        return ""
    direction, difference = (
        ("fewer", negate_estimate(row)) if (row.estimate or 0) < 0 else ("more", row)
    )
    pair_count = format_frequency_difference(difference)
    return f"of 100 pairs of patients, {pair_count} {direction} are ranked correctly"


def _build_prediction_gain_line(estimates: ScopedEstimates) -> SummaryLine | None:
    for finding in estimates.report.findings:
        if finding.code in _ADDED_VALUE_LINES and finding.horizon in (
            None,
            estimates.scope.horizon,
        ):
            line = _ADDED_VALUE_LINES[finding.code]
            pairs = _describe_concordance_gain(
                row for row in estimates.overall_rows if row.versus == ESTABLISHED_MODEL
            )
            return replace(line, text=join_sentences(line.text, pairs and f"With it, {pairs}."))
    return None


def _build_dichotomization_item(report: Report) -> Iterator[SummaryItem]:
    lines = [
        f"With two groups in place of the measurement, {pairs}{estimates.horizon_label}."
        for estimates in list_summary_scopes(report)
        if (
            pairs := _describe_concordance_gain(
                row for row in estimates.overall_rows if row.versus == MARKER_MODEL
            )
        )
    ]
    if any(finding.code == "cut_cost" for finding in report.findings):
        warning = "A cut that was chosen by looking at these outcomes costs more than it seems to."
        yield SummaryItem("What does cutting the marker cost?", "\n".join([*lines, warning]))


def _build_net_benefit_gain_line(estimates: ScopedEstimates) -> SummaryLine | None:
    gains = [
        row
        for threshold in list_requested_thresholds(estimates)
        if (row := estimates.get_row("net_benefit", threshold=threshold, is_difference=True))
    ]
    if not gains:
        return None
    denominator = choose_denominator(estimates.get_value("observed_risk"))
    text = " ".join(
        f"Flagging at {format_decision_rule(estimates, row.threshold or 0)} gains "
        f"{format_frequency_difference(row, denominator)} events caught "
        f"in {denominator:,} patients."
        for row in gains
    )
    note = "That is net of false alarms, but not of the cost of the test."
    codes = {finding.code for finding in estimates.report.findings}
    if "marker_reweights" in codes:
        note = "Updating the model without the marker may gain as much."
    if all(is_above(row, 0) for row in gains) and not codes & _NO_ADDED_VALUE_CODES:
        return SummaryLine("Yes", "good", text, note)
    if all(is_below(row, 0) for row in gains):
        return SummaryLine("No", "bad", text, note)
    return SummaryLine("Not shown", "unsure", text, note)


def build_treatment_items(report: Report) -> Iterator[SummaryItem]:
    """Yield the items on a marker's role in a randomized trial."""
    definition = (
        "A prognostic marker tells the risk. A predictive one tells how well treatment works."
    )
    yield from _build_item_from_findings(
        report, "Is the marker prognostic, or predictive?", _ROLE_CONCLUSIONS, definition
    )
    if benefits := _select_rows(report, "benefit"):
        tone: Tone
        if all(is_above(row, 0) for row in benefits):
            short, tone = "Yes", "good"
        elif all(is_below(row, 0) for row in benefits):
            short, tone = "It does harm", "bad"
        else:
            short, tone = (
                "At some horizons" if any(is_above(r, 0) for r in benefits) else "Not shown",
                "unsure",
            )
        text = "\n".join(_describe_benefit(report, row) for row in benefits)
        yield SummaryItem("Does the treatment help, on the whole?", text, short, tone)
    yield from _build_item_from_findings(
        report, "Would treating by the marker do more good?", _TREATMENT_RULE_CONCLUSIONS
    )


def _describe_benefit(report: Report, benefit: Estimate) -> str:
    control, treated = (
        next(
            (row.estimate for row in _select_rows(report, name) if row.horizon == benefit.horizon),
            None,
        )
        for name in ("risk_control", "risk_treated")
    )
    denominator, horizon_label = (
        choose_denominator(control, treated),
        format_horizon(benefit.horizon, report.settings.time_unit),
    )
    verb, difference = (
        ("adds", negate_estimate(benefit)) if (benefit.estimate or 0) < 0 else ("prevents", benefit)
    )
    event_count = format_frequency_difference(difference, denominator)
    effect_text = f"Treating {denominator:,} patients {verb} {event_count} events"
    if control is None or treated is None:
        return f"{effect_text}{horizon_label}."
    return (
        f"Of {denominator:,} controls, {format_frequency(control, denominator)} had the event"
        f"{horizon_label}, as did {format_frequency(treated, denominator)} of {denominator:,} "
        f"treated patients. {effect_text}."
    )


def build_assay_items(report: Report) -> Iterator[SummaryItem]:
    """Yield the items on the agreement of two assays and its effect on the model."""
    yield from _build_agreement_item(report)
    yield from _build_risk_change_item(report)
    yield from _build_item_from_findings(
        report, "How much drift in the assay can it bear?", _DRIFT_CONCLUSIONS
    )


def _build_agreement_item(report: Report) -> Iterator[SummaryItem]:
    names = ("bias", "lower_limit_of_agreement", "upper_limit_of_agreement")
    values = [
        format_number(row.estimate or 0) for name in names for row in _select_rows(report, name)[:1]
    ]
    if len(values) < len(names):
        return
    scale = " on the log scale" if report.settings.uses_log_scale else ""
    text = (
        f"The difference, new less old, is {values[0]} on average{scale}, and between {values[1]} "
        f"and {values[2]} in most samples."
    )
    question = "Do the two assays agree?"
    if messages := [
        finding.message for finding in report.findings if finding.code == "assays_differ"
    ]:
        yield SummaryItem(question, join_sentences(*messages, text), "No", "bad")
    else:
        text += " Whether that is close enough depends on the use."
        yield SummaryItem(question, text, "No systematic difference shown")


def _describe_threshold_crossing(row: Estimate) -> str:
    denominator = min(choose_denominator(row.estimate), 1_000)
    return (
        f"Of {denominator:,} patients, {format_frequency(row.estimate or 0, denominator)}"
        f"{format_frequency_limits(row, denominator)} cross the "
        f"threshold of {format_percent(row.threshold or 0, 6)}."
    )


def _build_risk_change_item(report: Report) -> Iterator[SummaryItem]:
    lines = []
    for risk_change in _select_rows(report, "mean_absolute_risk_change"):
        crossing = [
            _describe_threshold_crossing(row)
            for row in _select_rows(report, "share_crossing")
            if (row.model, row.horizon) == (risk_change.model, risk_change.horizon)
        ]
        change_text = format_number(100 * (risk_change.estimate or 0), 2)
        lines.append(
            join_sentences(
                f"With the {risk_change.model}, a risk"
                f"{format_horizon(risk_change.horizon, report.settings.time_unit)} "
                f"moves by {change_text} percentage points on average.",
                *(crossing[:3] if report.settings.thresholds else ()),
            )
        )
    if lines:
        yield SummaryItem("How far do the model's risks move?", "\n".join(lines))
