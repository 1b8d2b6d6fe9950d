"""The report of a validation that is planned for the widths of its intervals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.analysis.planning.sample_size import compute_expected_events
from prognoval.commands.plan.precision import PrecisionPlan, SizeRequirement
from prognoval.commands.plan.report_elements import (
    PlanContent,
    build_conflict_findings,
    build_planned_size,
    build_population_statements,
    build_size_rows,
)
from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.elements import Cell, IntervalCell, Plot, Table, TableColumn
from prognoval.core.figure import Axis, Figure
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_number
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.summaries import FactRecord, Statement
from prognoval.reporting.sections import series
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.metric_tables import to_metric_cell

_MIN_EVENT_COUNT = 100
_MAX_PLOTTED_RELATIVE_WIDTH = 3


def build_precision_content(plan: PrecisionPlan, fixed_size: int | None) -> PlanContent:
    """Return the content for `plan`. `fixed_size` is the study's size, if the user gave it."""
    assumptions, limiting = plan.spec.assumptions, plan.limiting_requirement
    events_per_patient = assumptions.simulator.events_per_patient
    reason = f"{limiting.target.label}, for an interval {format_number(limiting.target.width)} wide"
    facts: list[FactRecord] = [
        build_planned_size(MetadataKey.PATIENTS_NEEDED, limiting.patient_count, events_per_patient),
        Statement(MetadataKey.DRIVEN_BY, reason),
        *build_population_statements(assumptions.population),
    ]
    results: list[ReportElement] = [
        *(replace(item.average_study, note="Expected, not observed.") for item in plan.precisions),
        _build_precision_table(plan),
        _build_requirements_table(plan.requirements, events_per_patient),
    ]
    title = "Size for validation"
    if fixed_size:
        title = f"Validating a model in {fixed_size:,} patients"
        facts.insert(0, build_planned_size(MetadataKey.PATIENTS, fixed_size, events_per_patient))
    elements: list[ReportElement] = [
        *build_size_rows(plan.planned_size, events_per_patient, "given" if fixed_size else reason),
        *(results if fixed_size else reversed(results)),
        _build_width_plot(plan),
        *_build_findings(plan),
        *build_conflict_findings(assumptions),
    ]
    return PlanContent(title, facts, elements)


def _build_requirements_table(
    requirements: Sequence[SizeRequirement], events_per_patient: float
) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "requirement": requirement.target.label,
            "width": requirement.target.width,
            "patients": requirement.patient_count,
            "events": compute_expected_events(requirement.patient_count, events_per_patient),
            "by_formula": requirement.size_by_formula,
            "by_our_intervals": requirement.size_by_interval,
        }
        for requirement in requirements
    ]
    columns = [
        TableColumn("requirement", "Measure", "text"),
        TableColumn("width", "Target width"),
        TableColumn("patients", "Patients", "count"),
        TableColumn("events", "Events", "count"),
    ]
    note = "A width is the whole interval, from its lower limit to its upper."
    if any(requirement.size_by_formula for requirement in requirements):
        columns += [
            TableColumn("by_formula", "By Riley's formula", "count"),
            TableColumn("by_our_intervals", "By validate's interval", "count"),
        ]
        note += (
            " Where the two ways differ, the plan takes the larger. For the slope and net "
            "benefit, Riley's variance is the one that validate uses."
        )
    return Table(
        name="requirements",
        title="Patients for each target",
        section="size",
        columns=tuple(columns),
        rows=tuple(rows),
        note=note,
        headline=True,
        policy=NO_COUNTS,
    )


def _build_precision_table(plan: PrecisionPlan) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "measure": precision.target.label,
            "expected": to_metric_cell(precision.average_study),
            "target": precision.target.width,
            "median_width": _build_width_cell(precision.median_width),
            "unlucky_width": _build_width_cell(precision.width_90th_centile),
        }
        for precision in plan.precisions
    ]
    return Table(
        name="precision",
        title=f"What {plan.planned_size:,} patients would show",
        section="size",
        columns=(
            TableColumn("measure", "Measure", "text"),
            TableColumn("expected", "In the average study"),
            TableColumn("target", "Target width"),
            TableColumn("median_width", "Median width"),
            TableColumn("unlucky_width", "90th centile"),
        ),
        rows=tuple(rows),
        note=f"The median width and its 90th centile come from {plan.spec.simulation_count:,} "
        "simulated studies.",
        headline=True,
        policy=NO_COUNTS,
    )


def _build_width_cell(width: float) -> IntervalCell:
    if math.isfinite(width):
        return IntervalCell(width)
    return IntervalCell(None, reason="too many simulated studies of this size give no interval")


def _build_width_plot(plan: PrecisionPlan) -> Plot:
    size, y_range = plan.planned_size, (0, _MAX_PLOTTED_RELATIVE_WIDTH)
    curves = (
        series.build_line(plan.curve_sizes, item.relative_widths, item.target.label, colour)
        for colour, item in enumerate(plan.precisions)
    )
    reference_lines = (
        series.build_reference_line([0, plan.max_curve_size], [1, 1], "Target"),
        series.build_reference_line([size, size], y_range, f"{size:,} patients", dashes=1),
    )
    return Plot(
        name="precision",
        title="Precision against study size",
        section="size",
        figure=Figure(
            x=Axis("Patients", (0, plan.max_curve_size)),
            y=Axis("Width of the interval, over its target", y_range),
            series=(*curves, *reference_lines),
        ),
        caption="The last curve to fall below the target sets the size. Halving a width takes "
        "about four times the patients.",
        policy=NO_COUNTS,
    )


def _build_findings(plan: PrecisionPlan) -> Iterator[Finding]:
    simulator = plan.spec.assumptions.simulator
    if plan.planned_size * simulator.events_per_patient < _MIN_EVENT_COUNT:
        message = (
            f"Fewer than {_MIN_EVENT_COUNT} events are expected, which is too few for a reliable "
            "calibration curve, whatever the widths."
        )
        yield Finding("few_events", message, "caution", policy=NO_COUNTS)
    for requirement in plan.requirements:
        is_oe_ratio = requirement.target.metric.name == "oe_ratio"
        if is_oe_ratio and requirement.size_by_formula and not simulator.settings.use_published:
            message = (
                f"For O/E, Riley's formula asks for {requirement.size_by_formula:,} patients. It "
                "holds the mean predicted risk fixed, as --interval wald does. The default "
                "interval of validate lets it vary with the observed risk, which usually makes "
                f"the interval narrower, and needs {requirement.size_by_interval:,}."
            )
            yield Finding("oe_interval", message, "note", policy=NO_COUNTS)
    message = (
        "Each size gives its target width in the average study, so about half of real studies "
        "of that size will miss it a little. Add patients for missing values and for clustering."
    )
    yield Finding("average_study", message, "note", policy=NO_COUNTS)
