"""Checks output paths before the analysis, and writes the report's files atomically."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from ntpath import isreserved
from pathlib import Path

from prognoval.core.errors import InputError
from prognoval.core.paths import expand_path, fold_path
from prognoval.core.report import Report
from prognoval.io.permissions import UNLIMITED, AccessLimit
from prognoval.reporting.render.atomic_write import open_transaction, translate_write_errors
lazy from prognoval.io.hashing import hash_path
lazy from prognoval.reporting.render.html_page import render_page
lazy from prognoval.reporting.render.paper.figures import render_figure_files
lazy from prognoval.reporting.render.paper.word import render_word
lazy from prognoval.reporting.render.paper.workbook import render_workbook
lazy from prognoval.reporting.render.serialization import render_csv, render_json

type PathLike = str | os.PathLike[str]

# The lambdas keep each format's imports lazy until it is asked for.
_RENDERERS: dict[str, Callable[[Report], str | bytes]] = {
    ".html": lambda report: render_page(report),
    ".json": lambda report: render_json(report),
    ".csv": lambda report: render_csv(report),
    ".docx": lambda report: render_word(report),
    ".xlsx": lambda report: render_workbook(report),
}


@dataclass(frozen=True)
class ProtectedFile:
    """A file that no output may replace, and whose directory is not recorded."""

    role: str
    sha256: str | None
    name: str | None = None
    """Identifies the file if it has been edited since it was hashed."""

    def matches(self, target: Path) -> bool:
        has_same_name = self.name is not None and fold_path(self.name) == fold_path(target.name)
        return target.is_file() and (has_same_name or hash_path(target) == self.sha256)


type ProtectedInput = PathLike | ProtectedFile


def check_output_paths(
    paths: Iterable[PathLike],
    inputs: Iterable[ProtectedInput] = (),
    extensions: Collection[str] = _RENDERERS,
) -> None:
    """Raise InputError for a path that is unwritable, of an unknown format, or in `inputs`."""
    sources = [
        source if isinstance(source, ProtectedFile) else expand_path(source) for source in inputs
    ]
    for path in map(expand_path, paths):
        with translate_write_errors(path):
            if problem := _find_path_problem(path, sources, extensions):
                raise InputError(f'Cannot write "{path}": {problem}')


def check_figures_directory(directory: PathLike | None) -> None:
    """Raise `InputError` if `directory` is not writable and cannot be created."""
    if directory is None:
        return
    if not isinstance(directory, str | os.PathLike) or not str(directory) or "\0" in str(directory):
        raise InputError(
            f'--figures takes the path of a directory, such as "figures", not {directory!r}.'
        )
    path = expand_path(directory)
    with translate_write_errors(path):
        # On Windows, even the root is absent if the drive is.
        nearest = next(filter(os.path.lexists, (path, *path.absolute().parents)), path)
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise InputError(
                f'Cannot write figures to "{path}": "{nearest}" is not a directory that you may '
                "write in. Choose another."
            )


def save_report(
    report: Report,
    paths: Iterable[PathLike],
    inputs: Collection[ProtectedInput] = (),
    figures_directory: PathLike | None = None,
) -> None:
    """Write `report` to each of `paths`, in the format of its extension.

    Figure files go to `figures_directory`, if it is given. All files are written, or none is.
    """
    outputs = [expand_path(path) for path in paths]
    check_output_paths(outputs, inputs)
    check_figures_directory(figures_directory)
    with open_transaction() as transaction:
        for extension in dict.fromkeys(path.suffix.lower() for path in outputs):
            content = _RENDERERS[extension](report)
            # JSON reads the escape of a lone surrogate, as from an undecodable file name, back.
            if isinstance(content, str):
                content = content.encode("utf-8", "backslashreplace")
            write_files_atomically(
                {path: content for path in outputs if path.suffix.lower() == extension}
            )
        if figures_directory is not None:
            transaction.make_directory(directory := expand_path(figures_directory))
            for name, content in render_figure_files(report):
                check_output_paths([path := directory / name], inputs, [path.suffix])
                transaction.add_file(path, content)


def write_file_atomically(path: PathLike, content: bytes, limit: AccessLimit = UNLIMITED) -> None:
    """Write `content` to `path`, which must have passed `check_output_paths`."""
    write_files_atomically({path: content}, limit)


def write_files_atomically[P: PathLike](
    contents: Mapping[P, bytes], limit: AccessLimit = UNLIMITED
) -> None:
    """Write all of `contents` or none. The paths must have passed `check_output_paths`."""
    with open_transaction() as transaction:
        for path, content in contents.items():
            transaction.add_file(expand_path(path), content, limit)


def _find_path_problem(
    path: Path, inputs: Iterable[Path | ProtectedFile], extensions: Collection[str]
) -> str | None:
    if "\0" in str(path):
        return "its name holds a null character. Choose another name."
    if sys.platform == "win32" and isreserved(f"./{path.name}"):
        return 'Windows reserves its name, or a character in it such as ":". Choose another name.'
    target = path.resolve()
    if target.is_dir():
        example = path / f"report{next(iter(extensions))}"
        return f'it is a directory. Name a file, such as "{example}".'
    for source in inputs:
        if isinstance(source, ProtectedFile):
            if source.matches(target):
                return f"it is {source.role}, which would be lost. Choose another name."
        elif _is_same_file(target, source):
            return "it is an input, which would be lost. Choose another name."
        elif target.suffix.lower() == ".parquet" and any(
            _is_same_file(parent, source) for parent in target.parents
        ):
            return "it would be part of the input directory's table. Choose another directory."
    if path.suffix.lower() not in extensions:
        return f"its extension names no known format. Use one of {', '.join(extensions)}."
    if not target.parent.is_dir():
        return "its directory does not exist. Create the directory, or choose another."
    if not os.access(target.parent, os.W_OK | os.X_OK):
        return "its directory is not writable. Choose another directory."
    with suppress(FileNotFoundError):
        target.stat()  # Raises for a name that is too long, or a loop of links.
        if not (target.is_file() and os.access(target, os.W_OK)):
            return "it exists, and is read-only or not an ordinary file. Choose another name."
    return None


def _is_same_file(target: Path, source: Path) -> bool:
    return target.exists() and source.exists() and target.samefile(source)
