"""What a column holds, as inferred once from its values and its file's metadata."""

from dataclasses import dataclass
from typing import Literal

type ColumnType = Literal["integer", "float", "boolean", "date", "categorical", "identifier"]
type DateOrder = Literal["dmy", "mdy", "ymd"]

DATE_ORDERS = frozendict(dmy="day first", mdy="month first", ymd="year first")


@dataclass(frozen=True)
class ColumnSchema:
    """The type of one column, which is the same for every subset of its rows."""

    name: str
    type: ColumnType
    levels: tuple[str, ...] = ()
    """Of a categorical or boolean column, in order. A code with a value label has that name."""
    codes: tuple[float, ...] = ()
    """The stored number of each level, if every level has one."""
    ordered: bool = False
    """The file declares the order of `levels`."""
    percent: bool = False
    """The cells are written like 12%, and are read as fractions."""
    date_order: DateOrder | None = None
    """For dates written like 01/02/2020."""
    exact_spellings: frozenset[str] = frozenset()
    """Labels that differ from another only in case or trailing zeros, and are different levels."""
    missing_codes: tuple[str, ...] = ()
    """The values of --na that occur in the column, and are read as missing."""
    real_values: tuple[str, ...] = ()
    """The values of --not-na, which are never taken for missing."""

    @property
    def is_numeric(self) -> bool:
        return self.type in ("integer", "float")


@dataclass(frozen=True)
class ColumnUse:
    """A column that an analysis read, and what it was used as."""

    schema: ColumnSchema
    roles: tuple[str, ...]
