"""Converts estimates and intervals to table cells."""

from prognoval.analysis.evaluation.estimate_rows import build_estimate_row
from prognoval.core.elements import CellStyle, IntervalCell
from prognoval.core.estimate import Estimate
from prognoval.stats.intervals import Interval


def to_interval_cell(
    estimate: Estimate | Interval | str, style: CellStyle | None = None
) -> IntervalCell:
    """Return `estimate` as a table cell."""
    row = (
        estimate
        if isinstance(estimate, Estimate)
        else build_estimate_row(Estimate(measure=""), estimate)
    )
    return IntervalCell(row.estimate, row.lower, row.upper, row.reason, style)
