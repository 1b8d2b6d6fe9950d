"""Opens a source as a table whose used columns each have a schema."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from prognoval.cohort.columns.missing_codes import apply_missing_codes
from prognoval.cohort.columns.schema import get_schema, infer_schema
from prognoval.cohort.term_columns import find_term_inputs
from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import quote_text
from prognoval.core.schema import ColumnSchema
from prognoval.io.column_selection import ColumnSelection, fold_name
from prognoval.io.sources import open_table
from prognoval.io.table import SourceColumn, SourceTable
lazy from prognoval.cohort.columns.dates import infer_date_order, needs_date_order


def open_source(data: object, selection: ColumnSelection, read_options: ReadOptions) -> SourceTable:
    """Read the selected columns. A required name that is no column may be a term of others."""
    return open_table(
        data, replace(selection, terms=find_term_inputs(selection.required)), read_options
    )


def infer_schemas(
    table: SourceTable,
    read_options: ReadOptions,
    *,
    identifiers: Collection[str] = (),
    labels: Collection[str] = (),
    dates: Collection[str] = (),
) -> SourceTable:
    """Return `table` with --na applied to each located column, and a schema on each.

    `identifiers`, `labels` and `dates` name the columns whose role decides their type. Raises
    `InputError` if --na or --not-na names an absent column, or if day and month orders are mixed.
    """
    identifier_positions, label_positions, date_positions = (
        {table.positions_by_name[name] for name in names if name in table}
        for names in (identifiers, labels, dates)
    )
    na, not_na = (
        _assign_codes(table, option, codes)
        for option, codes in (("--na", read_options.na), ("--not-na", read_options.not_na))
    )
    used_positions, columns = set(table.positions_by_name.values()), dict(table.columns)
    if na or not_na:
        for position in used_positions:
            # A code such as 999 can be a patient's id, so only COL=VALUE applies to ids.
            owners = (position,) if position in identifier_positions else (position, None)
            codes, real_values = (
                [code for owner, code in pairs if owner in owners] for pairs in (na, not_na)
            )
            columns[position] = apply_missing_codes(columns[position], codes, real_values)
    table = replace(table, columns=columns)
    typed_columns = {
        position: _attach_identifier_schema(columns[position])
        if position in identifier_positions
        else infer_schema(table, columns[position], as_labels=position in label_positions)
        for position in sorted(used_positions)
    }
    return replace(
        table, columns=columns | _attach_date_order(typed_columns, date_positions, read_options)
    )


def _attach_identifier_schema(column: SourceColumn) -> SourceColumn:
    schema = column.schema or ColumnSchema(column.name.strip(), "identifier")
    return replace(column, schema=replace(schema, type="identifier"))


def _assign_codes(
    table: SourceTable, option: str, codes: Iterable[str]
) -> list[tuple[int | None, str]]:
    """Pair each code with the position of its column, or with None if it is for all."""
    pairs: list[tuple[int | None, str]] = []
    for code in codes:
        name, _, value = code.rpartition("=")
        if not name.strip("<>="):
            pairs.append((None, code))
            continue
        positions = _find_positions(table.header, name)
        if not positions:
            raise InputError(
                f"{option} {quote_text(code)} names the column {quote_text(name)}, which is not in "
                f"{table.name}.{format_suggestion(name, table.header)}"
            )
        pairs += [(position, value.strip()) for position in positions]
    return pairs


def _find_positions(header: Sequence[str], name: str) -> list[int]:
    exact = [position for position, column in enumerate(header) if column.strip() == name.strip()]
    return exact or [
        position for position, column in enumerate(header) if fold_name(column) == fold_name(name)
    ]


def _attach_date_order(
    columns: dict[int, SourceColumn], date_positions: Collection[int], read_options: ReadOptions
) -> dict[int, SourceColumn]:
    """Set the date order of each date column. Unselected rows count as evidence too."""
    dated_positions = [
        position
        for position, column in columns.items()
        if position in date_positions or get_schema(column).type == "date"
    ]
    if read_options.date_order and not (dated_positions or read_options.is_shared):
        raise InputError("--date-order would have no effect: no column of dates is used.")
    ambiguous = [position for position in dated_positions if needs_date_order(columns[position])]
    order = read_options.date_order or (
        infer_date_order([columns[position] for position in ambiguous]) if ambiguous else None
    )
    for position in dated_positions:
        column = columns[position]
        schema = replace(
            get_schema(column), type="date", date_order=order if position in ambiguous else None
        )
        columns[position] = replace(column, schema=schema)
    return columns
