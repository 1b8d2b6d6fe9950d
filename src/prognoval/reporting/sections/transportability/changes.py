"""The tables and findings that compare each metric between development and validation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.analysis.evaluation.estimate_rows import to_interval
from prognoval.analysis.transportability.changes import MetricChange, select_preferred_changes
from prognoval.analysis.transportability.claims import BASIS_LABELS, DevelopmentEstimate
from prognoval.core.disclosure import ESTIMATES, build_policy
from prognoval.core.elements import Cell, IntervalCell, Table, TableColumn
from prognoval.core.estimate import Estimate
from prognoval.core.finding import Finding
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.cells import to_interval_cell
from prognoval.reporting.sections.metric_tables import to_metric_cell
from prognoval.reporting.sections.transportability.formatting import (
    CHANGE_COLUMNS,
    format_fixed,
    format_fixed_interval,
)
from prognoval.stats.intervals import Interval

_APPARENT_NOTE = "An apparent value was measured in the model's own patients, and so flatters it."
_NO_ERROR_NOTE = "The claim states no error, so the change's interval has only this cohort's."
_NO_HORIZON_NOTE = "The claim states no horizon, and may be for all follow-up."
_BASIS_COLUMN = TableColumn("basis", "Development value", "text")
_PSEP = MetricKey("psep")


def build_change_section(changes: Sequence[MetricChange]) -> Iterator[ReportElement]:
    """Yield the rows, the table and any finding for the `changes` of one model."""
    if not changes:
        return
    target, preferred = changes[0].target, select_preferred_changes(changes)
    yield from map(_build_annotated_row, preferred.values())
    notes = ["The change is here less development."]
    if any(change.development.basis != "corrected" for change in changes):
        notes.append(_APPARENT_NOTE)
    notes += dict.fromkeys(
        note for change in changes for note in _list_claim_notes(change.development)
    )
    yield Table(
        name="development",
        title=f"Development beside validation: {target.title}{target.horizon_label}",
        section="development",
        columns=(*CHANGE_COLUMNS, _BASIS_COLUMN),
        rows=tuple(map(_build_table_row, changes)),
        note=" ".join(notes),
        **target.scope,
        policy=replace(
            ESTIMATES, row_groups=tuple(change.difference.measure for change in changes)
        ),
    )
    if psep_change := preferred.get(_PSEP):
        yield from _build_psep_findings(psep_change)


def build_main_changes_table(
    changes_by_model: Sequence[Sequence[MetricChange]], *, is_full_report: bool
) -> Iterator[Table]:
    """Yield the headline table of concordance and PSEP, or of every explicitly requested metric."""
    changes: list[MetricChange] = []
    for preferred in map(select_preferred_changes, changes_by_model):
        concordance = MetricKey("auc" if MetricKey("auc") in preferred else "harrell_c")
        changes += (
            change
            for key, change in preferred.items()
            if not is_full_report or key in (concordance, _PSEP)
        )
    if not changes:
        return
    rows = [_build_headline_row(change, len(changes_by_model) > 1) for change in changes]
    target, bases = changes[0].target, {str(row["basis"]) for row in rows}
    title_suffix = f" ({min(bases)})" if len(bases) == 1 else ""
    yield Table(
        name="main_changes",
        title=f"Change from development{target.horizon_label}{title_suffix}",
        section="summary",
        horizon=target.sample.time_grid.horizon,
        columns=(*CHANGE_COLUMNS, _BASIS_COLUMN) if len(bases) > 1 else CHANGE_COLUMNS,
        rows=tuple(rows),
        headline=True,
        policy=ESTIMATES,
    )


def _list_claim_notes(estimate: DevelopmentEstimate) -> list[str]:
    return [_NO_ERROR_NOTE] * estimate.lacks_error + [_NO_HORIZON_NOTE] * estimate.lacks_horizon


def _build_annotated_row(change: MetricChange) -> Estimate:
    notes = _list_claim_notes(change.development)
    if change.development.basis != "corrected":
        notes.append(_APPARENT_NOTE)
    return replace(change.difference, note=" ".join(notes) or None)


def _build_table_row(change: MetricChange) -> dict[str, Cell]:
    development = change.development
    is_percentage = METRIC_REGISTRY[development.key.name].is_percentage
    cell = to_interval_cell(development.interval, "percent" if is_percentage else None)
    return {
        "measure": change.target.format_metric_label(development.key),
        "development": _remove_limits(cell) if development.lacks_error else cell,
        "here": to_metric_cell(change.validation),
        "change": to_metric_cell(change.difference),
        "basis": BASIS_LABELS[development.basis] + ", no error given" * development.lacks_error,
    }


def _build_headline_row(change: MetricChange, has_several_models: bool) -> dict[str, Cell]:
    row = _build_table_row(change)
    label = "PSEP" if change.development.key == _PSEP else row["measure"]
    return row | {
        "measure": f"{change.target.title}: {label}" if has_several_models else label,
        "development": _remove_limits(row["development"]),
        "here": _remove_limits(row["here"]),
    }


def _remove_limits(cell: Cell) -> Cell:
    return replace(cell, lower=None, upper=None) if isinstance(cell, IntervalCell) else cell


def _build_psep_findings(change: MetricChange) -> Iterator[Finding]:
    difference, development = to_interval(change.difference), change.development.interval
    if not (difference and difference.upper < 0 and isinstance(development, Interval)):
        return
    target = change.target
    message = (
        f"PSEP of {target.display_name}{target.horizon_label} was "
        f"{format_fixed(development.estimate)} at development "
        f"({BASIS_LABELS[change.development.basis]}) and is "
        f"{format_fixed(development.estimate + difference.estimate)} here, a change of "
        f"{format_fixed_interval(difference)}. Such a fall is a sign of overoptimism, unless the "
        "case mix explains it."
    )
    yield Finding(
        "psep_fell",
        " ".join([message, *_list_claim_notes(change.development)]),
        **target.scope,
        policy=build_policy("groups", "development"),
    )
