"""The thresholds that a report evaluated, and its sliders."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.analysis.evaluation.threshold_grid import (
    choose_slider_denominator,
    compute_classification_counts,
)
from prognoval.core.elements import SliderStop, ThresholdSlider
from prognoval.core.formatting import format_exact, format_percent
from prognoval.core.report import Report
from prognoval.reporting.class_parts import label_element
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates

_CORRECTED_NOTE = "Corrected for optimism, at the thresholds that were analysed."


def _find_slider(estimates: ScopedEstimates) -> ThresholdSlider | None:
    return next(filter(estimates.matches_scope, estimates.report.sliders), None)


def list_thresholds(estimates: ScopedEstimates) -> list[float]:
    """Return the evaluated thresholds, starting with the one that flags the most patients."""
    measured = dict.fromkeys(
        row.threshold for row in estimates.overall_rows if row.threshold is not None
    )
    if slider := _find_slider(estimates):
        return [stop.threshold for stop in slider.stops if stop.threshold in measured]
    return list(measured)


def list_requested_thresholds(estimates: ScopedEstimates) -> list[float]:
    """Return the thresholds that the user named in an option or a criterion."""
    report, evaluated = estimates.report, list_thresholds(estimates)
    other_prefixes = tuple(
        {f"{row.model}=" for row in report.measures if row.model != estimates.scope.model}
    )
    if any(not text.startswith(other_prefixes) for text in report.settings.thresholds):
        return evaluated
    criteria = filter(
        estimates.matches_scope, report.verdicts.clinical.criteria if report.verdicts else ()
    )
    criterion_thresholds = {criterion.threshold for criterion in criteria}
    return [threshold for threshold in evaluated if threshold in criterion_thresholds]


def format_decision_rule(estimates: ScopedEstimates, threshold: float) -> str:
    """Return the rule for flagging at `threshold`, such as `≥ 20%`."""
    slider = _find_slider(estimates)
    for stop in slider.stops if slider else ():
        if stop.threshold == threshold:
            return stop.label
    if estimates.report.profile.has_group_counts:
        return f"group {format_exact(threshold)} or worse"
    report = estimates.report
    may_be_score = report.profile.is_meta_analysis or report.settings.may_have_scores
    is_risk = estimates.has_risks or not may_be_score
    return (
        f"≥ {format_percent(threshold, 6)}" if is_risk else f"threshold {format_exact(threshold)}"
    )


def build_sliders(
    report: Report, estimate_sets: Sequence[ScopedEstimates]
) -> Iterator[ThresholdSlider]:
    """Yield each scope's slider, from its precomputed grid or else from its estimates."""
    for estimates in estimate_sets if not report.profile.is_meta_analysis else ():
        if slider := _find_slider(estimates) or _build_slider_from_rows(estimates):
            indices = {stop.threshold: index for index, stop in enumerate(slider.stops)}
            evaluated = list_thresholds(estimates)
            preferred = (
                *list_requested_thresholds(estimates),
                *evaluated[(len(evaluated) - 1) // 2 :],
            )
            yield replace(slider, start=next((indices[t] for t in preferred if t in indices), 0))


def _build_slider_from_rows(estimates: ScopedEstimates) -> ThresholdSlider | None:
    denominator, stops = choose_slider_denominator(estimates.get_value("observed_risk")), []
    for threshold in list_thresholds(estimates):
        flagged_fraction, ppv, npv, benefit, treat_all = (
            estimates.get_value(metric_name, threshold)
            for metric_name in (
                "share_flagged",
                "ppv",
                "npv",
                "net_benefit",
                "net_benefit_treat_all",
            )
        )
        if flagged_fraction is not None and ppv is not None and npv is not None:
            stops.append(
                SliderStop(
                    threshold=threshold,
                    label=format_decision_rule(estimates, threshold),
                    net_benefit=None if benefit is None else denominator * benefit,
                    treat_all=None if treat_all is None else denominator * treat_all,
                    **compute_classification_counts(denominator, flagged_fraction, ppv, 1 - npv),
                )
            )
    if not stops:
        return None
    slider = ThresholdSlider(
        title=f"Flagging with {estimates.scope.model or 'the model'}{estimates.horizon_label}",
        per=denominator,
        stops=tuple(stops),
        note=_CORRECTED_NOTE if estimates.is_corrected else "",
        **estimates.scope.to_fields(),
    )
    return label_element(slider, estimates.outcome_class)
