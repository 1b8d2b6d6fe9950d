"""The types of option values. Each holds its bounds or choices, and parses a raw value.

A raw value is text from the command line, or a value from Python or a protocol. Sequences have
already been converted to lists. Every `parse` method raises `InputError` for an invalid value.
"""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple, TypeForm, cast, get_args

from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_list, quote_text
from prognoval.core.parsing import format_flag, parse_integer, parse_number, parse_probability
from prognoval.core.paths import expand_path
from prognoval.core.time_units import TIME_UNITS
from prognoval.terms.limits import MAX_TERMS

type RawNumber = float | str
"""A number, or text such as "0.2" or "20%"."""
type OneOrMany[T] = T | Sequence[T]
_MIN_RANGE_WIDTH = 1e-6

type FilePath = str | os.PathLike[str]


class ValueType[T](ABC):
    """Parses the raw value of an option to a `T`."""

    is_path: ClassVar[bool] = False
    """Whether text is the path of a file."""
    is_output: ClassVar[bool] = False
    """Whether that file is written rather than read."""
    is_repeatable: ClassVar[bool] = False
    """Whether the command line accepts the option several times."""
    is_pair: ClassVar[bool] = False
    """Whether the option is followed by two values on the command line."""

    @abstractmethod
    def parse(self, option_name: str, raw_value: object) -> T:
        """Return the parsed `raw_value`. Error messages cite `option_name`."""


class ScalarType[T](ValueType[T]):
    """A single value, which may be wrapped in a list."""

    def parse(self, option_name: str, raw_value: object) -> T:
        return self.parse_item(option_name, list_items(option_name, raw_value, 1)[0])

    @abstractmethod
    def parse_item(self, option_name: str, item: object) -> T:
        """Return one parsed item."""


class CollectionType[T](ValueType[T]):
    """A type whose value for an unset option is `empty` rather than None."""

    @property
    @abstractmethod
    def empty(self) -> T: ...


def list_items(option_name: str, raw_value: object, max_count: int) -> list[object]:
    """Return the items of `raw_value`, which is a list or one item. There may be `max_count`."""
    items = raw_value if isinstance(raw_value, list) else [raw_value]
    if len(items) > max_count:
        limit = "one value" if max_count == 1 else f"at most {max_count} values"
        raise InputError(f"{format_flag(option_name)} takes {limit}, and was given {len(items):,}.")
    return items


def _check_number_or_text(option_name: str, item: object) -> str | float:
    if not isinstance(item, str | int | float):
        raise InputError(f"{format_flag(option_name)} must be a number or text.")
    return item


class Switch(ValueType[bool]):
    """A flag that takes no value on the command line."""

    def parse(self, option_name: str, raw_value: object) -> bool:
        if not isinstance(raw_value, bool):
            raise InputError(f"{format_flag(option_name)} is a switch: give True or False.")
        return raw_value


class Text(ScalarType[str]):
    """A column name, a term or other text."""

    def parse(self, option_name: str, raw_value: object) -> str:
        self.parse_item(option_name, raw_value[0] if isinstance(raw_value, list) else raw_value)
        return super().parse(option_name, raw_value)

    def parse_item(self, option_name: str, item: object) -> str:
        if not isinstance(item, str):
            raise InputError(
                f"{format_flag(option_name)} takes a name, as text. A column's values belong in "
                'the data, for example {"risk": risks, "died": outcomes}.'
            )
        return str(item)


class DataValue(ScalarType[str | float]):
    """A value that occurs in a column, such as the label of the event. It keeps its type."""

    def parse_item(self, option_name: str, item: object) -> str | float:
        return _check_number_or_text(option_name, item)


class NumberOrText(ScalarType[str]):
    """A value that is kept as text, because its meaning depends on the data or the models."""

    def parse_item(self, option_name: str, item: object) -> str:
        return str(item)


class MissingCode(ScalarType[str]):
    """A code for a missing value: VALUE or COL=VALUE."""

    def parse_item(self, option_name: str, item: object) -> str:
        if not isinstance(item, str | int | float):
            raise InputError(
                f"{format_flag(option_name)} takes a value or COL=VALUE, or a list such as "
                '[999, "nodes=-9"].'
            )
        return str(item).strip()


class Choice[T: str](ScalarType[T]):
    """One of the names in a `Literal`, or in an alias of one."""

    def __init__(self, literal: TypeForm[T]) -> None:
        self.choices: tuple[str, ...] = get_args(getattr(literal, "__value__", literal))

    def parse_item(self, option_name: str, item: object) -> T:
        name = Text().parse_item(option_name, item)
        if name not in self.choices:
            raise InputError(
                f"{format_flag(option_name)} must be {format_list(self.choices, 'or')}, not "
                f'"{name}".{format_suggestion(name, self.choices)}'
            )
        return cast(T, name)


class TimeUnit(Choice[str]):
    """A unit of follow-up, which may be singular or capitalized."""

    def __init__(self) -> None:
        self.choices = TIME_UNITS

    def parse_item(self, option_name: str, item: object) -> str:
        plural = Text().parse_item(option_name, item).lower().removesuffix("s") + "s"
        return plural if plural in self.choices else super().parse_item(option_name, item)


@dataclass(frozen=True)
class Integer(ScalarType[int]):
    """An integer within inclusive bounds. `maximum` is None if it depends on the data."""

    minimum: int
    maximum: int | None

    def parse_item(self, option_name: str, item: object) -> int:
        item = _check_number_or_text(option_name, item)
        return parse_integer(option_name, item, self.minimum, self.maximum)


@dataclass(frozen=True)
class Real(ScalarType[float]):
    """A finite number within bounds, which are exclusive unless `is_closed`."""

    minimum: float = -math.inf
    maximum: float = math.inf
    _: KW_ONLY
    is_closed: bool = False

    def parse_item(self, option_name: str, item: object) -> float:
        value = parse_number(option_name, _check_number_or_text(option_name, item))
        is_on_bound = value in (self.minimum, self.maximum)
        if not (self.minimum < value < self.maximum or (self.is_closed and is_on_bound)):
            raise InputError(
                f"{format_flag(option_name)} must be {self._format_bounds()}, not {item}."
            )
        return value

    def _format_bounds(self) -> str:
        minimum = _format_bound(self.minimum)
        if math.isinf(self.maximum):
            return f"{minimum} or more" if self.is_closed else f"above {minimum}"
        maximum = _format_bound(self.maximum)
        if self.is_closed:
            return f"from {minimum} to {maximum}"
        return f"above {minimum} and below {maximum}"


def _format_bound(bound: float) -> str:
    return f"{bound:g}".replace("e+", "e").replace("e0", "e").replace("e-0", "e-")


@dataclass(frozen=True)
class Probability(Real):
    """A probability, which may be written as a percentage. The bounds may narrow its range."""

    minimum: float = 0
    maximum: float = 1

    def parse_item(self, option_name: str, item: object) -> float:
        item = _check_number_or_text(option_name, item)
        parse_probability(option_name, item, is_closed=self.is_closed and self.minimum == 0)
        return super().parse_item(option_name, item)


class ProbabilityRange(ValueType[tuple[float, float]]):
    """A lower and a higher probability, each from 0 to 1."""

    is_pair = True

    def parse(self, option_name: str, raw_value: object) -> tuple[float, float]:
        items = list_items(option_name, raw_value, 2)
        limits = [Probability(is_closed=True).parse_item(option_name, item) for item in items]
        if len(limits) < 2 or limits[1] - limits[0] < _MIN_RANGE_WIDTH:
            raise InputError(
                f"{format_flag(option_name)} takes two probabilities, the lower one first, which "
                f"differ by at least {_MIN_RANGE_WIDTH:f}."
            )
        return limits[0], limits[1]


class PythonObject(ScalarType[object]):
    """Any object, or text that identifies one."""

    def parse(self, option_name: str, raw_value: object) -> object:
        return raw_value

    def parse_item(self, option_name: str, item: object) -> object:
        return item


class InputSource(PythonObject):
    """The path of a file to read, or a Python object in its place. Its reader validates it."""

    is_path = True


class TableSource(InputSource):
    """A further table: a file, a frame, or a table or query of the command's database."""


class QuerySource(ScalarType[FilePath]):
    """SQL, or the path of a .sql file."""

    def parse_item(self, option_name: str, item: object) -> FilePath:
        if not isinstance(item, str | os.PathLike):
            raise InputError(f"{format_flag(option_name)} takes SQL, or the path of a .sql file.")
        return item


class ModelSource(ScalarType[object]):
    """The path of one model file, or one fitted model."""

    is_path = True

    def parse_item(self, option_name: str, item: object) -> object:
        return item


class Directory(ScalarType[Path]):
    """The path of a directory, with ~ expanded."""

    def parse_item(self, option_name: str, item: object) -> Path:
        if not isinstance(item, str | os.PathLike) or not str(item) or "\0" in str(item):
            raise InputError(f"{format_flag(option_name)} takes a path.")
        return expand_path(item)


class OutputPath(Directory):
    """The path of a file to write, with ~ expanded."""

    is_path = is_output = True


@dataclass(frozen=True)
class Repeated[T](CollectionType[tuple[T, ...]]):
    """Up to `max_count` values of `item_type`, in the order given."""

    item_type: ScalarType[T]
    max_count: int = 100

    is_repeatable = True

    @property
    def empty(self) -> tuple[T, ...]:
        return ()

    def parse(self, option_name: str, raw_value: object) -> tuple[T, ...]:
        if isinstance(self.item_type, Text):
            # An array of data is reported as such rather than as too long. Later items may be
            # numbers, since a column's name may be.
            first, *_ = raw_value if isinstance(raw_value, list) else [raw_value]
            self.item_type.parse_item(option_name, first)
            raw_value = [*map(str, list_items(option_name, raw_value, self.max_count))]
        items = list_items(option_name, raw_value, self.max_count)
        return tuple(self.item_type.parse_item(option_name, item) for item in items)


class AtMostOne[T](Repeated[T]):
    """One value, as a tuple, for an option that other commands allow to be repeated."""

    is_repeatable = False

    def __init__(self, item_type: ScalarType[T]) -> None:
        super().__init__(item_type, max_count=1)


class ClassRiskColumns(Repeated[str]):
    """Entries of the form CLASS=COL or MODEL:CLASS=COL."""

    def parse(self, option_name: str, raw_value: object) -> tuple[str, ...]:
        if isinstance(raw_value, Mapping):
            raise InputError(
                f'{option_name} takes a list, such as ["benign=p_benign", "malignant=p_malignant"].'
            )
        return super().parse(option_name, raw_value)


class ClassOrder(Repeated[str]):
    """Class labels, as a sequence or as one comma-separated text."""

    is_repeatable = False

    def __init__(self) -> None:
        super().__init__(NumberOrText())

    def parse(self, option_name: str, raw_value: object) -> tuple[str, ...]:
        labels = super().parse(option_name, raw_value)
        return labels if labels[1:] else tuple(label.strip() for label in labels[0].split(","))


class NamedModel(NamedTuple):
    """A model file's path or a fitted model, with the name that the caller gave it, if any."""

    name: str | None
    source: object


@dataclass(frozen=True)
class ModelSources(CollectionType[tuple[NamedModel, ...]]):
    """Up to `max_count` models, or a mapping from names to models."""

    max_count: int

    is_path = is_repeatable = True

    @property
    def empty(self) -> tuple[NamedModel, ...]:
        return ()

    def parse(self, option_name: str, raw_value: object) -> tuple[NamedModel, ...]:
        if isinstance(raw_value, Mapping):
            return tuple(NamedModel(name, source) for name, source in raw_value.items())
        sources = list_items(option_name, raw_value, self.max_count)
        return tuple(NamedModel(None, source) for source in sources)


class InputMap(CollectionType[frozendict[str, str]]):
    """The column of each model input, from a mapping or from entries INPUT=COLUMN."""

    is_repeatable = True

    @property
    def empty(self) -> frozendict[str, str]:
        return frozendict()

    def parse(self, option_name: str, raw_value: object) -> frozendict[str, str]:
        if isinstance(raw_value, Mapping):
            return frozendict({str(name): str(column) for name, column in raw_value.items()})
        flag = format_flag(option_name)
        columns: dict[str, str] = {}
        for entry in Repeated(Text(), MAX_TERMS).parse(option_name, raw_value):
            name, _, column = (part.strip() for part in entry.partition("="))
            if not (name and column):
                raise InputError(
                    f"{flag} takes INPUT=COLUMN, as in age=Alter, not {quote_text(entry)}."
                )
            if columns.setdefault(name, column) != column:
                raise InputError(
                    f"{flag} gives the input {quote_text(name)} two columns. Give it one."
                )
        return frozendict(columns)
