"""Suppresses each data column that has a small category in the table of characteristics."""

from prognoval.core.elements import Cell, Table
from prognoval.reporting.disclosure.estimates import EstimateFilter

_QUARTERS = 4


def find_hidden_columns(estimates: EstimateFilter, table: Table) -> list[str]:
    """Return the data columns that `table` may not describe. Empty for any other kind of table."""
    if table.policy.content != "characteristics":
        return []
    rows_by_column: dict[str, list[dict[str, Cell]]] = {}
    for name, row in zip(table.policy.row_groups, table.rows, strict=False):
        rows_by_column.setdefault(name, []).append(row)
    sizes = (
        row.n
        for row, is_shown in estimates.decisions
        if is_shown and row.cohort == table.cohort and estimates.populations.is_overall(row)
    )
    patient_count, rule = next(filter(None, sizes), None), estimates.rule

    def allows_column(rows: list[dict[str, Cell]]) -> bool:
        counts = [count for row in rows if isinstance(count := row.get("patients"), int)]
        if patient_count is None or len(counts) < len(rows):
            return False
        has_full_quarters = "median" not in rows[0] or counts[0] >= _QUARTERS * rule.min_rows
        return has_full_quarters and rule.allows_counts(*counts, patient_count - sum(counts))

    return [name for name, rows in rows_by_column.items() if not allows_column(rows)]
