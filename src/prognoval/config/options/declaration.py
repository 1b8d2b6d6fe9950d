"""Declares options, and parses their values into an immutable, typed record.

    @option_group
    class ExampleOptions(Options):
        level: Option[RawNumber, float] = option(
            Probability(), "Intervals", "Confidence level.", "P", default=0.95
        )

    ExampleOptions(level="90%").level  # 0.9, the parsed value
    ExampleOptions.level  # The declaration

The Python functions, the command line, protocols and the reproduce command all read these
declarations. Importing them loads no numerical library.
"""

from collections.abc import Iterable, Mapping
from dataclasses import FrozenInstanceError, dataclass, field
from decimal import Decimal
from typing import Any, ClassVar, NoReturn, Self, cast, dataclass_transform, overload

from prognoval.config.options.value_types import CollectionType, Repeated, Switch, ValueType
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.parsing import format_flag

type AnyOption = Option[Any, Any]


@dataclass(eq=False)
class Option[Raw, Parsed]:
    """The declaration of an option that accepts a `Raw` and parses it to a `Parsed`."""

    value_type: ValueType[Parsed]
    group: str
    """The heading under which help lists it."""
    description: str
    metavar: str
    """The placeholder for its value in help. It is empty for a switch."""
    default: Parsed
    default_description: str
    """Describes a default that depends on the data or on other options."""
    is_python_only: bool
    name: str = field(default="", init=False)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: Options, owner: type) -> Parsed: ...
    def __get__(self, instance: Options | None, owner: type) -> Self | Parsed:
        if instance is None:
            return self
        return cast(Parsed, instance.parsed_values.get(self.name, self.default))

    def __set__(self, instance: Options, value: Raw | None) -> None:
        """Always raises. Type checkers take the constructor's parameter type from `value`."""
        raise FrozenInstanceError(f"Cannot assign to the option {self.name}.")

    @property
    def flag(self) -> str:
        return format_flag(self.name)

    @property
    def help(self) -> str:
        """The description, followed by the default."""
        if self.default_description:
            return f"{self.description} Default: {self.default_description}."
        if isinstance(self.default, str):
            return f"{self.description} Default: {self.default}."
        if isinstance(self.default, int | float) and not self.is_switch:
            return f"{self.description} Default {self.default:,g}."
        return self.description

    @property
    def is_switch(self) -> bool:
        return isinstance(self.value_type, Switch)

    @property
    def is_repeatable(self) -> bool:
        return self.value_type.is_repeatable

    @property
    def is_path(self) -> bool:
        """Whether text is the path of a file, to read or to write."""
        value_type = self.value_type
        return (value_type.item_type if isinstance(value_type, Repeated) else value_type).is_path

    @property
    def is_input_path(self) -> bool:
        return self.is_path and not self.value_type.is_output


@overload
def option(value_type: Switch, group: str, description: str) -> Option[bool, bool]: ...
@overload
def option[T](
    value_type: CollectionType[T],
    group: str,
    description: str,
    metavar: str,
    *,
    default_description: str = "",
    is_python_only: bool = False,
) -> Option[Any, T]: ...
@overload
def option[T](
    value_type: ValueType[T],
    group: str,
    description: str,
    metavar: str,
    *,
    default: T,
    default_description: str = "",
) -> Option[Any, T]: ...
@overload
def option[T](
    value_type: ValueType[T],
    group: str,
    description: str,
    metavar: str,
    *,
    default_description: str = "",
    is_python_only: bool = False,
) -> Option[Any, T | None]: ...
def option(
    value_type: ValueType[Any],
    group: str,
    description: str,
    metavar: str = "",
    *,
    default: object = None,
    default_description: str = "",
    is_python_only: bool = False,
) -> AnyOption:
    """Declare an option. Without a `default`, its value when unset is False, empty or None."""
    if isinstance(value_type, Switch):
        default = False
    elif default is None and isinstance(value_type, CollectionType):
        default = value_type.empty
    return Option(
        value_type, group, description, metavar, default, default_description, is_python_only
    )


class Options:
    """The parsed options of a command, or of a group that several commands inherit.

    None, an empty sequence, and False for a switch all leave an option unset.

    Raises:
        InputError: If an option is unknown, or its value is invalid.
    """

    declarations: ClassVar[frozendict[str, AnyOption]] = frozendict()
    """Every option of the class by name, in the order of its bases and then its own."""
    raw_values: frozendict[str, object]
    """The options that are set, as entered. Results record these, and no analysis reads them."""
    parsed_values: frozendict[str, object]

    def __init_subclass__(cls) -> None:
        bases = (base for base in cls.__bases__ if issubclass(base, Options))
        inherited_names = [name for base in bases for name in base.declarations]
        new_names = [name for name, value in vars(cls).items() if isinstance(value, Option)]
        cls.declarations = frozendict(
            {name: getattr(cls, name) for name in (*inherited_names, *new_names)}
        )

    def __init__(self, /, **raw_values: object) -> None:
        for name in raw_values:
            if name not in self.declarations:
                hint = format_suggestion(name, self.declarations)
                raise InputError(f'There is no option called "{name}".{hint}')
        builtin_values = {name: _to_builtin(value) for name, value in raw_values.items()}
        set_values = {
            name: value
            for name, value in builtin_values.items()
            if not _is_empty(value) and not (value is False and self.declarations[name].is_switch)
        }
        self._parse(set_values)

    def _parse(self, raw_values: Mapping[str, object]) -> None:
        parsed_values = {
            name: self.declarations[name].value_type.parse(name, value)
            for name, value in raw_values.items()
        }
        vars(self).update(
            raw_values=frozendict(raw_values), parsed_values=frozendict(parsed_values)
        )

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise FrozenInstanceError(f"Cannot assign to the option {name}.")

    def __repr__(self) -> str:
        arguments = (f"{name}={value!r}" for name, value in self.raw_values.items())
        return f"{type(self).__name__}({', '.join(arguments)})"

    @classmethod
    def from_mapping(cls, raw_values: Mapping[str, object]) -> Self:
        """Parse those of `raw_values` that this class declares, as from a stored record."""
        options = cls.__new__(cls)
        options._parse(
            {
                name: value
                for name, value in raw_values.items()
                if name in cls.declarations and not _is_empty(value)
            }
        )
        return options

    @classmethod
    def from_options(cls, options: Options) -> Self:
        """Return those of another command's `options` that this class declares."""
        return cls.from_mapping(options.raw_values)

    @classmethod
    def declares(cls, declaration: AnyOption) -> bool:
        """Return whether the class has an option with the name of `declaration`."""
        return declaration.name in cls.declarations

    def is_set(self, *declarations: AnyOption) -> bool:
        """Return whether the user or a protocol set any of these options."""
        return any(declaration.name in self.raw_values for declaration in declarations)

    def get[T](self, declaration: Option[Any, T]) -> T:
        """Return the value of an option that this class may not have.

        If the class neither inherits nor overrides `declaration`, a value of the same name is
        parsed by `declaration`, whose default applies if there is none.
        """
        name = declaration.name
        if any(vars(base).get(name) is declaration for base in type(self).__mro__):
            return cast(T, getattr(self, name))
        if name in self.raw_values:
            return declaration.value_type.parse(name, self.raw_values[name])
        return declaration.default

    def get_if_set[T](self, declaration: Option[Any, T]) -> T | None:
        """Return the value of an option, or None in place of its default."""
        return self.get(declaration) if self.is_set(declaration) else None

    def reject(self, declarations: Iterable[AnyOption], reason: str) -> None:
        """Raise `InputError` if any of these options is set, since it would have no effect."""
        for declaration in declarations:
            if self.is_set(declaration):
                raise InputError(f"{declaration.flag} would have no effect: {reason}")

    def with_value(self, declaration: AnyOption, raw_value: object) -> Self:
        """Return a copy in which an option of this class is set to `raw_value`."""
        if not self.declares(declaration):
            raise KeyError(f"{type(self).__name__} has no option {declaration.name}.")
        return self.from_mapping({**self.raw_values, declaration.name: _to_builtin(raw_value)})

    def without(self, *declarations: AnyOption) -> Self:
        """Return a copy in which these options are unset."""
        names = {declaration.name for declaration in declarations}
        return self.from_mapping({k: v for k, v in self.raw_values.items() if k not in names})

    def list_raw_items(self, declaration: AnyOption) -> list[object]:
        """Return the values that were entered for an option, which are none if it is unset."""
        raw_value = self.raw_values.get(declaration.name, [])
        return raw_value if isinstance(raw_value, list) else [raw_value]


# Not `frozen_default`, under which mypy gives an inherited option its raw type.
@dataclass_transform(kw_only_default=True, eq_default=False)
def option_group[O: Options](options_type: type[O]) -> type[O]:
    """Tell type checkers and editors that a class's options are keywords of its constructor.

    Marking `Options` itself is not enough, since Jedi then misses all but the first base.
    """
    return options_type


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, list) and not value)


def _to_builtin(value: object) -> object:
    """Convert NumPy values, decimals, series and tuples to the numbers and lists of JSON."""
    for method in ("tolist", "to_list"):
        if hasattr(value, method):
            return getattr(value, method)()
    if isinstance(value, list | tuple | range):
        return [_to_builtin(item) for item in value]
    return float(value) if isinstance(value, Decimal) else value
