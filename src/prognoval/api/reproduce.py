"""Builds the shell command or Python call that reproduces an analysis."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from prognoval.config.command import Command
from prognoval.config.options.declaration import AnyOption
from prognoval.config.recording import WITHHELD, WITHHELD_QUERY, format_further_source
from prognoval.core.builtin_models import is_builtin
from prognoval.core.formatting import format_list
from prognoval.core.paths import expand_path
from prognoval.core.report import Report
from prognoval.io.databases.source import DatabaseSource

_TABLE_ROLES = ("data", "development", "characteristics")


@dataclass(frozen=True)
class _Placeholder:
    """A variable name in place of a Python object that has no textual form."""

    name: str

    def __repr__(self) -> str:
        return self.name


@dataclass
class ReproduceCommandBuilder:
    """Formats a command's arguments, with file names for paths and placeholders for objects."""

    command: Command[Any]
    file_names: dict[Path, str] = field(default_factory=dict)
    placeholder_descriptions: dict[str, str] = field(default_factory=dict)

    def build(self, sources: Sequence[object], raw_values: Mapping[str, object]) -> tuple[str, str]:
        """Return the command for these positional `sources` and options, and how to run it."""
        arguments = [self._convert_item("data", source, is_path=True) for source in sources]
        options = {
            name: "VAULT" if name == "vault" else self._convert_option(name, value)
            for name, value in raw_values.items()
            if name != "save_model"  # Reproducing a run must not overwrite its model.
        }
        declarations = self.command.options.declarations
        flags = [_format_option(declarations[name], value) for name, value in options.items()]
        if self.placeholder_descriptions or None in flags:
            keywords = (f"{name}={value!r}" for name, value in options.items())
            function_name = self.command.name.replace(" ", ".")
            call = f"prognoval.{function_name}({', '.join([*map(repr, arguments), *keywords])})"
            return call, self._format_advice("Run it in Python, after import prognoval", options)
        words = [_quote_for_shell(str(argument)) for argument in arguments]
        command_line = " ".join([f"prognoval {self.command.name}", *words, *filter(None, flags)])
        return command_line, self._format_advice("Run it in a shell", options)

    def _convert_option(self, name: str, value: object) -> object:
        is_path = self.command.options.declarations[name].is_path
        if isinstance(value, Mapping) and name not in ("protocol", *_TABLE_ROLES):
            return {key: self._convert_item(name, item, is_path) for key, item in value.items()}
        if isinstance(value, list):
            return [self._convert_item(name, item, is_path) for item in value]
        return self._convert_item(name, value, is_path)

    def _convert_item(self, role: str, item: object, is_path: bool) -> object:
        if isinstance(item, DatabaseSource):
            return item.database.argument if role == "data" else format_further_source(item)
        if is_path and isinstance(item, str | os.PathLike) and not is_builtin(item):
            return self._assign_file_name(Path(item))
        if isinstance(item, str | int | float):
            return item
        count = sum(name.rstrip("0123456789") == role for name in self.placeholder_descriptions)
        name = f"{role}{count + 1}" if count else role
        self.placeholder_descriptions[name] = describe_object(role, item)
        return _Placeholder(name)

    def _assign_file_name(self, path: Path) -> str:
        """A name may label a result, so files that share one keep it, in numbered directories."""
        path = path if path.name else path.absolute()  # The directory "." has no name.
        duplicate_count = sum(other.name == path.name for other in self.file_names)
        prefix = "./" if path.name.startswith(("-", "~")) else ""
        prefix = f"{duplicate_count + 1}/" if duplicate_count else prefix
        return self.file_names.setdefault(expand_path(path).absolute(), prefix + path.name)

    def _format_advice(self, instruction: str, options: Mapping[str, object]) -> str:
        location = ", in a folder that holds the input files" if self.file_names else ""
        sentences = [f"{instruction}{location}."]
        if duplicates := [name for name in self.file_names.values() if re.match(r"\d+/", name)]:
            sentences.append(
                f"Files that share a name are kept apart, as {format_list(duplicates)}."
            )
        if self.placeholder_descriptions:
            placeholders = [
                f"{name} (the {description})"
                for name, description in self.placeholder_descriptions.items()
            ]
            sentences.append(
                f"You must supply {format_list(placeholders)}. What came in no file is not "
                "recorded here, so nothing shows that it is the same."
            )
        if WITHHELD in str(options.get("where")):
            sentences.append(f"{WITHHELD} stands for a condition that identifies patients.")
        if WITHHELD_QUERY in options.values():
            sentences.append(
                f"{WITHHELD_QUERY} stands for a query that may identify patients. Its hash is "
                "listed with the inputs."
            )
        if self.command.reproduce_advice:
            sentences.append(self.command.reproduce_advice)
        return " ".join(sentences)


def describe_object(role: str, source: object) -> str:
    """Return the kind of an object that was passed in place of a file, and none of its contents."""
    if isinstance(source, Report):
        return "Python object Result"
    if role in _TABLE_ROLES:
        return "data frame"
    return f"Python object {getattr(source, '__name__', type(source).__name__)}"


def _format_option(declaration: AnyOption, value: object) -> str | None:
    """Return an option as shell arguments, or None if only Python can express `value`."""
    if declaration.is_switch:
        return declaration.flag if value else ""
    if declaration.is_python_only or (isinstance(value, Mapping) and declaration.name != "map"):
        return None
    if isinstance(value, Mapping):
        if any("=" in str(key) for key in value):
            return None
        value = [f"{key}={column}" for key, column in value.items()]
    items = [str(item) for item in (value if isinstance(value, list) else [value])]
    if declaration.value_type.is_pair:
        return " ".join([declaration.flag, *map(_quote_for_shell, items)])
    if len(items) > 1 and not declaration.is_repeatable:
        if any("," in item or item != item.strip() for item in items):
            return None
        items = [",".join(items)]
    if any("\0" in item for item in items):
        return None
    return " ".join(
        declaration.flag + ("=" if item.startswith("-") else " ") + _quote_for_shell(item)
        for item in items
    )


def _quote_for_shell(text: str) -> str:
    """Quote `text` for bash and zsh, preferring double quotes, which other shells also accept."""
    if re.fullmatch(r"[\w./:+-][\w./:+=@%-]*", text):
        return text
    if not text.isprintable():
        return f"$'{''.join(map(_escape_character, text))}'"
    return shlex.quote(text) if re.search(r'["$`\\!]', text) else f'"{text}"'


def _escape_character(character: str) -> str:
    if character.isprintable() and character not in "'\\":
        return character
    return "".join(f"\\x{byte:02x}" for byte in character.encode("utf-8", "surrogateescape"))
