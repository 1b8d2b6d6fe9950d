"""Adds the summary, the last stage of every command, from what the report already holds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.core.fact_lines import format_fact_line
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report, SummaryItem
from prognoval.reporting.summary import markers
from prognoval.reporting.summary.alerts import add_alert_summary
from prognoval.reporting.summary.calibration import NO_RISKS_ITEM, build_calibration_item
from prognoval.reporting.summary.decisions import (
    NO_THRESHOLDS_ITEM,
    build_decisions_item,
    describe_predictive_values,
)
from prognoval.reporting.summary.discrimination import build_discrimination_item
from prognoval.reporting.summary.headlines import mark_headline_findings, mark_key_figure
from prognoval.reporting.summary.heterogeneity import build_heterogeneity_item
from prognoval.reporting.summary.lines import join_sentences
from prognoval.reporting.summary.outcome_types import build_outcome_type_items
from prognoval.reporting.summary.patient_flow import build_flow_table
from prognoval.reporting.summary.planning import build_planning_items
from prognoval.reporting.summary.plot_statistics import add_plot_statistics
from prognoval.reporting.summary.scopes import list_summary_scopes
from prognoval.reporting.summary.study_design import (
    INDIVIDUAL_OUTCOME_ITEM,
    build_design_item,
    build_purpose_item,
)
from prognoval.reporting.summary.suppression_notes import note_suppressed_results
from prognoval.reporting.summary.thresholds import build_sliders
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates

_SUMMARIZED_CODES = markers.SUMMARIZED_CODES | {
    "risks_too_high",
    "risks_too_low",
    "too_extreme",
    "too_timid",
    "ranking_not_shown",
    "net_harm",
    "predictions_too_high",
    "predictions_too_low",
}


def add_summary(report: Report) -> Report:
    """Return `report` with its summary items, sliders, flow table and headlines."""
    if report.profile.evaluates_alerts:
        return add_alert_summary(report)
    estimate_sets = [] if report.profile.is_hypothetical else list_summary_scopes(report)
    items = tuple(
        note_suppressed_results(report, item)
        for item in _build_items(report, estimate_sets)
        if item
    )
    return replace(
        report,
        answers=(*report.answers, *items),
        sliders=tuple(build_sliders(report, estimate_sets)),
        tables=(*report.tables, *build_flow_table(report, estimate_sets)),
        plots=add_plot_statistics(mark_key_figure(report), report.measures),
        findings=mark_headline_findings(
            report.findings,
            _SUMMARIZED_CODES,
            {estimates.scope.cohort for estimates in estimate_sets},
        ),
    )


def _build_items(
    report: Report, estimate_sets: Sequence[ScopedEstimates]
) -> Iterator[SummaryItem | None]:
    match report.profile.objective:
        case "sample_size":
            yield from build_planning_items(report)
            return
        case "added_value":
            yield build_design_item(
                report, estimate_sets, "The established model, with the marker and without, was"
            )
            with_marker = list_summary_scopes(report, include_comparators=False)
            yield from markers.build_added_value_items(report, with_marker)
            yield from (
                build_purpose_item(report),
                build_calibration_item(with_marker),
                build_discrimination_item(with_marker),
            )
        case "treatment_interaction":
            yield build_design_item(report, estimate_sets, "The marker was")
            yield from (*markers.build_treatment_items(report), build_purpose_item(report))
        case "assay_agreement":
            yield (
                build_design_item(report, estimate_sets, "The model was") if estimate_sets else None
            )
            yield from markers.build_assay_items(report)
            if estimate_sets:
                yield from (
                    build_purpose_item(report),
                    build_calibration_item(estimate_sets),
                    build_discrimination_item(estimate_sets),
                )
        case _ if report.profile.has_group_counts and report.source is None and estimate_sets:
            yield from (_build_predictive_values_item(estimate_sets[0]), build_purpose_item(report))
        case _ if estimate_sets and report.outcome_type:
            yield from (build_design_item(report, estimate_sets), _build_revision_item(report))
            yield build_purpose_item(report)
            yield from build_outcome_type_items(report, estimate_sets)
            return
        case _ if estimate_sets:
            yield from _build_model_items(report, estimate_sets)
    if estimate_sets:
        yield INDIVIDUAL_OUTCOME_ITEM


def _build_model_items(
    report: Report, estimate_sets: Sequence[ScopedEstimates]
) -> Iterator[SummaryItem | None]:
    # If the user selected the metrics, the items that they cannot answer are omitted.
    has_default_metrics = (
        not report.settings.has_selected_metrics and not report.profile.is_meta_analysis
    )
    yield from (
        build_design_item(report, estimate_sets),
        _build_revision_item(report),
        build_purpose_item(report),
    )
    yield build_calibration_item(estimate_sets) or (NO_RISKS_ITEM if has_default_metrics else None)
    yield build_discrimination_item(estimate_sets)
    yield build_decisions_item(estimate_sets) or (
        NO_THRESHOLDS_ITEM if has_default_metrics else None
    )
    yield build_heterogeneity_item(estimate_sets)


def _build_revision_item(report: Report) -> SummaryItem | None:
    revisions = report.methods_summary.get_statements(MetadataKey.REVISION)
    if not revisions:
        return None
    revision_lines = [
        f"{line.label}: {line.text}." for line in map(format_fact_line, revisions[1:])
    ]
    text = " ".join([*revision_lines, "The answers below are for the updated model."])
    return SummaryItem("What had to change?", text, revisions[0].text.capitalize())


def _build_predictive_values_item(estimates: ScopedEstimates) -> SummaryItem:
    text = join_sentences(
        describe_predictive_values(estimates, None),
        "That holds only where the event is as common as was assumed.",
    )
    return SummaryItem("What does a result mean?", text, topic="decisions")
