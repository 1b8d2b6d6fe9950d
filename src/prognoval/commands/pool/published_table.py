"""Loads a table of published results, with one study in each row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from prognoval.cohort.columns.numbers import read_numbers
from prognoval.cohort.missing import read_complete_text
from prognoval.cohort.total_rows import find_total_row, is_total_label
from prognoval.commands.pool.cells import normalize_cells
from prognoval.commands.pool.column_roles import (
    UNCERTAINTY_SUFFIXES,
    assign_roles,
    is_expected_over_observed,
)
from prognoval.commands.pool.oe_ratios import check_expected_counts, derive_ratios
from prognoval.commands.pool.published_estimates import (
    MAX_PUBLISHED_VALUE,
    PUBLISHED_SETTINGS,
    StudyValues,
    build_published_estimate,
)
from prognoval.commands.pool.study_estimates import MAX_STUDIES, StudyEstimates, number_duplicates
from prognoval.core.arrays import FloatArray
from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, format_truncated_list, quote_text
from prognoval.core.summaries import SourceSummary
from prognoval.io.column_selection import ColumnSelection, MissingColumnError, fold_text
from prognoval.io.sources import open_table
from prognoval.io.table import SourceColumn, SourceTable
from prognoval.io.text import read_text
from prognoval.metrics.registry import METRIC_REGISTRY


@dataclass(frozen=True, eq=False, kw_only=True)
class PublishedTable:
    """The studies of one published table, and how its columns were interpreted."""

    studies: tuple[StudyEstimates, ...]
    source: SourceSummary
    columns_by_role: Mapping[str, str]
    unused_columns: tuple[str, ...]
    has_inverted_ratio: bool
    """The table gives E/O, which was converted to O/E."""
    labels_by_horizon: Mapping[str, Sequence[str]]
    inconsistent_labels: tuple[str, ...]
    """The studies whose expected events differ from their patients times their mean risk."""


def load_published_table(
    data: object, columns_by_role: Mapping[str, str], read_options: ReadOptions
) -> PublishedTable:
    """Load one study from each row of `data`.

    Args:
        data: A path or a data frame.
        columns_by_role: The columns whose role is not to be inferred from their name.
        read_options: How to open `data`.

    Raises:
        InputError: If a cell is invalid, or if no column holds a known metric.
    """
    table = _open_with_roles(data, columns_by_role, read_options)
    used_positions = set(table.positions_by_name.values())
    labels = _parse_study_labels(table["study"])
    table = normalize_cells(table)
    values = _parse_numeric_columns(
        table, [role for role in table.positions_by_name if role not in ("study", "horizon")]
    )
    has_inverted_ratio = "oe_ratio" in table and is_expected_over_observed(table["oe_ratio"].name)
    if has_inverted_ratio:
        values = _invert_ratio(table, values)
    _check_no_total(table, values)
    if "expected" not in columns_by_role:
        check_expected_counts(table, values)
    ratios = derive_ratios(values, table.height, has_horizons="horizon" in table)
    metric_names = [
        name for name in METRIC_REGISTRY if name in values or (name == "oe_ratio" and ratios)
    ]
    if ratios and not any(f"observed_risk_{suffix}" in values for suffix in UNCERTAINTY_SUFFIXES):
        metric_names = [name for name in metric_names if name != "observed_risk"]
    if not metric_names:
        raise InputError(
            f"No column of {table.name} is known as a measure. Name one, as in --map auc=COL "
            "--map auc_se=COL, or give events and expected for O/E. Its columns are "
            f"{format_truncated_list([quote_text(name) for name in table.header], max_count=20)}."
        )
    study_values = [
        {role: float(column[row]) for role, column in values.items() if not np.isnan(column[row])}
        for row in range(table.height)
    ]
    studies = [
        StudyEstimates(
            label,
            tuple(build_published_estimate(name, cells, ratio) for name in metric_names),
            PUBLISHED_SETTINGS.level,
        )
        for label, cells, ratio in zip(
            labels, study_values, ratios or [None] * len(labels), strict=True
        )
    ]
    return PublishedTable(
        studies=tuple(studies),
        source=SourceSummary(table.name, table.height, sha256=table.sha256),
        columns_by_role={role: table[role].name for role in table.positions_by_name},
        unused_columns=tuple(
            name for index, name in enumerate(table.header) if index not in used_positions
        ),
        has_inverted_ratio=has_inverted_ratio,
        labels_by_horizon=_group_by_horizon(table, studies),
        inconsistent_labels=tuple(compress(labels, map(_is_expected_inconsistent, study_values))),
    )


def _open_with_roles(
    data: object, mapped_columns: Mapping[str, str], read_options: ReadOptions
) -> SourceTable:
    """Return the table with its columns indexed by role."""
    columns_by_role = {"study": "study", **mapped_columns}
    selection = ColumnSelection(tuple(columns_by_role.values()), includes_all_columns=True)
    try:
        table = open_table(data, selection, read_options)
    except MissingColumnError as error:
        if error.column == "study":
            raise InputError(f"{error} Say which names the studies: --map study=COL.") from None
        raise
    if table.height > MAX_STUDIES:
        raise InputError(
            f"{table.name} has {table.height:,} rows, and at most {MAX_STUDIES:,} studies can be "
            "pooled. For one row per patient, use validate with --centre."
        )
    roles = assign_roles(
        table.header,
        {role: table.positions_by_name[name] for role, name in columns_by_role.items()},
    )
    return replace(table, positions_by_name=roles)


def _parse_study_labels(column: SourceColumn) -> list[str]:
    """Return unique labels. Studies often share a first author, and are then numbered."""
    names = [" ".join(name.split()) for name in read_complete_text(column, "Name every study.")]
    column.reject_cells(
        np.array([is_total_label(name) for name in names]),
        "which would count the other studies twice. Delete that row, or rename it if a study.",
    )
    return number_duplicates(names)


def _parse_numeric_columns(table: SourceTable, roles: Sequence[str]) -> dict[str, FloatArray]:
    values = {role: read_numbers(table, role).values for role in roles}
    missing = np.full(table.height, np.nan)
    for role, column_values in values.items():
        metric_name, _, suffix = role.rpartition("_")
        reject_rows = table[role].reject_cells
        reject_rows(
            abs(column_values) > MAX_PUBLISHED_VALUE, "which is too large to be right. Correct it."
        )
        if role in ("patients", "events"):
            hint = " If the column holds risks, pass --map observed_risk=COL." * (role == "events")
            problem = f"which is not a count. Give a whole number.{hint}"
            reject_rows((column_values < 0) | (column_values % 1 > 0), problem)
        if role in ("patients", "expected", "predicted") or suffix == "se":
            reject_rows(
                column_values < 1 / MAX_PUBLISHED_VALUE,
                "but it must be above 0. If it is unknown, empty the cell.",
            )
        if role in ("events", "expected"):
            reject_rows(
                column_values > values.get("patients", missing), "which is more than its patients."
            )
        if role == "predicted" or role in METRIC_REGISTRY:
            low, high = METRIC_REGISTRY.get(role, METRIC_REGISTRY["mean_risk"]).bounds
            percent_hint = " Write a percentage as 0.12 or as 12%." * (high == 1)
            range_text = f"{format_exact(low)} to {format_exact(high)}"
            reject_rows(
                (column_values < low) | (column_values > high),
                f"but {role} runs from {range_text}.{percent_hint}",
            )
        if suffix in ("lower", "upper"):
            is_on_wrong_side = (
                column_values > values[metric_name]
                if suffix == "lower"
                else column_values < values[metric_name]
            )
            reject_rows(
                is_on_wrong_side,
                f"which cannot be the {suffix} limit of that row's {metric_name}. Correct it.",
            )
            low, high = METRIC_REGISTRY[metric_name].bounds
            # A Wald limit may pass a bound, but not by the whole range.
            reject_rows(
                (column_values < 2 * low - high) | (column_values > 2 * high - low),
                "which is out of range.",
            )
    return values


def _invert_ratio(table: SourceTable, values: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
    """Return `values` with E/O, its standard error and its limits converted to those of O/E."""
    roles = {"oe_ratio": "oe_ratio", "oe_ratio_lower": "oe_ratio_upper"}
    roles |= {target: source for source, target in roles.items()}
    inverted = {role: column for role, column in values.items() if role not in roles}
    for source in (role for role in roles if role in values):
        table[source].reject_cells(values[source] <= 0, "but E/O and its limits must be above 0.")
        inverted[roles[source]] = 1 / values[source]
    if "oe_ratio_se" in values:
        inverted["oe_ratio_se"] = values["oe_ratio_se"] / values["oe_ratio"] ** 2
    return inverted


def _check_no_total(table: SourceTable, values: Mapping[str, FloatArray]) -> None:
    if {"events", "patients"} <= values.keys():
        total = find_total_row(*(np.nan_to_num(values[role]) for role in ("events", "patients")))
        table["study"].reject_cells(
            np.arange(table.height) == total,
            "whose events and patients are the sums of other rows, so it would count them twice. "
            "Delete that row. If it is a study, move it between those rows.",
        )


def _group_by_horizon(
    table: SourceTable, studies: Sequence[StudyEstimates]
) -> dict[str, list[str]]:
    """Return the labels of the studies that give an estimate, by the text of their horizon."""
    labels_by_horizon: dict[str, list[str]] = {}
    if "horizon" in table:
        for study, horizon in zip(studies, read_text(table["horizon"]), strict=True):
            if horizon is not None and any(row.estimate is not None for row in study.rows):
                key = fold_text(horizon).removesuffix(".0")
                labels_by_horizon.setdefault(key, []).append(study.label)
    return labels_by_horizon


def _is_expected_inconsistent(cells: StudyValues) -> bool:
    """The tolerance allows for a count rounded to an integer, and a risk rounded to two digits."""
    if not {"expected", "predicted", "patients"} <= cells.keys():
        return False
    difference = cells["predicted"] * cells["patients"] - cells["expected"]
    return abs(difference) > 1 + 0.1 * cells["expected"]
