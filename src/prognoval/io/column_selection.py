"""Matches the column names that the user requested to those in a source's header."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain

from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_truncated_list, quote_text
from prognoval.core.quantities import QUANTITIES

_ZERO_WIDTH = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))


def fold_text(text: str) -> str:
    """Return `text` with its case, spacing and Unicode form normalised."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_ZERO_WIDTH)
    return " ".join(text.casefold().split())


@lru_cache(maxsize=2**16)
def fold_name(name: str) -> str:
    """Return `name` folded, with _ as a space. A wide header is searched many times."""
    return fold_text(name.replace("_", " "))


class MissingColumnError(InputError):
    """The source lacks the required `column`."""

    def __init__(self, message: str, column: str = "") -> None:
        super().__init__(message)
        self.column = column


@dataclass(frozen=True)
class ColumnSelection:
    """The required and optional columns to read from a source."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    includes_all_columns: bool = False
    """Read the other columns too, as for a table that will be written back."""
    inputs: tuple[str, ...] = ()
    """Those of the required columns that a model reads."""
    terms: Mapping[str, tuple[str, ...]] = frozendict()
    """For a required name that is also a term: the columns that replace it if it is absent."""
    compared: tuple[str, ...] = ()
    """Those of the required columns that could instead be text without its quotes."""
    extra_filter: Callable[[str], object] | None = None
    """Selects, by name, further columns to read. They are not located, and may be repeated."""

    @cached_property
    def _optional_keys(self) -> frozenset[str]:
        return frozenset(map(fold_name, self.optional))

    def count_optional(self, row: Iterable[str]) -> int:
        """Return how many optional columns `row` names."""
        keys = self._optional_keys
        return len(keys.intersection(map(fold_name, row))) if keys else 0

    def find_header(self, rows: Sequence[Sequence[str]]) -> int | None:
        """Return the index of the header among a source's first `rows`, or None.

        It is the first row with every required column. If none is required, it is the first with
        the most optional columns, or else the first that is over half as full as the fullest.
        """
        if self.required:
            return next((i for i, row in enumerate(rows) if not self.find_absent(row)), None)
        if any(match_counts := [self.count_optional(row) for row in rows]):
            return match_counts.index(max(match_counts))
        cell_counts = [sum(bool(cell.strip()) for cell in row) for row in rows]
        maximum = max(cell_counts, default=0)
        return next((i for i, count in enumerate(cell_counts) if 2 * count > maximum), None)

    def find_absent(self, header: Iterable[str]) -> list[str]:
        """Return the required columns that `header` lacks."""
        header_keys = {fold_name(name) for name in header}
        absent = (name for name in self.required if fold_name(name) not in header_keys)
        fallbacks = (column for name in absent for column in self.terms.get(name, (name,)))
        return [name for name in fallbacks if fold_name(name) not in header_keys]

    def locate_columns(self, header: Sequence[str], source: str) -> dict[str, int]:
        """Return the index in `header` of each selected column that it has.

        Raises InputError, naming `source`, if a required column is absent or ambiguous.
        """
        if self.find_absent(header):
            raise self.build_not_found_error([header], source)
        candidates: dict[str, list[int]] = {}
        for position, name in enumerate(header):
            candidates.setdefault(fold_name(name), []).append(position)
        terms = (
            columns for name, columns in self.terms.items() if fold_name(name) not in candidates
        )
        return {
            name: _choose_position(name, header, positions, source)
            for name in (*self.required, *self.optional, *chain.from_iterable(terms))
            if (positions := candidates.get(fold_name(name)))
        }

    def list_positions(self, header: Sequence[str], source: str) -> list[int]:
        """Return the indices in `header` of the columns to read, from left to right."""
        located = self.locate_columns(header, source)
        if self.includes_all_columns:
            return list(range(len(header)))
        extra = (
            p for p, name in enumerate(header) if self.extra_filter and self.extra_filter(name)
        )
        return sorted({*located.values(), *extra})

    def build_not_found_error(self, rows: Iterable[Sequence[str]], source: str) -> InputError:
        """Return an error that names a column absent from the likeliest header among `rows`."""
        stripped_rows = ([cell.strip() for cell in row if cell.strip()] for row in rows)
        header = min(stripped_rows, key=self._compute_header_distance, default=[])
        if not header:
            return InputError(f"There is no table in {source}: it is empty.")
        absent = self.find_absent(header)
        map_hint = (
            " Join a model's input to a column with --map INPUT=COLUMN. For one value that every "
            "patient has, pass --map INPUT==VALUE."
        )
        map_hint += _suggest_indicator(absent[0], header)
        term = next((name for name, columns in self.terms.items() if absent[0] in columns), None)
        name = absent[0] if absent[0] in self.required or term is None else term
        term_clause = (
            "" if name == absent[0] else f", and no column {quote_text(absent[0])} for it as a term"
        )
        hint = format_suggestion(absent[0], header) or format_suggestion(name, header)
        if name in self.compared:
            hint += f" If it is a value, put it in quotes: '{name}'."
        return MissingColumnError(
            f"There is no column {quote_text(name)} in {source}{term_clause}.{hint} "
            f"Its columns are {format_truncated_list([*map(quote_text, header)], max_count=20)}."
            f"{map_hint if absent[0] in self.inputs else ''}",
            name,
        )

    def _compute_header_distance(self, row: Sequence[str]) -> tuple[int, int]:
        return len(self.find_absent(row)), -len(row)


def _suggest_indicator(name: str, header: Sequence[str]) -> str:
    """Return the `--map` for an input called COLUMN_LEVEL, as `pandas.get_dummies` names them.

    An input such as `acr_mg_g` ends in its unit instead.
    """
    columns = [
        column for column in header if column.isidentifier() and name.startswith(f"{column}_")
    ]
    if not columns:
        return ""
    column = max(columns, key=len)
    level = name.removeprefix(f"{column}_")
    if not level or {*level} & {*"'\"=$`\\"}:
        return ""
    if "_" in level and any(quantity.find_unit(level) for quantity in QUANTITIES.values()):
        return f" If {quote_text(column)} holds it, pass --map {name}={column}:UNIT with its unit."
    value = level if level.replace(".", "", 1).isdecimal() else f"'{level}'"
    return f' If it is an indicator of one level, pass --map "{name}={column} == {value}".'


def _choose_position(
    name: str, header: Sequence[str], candidates: Sequence[int], source: str
) -> int:
    if len(candidates) == 1:
        return candidates[0]
    matches = [p for p in candidates if header[p].strip() == name.strip()] or candidates
    if len(matches) > 1:
        descriptions = format_truncated_list(
            [f"{quote_text(header[p])} (column {p + 1})" for p in matches]
        )
        raise InputError(
            f"More than one column in {source} could be {quote_text(name)}: {descriptions}. "
            "Give each its own name."
        )
    return matches[0]
