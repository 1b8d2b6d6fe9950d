"""Serializes a model as the text of its file."""

from typing import Any

import numpy as np
import tomlkit
from tomlkit.items import Table, Trivia

from prognoval.models.files import build_model
from prognoval.models.kinds import Model

_LEADING_KEYS = ("format", "name", "kind", "outcome", "source", "time_unit", "horizon")
_MAX_INLINE_ROWS = 4


def serialize_model(model: Model) -> str:
    """Return TOML that loads as an equal model. Raises InputError if `model` is invalid."""
    content = model.model_dump(exclude_defaults=True)
    content["format"] = build_model(content).format
    header = {key: content.pop(key) for key in _LEADING_KEYS if key in content}
    equation = {key: content.pop(key) for key in ("variables", "terms", "strata") if key in content}
    return tomlkit.dumps(_format_section(header | equation | content))


def _format_section(section: dict[str, Any]) -> dict[str, Any]:
    """Format a table that may hold terms: the model, a stratum, a cause or a class."""
    formatted = {}
    for key, value in section.items():
        if key == "terms":
            formatted[key] = _format_terms(value)
        elif key == "strata":
            formatted[key] = [*map(_format_section, value)]
        elif key in ("causes", "classes") and isinstance(value, dict):
            formatted[key] = {name: _format_section(part) for name, part in value.items()}
        elif value is not None:
            formatted[key] = _format_value(value)
    return formatted


def _format_value(value: Any) -> Any:
    """Long tables and arrays are parsed from text, since tomlkit appends in quadratic time."""
    if isinstance(value, dict):
        return {key: _format_value(item) for key, item in value.items()}
    if not isinstance(value, tuple | list):
        return value
    if len(value) > _MAX_INLINE_ROWS and isinstance(value[0], tuple | list):
        rows = "".join(f"    {[*map(float, row)]},\n" for row in value)
        return tomlkit.array(f"[\n{rows}]")
    return [_format_value(item) for item in value]


def _format_terms(terms: dict[str, Any]) -> Any:
    lines = (
        tomlkit.dumps({text: np.squeeze(coefficients).tolist()})
        for text, coefficients in terms.items()
    )
    return Table(tomlkit.parse("".join(lines)), Trivia(), is_aot_element=False)
