"""Reads a protocol from TOML or a dict."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

lazy import tomlkit

from prognoval.config.options.declaration import AnyOption, Options
from prognoval.config.options.validation import ValidateOptions
from prognoval.config.options.value_types import QuerySource, TableSource
from prognoval.core.builtin_models import is_builtin
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.format_version import is_supported_format
from prognoval.core.formatting import quote_text
from prognoval.core.paths import expand_path
from prognoval.core.verdicts import ProtocolRecord
from prognoval.io.databases.queries import is_select
from prognoval.io.databases.source import is_query_file
from prognoval.io.readers.checks import check_readable
from prognoval.metrics.alert_measures import ALERT_MEASURES
from prognoval.models.fields import PrintableText, StrictBool, TomlRecord
from prognoval.models.toml_files import decode_text, parse_toml, read_bytes, validate_record
from prognoval.reporting.verdicts.criterion import Criterion
from prognoval.reporting.verdicts.protocol import StudyProtocol
lazy from prognoval.terms.formula import convert_to_formula

PROTOCOL_FORMAT = 2
"""In format 1, a list of terms is arithmetic split at `+`. In format 2, it is an R formula."""
MAX_CRITERIA = 100

# A protocol is untrusted input, so it may not run code or write a file.
_FORBIDDEN_OPTIONS = ("protocol", "learner", "save_model")
_FORMULA_OPTIONS = ("predictors", "force", "cutpoints", "add", "censoring_predictors")
_MISSING_KEY_HINTS = {
    "aim": 'Say what the model is for, such as aim = "Pick out patients for admission".'
}


class _ProtocolContent(TomlRecord):
    aim: PrintableText
    criteria: tuple[Criterion, ...] = ()
    statistical: tuple[Criterion, ...] = ()
    conventions: StrictBool = True


def load_protocol(source: object, options_type: type[Options] = ValidateOptions) -> StudyProtocol:
    """Load a protocol from a path or a dict. It may hold the options of `options_type`."""
    if isinstance(source, StudyProtocol):
        return source
    if isinstance(source, Mapping):
        return parse_protocol(_serialize_to_toml(source), "protocol", options_type)
    if not isinstance(source, str | os.PathLike):
        raise InputError("--protocol takes the path of one TOML file, or a dict of its keys.")
    path = expand_path(source)
    check_readable(path)
    try:
        return _parse_content(read_bytes(path), path.name, options_type.declarations, path.parent)
    except InputError as error:
        raise InputError(f"The protocol {path.name} cannot be used. {error}") from None


def parse_protocol(
    text: str, name: str, options_type: type[Options] = ValidateOptions
) -> StudyProtocol:
    """Parse the TOML `text` of a protocol called `name`."""
    try:
        return _parse_content(
            text.encode(errors="replace"), name, options_type.declarations, Path()
        )
    except InputError as error:
        raise InputError(f"The protocol cannot be used. {error}") from None


def _serialize_to_toml(keys: Mapping[str, Any]) -> str:
    try:
        return tomlkit.dumps({"format": PROTOCOL_FORMAT, **keys})
    except (TypeError, ValueError) as error:
        raise InputError("A protocol holds only text, numbers, lists and dicts of them.") from error


def _parse_content(
    content: bytes, name: str, declarations: Mapping[str, AnyOption], directory: Path
) -> StudyProtocol:
    text = decode_text(content)
    keys = parse_toml(text)
    if not is_supported_format(version := keys.pop("format", None), PROTOCOL_FORMAT):
        raise InputError(f"It must begin with format = {PROTOCOL_FORMAT}, unquoted.")
    header = {key: keys.pop(key) for key in _ProtocolContent.model_fields if key in keys}
    options = {
        key: _parse_option(key, value, declarations, directory) for key, value in keys.items()
    }
    if version == 1:
        options |= {key: _migrate_terms(options[key]) for key in _FORMULA_OPTIONS if key in options}
    for kind in ("criteria", "statistical"):
        _check_tables(kind, header.get(kind, []), declarations)
    header_record = validate_record(_ProtocolContent, header, _MISSING_KEY_HINTS)
    if not (header_record.criteria or header_record.statistical or options):
        raise InputError("It states no criterion. Add [[criteria]] with a measure and a bound.")
    record = ProtocolRecord(name, hashlib.sha256(content).hexdigest(), header_record.aim, text)
    return StudyProtocol(
        record,
        header_record.criteria,
        header_record.statistical,
        header_record.conventions,
        options,
    )


def _parse_option(
    key: str, value: object, declarations: Mapping[str, AnyOption], directory: Path
) -> object:
    if key in _FORBIDDEN_OPTIONS:
        raise InputError(f"A protocol may not hold {key}. Give it to the command.")
    if key not in declarations:
        if key in Criterion.model_fields and key not in ValidateOptions.declarations:
            raise InputError(f"The key {quote_text(key)} belongs under a line [[criteria]].")
        hint = format_suggestion(key, [*_ProtocolContent.model_fields, *declarations])
        raise InputError(
            f"There is no key, or option of this command, called {quote_text(key)}.{hint}"
        )
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | int | float) for item in items):
        raise InputError(f"The option {key} must be text, a number, true, false or a list of them.")
    items = [
        _resolve_path(declarations[key], item, directory) if isinstance(item, str) else item
        for item in items
    ]
    return items if isinstance(value, list) else items[0]


def _resolve_path(declaration: AnyOption, text: str, directory: Path) -> str:
    """Paths are relative to the protocol, so that it can be moved with its files."""
    value_type = declaration.value_type
    if is_builtin(text):
        return text
    if not (declaration.is_path or (isinstance(value_type, QuerySource) and is_query_file(text))):
        return text
    path = directory / expand_path(text)
    is_in_database = isinstance(value_type, TableSource) and (is_select(text) or not path.suffix)
    return text if is_in_database and not os.path.lexists(path) else str(path)


def _migrate_terms(value: object) -> object:
    if isinstance(value, list):
        return [*map(_migrate_terms, value)]
    return convert_to_formula(value) if isinstance(value, str) else value


def _check_tables(kind: str, tables: object, declarations: Mapping[str, AnyOption]) -> None:
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise InputError(f"Start each of the {kind} with a line [[{kind}]], in double brackets.")
    if len(tables) > MAX_CRITERIA:
        raise InputError(f"It has {len(tables):,} {kind}, and the limit is {MAX_CRITERIA}.")
    is_for_alerts = any("snooze" in t or str(t.get("measure")) in ALERT_MEASURES for t in tables)
    if is_for_alerts and "snooze" not in declarations:
        raise InputError(f"One of its {kind} is for prognoval alerts, and not for this command.")
    top_level_keys = {*declarations, *_ProtocolContent.model_fields} - {
        *Criterion.model_fields,
        "measures",
    }
    for key in (key for table in tables for key in table if key in top_level_keys):
        raise InputError(f"The key {quote_text(key)} belongs above the first [[{kind}]].")
