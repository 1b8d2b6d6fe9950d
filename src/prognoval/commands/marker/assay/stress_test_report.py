"""The rows, table and finding of a stress test."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from prognoval.commands.marker.assay.drift_verdicts import list_violated_criteria
from prognoval.commands.marker.assay.stress_test import (
    Drift,
    DriftTolerance,
    StressTestAnalysis,
    StressTestSpec,
)
from prognoval.core.disclosure import build_policy
from prognoval.core.elements import Cell, Table, TableColumn
from prognoval.core.estimate import Estimate
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_list, format_number, format_percent
from prognoval.core.verdicts import Verdict
from prognoval.reporting.sections.builder import ReportElement

_DRIFT_LABELS = frozendict(
    shift_up="Reads higher by",
    shift_down="Reads lower by",
    scale_up="Scaled up by",
    scale_down="Scaled down by",
    noise="Noise with an SD of",
)
_COLUMN_LABELS = frozendict(
    drift="Drift",
    met="Met up to",
    tips="Tipping point",
    fails="Not met from",
    criterion="First to fail",
)
_TABLE_NOTE = (
    "Each kind of drift is tried alone, in rising steps. While the criteria are met, their whole "
    "intervals satisfy them. Once they are not met, the data rule one out. The tipping point, "
    "where an estimate crosses its bound, lies between. Noise is one seeded draw."
)


def build_stress_test_section(analysis: StressTestAnalysis) -> Iterator[ReportElement]:
    """Yield the tolerated drift of each kind, or the reason why none is tolerated."""
    spec = analysis.spec
    criteria_label = "the protocol" if spec.criteria.protocol else "the conventions on calibration"
    patient_count = analysis.performance.cohort.inputs[spec.predictor.name].size
    templates = [
        Estimate(measure=f"drift_{drift.name}", model=spec.predictor.name, n=patient_count)
        for drift in analysis.drifts
    ]
    if not analysis.tolerances:
        yield _build_baseline_failure_finding(analysis.baseline, criteria_label)
        reason = "the estimates do not satisfy the criteria even with no drift"
        yield from (replace(template, reason=reason) for template in templates)
        return
    yield from map(_build_tolerance_row, templates, analysis.tolerances, strict=True)
    yield Table(
        name="drift",
        title=f"How much drift in {spec.marker} the model bears",
        section="movement",
        columns=tuple(TableColumn(key, label, "text") for key, label in _COLUMN_LABELS.items()),
        rows=tuple(_build_tolerance_cells(tolerance, spec) for tolerance in analysis.tolerances),
        note=_TABLE_NOTE,
        headline=True,
        policy=build_policy("measures"),
    )
    yield _build_summary_finding(analysis, criteria_label)


def _get_drift_label(drift: Drift, spec: StressTestSpec) -> str:
    if drift.name == "noise" and spec.has_multiplicative_noise:
        return "Noise with an SD, on the log scale, of"
    return _DRIFT_LABELS[drift.name]


def _format_amount(drift: Drift, magnitude: float) -> str:
    return format_number(drift.to_amount(magnitude), 2) if drift.unit else format_percent(magnitude)


def _build_baseline_failure_finding(baseline: Verdict, criteria_label: str) -> Finding:
    reason = "nothing is judged"
    if baseline.verdict != "not assessed":
        reason = f'"{list_violated_criteria(baseline)[0]}" fails'
    message = (
        f"The model does not satisfy {criteria_label} even with no drift ({reason}), so there is "
        "no drift that it bears. Update the model, or state other criteria with --protocol."
    )
    return Finding("fails_without_drift", message, "problem", policy=build_policy("measures"))


def _build_tolerance_row(template: Estimate, tolerance: DriftTolerance) -> Estimate:
    drift, first_not_met = tolerance.drift, tolerance.first_not_met
    if tolerance.tipping_point is None:
        largest = _format_amount(drift, drift.magnitudes[-1])
        reason = f"no estimate crosses its bound, up to the largest drift tried ({largest})"
        return replace(template, reason=reason)
    return replace(
        template,
        estimate=drift.to_amount(tolerance.tipping_point),
        lower=drift.to_amount(tolerance.last_met or 0.0),
        upper=None if first_not_met is None else drift.to_amount(first_not_met),
        method="from the last drift that is met to the first that is not",
        note=None if first_not_met else "The data rule out no drift that was tried.",
    )


def _build_tolerance_cells(tolerance: DriftTolerance, spec: StressTestSpec) -> dict[str, Cell]:
    format_amount = partial(_format_amount, tolerance.drift)
    beyond_range = f"over {format_amount(tolerance.drift.magnitudes[-1])}"
    tipping_point, first_not_met = tolerance.tipping_point, tolerance.first_not_met
    return {
        "drift": _get_drift_label(tolerance.drift, spec),
        "met": "never" if tolerance.last_met is None else format_amount(tolerance.last_met),
        "tips": format_amount(tipping_point) if tipping_point else beyond_range,
        "fails": format_amount(first_not_met) if first_not_met else beyond_range,
        "criterion": tolerance.first_violated_criterion,
    }


def _build_summary_finding(analysis: StressTestAnalysis, criteria_label: str) -> Finding:
    def format_drift(drift: Drift, magnitude: float) -> str:
        label = _get_drift_label(drift, analysis.spec)
        return f"{label[0].lower()}{label[1:]} {_format_amount(drift, magnitude)}"

    marker, tolerances = analysis.spec.marker, analysis.tolerances
    tipping_points = [
        format_drift(item.drift, item.tipping_point) for item in tolerances if item.tipping_point
    ]
    safe_limits = [format_drift(item.drift, item.last_met) for item in tolerances if item.last_met]
    message = (
        f"The estimates satisfy {criteria_label} under every drift in {marker} that was tried."
    )
    if tipping_points:
        message = (
            f"The estimates stop satisfying {criteria_label} under this drift in {marker}: "
            f"{format_list(tipping_points, 'or')}."
        )
    if analysis.baseline.verdict != "met":
        message += " The verdict is inconclusive even with no drift, so none is shown to be safe."
    elif safe_limits:
        message += (
            f" The verdict stays met up to any one of these: {format_list(safe_limits, 'or')}."
        )
    return Finding("drift_borne", message, policy=build_policy("measures"))
