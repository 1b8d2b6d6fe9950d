"""The table of how each column was read."""

from collections.abc import Iterator, Sequence

from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.elements import Cell, Table, TableColumn
from prognoval.core.formatting import format_list
from prognoval.core.schema import DATE_ORDERS, ColumnSchema, ColumnUse

_MAX_ROWS = 40
_MAX_LEVELS = 12
_TYPE_NAMES = frozendict(
    integer="Whole numbers",
    float="Numbers",
    boolean="Yes or no",
    date="Dates",
    categorical="Categories",
    identifier="Identifiers",
)


def build_columns_table(columns: Sequence[ColumnUse]) -> Table:
    """Return a row for each column, with its role and type. It holds no count and no extreme."""
    rows: list[dict[str, Cell]] = [
        {
            "column": column.schema.name,
            "role": ", ".join(column.roles),
            "type": _TYPE_NAMES[column.schema.type],
            "details": "; ".join(_format_details(column.schema)),
        }
        for column in columns[:_MAX_ROWS]
    ]
    omitted = columns[_MAX_ROWS:]
    types = sorted({_TYPE_NAMES[column.schema.type].lower() for column in omitted})
    return Table(
        name="columns",
        title="How each column was read",
        section="columns",
        columns=(
            TableColumn("column", "Column", "text"),
            TableColumn("role", "Used as", "text"),
            TableColumn("type", "Read as", "text"),
            TableColumn("details", "Details", "text"),
        ),
        rows=tuple(rows),
        policy=NO_COUNTS,
        note=f"{len(omitted):,} more were read as {format_list(types, 'or')}." if omitted else "",
    )


def _format_details(schema: ColumnSchema) -> Iterator[str]:
    if len(schema.levels) > _MAX_LEVELS:
        yield f"more than {_MAX_LEVELS} levels"
    elif schema.levels:
        yield (" < " if schema.ordered else ", ").join(schema.levels)
    if schema.percent:
        yield "percentages"
    if schema.date_order:
        yield DATE_ORDERS[schema.date_order]
    if schema.missing_codes:
        yield f"missing if {format_list(schema.missing_codes, 'or')}"
