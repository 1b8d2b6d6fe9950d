"""Parses cells as papers print them: `NR`, an interval in one cell, and percentages."""

import re
from dataclasses import replace

import numpy as np
lazy import polars as pl

from prognoval.cohort.columns.numbers import read_numbers
from prognoval.cohort.printed_counts import normalize_counts
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.io.table import SourceColumn, SourceTable
from prognoval.io.text import is_text_column, read_text
from prognoval.metrics.registry import METRIC_REGISTRY

_NOT_REPORTED = r"(?i)^(?:n[./]?r\.?|n\.?d\.?|not (?:reported|available|stated)|[-\u2013\u2014]+)$"
_NUMBER = r"[-+\u2212\u2013]?(?:\d+(?:[.,\u00b7]\d+)?|[.\u00b7]\d+)\s*%?"
_LIMITS = (
    r"(?:95\s*%\s*CI\s*[:,=]?\s*)?"
    rf"(?P<lower>{_NUMBER})\s*(?:to|[-\u2010-\u2014\u2212;~]|,\s|(?<=\.\d\d),|(?<=\.\d\d\d),)\s*"
    rf"(?P<upper>{_NUMBER})"
)
_INTERVAL = re.compile(rf"[(\[]?\s*{_LIMITS}\s*[)\]]?", re.IGNORECASE)
_ESTIMATE_AND_INTERVAL = re.compile(
    rf"(?P<estimate>{_NUMBER})\s*[(\[]\s*{_LIMITS}\s*[)\]]", re.IGNORECASE
)
_FOOTNOTE_MARK = r"([\d)\]%])\s*[*\u2020\u2021\u00a7\u00b6]+"
_MIDDLE_DOT = r"(\d)\u00b7(\d)"
_ESTIMATE_AND_SE = re.compile(
    rf"(?P<estimate>{_NUMBER})\s*[(\[,]\s*S\.?E\.?\s*[:=]?\s*(?P<se>{_NUMBER})[)\]]?", re.IGNORECASE
)
_ESTIMATE_AND_AMBIGUOUS_ERROR = rf"^{_NUMBER}\s*(?:(?:\u00b1|\+/?-)\s*{_NUMBER}|\(\s*{_NUMBER}\))$"
_PERCENT_HEADER = re.compile(r"(?<![\d\s])\s*%|^\s*%|per ?cent|\bpct\b|_pct", re.IGNORECASE)
_RISK_ROLE_BY_COUNT_ROLE = frozendict(events="observed_risk", expected="predicted")


def normalize_cells(table: SourceTable) -> SourceTable:
    """Return `table` with one number in each cell, and with percentages under the roles of risks.

    The table's columns must be indexed by role. Raises InputError for an interval that cannot be
    parsed.
    """
    for role in [role for role in table.positions_by_name if role != "study"]:
        if is_text_column(table[role]):
            text = clear_unreported_cells(replace(table[role], cells=read_text(table[role]))).cells
            text = text.str.replace_all(_FOOTNOTE_MARK, "${1}")
            text = text.str.replace_all(_MIDDLE_DOT, "${1}.${2}")
            table = _set_role(table, role, replace(table[role], cells=text))
    for metric_name in METRIC_REGISTRY:
        if f"{metric_name}_ci" in table:
            table = _split_interval_column(table, metric_name)
        if metric_name in table and is_text_column(table[metric_name]):
            table = _split_estimate_column(_split_standard_errors(table, metric_name), metric_name)
    table, has_event_counts = normalize_counts(table)
    for role in ("observed_risk", "predicted", "events", "expected"):
        if role in table and not (role == "events" and has_event_counts):
            table = _convert_percentages(table, role)
    return table


def clear_unreported_cells(column: SourceColumn) -> SourceColumn:
    """Return `column` with nulls in place of `NR`, dashes and the like."""
    if column.cells.dtype != pl.String:
        return column
    is_unreported = column.cells.str.strip_chars().str.contains(_NOT_REPORTED).fill_null(False)
    return replace(column, cells=column.cells.set(is_unreported, None))


def _set_role(table: SourceTable, role: str, column: SourceColumn) -> SourceTable:
    index = max(len(table.header), max(table.columns) + 1)
    columns, located = {**table.columns, index: column}, {**table.positions_by_name, role: index}
    return replace(table, columns=columns, positions_by_name=located)


def _drop_role(table: SourceTable, role: str) -> SourceTable:
    return replace(
        table,
        positions_by_name={
            key: index for key, index in table.positions_by_name.items() if key != role
        },
    )


def _split_interval_column(table: SourceTable, metric_name: str) -> SourceTable:
    column = table[f"{metric_name}_ci"]
    cells = read_text(column).to_list()
    matches = [_INTERVAL.fullmatch(cell) if cell else None for cell in cells]
    column.reject_cells(
        np.array([bool(cell) and not match for cell, match in zip(cells, matches, strict=True)]),
        "which is not an interval. Write it as 0.70 to 0.80, or empty the cell.",
    )
    return _add_uncertainty_columns(
        _drop_role(table, f"{metric_name}_ci"), metric_name, column, matches
    )


def _split_standard_errors(table: SourceTable, metric_name: str) -> SourceTable:
    column = table[metric_name]
    column.reject_cells(
        column.cells.str.contains(_ESTIMATE_AND_AMBIGUOUS_ERROR).fill_null(False),
        "whose second number could be a standard error, an SD or half of an interval. Write it "
        "as 0.75 (SE 0.02) or as 0.75 (0.71 to 0.79).",
    )
    return _split_estimate_column(table, metric_name, _ESTIMATE_AND_SE)


def _split_estimate_column(
    table: SourceTable, metric_name: str, pattern: re.Pattern[str] = _ESTIMATE_AND_INTERVAL
) -> SourceTable:
    column = table[metric_name]
    cells = column.cells.to_list()
    matches = [pattern.fullmatch(cell) if cell else None for cell in cells]
    if not any(matches):
        return table
    estimates = [
        _format_number(match, "estimate") if match else cell
        for cell, match in zip(cells, matches, strict=True)
    ]
    table = _set_role(
        table, metric_name, replace(column, cells=pl.Series(estimates, dtype=pl.String))
    )
    parts = tuple(part for part in pattern.groupindex if part != "estimate")
    return _add_uncertainty_columns(table, metric_name, column, matches, parts)


def _add_uncertainty_columns(
    table: SourceTable,
    metric_name: str,
    column: SourceColumn,
    matches: list[re.Match[str] | None],
    parts: tuple[str, ...] = ("lower", "upper"),
) -> SourceTable:
    for part in parts:
        role = f"{metric_name}_{part}"
        if role in table:
            raise InputError(
                f"{column.title} and {quote_text(table[role].name)} both give {role}. Delete one."
            )
        limits = [_format_number(match, part) if match else None for match in matches]
        table = _set_role(table, role, replace(column, cells=pl.Series(limits, dtype=pl.String)))
    return table


def _format_number(match: re.Match[str], group: str) -> str:
    """In `70-80%`, the percent sign belongs to both limits."""
    number = match[group].translate(str.maketrans("\u2212\u2013\u00b7,", "--..", " %"))
    return number + "%" * any("%" in text for text in match.groups())


def _convert_percentages(table: SourceTable, role: str) -> SourceTable:
    """A percentage in a column of counts is the corresponding risk."""
    column, numbers = table[role], read_numbers(table, role)
    if not (numbers.has_percent_signs or _PERCENT_HEADER.search(column.name)):
        return table
    risk_role = _RISK_ROLE_BY_COUNT_ROLE.get(role, role)
    table = _drop_role(table, role)
    if risk_role in table:
        return table
    risks = numbers.values if numbers.has_percent_signs else numbers.values / 100
    return _set_role(table, risk_role, replace(column, cells=pl.Series(risks, nan_to_null=True)))
