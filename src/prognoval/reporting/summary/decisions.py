"""The summary item on clinical utility, which is based on net benefit."""

from collections.abc import Sequence

from prognoval.core.formatting import format_list, format_percent
from prognoval.core.report import SummaryItem, Tone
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
from prognoval.reporting.summary.scopes import is_above, is_below
from prognoval.reporting.summary.thresholds import (
    format_decision_rule,
    list_requested_thresholds,
    list_thresholds,
)
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates

QUESTION = "Would using it do more good than harm?"
NO_THRESHOLDS_ITEM = SummaryItem(
    QUESTION,
    "These results do not say what happens when patients are flagged at a threshold.",
    "Not judged",
    topic="decisions",
)
_YES = "Yes"
_BOTH_DEFAULT_POLICIES = "both treating everybody and treating nobody"
_MAX_LISTED_THRESHOLDS = 5
_HARM_THRESHOLD_HINT = (
    "To weigh good against harm, give the risk at which treating is worthwhile (--harm-threshold)."
)


def build_decisions_item(estimate_sets: Sequence[ScopedEstimates]) -> SummaryItem | None:
    """Return the item on clinical utility, or None if no threshold was evaluated."""
    return combine_lines(QUESTION, "decisions", estimate_sets, _build_line)


def _build_line(estimates: ScopedEstimates) -> SummaryLine | None:
    if not (evaluated := list_thresholds(estimates)):
        return None
    requested = list_requested_thresholds(estimates)
    if not estimates.has_metric("net_benefit"):
        example = (requested or evaluated)[0 if requested else len(evaluated) // 2]
        hint = _HARM_THRESHOLD_HINT * (not estimates.report.settings.has_selected_metrics)
        text = describe_predictive_values(estimates, example)
        return SummaryLine("Not judged", "neutral", text, hint) if text else None
    conclusions = {
        threshold: _conclude_at_threshold(estimates, threshold)
        for threshold in requested or evaluated
    }
    if len(requested) == 1:
        short, tone, reason = conclusions[requested[0]]
        text = (
            describe_predictive_values(estimates, requested[0])
            or f"Patients were flagged at {format_decision_rule(estimates, requested[0])}."
        )
        return SummaryLine(
            short, tone, text, join_sentences(reason, _describe_harm_assumption(estimates))
        )
    return _build_multi_threshold_line(estimates, conclusions, is_requested=bool(requested))


def _describe_harm_assumption(estimates: ScopedEstimates) -> str:
    """State the threshold probability, which sets the weight of a false positive."""
    settings = estimates.report.settings
    harm = settings.harm_threshold
    if estimates.has_risks or harm is None:
        risk = "the threshold's risk"
    elif settings.has_selected_metrics:
        return ""  # Whether this model gives risks or a score is not known.
    else:
        risk = f"a risk of {format_percent(harm, 6)}"
    return f"This assumes that treating becomes worthwhile at {risk}."


def _conclude_at_threshold(estimates: ScopedEstimates, threshold: float) -> tuple[str, Tone, str]:
    benefit = estimates.get_row("net_benefit", threshold=threshold)
    gain = estimates.get_row("net_benefit_gain", threshold=threshold)
    for row, policy in ((benefit, "nobody"), (gain, "everybody")):
        if is_below(row, 0):
            return "No", "bad", f"That does worse than treating {policy}."
    if (flagged_fraction := estimates.get_value("share_flagged", threshold)) in (0, 1):
        return (
            "No",
            "bad",
            f"That is the same as treating {'everybody' if flagged_fraction else 'nobody'}.",
        )
    if estimates.is_apparent:
        return "Cannot tell", "unsure", APPARENT_NOTE
    if is_above(benefit, 0) and is_above(gain, 0):
        return _YES, "good", f"That beats {_BOTH_DEFAULT_POLICIES}."
    for row, inferior_policy, other_policy in (
        (benefit, "nobody", "everybody"),
        (gain, "everybody", "nobody"),
    ):
        if is_above(row, 0):
            reason = (
                f"That beats treating {inferior_policy}, "
                f"but is not shown to beat treating {other_policy}."
            )
            return "Cannot tell", "unsure", reason
    return (
        "Cannot tell",
        "unsure",
        "That is not shown to beat treating everybody, nor treating nobody.",
    )


def _build_multi_threshold_line(
    estimates: ScopedEstimates,
    conclusions: dict[float, tuple[str, Tone, str]],
    *,
    is_requested: bool,
) -> SummaryLine:
    def select_thresholds(conclusion: str) -> list[float]:
        return [
            threshold for threshold, (short, _, _) in conclusions.items() if short == conclusion
        ]

    def format_rules(selected: Sequence[float]) -> str:
        rules = [format_decision_rule(estimates, threshold) for threshold in selected]
        if omitted_count := len(rules[_MAX_LISTED_THRESHOLDS:]):
            rules[_MAX_LISTED_THRESHOLDS:] = [f"{omitted_count:,} more"]
        return f"Flagging at {format_list(rules, 'or')}"

    beneficial, harmful, evaluated = (
        select_thresholds(_YES),
        select_thresholds("No"),
        list(conclusions),
    )
    text = join_sentences(
        f"{format_rules(beneficial)} beats {_BOTH_DEFAULT_POLICIES}." if beneficial else "",
        f"{format_rules(harmful)} does no good." if harmful else "",
    )
    if not (beneficial or len(harmful) == len(evaluated)):
        text = join_sentences(f"No threshold is shown to beat {_BOTH_DEFAULT_POLICIES}.", text)
    example = (beneficial or evaluated)[(len(beneficial or evaluated) - 1) // 2]
    text = join_sentences(text, describe_predictive_values(estimates, example))
    note = join_sentences(
        "" if is_requested else "No threshold was chosen beforehand, so a few were tried.",
        _describe_harm_assumption(estimates),
        APPARENT_NOTE * estimates.is_apparent,
    )
    if is_requested and len(beneficial) == len(evaluated):
        return SummaryLine(_YES, "good", text, note)
    if is_requested and len(harmful) == len(evaluated):
        return SummaryLine("No", "bad", text, note)
    return SummaryLine("At some thresholds" if beneficial else "Not shown", "unsure", text, note)


def describe_predictive_values(estimates: ScopedEstimates, threshold: float | None) -> str:
    """Describe the event frequency among flagged and unflagged patients at `threshold`."""
    ppv, npv = (estimates.get_row(measure, threshold=threshold) for measure in ("ppv", "npv"))
    rule_text = "" if threshold is None else f" at {format_decision_rule(estimates, threshold)}"
    unflagged_risk = None if npv is None else 1 - (npv.estimate or 0)
    denominator = choose_denominator(ppv.estimate if ppv else None, unflagged_risk)
    if ppv is None and (sensitivity := estimates.get_row("sensitivity", threshold=threshold)):
        return (
            f"Of 100 patients who {estimates.event_phrase}, "
            f"{format_frequency(sensitivity.estimate or 0, 100)} were "
            f"flagged{rule_text}{format_frequency_limits(sensitivity, 100)}."
        )
    if ppv is None:
        return ""
    text = (
        f"Of {denominator:,} patients flagged{rule_text}, "
        f"{format_frequency(ppv.estimate or 0, denominator)} {estimates.event_phrase}"
        f"{estimates.horizon_suffix}{format_frequency_limits(ppv, denominator)}"
    )
    if npv is None or unflagged_risk is None:
        return f"{text}."
    unflagged_count = format_frequency(unflagged_risk, denominator)
    limits = format_frequency_limits(npv, denominator, complement=True)
    unflagged_text = f"{unflagged_count} of {denominator:,} not flagged{limits}"
    return f"{text}, as {'were' if estimates.outcome_class else 'did'} {unflagged_text}."
