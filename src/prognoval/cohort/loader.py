"""The entry points that load a source as a cohort, or as one model's inputs without outcomes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from prognoval.cohort.assembly import assemble_cohort
from prognoval.cohort.columns.inputs import read_inputs, to_inputs
from prognoval.cohort.columns.schema import get_schema
from prognoval.cohort.filtered_table import FilteredTable
from prognoval.cohort.layouts import check_not_stacked, check_not_start_stop, is_layout_column
from prognoval.cohort.missing import find_complete_rows
from prognoval.cohort.outcome_columns import get_input_columns
from prognoval.cohort.patient_ids import detect_patient_id, is_patient_id_name
from prognoval.cohort.selection import apply_where, drop_zero_weights
from prognoval.cohort.spec import CohortSpec
from prognoval.cohort.tables import infer_schemas, open_source
from prognoval.cohort.term_columns import add_term_columns
from prognoval.core.cohort import Cohort
from prognoval.core.column_specs import FollowUpColumns, ModelInputSpec, ReadOptions
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact
from prognoval.core.inputs import ModelInputs
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.notices import CohortNotice, FootnoteSkipped, HiddenRowsDropped
from prognoval.core.schema import DATE_ORDERS, ColumnUse
from prognoval.core.summaries import FactRecord, Statement
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.sources import open_table
from prognoval.io.table import SourceColumn, SourceTable
from prognoval.io.text import is_text_column
lazy from prognoval.cohort.follow_up import (
    add_follow_up_column,
    check_follow_up_length,
    check_time_unit,
)
lazy from prognoval.cohort.imputed_sets import index_imputed_sets
lazy from prognoval.cohort.landmarks import VisitTable
lazy from prognoval.cohort.repeated_scores import find_repeated_scores, is_timestamp_name

_LABEL_ROLES = ("centre", "subgroup")


@dataclass(frozen=True, eq=False)
class LoadedInputs:
    """One model's inputs, from a table that may have no outcome."""

    table: SourceTable
    """The table with every cell as in the source, so that it can be written back."""
    inputs: ModelInputs
    notices: tuple[CohortNotice, ...]
    columns: tuple[ColumnUse, ...]


def load_cohorts(data: object, spec: CohortSpec) -> list[Cohort[Any]]:
    """Return the cohort that `spec` defines in `data`, or one for each of its landmarks.

    `data` is a path, a frame or a dict of arrays. Stacked imputed data sets come one after another,
    each with the same patients in the same order. Raises `InputError` for bad or ambiguous data.
    The class of each cohort's outcome follows from that of `spec.outcome`.
    """
    selection = replace(
        spec.select_columns(),
        extra_filter=lambda name: (
            is_layout_column(name)
            or is_timestamp_name(name)
            or (spec.detects_id and is_patient_id_name(name))
        ),
    )
    table = infer_cohort_schemas(open_table(data, selection, spec.read_options), spec)

    def load_unfiltered(landmark: float | None) -> Cohort | None:
        landmarks = (landmark,) if landmark is not None and spec.landmarks else spec.landmarks
        if len(landmarks) > 1:
            return None
        read_options = replace(spec.read_options, missing="drop")
        unfiltered_spec = replace(spec, where=None, landmarks=landmarks, read_options=read_options)
        try:
            return load_cohorts(data, unfiltered_spec)[0]
        except InputError:
            return None

    facts, notices = tuple(_build_date_facts(table, spec)), tuple(_list_source_notices(table))
    return [
        replace(
            cohort,
            source=replace(cohort.source, rows=table.height),
            facts=facts + cohort.facts,
            notices=notices + cohort.notices,
            read_unfiltered=load_unfiltered if spec.where is not None or spec.landmarks else None,
        )
        for cohort in _build_cohorts(data, table, spec)
    ]


def load_inputs(
    data: object,
    input_spec: ModelInputSpec,
    read_options: ReadOptions,
    *,
    keeps_all_columns: bool = False,
    also_read: Callable[[str], bool] | None = None,
) -> LoadedInputs:
    """Return the inputs of `input_spec` on the rows of `data` that have them all.

    The returned table has every column with `keeps_all_columns`, or else those that
    `also_read` selects.
    """
    names = get_input_columns([input_spec])
    reads_all_columns = keeps_all_columns or input_spec.includes_all_columns
    selection = ColumnSelection(
        names, includes_all_columns=reads_all_columns, inputs=names, extra_filter=also_read
    )
    source = open_source(data, selection, read_options)
    typed_table = infer_schemas(source, read_options, labels=_list_text_inputs(source, input_spec))
    table = add_term_columns(typed_table, names)
    values = read_inputs(table, input_spec)
    rows = find_complete_rows(table, values, read_options)
    inputs, notices = to_inputs(data, table, input_spec, values, rows)
    recoded = {
        position
        for position, column in typed_table.columns.items()
        if column.schema and column.schema.missing_codes
    }
    return LoadedInputs(
        replace(
            typed_table,
            columns={
                **typed_table.columns,
                **{position: source.columns[position] for position in recoded},
            },
        ),
        inputs,
        (*_list_source_notices(table), *rows.notices, *notices),
        tuple(ColumnUse(get_schema(table[name]), ("model input",)) for name in names),
    )


def _list_text_inputs(source: SourceTable, input_spec: ModelInputSpec) -> set[str]:
    """Return the text columns that the model reads as levels, which need no inference of type."""
    if not all(each.column in source for each in input_spec.columns):
        return set()  # A term may read the same column as a number or a date.
    return {
        each.column
        for each in input_spec.columns
        if each.levels and isinstance(each.levels[0], str) and is_text_column(source[each.column])
    }


def infer_cohort_schemas(table: SourceTable, spec: CohortSpec) -> SourceTable:
    """Return `table` with a schema on each column that `spec` uses."""
    roles = spec.roles
    if isinstance(spec.outcome, FollowUpColumns) and spec.outcome.time in table:
        check_time_unit(table[spec.outcome.time], spec.time_unit)
    non_label_columns = {
        name for role, names in roles.items() if role not in _LABEL_ROLES for name in names
    }
    non_label_columns.update(*spec.term_inputs.values())
    return infer_schemas(
        table,
        spec.read_options,
        identifiers={*roles["patient id"], *roles["cluster"]} - {*roles["model input"]},
        labels={name for role in _LABEL_ROLES for name in roles[role]} - non_label_columns,
        dates=(*spec.date_columns, *(() if spec.is_for_training else roles["period"])),
    )


def _build_cohorts(data: object, table: SourceTable, spec: CohortSpec) -> Iterator[Cohort]:
    if not spec.landmarks:
        yield _build_cohort(data, FilteredTable(table), spec)
        return
    table = add_term_columns(table, (*spec.roles["patient id"], *spec.roles["visit time"]))
    visits = VisitTable.from_table(_add_outcome_columns(table, spec), spec)
    for landmark in spec.landmarks:
        filtered = visits.select_at_landmark(landmark)
        try:
            yield replace(_build_cohort(data, filtered, spec), landmark=landmark)
        except InputError as error:
            raise InputError(f"At the landmark of {format_exact(landmark)}: {error}") from None


def _build_cohort(data: object, filtered: FilteredTable, spec: CohortSpec) -> Cohort:
    if spec.imputation is not None:
        table = add_term_columns(filtered.table, [spec.imputation])
        filtered = index_imputed_sets(replace(filtered, table=table), spec.imputation)
    if spec.where is not None:
        filtered = apply_where(filtered, spec.where, spec)
    if spec.weight is not None:
        table = add_term_columns(filtered.table, [spec.weight])
        filtered = drop_zero_weights(replace(filtered, table=table), spec.weight)
    table = add_term_columns(_add_outcome_columns(filtered.table, spec), spec.term_inputs)
    check_not_stacked(table, spec)
    spec = replace(spec, detected_id=detect_patient_id(table, spec))
    check_not_start_stop(table, spec)
    cohort = assemble_cohort(data, replace(filtered, table=table), spec)
    check_follow_up_length(cohort.outcome, spec.time_unit)
    notices = (*find_repeated_scores(table, spec), *cohort.notices)
    return replace(cohort, columns=_list_column_uses(table, spec), notices=notices)


def _add_outcome_columns(table: SourceTable, spec: CohortSpec) -> SourceTable:
    table = add_term_columns(table, spec.outcome_columns)
    if (
        isinstance(spec.outcome, FollowUpColumns)
        and spec.date_columns
        and spec.outcome.time not in table
    ):
        return add_follow_up_column(table, spec.outcome)
    return table


def _list_column_uses(table: SourceTable, spec: CohortSpec) -> tuple[ColumnUse, ...]:
    roles: dict[SourceColumn, dict[str, None]] = {}
    for role, names in spec.roles.items():
        columns = [
            table[column_name]
            for name in names
            for column_name in (name, *spec.term_inputs.get(name, ()))
            if column_name in table
        ]
        if role == "patient id" and spec.detected_id:
            columns.append(spec.detected_id)
        for column in columns:
            roles.setdefault(column, {})[role] = None
    return tuple(ColumnUse(get_schema(column), tuple(names)) for column, names in roles.items())


def _build_date_facts(table: SourceTable, spec: CohortSpec) -> Iterator[FactRecord]:
    if isinstance(spec.outcome, FollowUpColumns) and (dates := spec.outcome.dates):
        yield Statement(
            MetadataKey.FOLLOW_UP, f"in {dates.unit}, from {dates.entry} to {dates.exit}"
        )
    schemas = (column.schema for column in table.columns.values())
    if order := next(
        (schema.date_order for schema in schemas if schema and schema.date_order), None
    ):
        yield Statement(MetadataKey.DATES, f"read with the {DATE_ORDERS[order]}")


def _list_source_notices(table: SourceTable) -> Iterator[CohortNotice]:
    if table.dropped_hidden_row_count:
        yield HiddenRowsDropped(table.dropped_hidden_row_count)
    if table.footnote_rows:
        yield FootnoteSkipped(tuple(table.footnote_rows))
