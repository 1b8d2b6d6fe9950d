"""Reads a JSON results file back into a Report."""

import json
import math
from functools import cache
from pathlib import Path

lazy from pydantic import TypeAdapter, ValidationError

from prognoval.core.errors import InputError
from prognoval.core.format_version import is_supported_format
from prognoval.core.report import RESULTS_FORMAT, Report
from prognoval.io.readers.checks import check_readable
from prognoval.reporting.migration.profiles import infer_profile
from prognoval.reporting.migration.report import add_missing_policies, migrate_report

MAX_RESULTS_BYTES = 2**28

_REWRITE_HINT = "Write it again with -o FILE.json."


def load_results(path: Path) -> Report:
    """Read the results file at `path`. Raises InputError if it is unreadable or too large."""
    check_readable(path)
    if path.stat().st_size > MAX_RESULTS_BYTES:
        raise InputError(f"{path.name} is larger than {MAX_RESULTS_BYTES // 2**20} MiB, the limit.")
    return parse_results(path.read_bytes(), path.name)


def parse_results(text: str | bytes, name: str) -> Report:
    """Parse the JSON of a results file, ignoring keys that a later version added to its format.

    Raises InputError, naming `name`, if `text` is not a valid results file.
    """
    try:
        content = json.loads(
            text, parse_float=_parse_finite_float, parse_constant=_parse_finite_float
        )
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} cannot be read as JSON ({error}). {_REWRITE_HINT}") from None
    version = content.get("format") if isinstance(content, dict) else None
    if not (is_supported_format(version, RESULTS_FORMAT, name) and "measures" in content):
        raise InputError(f"{name} is JSON, but not a file of prognoval's results. {_REWRITE_HINT}")
    provenance = content.get("provenance")
    if isinstance(provenance, dict):
        content |= {key: provenance[key] for key in ("source", "options") if key in provenance}
    if isinstance(source := content.get("source"), dict) and source.get("is_suppressed"):
        content["source"] = source | {"rows": 0, "dropped": 0}
    for key in content.keys() & {"findings", "tables", "plots"}:
        content[key] = add_missing_policies(content[key])
    content.setdefault("profile", infer_profile(content.get("command")))
    verdicts = content.get("verdicts")
    if isinstance(verdicts, dict) and not verdicts.get("evidence"):
        content["verdicts"] = None  # A command that judges nothing writes only a placeholder.
    try:
        return migrate_report(_get_type_adapter().validate_python(content))
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"]))
        raise InputError(
            f"{name} is damaged at {location} ({first_error['msg']}). {_REWRITE_HINT}"
        ) from None


@cache
def _get_type_adapter() -> TypeAdapter[Report]:
    return TypeAdapter(Report)


def _parse_finite_float(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError("it holds a number that is not finite")
    return value
