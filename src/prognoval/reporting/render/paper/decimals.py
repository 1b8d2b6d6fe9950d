"""Chooses one number of decimals for each column of a table, as journals print them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median_high

from prognoval.core.elements import CellStyle, IntervalCell, Table, TableColumn
from prognoval.reporting.render.number_format import choose_decimals
from prognoval.reporting.render.tables import FormattedTable, format_table

_DEFAULT_DECIMALS: frozendict[CellStyle, int] = frozendict({"number": 3, "percent": 1})
_MAX_DECIMALS = 6
_LARGE_VALUE = 10


def format_table_with_common_decimals(table: Table) -> FormattedTable:
    """Return `table` as text, with one number of decimals in each column. Counts stay integers."""
    if table.policy.content == "characteristics":
        keys = [column.key for column in table.columns if column.style == "number"]
        rows = (
            row | {key: float(cell) for key in keys if isinstance(cell := row.get(key), int)}
            for row in table.rows
        )
        table = replace(table, rows=tuple(rows))
    return format_table(table, detail=True, choose_decimals=choose_column_decimals)


def choose_column_decimals(table: Table, column: TableColumn) -> dict[CellStyle, int]:
    """Return the fewest decimals that suit the typical cell and resolve the narrowest interval."""
    if table.policy.content == "characteristics":
        return _choose_quantile_decimals(table)
    values_by_style: dict[CellStyle, list[list[float]]] = {}
    for cell in (row.get(column.key) for row in table.rows):
        if isinstance(cell, IntervalCell) and cell.estimate is not None:
            limits = [limit for limit in (cell.lower, cell.upper) if limit is not None]
            style = cell.style or column.style
            values_by_style.setdefault(style, []).append([cell.estimate, *limits])
        elif isinstance(cell, float):
            values_by_style.setdefault(column.style, []).append([cell])
    # A coefficient may be small because of its unit. A metric near 0 is simply negligible.
    is_unitless = table.columns[0].key == "measure"
    return {
        style: _choose_common_decimals(cells, style, is_unitless)
        for style, cells in values_by_style.items()
        if style in _DEFAULT_DECIMALS
    }


def _choose_quantile_decimals(table: Table) -> dict[CellStyle, int]:
    """Return the decimals that show two significant digits of every quantile that is fractional."""
    cells = (row.get(c.key) for row in table.rows for c in table.columns if c.style == "number")
    fractions = [abs(cell) for cell in cells if isinstance(cell, float) and cell % 1]
    decimals = (max(1, 1 - math.floor(math.log10(value))) for value in fractions)
    return {"number": min(max(decimals, default=0), _MAX_DECIMALS), "percent": 1}


def _choose_common_decimals(
    cells: Sequence[Sequence[float]], style: CellStyle, is_unitless: bool
) -> int:
    factor = 100 if style == "percent" else 1
    has_nonzero_value = any(map(any, cells))
    preferred_decimals = [] if has_nonzero_value else [0]
    required_decimals = [0]
    for values in filter(any, cells):
        preferred = choose_decimals([factor * value for value in values], style == "percent")
        preferred_decimals.append(_MAX_DECIMALS if preferred is None else preferred)
        if len(values) == 3 and (width := factor * (values[2] - values[1])) > 0:
            required_decimals.append(
                min(preferred_decimals[-1], -math.floor(math.log10(width / 5)))
            )
        elif style == "number" and not is_unitless:
            required_decimals.append(preferred_decimals[-1] - 1)
    typical = min(median_high(preferred_decimals), _DEFAULT_DECIMALS[style])
    if style == "number" and any(abs(values[0]) >= _LARGE_VALUE for values in cells):
        typical = min(typical, _DEFAULT_DECIMALS[style] - 1)
    return min(max(typical, *required_decimals), _MAX_DECIMALS)
