"""Reads hand-written TOML, such as a model or a protocol, and explains its errors."""

import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_argument, quote_text
from prognoval.io.readers.decoding import decode_bytes
from prognoval.models.fields import UNION_TAGS

MAX_FILE_BYTES = 2**23

_TABLE_KEYS = ("terms",)
_EXPECTED_TYPES = {
    "float_type": "a number, without quotes",
    "int_type": "a whole number",
    "bool_type": "true or false",
    "string_type": "text in quotes",
    "tuple_type": "a list in [brackets]",
    "dict_type": "a table",
    "model_type": "a table",
}
_SYNTAX_HINTS = {
    "[\u2018\u2019\u201c\u201d]": "Replace curly quotes with straight ones.",
    "[\u2212\u2013\u2014]": "Write a minus sign as -.",
    "[\u00a0\u2009\u200b\u202f]": "Replace its special spaces with plain ones.",
    r"=\s*-?\d+,\d": "Write numbers with a decimal point and no other separator.",
    r"[=\[,]\s*-?\.\d": "Write 0.5, not .5.",
    r"^\s*[\w.-]+\s*(?:[^\w\s=.-]|==|\s\w)": "Put a term in double quotes.",
    r"=\s*[^\W\d]": "Put text in double quotes.",
}


def read_bytes(path: Path) -> bytes:
    """Return the content of `path`. Raises InputError if it exceeds `MAX_FILE_BYTES`."""
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"It is larger than {MAX_FILE_BYTES // 2**20} MiB, the limit.")
    return content


def decode_text(content: bytes) -> str:
    """Return `content` as text. Raises InputError if it is in no supported encoding."""
    if (decoded := decode_bytes(content)) is None:
        raise InputError("It is not text. Save it as plain text in UTF-8.")
    return decoded.text


def parse_toml(text: str, parse_float: Callable[[str], float] = float) -> dict[str, Any]:
    """Return the document in `text`. An InputError gives the line and the likely cause."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        return tomllib.loads(text, parse_float=parse_float)
    except tomllib.TOMLDecodeError as error:
        line = text.split("\n")[error.lineno - 1].strip()
        hints = (hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, line[:500]))
        hint = "A key is given twice." if "overwrite" in error.msg else next(hints, "")
        raise InputError(
            f"Line {error.lineno}, {quote_text(line)}, is not TOML ({error.msg}). {hint}".strip()
        ) from None
    except RecursionError, ValueError:
        raise InputError("It holds a number that is too long, or is nested too deeply.") from None


def validate_record[R: BaseModel](
    record_type: type[R],
    content: Mapping[str, Any],
    missing_key_hints: Mapping[str, str] = frozendict(),
) -> R:
    """Return `content` as a `record_type`. `missing_key_hints` adds advice for missing keys."""
    try:
        return record_type.model_validate(content)
    except ValidationError as error:
        raise InputError(_format_validation_error(error.errors()[0], missing_key_hints)) from None


def _format_validation_error(error: ErrorDetails, missing_key_hints: Mapping[str, str]) -> str:
    location = tuple(segment for segment in error["loc"] if segment not in UNION_TAGS)
    error_type, context = error["type"], error.get("ctx", {})
    if error_type == "missing" and isinstance(key := location[-1], str):
        location = location[:-1]
        order_hint = (
            "" if location or key in _TABLE_KEYS else " It belongs above the first [table]."
        )
        hint = missing_key_hints.get(key, "")
        problem = f"The key {quote_text(key)} is missing.{order_hint} {hint}".strip()
    elif error_type == "value_error":
        problem = str(context["error"])
    elif error_type == "literal_error":
        hint = format_suggestion(str(error["input"]), re.findall("'(.+?)'", context["expected"]))
        problem = f"It must be {context['expected'].replace("'", '"')}.{hint}"
    elif error_type in _EXPECTED_TYPES:
        problem = f"It must be {_EXPECTED_TYPES[error_type]}."
    else:
        problem = re.sub("^(Input|Tuple|String|Dictionary)", "It", error["msg"]) + "."
        problem = problem.replace(" after validation", "").replace("Field required", "It is absent")
    segments = (
        f", item {segment + 1}" if isinstance(segment, int) else f".{format_argument(segment)}"
        for segment in location
    )
    return f"In {''.join(segments).removeprefix('.')}: {problem}" if location else problem
