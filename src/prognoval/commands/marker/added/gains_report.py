"""Tables of the gains in performance, and of the patients who are reclassified."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.analysis.evaluation.estimate_rows import build_blank_row, build_estimate_row
from prognoval.commands.marker.added.gains import MAIN_METRICS, PerformanceGains
from prognoval.commands.marker.added.reclassification import Reclassification
from prognoval.core.disclosure import ESTIMATES
from prognoval.core.elements import Cell, Table, TableColumn
from prognoval.core.estimate import Estimate
from prognoval.metrics.evaluator import MetricKey
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.cells import to_interval_cell
from prognoval.reporting.sections.metric_tables import to_metric_cell

_RECLASSIFICATION_NOTE = (
    "It helps when cases move up and controls move down. The moves are those of the final models "
    "in the patients that they were built on, which flatters them. The net gain, in sensitivity "
    "for cases and in specificity for controls, is corrected for optimism."
)
_METRIC_NOTES = frozendict(
    brier="A lower Brier score is better.",
    log_loss="A lower log loss is better.",
    information="Information is the reduction in log loss from that of a constant prediction.",
)
_CENSORING_NOTE = (
    " Counts leave out patients who were censored, and shares are weighted to allow for them."
)


def build_gains_section(
    gains: PerformanceGains, name: str, title: str, *, is_headline: bool
) -> Iterator[ReportElement]:
    """Yield the rows of `gains`, a table of the main metrics, and a table of the others."""
    yield from (*gains.apparent.values(), *gains.corrected.values())
    target = gains.model.target
    main_keys = [key for key in gains.corrected if key.name in MAIN_METRICS]
    other_keys = [key for key in gains.corrected if key.name not in MAIN_METRICS]
    columns = (
        TableColumn("measure", "Measure", "text"),
        TableColumn("versus", str(gains.versus.target.model).capitalize()),
        TableColumn("model", str(target.model).capitalize()),
        TableColumn("apparent", "Apparent change", detail=True),
        TableColumn("corrected", "Corrected change"),
    )
    for index, keys in enumerate(filter(None, (main_keys, other_keys))):
        is_first = index == 0
        yield Table(
            name=name if is_first else f"other_{name}",
            title=f"{title}{target.horizon_label}" + ("" if is_first else ": other measures"),
            section="marker" if is_first else "comparison",
            columns=columns,
            rows=tuple(_build_gain_cells(gains, key) for key in keys),
            note="Both models were built again in the same resamples. All but the apparent "
            "change are corrected for optimism. "
            + " ".join(
                text
                for metric, text in _METRIC_NOTES.items()
                if metric in {key.name for key in keys}
            ),
            headline=is_headline and is_first,
            **target.scope,
            policy=ESTIMATES,
        )


def _build_gain_cells(gains: PerformanceGains, key: MetricKey) -> dict[str, Cell]:
    def to_point_cell(row: Estimate) -> Cell:
        return to_metric_cell(replace(row, lower=None, upper=None))

    return {
        "measure": gains.model.target.format_metric_label(key),
        "versus": to_point_cell(gains.versus.corrected.estimates[key]),
        "model": to_point_cell(gains.model.corrected.estimates[key]),
        "apparent": to_point_cell(gains.apparent[key]),
        "corrected": to_interval_cell(gains.corrected[key]),
    }


def build_reclassification_section(
    reclassifications: Sequence[Reclassification], gains: PerformanceGains
) -> Iterator[ReportElement]:
    """Yield the rows and the table of `reclassifications`, if there are any."""
    if not reclassifications:
        return
    target = gains.model.target
    rows: list[dict[str, Cell]] = []
    for item in reclassifications:
        cells: dict[str, Cell] = {
            "threshold": target.format_threshold(item.threshold),
            "who": item.group,
            "patients": item.patient_count,
        }
        for direction, crossing in (("up", item.up), ("down", item.down)):
            key = MetricKey(f"{item.group}_moved_{direction}", item.threshold)
            template = replace(build_blank_row(target, key), stage="apparent")
            yield (row := build_estimate_row(template, crossing.proportion))
            cells |= {direction: crossing.count, f"share_{direction}": to_interval_cell(row)}
        if item.net_gain is not None:
            cells["net"] = to_interval_cell(item.net_gain)
        rows.append(cells)
    yield Table(
        name="reclassification",
        title=f"Who crosses a threshold{target.horizon_label}, {target.model}",
        section="decisions",
        columns=(
            TableColumn("threshold", "Threshold", "text"),
            TableColumn("who", "Among", "text"),
            TableColumn("patients", "Patients", "count"),
            TableColumn("up", "Up", "count"),
            TableColumn("share_up", "Share up", "percent", detail=True),
            TableColumn("down", "Down", "count"),
            TableColumn("share_down", "Share down", "percent", detail=True),
            TableColumn("net", "Net gain, corrected", "percent"),
        ),
        rows=tuple(rows),
        note=_RECLASSIFICATION_NOTE + _CENSORING_NOTE * target.sample.time_grid.has_censoring,
        headline=target.has_explicit_thresholds,
        **target.scope,
        policy=ESTIMATES,
    )
