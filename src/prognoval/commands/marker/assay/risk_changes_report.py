"""The table, findings and histogram of the changes in patients' risks."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.analysis.evaluation.estimate_rows import build_estimate_row
from prognoval.commands.marker.assay.risk_changes import (
    AssayRiskChange,
    RiskChanges,
    RiskChangeSpec,
)
from prognoval.core.disclosure import ESTIMATES, DisclosurePolicy, build_policy
from prognoval.core.elements import Cell, Plot, Table, TableColumn
from prognoval.core.estimate import Estimate
from prognoval.core.figure import Axis, Figure
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_percent
from prognoval.core.time_units import format_horizon
from prognoval.metrics.binning import smooth_small_bars
from prognoval.metrics.evaluator import MetricKey
from prognoval.reporting.sections import series
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.cells import to_interval_cell
from prognoval.reporting.sections.marker import format_percent_interval
from prognoval.stats.intervals import Interval

_MIN_REPORTED_CROSSING_PROPORTION = 0.05


def build_risk_change_section(
    changes: RiskChanges, spec: RiskChangeSpec
) -> Iterator[ReportElement]:
    """Yield the elements of `changes`. Only explicit thresholds give findings."""
    horizon_label = format_horizon(changes.horizon, spec.time_unit)
    rows_by_label: dict[str, dict[str, Cell]] = {}
    columns = [TableColumn("quantity", "Quantity", "text")]
    for change in changes.by_assay:
        name = change.assay_name
        columns.append(TableColumn(name, name.capitalize(), "percent"))
        template = Estimate(
            measure="", model=name, horizon=changes.horizon, n=changes.patient_count
        )
        for key, label, interval in _list_estimates(change):
            row = replace(template, measure=key.name, threshold=key.threshold)
            yield (row := build_estimate_row(row, interval))
            rows_by_label.setdefault(label, {"quantity": label})[name] = to_interval_cell(row)
        if spec.thresholds:
            yield from _build_crossing_findings(change, changes.horizon, horizon_label)
    hint = "" if spec.thresholds else " Pass --threshold for the one that you would use."
    yield Table(
        name="risk_movement",
        title=f"How far risks{horizon_label} move",
        section="movement",
        horizon=changes.horizon,
        columns=tuple(columns),
        rows=tuple(rows_by_label.values()),
        note=f"Changes are from the risk with the old assay, in percentage points.{hint}",
        headline=True,
        policy=ESTIMATES,
    )
    yield _build_histogram(changes, horizon_label)


def _list_estimates(change: AssayRiskChange) -> Iterator[tuple[MetricKey, str, Interval]]:
    yield MetricKey("mean_risk_change"), "Mean change", change.mean
    yield MetricKey("mean_absolute_risk_change"), "Mean size of change", change.mean_absolute
    yield MetricKey("risk_change_95"), "1 in 20 move by more than", change.absolute_95th_centile
    for crossing in change.crossings:
        threshold_label = format_percent(crossing.threshold, 6)
        for name, label, interval in (
            ("share_crossing", "Patients who cross", crossing.total),
            ("share_crossing_up", "Upwards across", crossing.upwards),
            ("share_crossing_down", "Downwards across", crossing.downwards),
        ):
            yield MetricKey(name, crossing.threshold), f"{label} {threshold_label}", interval


def _build_crossing_findings(
    change: AssayRiskChange, horizon: float | None, horizon_label: str
) -> Iterator[Finding]:
    name, policy = change.assay_name, build_policy("thresholds")
    for crossing in change.crossings:
        if crossing.total.estimate >= _MIN_REPORTED_CROSSING_PROPORTION:
            message = (
                f"With the {name}, {format_percent_interval(crossing.total)} of patients cross the "
                f"threshold of {format_percent(crossing.threshold, 6)}{horizon_label}, and would "
                "be managed differently."
            )
            yield Finding("patients_cross", message, model=name, horizon=horizon, policy=policy)


def _build_histogram(changes: RiskChanges, horizon_label: str) -> Plot:
    bars = tuple(
        series.build_bars(
            changes.histogram_edges,
            smooth_small_bars(change.histogram, change.histogram),
            change.assay_name.capitalize(),
            colour,
        )
        for colour, change in enumerate(changes.by_assay, 1)
    )
    x_axis = Axis(f"Change in risk{horizon_label}", percent=True)
    return Plot(
        name="risk_movement",
        title=f"Change in each patient's risk{horizon_label}",
        section="movement",
        horizon=changes.horizon,
        figure=Figure(x=x_axis, y=Axis("Patients"), series=bars),
        caption="The nearer to 0, the less the assay matters. End bars hold all larger changes.",
        policy=DisclosurePolicy(content="histogram", topics=("measures",)),
    )
