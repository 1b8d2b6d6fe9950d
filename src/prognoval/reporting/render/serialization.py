"""Serializes a report: JSON of everything, and CSV of the estimates."""

import csv
import io
import json
import math
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, get_args, get_type_hints

from prognoval.core.disclosure import CutCounts, DisclosurePolicy
from prognoval.core.estimate import ESTIMATE_COLUMNS
from prognoval.core.provenance import get_versions
from prognoval.core.report import RESULTS_FORMAT, Report
from prognoval.core.traits import STORED_TRAITS
from prognoval.core.verdicts import UNASSESSED_VERDICTS
from prognoval.reporting.render.sanitize import sanitize_text

_FORMULA_PREFIXES = ("=", "+", "-", "@")


def report_to_dict(report: Report) -> dict[str, Any]:
    """Return `report` as the JSON document of a results file."""
    document = _to_json_value(report)
    for row in document["measures"]:
        if traits := [trait for trait in row.pop("traits", ()) if trait in STORED_TRAITS]:
            row["traits"] = traits
    provenance = {"source": document.pop("source"), "options": document.pop("options")}
    if report.source and report.source.is_suppressed:
        provenance["source"] |= {"rows": None, "dropped": None}
    stored_provenance = document.pop("provenance") or {"versions": get_versions()}
    return {
        "format": RESULTS_FORMAT,
        **document,
        "verdicts": document["verdicts"] or _to_json_value(UNASSESSED_VERDICTS),
        "provenance": provenance | stored_provenance,
    }


def _to_json_value(value: object, *, as_float: bool = False) -> Any:
    """Return a copy of `value` that holds only strict JSON types and round-trips unchanged."""
    if isinstance(value, float) or (as_float and isinstance(value, int)):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, tuple | list):
        return [_to_json_value(item, as_float=as_float) for item in value]
    if isinstance(value, dict | frozendict):
        return {key: _to_json_value(item) for key, item in value.items()}
    if is_dataclass(value):
        record_type: type = type(value)
        is_float_by_field = _find_float_fields(record_type)
        internal_names = _get_internal_names(record_type)
        return {
            name: _to_json_value(item, as_float=is_float)
            for name, is_float in is_float_by_field.items()
            # A count of 0 is a value, and is not empty.
            if (item := getattr(value, name)) or name not in internal_names or type(item) is int
        }
    return value


@cache
def _get_internal_names(record_type: type) -> frozenset[str]:
    """Return the fields that are omitted when empty: a policy's, and those marked INTERNAL."""
    is_policy = record_type is DisclosurePolicy
    return frozenset(field.name for field in fields(record_type) if is_policy or field.metadata)


@cache
def _find_float_fields(record_type: type) -> dict[str, bool]:
    """Return whether each field holds floats, since a 0 in such a field is read back as 0.0."""
    return {name: _holds_floats(hint) for name, hint in get_type_hints(record_type).items()}


def _holds_floats(hint: Any) -> bool:
    hint = getattr(hint, "__value__", hint)
    return hint in (float, CutCounts) or any(map(_holds_floats, get_args(hint)))


def render_json(report: Report) -> str:
    """Return the text of the results file of `report`."""
    return json.dumps(report_to_dict(report), indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def render_csv(report: Report) -> str:
    """Return the long table of estimates as CSV."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(ESTIMATE_COLUMNS)
    rows = map(_to_json_value, report.measures)
    writer.writerows([_escape_formula(row[name]) for name in ESTIMATE_COLUMNS] for row in rows)
    return buffer.getvalue()


def _escape_formula(value: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if isinstance(value, str) and sanitize_text(value).lstrip().startswith(_FORMULA_PREFIXES):
        return f"'{value}"
    return value
