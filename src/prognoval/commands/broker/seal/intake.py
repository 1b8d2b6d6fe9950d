"""Reads the cohort that is to be sealed: its complete table, its ids and its coded outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from prognoval.cohort.assembly import assemble_cohort
from prognoval.cohort.filtered_table import FilteredTable
from prognoval.cohort.loader import infer_cohort_schemas
from prognoval.cohort.missing import describe_missing
from prognoval.cohort.outcome_columns import read_cohort_columns
from prognoval.cohort.spec import CohortSpec
from prognoval.cohort.tables import open_source
from prognoval.cohort.term_columns import add_term_columns, find_term_inputs
from prognoval.commands.broker.ids import read_ids
from prognoval.commands.broker.seal.config import SealConfig
from prognoval.core.arrays import Int64Array
from prognoval.core.cohort import Cohort
from prognoval.core.disclosure import build_policy
from prognoval.core.errors import InputError
from prognoval.core.fact_lines import format_fact_line
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_count, quote_text
from prognoval.core.summaries import RowSelection, find_record
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.table import SourceTable
from prognoval.reporting.sections.cohort_notices import build_notice_findings
lazy from prognoval.cohort.selection import apply_where


@dataclass(frozen=True, eq=False)
class CohortIntake:
    """The table, cohort and column roles of the data that are to be sealed."""

    table: SourceTable
    """The selected rows as the source holds them."""
    typed_table: SourceTable
    """The same rows with --na applied, and with a column for each term."""
    cohort: Cohort
    rows: Int64Array
    """The table's rows that have an outcome. The cohort and the ids are of those."""
    ids: pl.Series
    id_position: int
    outcome_positions: frozenset[int]
    withheld_positions: frozenset[int]
    released_positions: frozenset[int]
    """The columns of --release, which are never withheld automatically."""
    input_positions: frozenset[int]
    """The columns that a sealed model reads."""
    findings: tuple[Finding, ...]
    """The findings from selecting the rows and loading the cohort."""

    @property
    def has_identifying_condition(self) -> bool:
        """Whether --where identifies a patient, so that neither vault nor report may record it."""
        selection = find_record(self.cohort.facts, RowSelection)
        return selection is not None and selection.is_withheld


def read_intake(data: object, config: SealConfig) -> CohortIntake:
    """Read the cohort in `data`. Raises InputError if a column has two conflicting roles."""
    spec, id_name, extra_columns = config.cohort_spec, config.id_column, config.protocol_columns
    withheld, released = config.withheld_columns, config.released_columns
    inputs = [item.column for request in config.models.input_requests for item in request.columns]
    required = (*spec.columns, *extra_columns, *inputs)
    selection = ColumnSelection(
        (*required, *withheld, *released), includes_all_columns=True, inputs=(*inputs,)
    )
    source = open_source(data, selection, spec.read_options)
    outcome_positions, withheld_positions = (
        locate_source_columns(source, n) for n in (spec.outcome_columns, withheld)
    )
    if source.positions_by_name[id_name] in outcome_positions | withheld_positions:
        raise InputError("The blinded copy needs the ids, so --id cannot be a withheld column.")
    for name in inputs:
        if not locate_source_columns(source, [name]).isdisjoint(
            outcome_positions | withheld_positions
        ):
            raise InputError(f"The model reads {quote_text(name)}, so that cannot be withheld.")
    if not (released_positions := locate_source_columns(source, released)).isdisjoint(
        outcome_positions | withheld_positions
    ):
        raise InputError("--release cannot name a column of the outcome or of --withhold.")
    unread = (
        {*withheld, *released}
        - {id_name}
        - {*required, *chain(*find_term_inputs(required).values())}
    )
    located = {
        name: position for name, position in source.positions_by_name.items() if name not in unread
    }
    typed_table = infer_cohort_schemas(replace(source, positions_by_name=located), spec)
    selected, findings = _apply_where(typed_table, spec)
    typed_table = add_term_columns(selected.table, (*spec.outcome_columns, *extra_columns))
    table = (
        source
        if selected.indices_in_set is None
        else source.take(selected.indices_in_set.astype(np.int64))
    )
    ids = read_ids(table[id_name])
    cohort = assemble_cohort(None, FilteredTable(typed_table), replace(spec, id=None))
    cohort = replace(cohort, facts=selected.facts)
    missing_masks = [
        column.missing for column in read_cohort_columns(typed_table, spec.outcome).outcome.columns
    ]
    is_missing = np.logical_or.reduce(
        [np.zeros(table.height, bool), *(mask for mask in missing_masks if mask is not None)]
    )
    rows = np.flatnonzero(~is_missing)
    return CohortIntake(
        table,
        typed_table,
        cohort,
        rows,
        ids.gather(rows),
        table.positions_by_name[id_name],
        outcome_positions,
        withheld_positions,
        released_positions,
        locate_source_columns(source, inputs),
        (*findings, *build_notice_findings(cohort.notices)),
    )


def locate_source_columns(table: SourceTable, names: Sequence[str]) -> frozenset[int]:
    """Return the positions of the named columns, and of the inputs of each name that is a term."""
    inputs = find_term_inputs(name for name in names if name not in table)
    return frozenset(
        table.positions_by_name[c] for name in names for c in inputs.get(name, (name,))
    )


def _apply_where(table: SourceTable, spec: CohortSpec) -> tuple[FilteredTable, list[Finding]]:
    if spec.where is None:
        return FilteredTable(table), []
    filtered = apply_where(
        FilteredTable(table, indices_in_set=np.arange(table.height, dtype=np.int32)),
        spec.where,
        spec,
    )
    selection = find_record(filtered.facts, RowSelection)
    assert selection
    message = f"The patients were selected by {format_fact_line(selection).text}."
    is_undecided = np.zeros(filtered.table.height, bool)
    for name, is_missing in filtered.undecided_masks.items():
        if is_missing.any() and spec.read_options.missing != "drop":
            raise InputError(
                f"{describe_missing(filtered.table[name], is_missing)}, so --where cannot choose. "
                "Fill in what is missing, or pass --missing drop to leave those rows out."
            )
        is_undecided |= is_missing
    if undecided_count := int(is_undecided.sum()):
        message += f" A missing value left out {format_count(undecided_count, 'other row')}."
    policy = build_policy(
        counts=(selection.excluded_count or 0, undecided_count),
        fallback=f"The patients were selected by {selection.condition}.",
    )
    return filtered.filter_rows(~is_undecided), [
        Finding("patients_selected", message, "note", policy=policy)
    ]
