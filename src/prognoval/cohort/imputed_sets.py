"""Reads imputed data sets that are stacked in one table, as in the long format of mice."""

from dataclasses import replace

import numpy as np
lazy import polars as pl

from prognoval.cohort.columns.categories import to_categories
from prognoval.cohort.columns.labels import LabelColumn, TooManyLabelsError, read_labels
from prognoval.cohort.filtered_table import FilteredTable
from prognoval.cohort.missing import describe_missing
from prognoval.cohort.outcome_columns import CohortColumns
from prognoval.cohort.spec import MAX_IMPUTATIONS
from prognoval.core.arrays import BoolArray, Int32Array, Int64Array
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_count
from prognoval.io.table import find_first_true


def index_imputed_sets(filtered: FilteredTable, name: str) -> FilteredTable:
    """Index the data sets that column `name` numbers, and drop set 0, the original data."""
    column = filtered.table[name]
    try:
        labels = read_labels(column, MAX_IMPUTATIONS)
    except TooManyLabelsError:
        raise InputError(
            f"{column.title} holds more than {MAX_IMPUTATIONS:,} different values. Pass "
            "--imputation with the column that numbers the data sets, which mice calls .imp."
        ) from None
    if labels.missing is not None:
        raise InputError(
            f"{describe_missing(column, labels.missing)}. Give every row the number of its data "
            "set, with 0 for the original data."
        )
    imputation_indices = np.asarray(to_categories(labels).codes, np.int32)
    indices_in_set = (
        pl.DataFrame({"set": imputation_indices})
        .select(pl.int_range(pl.len()).over("set"))
        .to_series()
    )
    filtered = replace(
        filtered,
        imputation_indices=imputation_indices,
        indices_in_set=indices_in_set.to_numpy().astype(np.int32),
    )
    original = next((level for level in labels.levels if level.key == 0), None)
    if len(labels.levels) - bool(original) < 2:
        raise InputError(
            f"{labels.description}, but pooling needs two imputed data sets or more, besides any "
            "original data numbered 0. Stack them all in one table."
        )
    return filtered.filter_rows(~labels.get_level_mask(original)) if original else filtered


def match_patients_across_sets(
    filtered: FilteredTable, name: str, columns: CohortColumns, ids: Int32Array | None
) -> Int64Array:
    """Return a matrix whose element `[i, j]` is the table row of patient `j` in data set `i`.

    Patients are matched by `ids`, or else by position. Rows that share an id are matched by
    outcome.
    """
    assert filtered.imputation_indices is not None
    assert filtered.indices_in_set is not None
    patients = filtered.indices_in_set if ids is None else ids
    outcomes = [
        parsed.codes if isinstance(parsed, LabelColumn) else parsed.values
        for parsed in reversed(columns.outcome.columns)
    ]
    keys = pl.DataFrame([filtered.imputation_indices, patients, *outcomes], orient="col")
    order = keys.select(pl.arg_sort_by(keys.columns, maintain_order=True)).to_series().to_numpy()
    sizes = np.bincount(filtered.imputation_indices)
    sizes = sizes[sizes > 0]
    title = filtered.table[name].title
    hint = (
        "Every set must hold the same patients, and --where must select the same ones in each, so "
        "it cannot use an imputed column."
    )
    if sizes.size < 2:
        raise InputError(f"{title} marks only one data set among the selected rows. {hint}")
    if sizes.min() < sizes.max():
        raise InputError(
            f"{title} marks data sets with from {sizes.min():,} to "
            f"{format_count(int(sizes.max()), 'row')}. {hint}"
        )
    rows = order.astype(np.int64).reshape(sizes.size, -1)
    format_location = columns.outcome.columns[-1].column.format_location
    if (is_unmatched := patients[rows] != patients[rows[0]]).any():
        first_row, second_row = _find_first_mismatch(rows, is_unmatched)
        unmatched_row = first_row if patients[first_row] < patients[second_row] else second_row
        raise InputError(
            f"{title} marks data sets, but the patient at {format_location(unmatched_row)} is not "
            f"in them all. {hint}"
        )
    for values in outcomes:
        comparable = np.nan_to_num(values, nan=-1)
        if (differs := comparable[rows] != comparable[rows[0]]).any():
            first_row, second_row = _find_first_mismatch(rows, differs)
            raise InputError(
                f"The outcomes at {format_location(first_row)} and {format_location(second_row)} "
                "differ, though they are one patient in two imputed data sets. Imputed outcomes "
                "cannot validate a model, so leave those patients out."
                + (" If the sets are in different orders, pass --id COL." if ids is None else "")
            )
    return rows


def _find_first_mismatch(rows: Int64Array, is_mismatch: BoolArray) -> tuple[int, int]:
    set_index, patient_index = divmod(find_first_true(is_mismatch.ravel()), rows.shape[1])
    return int(rows[0, patient_index]), int(rows[set_index, patient_index])
