"""Prints the main estimates on a plot. It runs after suppression, so it shows no hidden row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.core.elements import Plot
from prognoval.core.estimate import Estimate
from prognoval.core.scope import Scope

_LABELS = frozendict(
    calibration_intercept="Intercept",
    calibration_slope="Slope",
    cox_slope="Cox slope",
    oe_ratio="O/E",
    ici="ICI",
    cox_ici="Cox ICI",
    auc="AUC",
)
_THREE_DECIMALS = ("ici", "cox_ici", "auc")
_SMALL_ERROR = 0.005
"""A calibration error below this, as for a rare outcome, gets a fourth decimal."""


def add_plot_statistics(plots: Sequence[Plot], rows: Sequence[Estimate]) -> tuple[Plot, ...]:
    """Return `plots`, each annotated with those of `rows` that its `statistics` name."""
    rows_by_key = {
        (row.measure, Scope.from_element(row), row.subgroup, row.outcome_class): row
        for row in rows
        if row.measure in _LABELS
        and row.versus is row.centre is None
        and row.stage in (None, "corrected")
        and row.estimate is not None
    }

    def annotate_plot(plot: Plot) -> Plot:
        scope = Scope.from_element(plot), plot.subgroup, plot.outcome_class
        keys = ((name, *scope) for name in plot.statistics)
        lines = _format_lines([rows_by_key[key] for key in keys if key in rows_by_key])
        return replace(plot, figure=replace(plot.figure, annotations=tuple(lines)))

    return tuple(annotate_plot(plot) if plot.statistics else plot for plot in plots)


def _format_lines(rows: Sequence[Estimate]) -> Iterator[str]:
    if rows and rows[0].stage:
        yield "Corrected for optimism"
    elif rows and rows[0].n is not None and rows[0].events is not None:
        yield f"n = {rows[0].n:,}; events = {rows[0].events:,}"
    yield from map(_format_row, rows)


def _format_row(row: Estimate) -> str:
    decimals = 2
    if row.measure in _THREE_DECIMALS:
        decimals = 3 + (float(row) < _SMALL_ERROR)
    text = f"{float(row):z.{decimals}f}"
    if row.lower is not None and row.upper is not None:
        text += f" ({row.lower:z.{decimals}f} to {row.upper:z.{decimals}f})"
    return f"{_LABELS[row.measure]} {text.replace('-', '\N{MINUS SIGN}')}"
