"""Decorators that expose a command's options in its public function's signature and docstring."""

import inspect
from collections.abc import Callable
from textwrap import fill
from types import FunctionType
from typing import Any, Protocol, cast, dataclass_transform, overload

from prognoval.config.command import Command
from prognoval.config.options.declaration import Options


def implements[F: Callable[..., object]](command: Command[Any]) -> Callable[[F], F]:
    """Mark a function as the public form of `command`, which adds it to the registry.

    Its `**options` are listed in its docstring and its runtime signature, which `help`, IPython
    and notebooks read.
    """

    def decorate(function: F) -> F:
        vars(function)["command"] = command
        signature = _get_unannotated_signature(function)
        *parameters, last_parameter = signature.parameters.values()
        if last_parameter.kind is inspect.Parameter.VAR_KEYWORD:
            parameters += _build_parameters(command.options)
            vars(function)["__signature__"] = signature.replace(parameters=parameters)
            function.__doc__ = f"{inspect.getdoc(function)}\n\n{_format_options(command.options)}"
        return function

    return decorate


def _get_unannotated_signature(function: Callable[..., object]) -> inspect.Signature:
    """Reading annotations, even as strings, would trigger the lazy imports that they name."""
    return inspect.signature(FunctionType(function.__code__, {}, argdefs=function.__defaults__))


def _build_parameters(options_type: type[Options]) -> list[inspect.Parameter]:
    return [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=False if declaration.is_switch else None
        )
        for name, declaration in options_type.declarations.items()
    ]


def _format_options(options_type: type[Options]) -> str:
    lines = (
        fill(f"{name}: {declaration.help}", 88, initial_indent=" " * 4, subsequent_indent=" " * 8)
        for name, declaration in options_type.declarations.items()
    )
    return "\n".join(["Options:", *lines])


@dataclass_transform(eq_default=False)
def positional_arguments[O: Options](arguments_type: type[O]) -> type[O]:
    """Declare that a class adds positional parameters to its options, for `typed_as`."""
    return arguments_type


def typed_as[**P, R](
    arguments_type: Callable[P, Options],
) -> Callable[[Callable[..., R]], Callable[P, R]]:
    """Give a function the parameters of `arguments_type`, for type checkers and editors."""
    return lambda function: function


class VariadicFunction[**P, R](Protocol):
    """A function of any number of inputs. `P` cannot follow `*inputs`, hence the overloads."""

    @overload
    def __call__(
        self, first: object, second: object = None, /, *args: P.args, **options: P.kwargs
    ) -> R: ...
    @overload
    def __call__(
        self, first: object, second: object, third: object, /, *inputs: object, **options: object
    ) -> R: ...


def typed_as_variadic[**P, R](
    options_type: Callable[P, Options],
) -> Callable[[Callable[..., R]], VariadicFunction[P, R]]:
    """As `typed_as`, for a function whose options follow any number of positional inputs."""
    return lambda function: cast(Any, function)
