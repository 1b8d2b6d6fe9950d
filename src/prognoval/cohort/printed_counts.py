"""Parses counts as papers print them, such as `1,204` or `120 (10.0%)`."""

import re
from dataclasses import replace

lazy import polars as pl

from prognoval.io.table import SourceColumn, SourceTable
from prognoval.io.text import is_text_column, read_text

_PRINTED_COUNT = re.compile(
    r"(?P<count>[1-9]\d{0,2}(?:[,. ]\d{3}){1,4}|\d{1,15})"
    r"(?:\s*\(\s*(?P<percentage>\d+(?:[.,]\d+)?)\s*%?\s*\))?"
)
_PERCENTAGE_TOLERANCE = 1.0
"""In percentage points. It covers truncation to a whole percentage."""


def normalize_counts(table: SourceTable) -> tuple[SourceTable, bool]:
    """Return `table` with plain integers under `patients` and `events`.

    A percentage in brackets is removed only if it agrees with the counts: the row's share of all
    patients, or its events over its patients. The flag tells whether `events` had any.
    """
    if "patients" not in table:
        return table, False
    patients = _parse_cells(table["patients"])
    total = sum(count for count, _ in filter(None, patients))
    table, _ = _replace_cells(table, "patients", patients, [total] * table.height)
    if "events" not in table:
        return table, False
    denominators = [cell[0] if cell else 0 for cell in patients]
    return _replace_cells(table, "events", _parse_cells(table["events"]), denominators)


def _parse_cells(column: SourceColumn) -> list[tuple[int, float | None] | None]:
    """Return each cell's count and percentage, or None for a cell of another form."""
    if not (is_text_column(column) or column.cells.dtype.is_numeric()):
        return [None] * len(column.cells)
    if not is_text_column(column):
        return [
            (int(value), None) if value is not None and value % 1 == 0 else None
            for value in column.cells
        ]
    matches = (_PRINTED_COUNT.fullmatch(cell or "") for cell in read_text(column))
    return [
        (
            int(re.sub(r"\D", "", match["count"])),
            float(match["percentage"].replace(",", ".")) if match["percentage"] else None,
        )
        if match
        else None
        for match in matches
    ]


def _replace_cells(
    table: SourceTable,
    role: str,
    cells: list[tuple[int, float | None] | None],
    denominators: list[int],
) -> tuple[SourceTable, bool]:
    column = table[role]
    if not is_text_column(column):
        return table, False
    texts, has_percentages = column.cells.cast(pl.String).to_list(), False
    for index, (cell, denominator) in enumerate(zip(cells, denominators, strict=True)):
        if cell is None:
            continue
        count, percentage = cell
        if percentage is None:
            # 12.500 in a row of 400 patients is a decimal number.
            if count <= denominator:
                texts[index] = str(count)
        elif abs(100 * count - percentage * denominator) <= _PERCENTAGE_TOLERANCE * denominator:
            texts[index], has_percentages = str(count), True
    column = replace(column, cells=pl.Series(texts, dtype=pl.String))
    return replace(
        table, columns={**table.columns, table.positions_by_name[role]: column}
    ), has_percentages
