"""Reports the marker's adjusted ratios and tests, and the ratio that classification requires."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.analysis.marker.estimate_rows import build_ratio_row
from prognoval.analysis.marker.marker import Marker
from prognoval.commands.marker.added.association import LogRatio, MarkerAssociation
from prognoval.commands.marker.added.nested_models import SPLINE_KNOT_COUNT
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.estimate import Estimate
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_number, format_p_value, format_percent, quote_text
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.marker import (
    RATIO_LABELS,
    LabeledEstimate,
    build_estimate_table,
    build_test_entry,
    label_term_tests,
)
from prognoval.stats.chi_square import ChiSquareTest
from prognoval.stats.intervals import IntervalSettings
from prognoval.stats.required_odds_ratio import RequiredOddsRatio

_NONLINEARITY_ALPHA = 0.01
_REFIT_FAILED_MESSAGE = (
    "The model's terms could not be refitted in these patients, so the marker is tested against "
    "the model's index only. It may only correct a coefficient of the model."
)


def build_association_section(
    association: MarkerAssociation, template: Estimate, settings: IntervalSettings
) -> Iterator[ReportElement]:
    """Yield the rows and the table of `association`. `template` gives their model and size."""
    if association.has_refit_failed:
        yield Finding("terms_not_refitted", _REFIT_FAILED_MESSAGE, policy=NO_COUNTS)
    entries = list(_build_entries(association, template, settings))
    yield from (entry.row for entry in entries)
    marker, ratio_label = association.marker, RATIO_LABELS[association.regression_kind]
    reference_label = marker.format_values(marker.contrast_values)[0]
    level_entries = [
        LabeledEstimate(
            f"{ratio_label}, {marker.name}: {label} against {reference_label}",
            build_ratio_row(template, log_ratio, settings),
        )
        for label, log_ratio in association.middle_level_log_ratios
    ]
    title = f"{marker.label}, adjusted for the established model"
    note = "These show whether the marker is associated with the outcome, not whether it helps."
    if association.regression_kind != "logistic":
        note += " They use all follow-up."
    table = build_estimate_table("association", title, "marker", [*level_entries, *entries], note)
    yield replace(table, model=template.model)


def _build_entries(
    association: MarkerAssociation, template: Estimate, settings: IntervalSettings
) -> Iterator[LabeledEstimate]:
    for log_ratio in association.log_ratios:
        name, label = _label_ratio(log_ratio, association)
        row = build_ratio_row(replace(template, measure=name), log_ratio.interval, settings)
        yield LabeledEstimate(label, row)
    for name, label, test in label_term_tests(association.tests):
        yield build_test_entry(template, name, label, test)
    if refitted := association.refitted:
        suffix = ", with the model's terms refitted"
        name, label = _label_ratio(refitted.log_ratio, association)
        row = replace(template, measure=f"{name}_refitted")
        row = build_ratio_row(row, refitted.log_ratio.interval, settings)
        yield LabeledEstimate(label + suffix, row)
        _, label, test = label_term_tests(refitted.tests)[-1]
        yield build_test_entry(template, "refitted_test", label + suffix, test)


def _label_ratio(log_ratio: LogRatio, association: MarkerAssociation) -> tuple[str, str]:
    """Return the name and the label of the ratio's row."""
    kind = association.regression_kind
    name, label = "odds_ratio" if kind == "logistic" else "hazard_ratio", RATIO_LABELS[kind]
    if log_ratio.contrast == "per_unit":
        return name, f"{label} for each unit"
    if log_ratio.sd is not None:
        return f"{name}_per_sd", f"{label} for each SD ({format_number(log_ratio.sd)})"
    suffix = "_quartiles" if log_ratio.contrast == "quartiles" else ""
    return name + suffix, f"{label}, {association.marker.contrast_label}"


def build_nonlinearity_findings(marker: Marker, test: ChiSquareTest | None) -> Iterator[Finding]:
    """Warn if `test` shows that a spline fits the marker clearly better than a linear term."""
    if test and test.p_value < _NONLINEARITY_ALPHA:
        message = (
            f"A straight line fits {quote_text(marker.label)} poorly: a spline does better "
            f"({format_p_value(test.p_value)}). That can hide or distort what the marker does. Try "
            f'its logarithm, or --marker "rcs({marker.label}, knots={SPLINE_KNOT_COUNT})".'
        )
        yield Finding("marker_curves", message, policy=build_policy("measures"))


def build_required_ratio_elements(ratio: RequiredOddsRatio) -> Iterator[ReportElement]:
    """Yield the rows and the note on the odds ratio that classification would require."""
    note = "Arithmetic, which has no interval."
    yield Estimate(measure="odds_ratio_needed", estimate=ratio.binary, se=0.0, note=note)
    yield Estimate(measure="odds_ratio_needed_per_sd", estimate=ratio.per_sd, se=0.0, note=note)
    message = (
        f"To catch {format_percent(ratio.sensitivity, 6)} of cases and spare "
        f"{format_percent(ratio.specificity, 6)} of controls by itself, a yes or no marker needs "
        f"an odds ratio of {format_number(ratio.binary)}. A measurement needs "
        f"{format_number(ratio.per_sd)} for each SD, if it is normal with one SD in cases and "
        "controls."
    )
    yield Finding("odds_ratio_needed", message, "note", policy=build_policy("measures"))
