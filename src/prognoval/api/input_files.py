"""Lists the files that a command reads, which none of its outputs may replace."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from prognoval.config.options.declaration import AnyOption, Options
from prognoval.config.options.value_types import ModelSources
from prognoval.core.paths import expand_path
from prognoval.io.databases.source import Database, DatabaseSource


def resolve_paths(*sources: object) -> tuple[Path, ...]:
    """Return the absolute paths of the files that `sources` name, including databases' files."""
    return tuple(path.absolute() for source in sources for path in _list_paths(source))


def _list_paths(source: object) -> list[Path]:
    if database := Database.from_source(source):
        source = DatabaseSource(database)
    if isinstance(source, DatabaseSource):
        return source.paths
    return [expand_path(source)] if isinstance(source, str | os.PathLike) else []


def list_input_files(options: Options) -> tuple[Path, ...]:
    """Return the absolute paths of the files that `options` name for reading."""
    return resolve_paths(*(source for _, source in iter_input_sources(options)))


def iter_input_sources(options: Options) -> Iterator[tuple[AnyOption, object]]:
    """Yield each path to read, or object in its place, with its option, in the order entered."""
    for name, raw_value in options.raw_values.items():
        declaration = options.declarations[name]
        if isinstance(declaration.value_type, ModelSources) and isinstance(raw_value, Mapping):
            yield from ((declaration, source) for source in raw_value.values())
        elif declaration.is_input_path:
            yield from ((declaration, source) for source in options.list_raw_items(declaration))
