"""Finds the column of patient ids that no option names, so that repeated patients are clustered."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import numpy as np
lazy import polars as pl

from prognoval.cohort.columns.identifiers import (
    compute_dense_ranks,
    find_first_rows,
    read_identifiers,
)
from prognoval.cohort.columns.missing_codes import is_missing_label
from prognoval.cohort.spec import CohortSpec
from prognoval.core.arrays import Int32Array
from prognoval.core.errors import InputError
from prognoval.core.schema import ColumnSchema
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.table import SourceColumn, SourceTable

_KEY = r"(?:id|ids|no|nr|num|number|nummer|key|code|identifier|uuid|guid|hash|ref)"
_PERSON = (
    r"(?:patient|patienten|paciente|paziente|pat|pt|person|subject|subj|usubj|participant|member"
    r"|individual|client|resident|child|mother|infant|bene|beneficiary|enrollee|donor|recipient)"
)
_QUALIFIER = r"(?:unique|anon|anonymous|pseudo|hashed|deid|master|enterprise|research)"
# In order of preference: a patient may have several encounters, and `id` may number the rows.
_ID_NAME_PATTERNS = (
    re.compile(
        rf"(?:{_QUALIFIER}|study|src)?(?:(?!pt$){_PERSON}(?:mrn|durable|health\w*)?{_KEY}?"
        rf"|(?:id|num|no){_PERSON}|(?:pat|patient)?mrn{_KEY}?|(?:nhs|chi|medicalrecord|medicare){_KEY}"
        rf"|nhs|e?mpi|pid|eid|rid|ipp|nip|seqn|ssn|bsn|cpr{_KEY}|pnr|nhi|lopnr|pseudonym)"
        rf"|{_QUALIFIER}{_KEY}"
    ),
    re.compile(r"id|ids|idno|idnum|idnr|idnumber|uid|uuid|recordid"),
    re.compile(
        rf"(?:pat|patient|contact)?(?:enc)?csn{_KEY}?|fin|har|fallnummer"
        rf"|(?:encounter|enc|admission|hadm|stay|icustay|episode|spell|visitoccurrence){_KEY}"
    ),
    # These also name studies, hospitals, matched sets or the prothrombin time.
    re.compile(r"(?:study|case)(?:id|no|number)|hosp(?:ital)?(?:no|num|number)|pt"),
)
_AMBIGUOUS_RANK = len(_ID_NAME_PATTERNS) - 1
_MIN_PATIENTS = 5
_MAX_ROWS_PER_AMBIGUOUS_ID = 10
_PLACEHOLDER_ID = re.compile(r"0+|-[0-9]+|9{2,}")


def is_patient_id_name(name: str) -> bool:
    """Return whether `name` is one that exports give to ids of patients or encounters."""
    return _rank_name(name) is not None


def detect_patient_id(table: SourceTable, spec: CohortSpec) -> SourceColumn | None:
    """Return the patient codes of an id-like column with repeated values, or None."""
    if not spec.detects_id or spec.id is not None:
        return None
    grouping = (*spec.by, spec.centre, spec.cluster, spec.period, *spec.outcome_columns)
    excluded = {table.positions_by_name[name] for name in grouping if name is not None}
    for column, ids in _find_repeated_ids(table, excluded):
        if _restarts_in_groups(table, ids, spec.cluster or spec.centre):
            continue
        name = column.name.strip()
        return SourceColumn(
            name, pl.Series(ids), column.rows, schema=ColumnSchema(name, "identifier")
        )
    return None


def count_patients(table: SourceTable, id_name: str | None) -> int:
    """Return the number of patients, by the column `id_name` or else by any id-like column."""
    if id_name is None:
        ids = next((ids for _, ids in _find_repeated_ids(table, set())), None)
        return table.height if ids is None else int(ids.max()) + 1
    position = ColumnSelection((id_name,)).locate_columns(table.header, table.name)[id_name]
    return int(_read_patient_codes(table.columns[position]).max()) + 1


@lru_cache(maxsize=2**16)
def _rank_name(name: str) -> int | None:
    compact = re.sub(r"[\W_]+", "", name.replace("#", "no").casefold())
    return next(
        (rank for rank, names in enumerate(_ID_NAME_PATTERNS) if names.fullmatch(compact)), None
    )


def _find_repeated_ids(
    table: SourceTable, excluded: set[int]
) -> Iterator[tuple[SourceColumn, Int32Array]]:
    ranks = {
        position: _rank_name(column.name)
        for position, column in table.columns.items()
        if position not in excluded
    }
    candidates = sorted((rank, position) for position, rank in ranks.items() if rank is not None)
    for rank, position in candidates:
        column = table.columns[position]
        with suppress(InputError):  # A column that nobody named must not stop the analysis.
            ids = _read_patient_codes(column)
            patient_count = int(ids.max()) + 1
            if not _MIN_PATIENTS <= patient_count < ids.size or _has_fractions(column):
                continue
            if rank < _AMBIGUOUS_RANK or (
                candidates[0][0] == rank and _is_plausible_id(column, ids)
            ):
                yield column, ids


def _has_fractions(column: SourceColumn) -> bool:
    numbers = column.cells.head(1_000).cast(pl.String).cast(pl.Float64, strict=False)
    return bool((numbers % 1 > 0).any())


def _is_plausible_id(column: SourceColumn, ids: Int32Array) -> bool:
    """Return whether a column with an ambiguous name has few rows for each value."""
    patient_count = int(ids.max()) + 1
    if column.name.strip().casefold() == "pt":  # Equal measurements would not be adjacent.
        return int(np.count_nonzero(np.diff(ids))) + 1 == patient_count
    return ids.size <= _MAX_ROWS_PER_AMBIGUOUS_ID * patient_count


def _read_patient_codes(column: SourceColumn) -> Int32Array:
    """Return patient codes. A row whose id is missing, or a placeholder such as 0, gets its own
    code.
    """
    identifiers = read_identifiers(column)
    codes = identifiers.codes
    if codes.max() + 1 == codes.size:
        return codes
    counts = np.bincount(codes[codes >= 0], minlength=2)
    modal_code, (second_count, top_count) = counts.argmax(), np.partition(counts, -2)[-2:]
    text = str(column.cells[int((codes == modal_code).argmax())]).strip().removesuffix(".0")
    is_placeholder = is_missing_label(text) or (
        top_count > 3 * second_count and _PLACEHOLDER_ID.fullmatch(text)
    )
    is_unknown = (codes < 0) | ((codes == modal_code) & bool(is_placeholder))
    return compute_dense_ranks(np.where(is_unknown, codes.size + np.arange(codes.size), codes))


def _restarts_in_groups(table: SourceTable, ids: Int32Array, group_name: str | None) -> bool:
    """Return whether each centre or cluster numbers its own patients, so that none repeats."""
    if group_name is None:
        return False
    groups = read_identifiers(table[group_name]).codes.astype(np.int64) + 1
    pair_count = int(compute_dense_ranks(groups * ids.size + ids).max()) + 1
    is_repeat = find_first_rows(ids)[ids] != np.arange(ids.size)
    return pair_count == ids.size and 3 * int(is_repeat.sum()) >= ids.size
