"""Locates the model files that are bundled with the package, which users name as builtin:NAME."""

from pathlib import Path

from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import quote_text

BUILTIN_PREFIX = "builtin:"
_DIRECTORY = Path(__file__).parents[1] / "models" / "builtin"


def is_builtin(source: object) -> bool:
    """Return whether `source` is the name of a bundled model, and not a path."""
    return isinstance(source, str) and source.startswith(BUILTIN_PREFIX)


def list_builtin_names() -> list[str]:
    """Return the names of the bundled models, without their prefix, in alphabetical order."""
    return sorted(path.stem for path in _DIRECTORY.glob("*.toml"))


def locate_builtin(name: str) -> Path:
    """Return the file of the model `name`, with or without its prefix. Raises InputError."""
    stem, names = name.removeprefix(BUILTIN_PREFIX).lower().replace("-", "_"), list_builtin_names()
    if stem not in names:
        raise InputError(
            f"There is no bundled model {quote_text(stem)}.{format_suggestion(stem, names)} "
            "`prognoval models` lists them."
        )
    return _DIRECTORY / f"{stem}.toml"
