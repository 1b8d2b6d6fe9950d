"""The report of a validation that is planned for the verdicts of its protocol."""

from collections.abc import Iterator, Sequence

import numpy as np

from prognoval.commands.plan.report_elements import (
    PlanContent,
    build_conflict_findings,
    build_planned_size,
    build_population_statements,
    build_size_rows,
)
from prognoval.commands.plan.verdict_simulation import (
    MAX_SEARCHED_SIZE,
    CriteriaSet,
    VerdictForecast,
    VerdictFrequencies,
    VerdictPlan,
    VerdictPlanSpec,
)
from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.elements import Cell, CellStyle, IntervalCell, Plot, Table, TableColumn
from prognoval.core.estimate import Estimate
from prognoval.core.figure import Axis, Figure
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_list, format_percent
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.parsing import format_flag
from prognoval.core.summaries import FactRecord, Statement
from prognoval.core.verdicts import VerdictStatus
from prognoval.reporting.sections import series
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.verdicts.judgements import format_criterion

_STATUSES: frozendict[str, VerdictStatus] = frozendict(
    met="met", not_met="not met", inconclusive="inconclusive"
)
_PROBABILITY_COLUMNS = tuple(
    TableColumn(key, status.capitalize(), "percent") for key, status in _STATUSES.items()
)


def build_verdict_content(plan: VerdictPlan, fixed_size: int | None) -> PlanContent:
    """Return the content for `plan`. `fixed_size` is the study's size, if the user gave it."""
    spec, (primary, *secondary) = plan.spec, plan.forecasts
    events_per_patient = spec.assumptions.simulator.events_per_patient
    criterion_text = format_criterion(plan.limiting_criterion)
    facts: list[FactRecord] = [
        _build_size_fact(MetadataKey.PATIENTS_NEEDED, primary, spec),
        Statement(MetadataKey.DRIVEN_BY, criterion_text),
        *(_build_size_fact("Statistical verdict", forecast, spec) for forecast in secondary),
        Statement("Aim", spec.aim),
        *build_population_statements(spec.assumptions.population),
    ]
    title = "Size for a verdict"
    if fixed_size:
        title = f"Verdicts to expect from {fixed_size:,} patients"
        facts.insert(0, build_planned_size(MetadataKey.PATIENTS, fixed_size, events_per_patient))
    elements: list[ReportElement] = []
    if fixed_size or primary.required_size:
        method = "given" if fixed_size else criterion_text
        elements += build_size_rows(plan.planned_size, events_per_patient, method)
    else:
        reason = f"no study of up to {MAX_SEARCHED_SIZE:,} patients is likely to settle it"
        elements.append(Estimate(measure="patients", reason=reason))
    for forecast, frequencies in zip(plan.forecasts, plan.planned_frequencies, strict=True):
        elements += _build_forecast_elements(forecast, frequencies)
        elements += _build_forecast_findings(forecast)
    elements.append(_build_simulation_error_finding(spec.criteria_sets))
    elements += [*_build_protocol_findings(spec), *build_conflict_findings(spec.assumptions)]
    return PlanContent(title, facts, elements)


def _build_size_fact(key: str, forecast: VerdictForecast, spec: VerdictPlanSpec) -> FactRecord:
    if forecast.required_size is None:
        return Statement(key, f"more than {MAX_SEARCHED_SIZE:,}, if any size is enough")
    suffix = (
        f", for a chance of {format_percent(spec.power, 3)} that the {forecast.criteria_set.kind} "
        f'verdict is "{forecast.true_status}"'
    )
    events_per_patient = spec.assumptions.simulator.events_per_patient
    return build_planned_size(key, forecast.required_size, events_per_patient, suffix)


def _build_forecast_elements(
    forecast: VerdictForecast, frequencies: VerdictFrequencies
) -> Iterator[ReportElement]:
    kind = forecast.criteria_set.kind
    for key, status in _STATUSES.items():
        yield Estimate(
            measure=f"{kind}_{key}",
            estimate=frequencies.get_probability(status),
            se=frequencies.compute_standard_error(status),
            method=f"share of {forecast.criteria_set.simulation_count:,} simulated studies",
            traits=("simulated",),
            n=frequencies.patient_count,
        )
    yield _build_criteria_table(forecast, frequencies)
    points_by_size = {point.patient_count: point for point in (*forecast.curve, frequencies)}
    curve = [points_by_size[size] for size in sorted(points_by_size)]
    yield Table(
        name=f"{kind}_chances",
        title=f"The {kind} verdict at each size",
        section="size",
        columns=(TableColumn("patients", "Patients", "count"), *_PROBABILITY_COLUMNS),
        rows=tuple(
            {"patients": point.patient_count, **_build_probability_cells(point)} for point in curve
        ),
        policy=NO_COUNTS,
    )
    yield _build_probability_plot(kind, curve, frequencies.patient_count)


def _build_probability_cells(
    frequencies: VerdictFrequencies, criterion_index: int | None = None
) -> dict[str, Cell]:
    return {
        key: frequencies.get_probability(status, criterion_index)
        for key, status in _STATUSES.items()
    }


def _build_criteria_table(forecast: VerdictForecast, frequencies: VerdictFrequencies) -> Table:
    criteria_set, size = forecast.criteria_set, frequencies.patient_count
    rows: list[dict[str, Cell]] = []
    for index, criterion in enumerate(criteria_set.criteria):
        true_row = forecast.true_values[criteria_set.metric_keys[index]]
        value = None if true_row.estimate is None else round(true_row.estimate, 4) + 0.0
        style: CellStyle | None = "percent" if criterion.metric.is_percentage else None
        rows.append(
            {
                "criterion": format_criterion(criterion),
                "assumed": IntervalCell(value, reason=true_row.reason, style=style),
                **_build_probability_cells(frequencies, index),
            }
        )
    return Table(
        name=f"{criteria_set.kind}_criteria",
        title=f"Chances of the {criteria_set.kind} verdict with {size:,} patients",
        section="size",
        columns=(
            TableColumn("criterion", "Criterion", "text"),
            TableColumn("assumed", "Assumed"),
            *_PROBABILITY_COLUMNS,
        ),
        rows=(*rows, {"criterion": "The verdict", **_build_probability_cells(frequencies)}),
        headline=True,
        policy=NO_COUNTS,
    )


def _build_probability_plot(
    kind: str, curve: Sequence[VerdictFrequencies], planned_size: int
) -> Plot:
    sizes = np.array([point.patient_count for point in curve], np.float64)
    lines = []
    for colour, status in enumerate(_STATUSES.values()):
        probabilities = np.array([point.get_probability(status) for point in curve])
        lines.append(series.build_line(sizes, probabilities, status.capitalize(), colour))
    label = f"{planned_size:,} patients"
    return Plot(
        name=f"{kind}_chances",
        title=f"The {kind} verdict against study size",
        section="size",
        figure=Figure(
            x=Axis("Patients", (float(sizes[0]), float(sizes[-1])), log=True),
            y=Axis("Chance of the verdict", (0, 1), percent=True),
            series=(*lines, series.build_reference_line([planned_size] * 2, [0, 1], label)),
        ),
        caption="A study that is too small ends inconclusive, whether or not the model is fit.",
        policy=NO_COUNTS,
    )


def _build_forecast_findings(forecast: VerdictForecast) -> Iterator[Finding]:
    kind = forecast.criteria_set.kind
    if forecast.required_size is None:
        message = (
            f"No study is likely to settle the {kind} verdict: the assumed performance lies on a "
            "criterion's bound or very near it, or gives no estimate. Plan with the performance "
            "that you expect, and set the bound at the least that would be useful."
        )
        yield Finding("never_settled", message, "problem", policy=NO_COUNTS)
    elif forecast.true_status == "not met":
        message = (
            f"A model that performs as assumed fails the {kind} verdict, so that size is for "
            "showing that it fails."
        )
        yield Finding("expected_to_fail", message, "caution", policy=NO_COUNTS)


def _build_simulation_error_finding(criteria_sets: Sequence[CriteriaSet]) -> Finding:
    counts = " or ".join(dict.fromkeys(f"{item.simulation_count:,}" for item in criteria_sets))
    standard_error = max(item.max_standard_error for item in criteria_sets)
    message = (
        f"Each chance comes from {counts} simulated studies, and has a standard error of up to "
        f"{format_percent(standard_error, 1)}. Pass more --simulations for a size that you will "
        "commit to."
    )
    return Finding("simulation_error", message, "note", policy=NO_COUNTS)


def _build_protocol_findings(spec: VerdictPlanSpec) -> Iterator[Finding]:
    """Yield a finding for each part of the protocol that the simulation does not follow."""
    if flags := [format_flag(name) for name in spec.ignored_options]:
        message = f"The simulated studies take no account of the protocol's {format_list(flags)}."
        yield Finding("options_not_simulated", message, "caution", policy=NO_COUNTS)
    if spec.is_apparent:
        message = (
            "The protocol's setting is apparent, which never earns met. These chances ignore it."
        )
        yield Finding("apparent_setting", message, "caution", policy=NO_COUNTS)
    criteria = (criterion for item in spec.criteria_sets for criterion in item.criteria)
    if any(criterion.bounds.requires_certainty for criterion in criteria):
        message = "A claim of certainty can never be proved. The plan is for refuting it."
        yield Finding("certainty", message, "caution", policy=NO_COUNTS)
