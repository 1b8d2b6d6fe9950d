"""Findings on whether the marker is useful, and on the cost of dichotomizing it."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.analysis.development.results import HorizonPerformance
from prognoval.commands.marker.added.analysis import AddedAnalysis, HorizonComparison
from prognoval.commands.marker.added.association import MarkerAssociation
from prognoval.commands.marker.added.gains import PerformanceGains
from prognoval.commands.marker.added.nested_models import CUT_MARKER_MODEL
from prognoval.commands.marker.added.risk_shift import LARGE_RATIO, RiskShift
from prognoval.commands.marker.added.usefulness import (
    MIN_USEFUL_CONCORDANCE_GAIN,
    MIN_USEFUL_NET_BENEFIT_GAIN,
    Usefulness,
    get_min_useful_gains,
)
from prognoval.core.disclosure import build_policy
from prognoval.core.finding import Finding, Severity
from prognoval.core.formatting import (
    format_exact,
    format_interval,
    format_list,
    format_number,
    format_p_value,
    format_percent,
    quote_text,
)
from prognoval.core.profile import MARKER_MODEL

ANSWERS: frozendict[str, str] = frozendict(
    {
        Usefulness.REDUNDANT: "it repeats the established model",
        Usefulness.NOT_SIGNIFICANT: "not shown to add anything",
        Usefulness.ONLY_REWEIGHTS: "not shown to add anything to the model's own inputs",
        Usefulness.SHIFTS_RISKS: "it changes the risks of some patients substantially",
        Usefulness.IMPROVES_PREDICTION: "it improves prediction",
        Usefulness.IMPROVES_ONLY_RANKING: (
            "it ranks patients better, but is not shown to improve decisions"
        ),
        Usefulness.GAIN_UNCERTAIN: "significant, but not shown to improve prediction",
        Usefulness.GAIN_SEEMS_SMALL: "significant, but the gain seems too small to be of use",
        Usefulness.GAIN_RULED_OUT: "significant, but the gain is too small to be of use",
    }
)
_SEVERITIES: frozendict[Usefulness, Severity] = frozendict(
    {
        Usefulness.IMPROVES_PREDICTION: "note",
        Usefulness.SHIFTS_RISKS: "note",
        Usefulness.GAIN_RULED_OUT: "problem",
    }
)
"""Any other conclusion is a caution."""


def build_usefulness_findings(
    analysis: AddedAnalysis, comparison: HorizonComparison
) -> Iterator[Finding]:
    """Yield the conclusion on the main marker at one horizon, if there is one."""
    association = analysis.associations[analysis.models.main_name]
    name, usefulness = quote_text(association.marker.label), comparison.usefulness
    if usefulness is Usefulness.REDUNDANT:
        message = f"{name} is a sum of the established model's columns, so it can add nothing."
        yield Finding(usefulness.value, message, "problem", policy=build_policy("measures"))
    elif usefulness:
        gains, shift = comparison.gains[analysis.models.main_name], analysis.risk_shift
        cites_shift = usefulness in (Usefulness.SHIFTS_RISKS, Usefulness.GAIN_UNCERTAIN)
        policy = build_policy(
            "measures",
            counts=(shift.rows.size,) if cites_shift else (),
            estimates=get_min_useful_gains(gains),
        )
        if usefulness is Usefulness.SHIFTS_RISKS:
            fallback = f"{name} changes the risks of some patients substantially."
            policy = replace(policy, fallback=fallback)
        shift_text = _describe_shift(shift, comparison.mean_risk_change, gains.model)
        message = _describe_usefulness(usefulness, association, gains, shift, shift_text)
        severity = _SEVERITIES.get(usefulness, "caution")
        yield Finding(
            usefulness.value, message, severity, **gains.model.target.scope, policy=policy
        )


def _describe_usefulness(
    usefulness: Usefulness,
    association: MarkerAssociation,
    gains: PerformanceGains,
    shift: RiskShift,
    shift_text: str,
) -> str:
    name = quote_text(association.marker.label)
    p_value = format_p_value(association.deciding_test.p_value)
    significant = f"{name} is significant ({p_value})"
    horizon_label = gains.model.target.horizon_label
    changes = f"Corrected for optimism, it changes {_format_changes(gains)}{horizon_label}."
    match usefulness:
        case Usefulness.ONLY_REWEIGHTS:
            index_p_value = format_p_value(association.established_test.p_value)
            return (
                f"{name} adds to the model's index ({index_p_value}), but is not shown to add once "
                f"the model's terms are refitted ({p_value}). It may only correct their "
                f"coefficients, which `prognoval update` does without the marker. {changes}"
            )
        case Usefulness.NOT_SIGNIFICANT:
            return f"{name} is not shown to add to the established model ({p_value}). {changes}"
        case Usefulness.IMPROVES_ONLY_RANKING:
            return (
                f"{significant} and ranks patients better, but a useful gain in net benefit is not "
                f"shown at any --threshold. {changes}"
            )
        case Usefulness.IMPROVES_PREDICTION:
            return f"{significant} and improves prediction. {changes}"
        case Usefulness.SHIFTS_RISKS:
            return f"{significant}. {shift_text} {changes}"
        case Usefulness.GAIN_UNCERTAIN:
            suffix = f" {shift_text}" if shift.ratio >= LARGE_RATIO else ""
            return f"{significant}, but a gain in prediction is not shown. {changes}{suffix}"
    verb = "adds" if usefulness is Usefulness.GAIN_RULED_OUT else "seems to add"
    return (
        f"{significant}, but {verb} nothing of use. {changes} By convention, a useful gain is "
        f"{format_exact(MIN_USEFUL_CONCORDANCE_GAIN)} in AUC or C, "
        f"{format_exact(MIN_USEFUL_NET_BENEFIT_GAIN)} in net benefit, or a factor of "
        f"{format_exact(LARGE_RATIO)} in some patients' odds or hazard."
    )


def _format_changes(gains: PerformanceGains) -> str:
    return format_list(
        [
            f"{gains.model.target.format_metric_label(key)} by {format_interval(interval)}"
            for key, interval in gains.get_intervals(get_min_useful_gains(gains)).items()
        ]
    )


def _describe_shift(
    shift: RiskShift, mean_risk_change: float | None, performance: HorizonPerformance
) -> str:
    evaluator = performance.evaluator
    scale = "hazard" if evaluator.time_grid.is_time_to_event else "odds"
    proportion = shift.rows.size / evaluator.final_prediction.values.size
    ratio, lower, upper = (format_number(x, 2) for x in (shift.ratio, shift.lower, shift.upper))
    text = (
        f"In the {format_percent(proportion, 2)} of patients whom it affects most, it changes the "
        f"{scale} by a factor of {ratio} ({lower} to {upper})"
    )
    if mean_risk_change is None:
        return f"{text}."
    points = format_number(100 * mean_risk_change, 2)
    return f"{text}, and the risk by {points} percentage points on average."


def build_cut_cost_finding(analysis: AddedAnalysis, cost: PerformanceGains) -> Finding:
    """Return the finding on `cost`, the dichotomized marker's model minus the continuous one's."""
    markers, target = analysis.models.markers, cost.model.target
    cut_label, continuous_label = (
        quote_text(markers[n].label) for n in (CUT_MARKER_MODEL, MARKER_MODEL)
    )
    message = f"Here {cut_label} is compared with the continuous {continuous_label}."
    if changes := _format_changes(cost):
        message += f" Cutting changes {changes}{target.horizon_label}, corrected for optimism."
    if analysis.chi_square_loss is not None:
        message += (
            f" It loses {format_percent(analysis.chi_square_loss)} of the marker's chi-square."
        )
    message += " If the cut was chosen by looking at these outcomes, it costs more than this."
    policy = build_policy("measures", estimates=get_min_useful_gains(cost))
    return Finding("cut_cost", message, **target.scope, policy=policy)
