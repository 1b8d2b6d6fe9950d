"""Converts R's vectors to columns, according to their class attributes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import polars as pl

from prognoval.core.errors import InputError
from prognoval.io.readers.statistical_dates import (
    days_to_dates,
    seconds_to_datetimes,
    seconds_to_times,
)
from prognoval.io.table import RowLocator, SourceColumn

_LATIN1_FLAG, _UTF8_FLAG = 1 << 2, 1 << 3
_TIME_UNITS = {"secs": "seconds", "mins": "minutes"}


def get_type(r_object: Any) -> str:
    """Return the name of an rdata object's storage type, such as INT or VEC."""
    return str(r_object.info.type.name)


def parse_pairlist(node: Any) -> dict[str, Any]:
    """Return the values of a tagged pairlist, such as attributes or a workspace, by tag."""
    values = {}
    while node is not None and get_type(node) == "LIST":
        value, rest = node.value
        if node.tag is not None:
            symbol = node.tag.referenced_object or node.tag
            values[symbol.value.value.decode(errors="replace")] = value
        node = rest
    return values


@dataclass(frozen=True)
class RConverter:
    """Decodes the strings and vectors of one R file."""

    native_encoding: str
    """The encoding of strings that declare none."""
    file_name: str

    def get_strings(self, r_object: Any, attribute: str) -> tuple[str, ...]:
        """Return a character `attribute` of `r_object`, or () if it has none."""
        value = parse_pairlist(r_object.attributes).get(attribute)
        if value is None or get_type(value) != "STR":
            return ()
        return tuple(text or "" for text in self._decode_strings(value))

    def convert_column(self, name: str, vector: Any, row_count: int) -> SourceColumn:
        """Return `vector` as a column. A list or matrix gets a nested type that is refused."""
        if get_type(vector) not in ("LGL", "INT", "REAL", "STR") or len(vector.value) != row_count:
            cells = pl.Series([None], dtype=pl.List(pl.Null)).new_from_index(0, row_count)
            return SourceColumn(name, cells, RowLocator())
        classes, attributes = self.get_strings(vector, "class"), parse_pairlist(vector.attributes)
        if "integer64" in classes:
            integers = pl.Series(vector.value.view(np.int64))
            return SourceColumn(
                name, integers.set(integers == np.iinfo(np.int64).min, None), RowLocator()
            )
        cells = self._convert_values(vector)
        if "factor" in classes:
            labels = self._convert_values(attributes["levels"])
            levels = tuple(labels.drop_nulls().unique(maintain_order=True))
            cells = labels.cast(pl.Enum(levels)).gather(cells.cast(pl.Int64) - 1)
            order = levels if "ordered" in classes else ()
            return SourceColumn(name, cells, RowLocator(), order=order, declared_levels=levels)
        if "Date" in classes:
            return SourceColumn(name, days_to_dates(cells), RowLocator())
        if "POSIXct" in classes:
            zone = next(iter(self.get_strings(vector, "tzone")), "") or "UTC"
            return SourceColumn(
                name, seconds_to_datetimes(cells).dt.convert_time_zone(zone), RowLocator()
            )
        if "hms" in classes or "ITime" in classes:
            return SourceColumn(name, seconds_to_times(cells), RowLocator())
        if "difftime" in classes:
            (unit,) = self.get_strings(vector, "units")
            return SourceColumn(name, cells, RowLocator(), time_unit=_TIME_UNITS.get(unit, unit))
        cells = self._remove_declared_missing(cells, attributes)
        return SourceColumn(
            name, cells, RowLocator(), value_labels=self._parse_value_labels(attributes)
        )

    def _remove_declared_missing(self, cells: pl.Series, attributes: dict[str, Any]) -> pl.Series:
        """Null the user-defined missing values of haven's labelled_spss class."""
        if "na_values" in attributes:
            codes = self._convert_values(attributes["na_values"]).cast(cells.dtype)
            cells = cells.set(cells.is_in(codes.to_list()).fill_null(False), None)
        if "na_range" in attributes:
            lower, upper = attributes["na_range"].value.tolist()
            cells = cells.set(cells.is_between(lower, upper).fill_null(False), None)
        return cells

    def _parse_value_labels(self, attributes: dict[str, Any]) -> dict[float | str, str]:
        labels = attributes.get("labels") or attributes.get("value.labels")
        if labels is None or get_type(labels) not in ("INT", "REAL", "STR"):
            return {}
        pairs = zip(self._convert_values(labels), self.get_strings(labels, "names"), strict=False)
        return {code: label for code, label in pairs if code is not None}

    def _convert_values(self, vector: Any) -> pl.Series:
        if get_type(vector) == "STR":
            return pl.Series(self._decode_strings(vector), dtype=pl.String)
        cells = pl.Series(np.ma.getdata(vector.value), nan_to_null=True)
        if np.ma.is_masked(vector.value):
            return cells.set(pl.Series(np.ma.getmaskarray(vector.value)), None)
        return cells

    def _decode_strings(self, vector: Any) -> list[str | None]:
        encodings = {0: self.native_encoding, _LATIN1_FLAG: "cp1252", _UTF8_FLAG: "utf-8"}
        mask = _LATIN1_FLAG | _UTF8_FLAG
        try:
            return [
                None if item.value is None else item.value.decode(encodings[item.info.gp & mask])
                for item in vector.value
            ]
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"The text in {self.file_name} is not {self.native_encoding}. "
                "Name its encoding, such as --encoding utf-8 or --encoding cp1252."
            ) from error
