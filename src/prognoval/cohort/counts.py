"""Loads a published table of risk groups, with the event and patient counts of each."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np

from prognoval.cohort.columns.labels import read_labels
from prognoval.cohort.columns.numbers import read_numbers
from prognoval.cohort.missing import check_no_missing, read_complete_text
from prognoval.cohort.printed_counts import normalize_counts
from prognoval.cohort.total_rows import find_total_row, is_total_label
from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.cohort import GroupedCohort
from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.core.summaries import SourceSummary
from prognoval.io import limits
from prognoval.io.column_selection import ColumnSelection, fold_name, fold_text
from prognoval.io.sources import open_table
from prognoval.io.table import SourceColumn, SourceTable
from prognoval.io.text import read_text

_COLUMN_SELECTION = ColumnSelection(
    required=("group", "rank", "events", "patients"),
    optional=("cohort", "study", "predicted", "case_control"),
)
_DEFAULT_COHORT_NAME = "Cohort"
_LAYOUT_HINT = (
    'Name the columns "group", "events" and "patients", and give each group a "rank", from 1 for '
    "the best predicted prognosis."
)
_MIN_MISSPELLING_SIMILARITY = 0.72
_MAX_COUNT = 10**12
_EMPTY_CELL_HINT = (
    "A table of counts must be complete, so fill it in, or delete the row if it is a total."
)
_MERGED_CELL_HINT = (
    "Repeat the value on every row: an empty or merged cell is not read as the one above."
)


@dataclass(frozen=True, eq=False)
class _GroupRows:
    """The parsed columns of the table, with one element for each row."""

    table: SourceTable
    studies: list[str] | None
    cohorts: list[str] | None
    names: list[str]
    ranks: Int64Array
    event_counts: Int64Array
    patient_counts: Int64Array
    predicted_risks: FloatArray
    is_case_control: BoolArray


def load_counts(
    data: object, read_options: ReadOptions
) -> tuple[tuple[GroupedCohort, ...], SourceSummary]:
    """Return the cohorts of `data` in order of first appearance, with groups in rank order."""
    try:
        table = open_table(data, _COLUMN_SELECTION, read_options)
    except InputError as error:
        if str(error).startswith("There is no column"):
            raise InputError(f"{error} {_LAYOUT_HINT}") from None
        raise
    if table.height > limits.MAX_GROUP_ROWS:
        raise InputError(
            f"A table of counts can have {limits.MAX_GROUP_ROWS:,} rows, one for each group, and "
            f"this has {table.height:,}. For one row per patient, use validate."
        )
    _check_column_spelling(table)
    groups = _read_groups(normalize_counts(table)[0])
    cohorts = tuple(_to_cohort(groups, rows) for rows in _group_rows_by_cohort(groups))
    return cohorts, SourceSummary(table.name, table.height, sha256=table.sha256)


def _check_column_spelling(table: SourceTable) -> None:
    unused_names = [
        name
        for position, name in enumerate(table.header)
        if position not in table.positions_by_name.values()
    ]
    for absent_name in (name for name in _COLUMN_SELECTION.optional if name not in table):
        for unused_name in unused_names:
            if _is_similar_name(fold_name(unused_name), fold_name(absent_name)):
                raise InputError(
                    f"Column {quote_text(unused_name)} is not one that a table of counts has. Did "
                    "you mean "
                    f'"{absent_name}"? Rename it to that, or to a dissimilar name to ignore it.'
                )


def _is_similar_name(name: str, expected: str) -> bool:
    return (
        expected in name
        or SequenceMatcher(None, name, expected).ratio() >= _MIN_MISSPELLING_SIMILARITY
    )


def _read_groups(table: SourceTable) -> _GroupRows:
    names = _read_names(table["group"], _EMPTY_CELL_HINT)
    table["group"].reject_cells(
        np.array([is_total_label(name) for name in names]),
        "which would count its patients twice. Delete that row, or rename it if it is a group.",
    )
    ranks, events, patients = (_read_counts(table, name) for name in ("rank", "events", "patients"))
    table["events"].reject_cells(
        events > patients,
        "which is more than that row's patients. Correct it, and check that "
        '"patients" counts those with and without the event.',
    )
    studies, cohorts = (
        _read_names(table[name], _MERGED_CELL_HINT) if _has_values(table, name) else None
        for name in ("study", "cohort")
    )
    predicted, case_control = _read_predicted_risks(table), _read_case_control(table)
    return _GroupRows(
        table, studies, cohorts, names, ranks, events, patients, predicted, case_control
    )


def _has_values(table: SourceTable, name: str) -> bool:
    return name in table and read_text(table[name]).null_count() < table.height


def _read_names(column: SourceColumn, hint: str) -> list[str]:
    """Return each row's name, in the spelling of its first occurrence."""
    text = read_complete_text(column, hint)
    spellings: dict[str, str] = {}
    return [spellings.setdefault(fold_text(name), " ".join(name.split())) for name in text]


def _read_counts(table: SourceTable, name: str) -> Int64Array:
    numbers = read_numbers(table, name)
    values = numbers.values
    check_no_missing(numbers.column, numbers.missing, _EMPTY_CELL_HINT)
    numbers.column.reject_cells(values < 0, "which is negative. Correct it.")
    numbers.column.reject_cells(
        (values != np.floor(values)) | numbers.has_percent_signs,
        "which is not a whole number. Give whole numbers, not proportions or percentages.",
    )
    numbers.column.reject_cells(values > _MAX_COUNT, "which is too large to be right. Correct it.")
    return values.astype(np.int64)


def _read_predicted_risks(table: SourceTable) -> FloatArray:
    if "predicted" not in table:
        return np.full(table.height, np.nan)
    numbers = read_numbers(table, "predicted")
    numbers.column.reject_cells(
        (numbers.values < 0) | (numbers.values > 1),
        "but a risk lies between 0 and 1. Write it as 0.12 or as 12%.",
    )
    return numbers.values


def _read_case_control(table: SourceTable) -> BoolArray:
    if not _has_values(table, "case_control"):
        return np.zeros(table.height, np.bool_)
    labels = read_labels(table["case_control"], limits.MAX_LABELS)
    check_no_missing(labels.column, labels.missing, _MERGED_CELL_HINT)
    booleans = labels.infer_booleans()
    if booleans is None:
        invalid_level = next(
            (level for level in labels.levels if level.key not in (0, 1)), labels.levels[0]
        )
        raise InputError(
            f"{labels.column.title} holds {labels.cite_level(invalid_level)}. Use 1/0 or yes/no."
        )
    return np.array([booleans[level] for level in labels.levels])[labels.codes]


def _group_rows_by_cohort(groups: _GroupRows) -> list[list[int]]:
    rows: dict[tuple[str, ...], list[int]] = {}
    for row in range(groups.table.height):
        key = tuple(names[row] for names in (groups.studies, groups.cohorts) if names)
        rows.setdefault(key, []).append(row)
    return list(rows.values())


def _to_cohort(groups: _GroupRows, rows: list[int]) -> GroupedCohort:
    study = groups.studies[rows[0]] if groups.studies else None
    name = groups.cohorts[rows[0]] if groups.cohorts else study or _DEFAULT_COHORT_NAME
    _check_cohort(
        groups, rows, f"cohort {quote_text(name)}" if groups.cohorts or study else "the cohort"
    )
    rows = sorted(rows, key=lambda row: int(groups.ranks[row]))
    predicted = groups.predicted_risks[rows]
    return GroupedCohort(
        study=study,
        name=name,
        groups=tuple(groups.names[row] for row in rows),
        ranks=groups.ranks[rows],
        events=groups.event_counts[rows],
        patients=groups.patient_counts[rows],
        predicted=None if np.isnan(predicted).all() else predicted,
        case_control=bool(groups.is_case_control[rows[0]]),
    )


def _check_cohort(groups: _GroupRows, rows: list[int], cohort_label: str) -> None:
    table, indices = groups.table, np.array(rows)
    if len(rows) < 2:
        raise InputError(
            f"{table['group'].title} holds {table['group'].format_cell(rows[0])}, the only group "
            f"in {cohort_label}. A cohort needs two or more: add the others, or check its name's "
            "spelling."
        )
    if (
        total_index := find_total_row(groups.event_counts[rows], groups.patient_counts[rows])
    ) is not None:
        raise InputError(
            f"{table['group'].title} holds {table['group'].format_cell(rows[total_index])}, whose "
            f"events and patients are the sums of other rows of {cohort_label}, so it would count "
            "them twice. Delete that row. If it is a group, move it between those rows."
        )
    _check_distinct(table["group"].take(indices), [groups.names[row] for row in rows], cohort_label)
    _check_distinct(table["rank"].take(indices), groups.ranks[rows].tolist(), cohort_label)
    if not groups.patient_counts[rows].any():
        raise InputError(
            f"{table['patients'].title} is 0 throughout {cohort_label}, from "
            f"{table['patients'].format_location(rows[0])}. Fill it in, or delete those rows."
        )
    is_unpredicted = np.isnan(groups.predicted_risks[rows])
    if not is_unpredicted.all():
        hint = f"Give a predicted risk for every group of {cohort_label}, or for none."
        check_no_missing(table["predicted"].take(indices), is_unpredicted, hint)
    if (differs := groups.is_case_control[rows] != groups.is_case_control[rows[0]]).any():
        column = table["case_control"].take(indices)
        column.reject_cells(
            differs, f"but also {column.format_cell(0)}. Use one value throughout {cohort_label}."
        )


def _check_distinct(column: SourceColumn, values: Sequence[Hashable], cohort_label: str) -> None:
    first_indices: dict[Hashable, int] = {}
    for index, value in enumerate(values):
        if (first_index := first_indices.setdefault(value, index)) != index:
            raise InputError(
                f"{column.title} holds {column.format_cell(index)} and also at "
                f"{column.format_location(first_index)}, both in {cohort_label}. Give each group "
                "its own name and rank, and tell cohorts "
                'apart with the "cohort" column.'
            )
