"""Converts options to the JSON that a result records, without data, patient ids or local paths."""

import re
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path, PureWindowsPath

lazy import tomlkit

from prognoval.config.options.declaration import AnyOption, Options
from prognoval.config.options.validation import ValidateOptions
from prognoval.config.options.value_types import TableSource, list_items
from prognoval.core.verdicts import ProtocolRecord
from prognoval.io.databases.queries import is_select, may_identify_patients
from prognoval.io.databases.source import DatabaseSource, is_query_file
lazy from prognoval.cohort.identifying_conditions import find_id_columns
lazy from prognoval.terms.parse import parse_condition

_PROTOCOL_PATH_KEYS = frozenset(
    name for name, declaration in ValidateOptions.declarations.items() if declaration.is_path
)
_EXECUTION_OPTIONS = ("jobs", "scheduler")
"""Options that control where the work runs, and affect no result."""
WITHHELD = "WITHHELD"
"""The placeholder for a condition that would identify patients."""
WITHHELD_QUERY = "QUERY"


def record_options(options: Options) -> dict[str, object]:
    """Return the options that are set, as `Report.options` holds them."""
    return {
        name: _serialize_value(options.declarations[name], value)
        for name, value in redact_options(options.raw_values).items()
    }


def withhold_condition[T](options: Mapping[str, T]) -> dict[str, T | str]:
    """Return `options` with WITHHELD as the value of `where`, if it is set."""
    return {name: WITHHELD if name == "where" else value for name, value in options.items()}


def redact_options(raw_values: Mapping[str, object]) -> dict[str, object]:
    """Return `raw_values` without execution options or conditions that would identify patients."""
    values = {name: value for name, value in raw_values.items() if name not in _EXECUTION_OPTIONS}
    if "where" in values:
        options = ValidateOptions.from_mapping({name: values.get(name) for name in ("where", "id")})
        conditions = [_redact_condition(condition, options.id) for condition in options.where]
        values["where"] = conditions if isinstance(values["where"], list) else conditions[0]
    if "query" in values:
        values["query"] = _redact_query(list_items("query", values["query"], 1)[0])
    return values


def format_further_source(source: DatabaseSource) -> str:
    """Return the value of an option such as --development that names `source`."""
    if source.query:
        return _redact_query(source.query.path or source.query.text)
    return source.table or source.database.argument


def _redact_query(query: object) -> str:
    if is_query_file(query):
        return PureWindowsPath(str(query)).name
    return WITHHELD_QUERY if may_identify_patients(str(query)) else str(query)


def redact_protocol(record: ProtocolRecord, options: Mapping[str, object]) -> ProtocolRecord:
    """Return `record` without paths or identifying conditions. Its hash stays that of the original.

    `options` are the options as the result records them.
    """
    document, is_changed = tomlkit.parse(re.sub("\r\n?", "\n", record.text)), False
    id_column = str(options.get("id") or document.get("id", ""))
    for key in document.keys() & {"where", "query", "events", "stays", *_PROTOCOL_PATH_KEYS}:
        value = document.unwrap()[key]
        raw_values = [str(item) for item in (value if isinstance(value, list) else [value])]
        redacted = [
            _redact_condition(item, id_column) if key == "where" else _redact_source(item)
            for item in raw_values
        ]
        if key == "where" and options.get("where") == WITHHELD:
            redacted = [WITHHELD]
        if redacted != raw_values:
            document[key], is_changed = redacted if isinstance(value, list) else redacted[0], True
    return replace(record, text=tomlkit.dumps(document)) if is_changed else record


def _redact_source(source: str) -> str:
    """A Windows path is split at either kind of slash."""
    return _redact_query(source) if is_select(source) else PureWindowsPath(source).name


def _redact_condition(condition: str, id_column: str | None) -> str:
    if condition == WITHHELD:
        return condition
    return WITHHELD if find_id_columns(parse_condition(condition), id_column) else condition


def _serialize_value(declaration: AnyOption, value: object) -> object:
    if isinstance(value, DatabaseSource):
        return format_further_source(value)
    if isinstance(declaration.value_type, TableSource) and not isinstance(value, str | PathLike):
        return "data frame"
    match value:
        case list():
            return [_serialize_value(declaration, item) for item in value]
        case Mapping():
            return {str(key): _serialize_value(declaration, item) for key, item in value.items()}
        case PathLike() | str() if isinstance(value, PathLike) or declaration.is_path:
            return Path(value).name
        case str() | int() | float() | None:
            return value
    return getattr(value, "__name__", type(value).__name__)
