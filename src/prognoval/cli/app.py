"""Generates the command line from the registry of commands."""

import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

from cyclopts import App, Group, Parameter

from prognoval.api.registry import GROUP_DESCRIPTIONS, REGISTRY, RegisteredCommand
from prognoval.api.resources import describe_models, get_r_helper
from prognoval.cli.outputs import OUTPUT_HANDLERS, ExitStatusOptions
from prognoval.config.options.declaration import AnyOption

_HELP_GROUP_ORDER = (
    "Broker",
    "Expected",
    "To develop",
    "To validate",
    "Outcome",
    "Marker",
    "Models",
    "Procedure",
    "Design",
    "Analysis",
    "Verdicts",
    "Intervals",
    "Without a table",
    "Patients",
    "Missing values",
    "Input",
    "Output",
)


def build_app() -> App:
    """Return the application, with a subcommand for each registered command."""
    app = App(
        name="prognoval",
        help="Does a clinical prediction model work for your patients and your purpose?",
        help_format="plaintext",
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for index, (name, description) in enumerate(GROUP_DESCRIPTIONS.items(), len(REGISTRY)):
        app.command(App(name=name, help=description, sort_key=index))
    for index, (full_name, entry) in enumerate(REGISTRY.items()):
        group_name, _, name = full_name.rpartition(" ")
        summary = _get_summary(entry.function)
        help_text = f"{summary}\n\nExample: prognoval {full_name} {entry.command.example}"
        parent = app[group_name] if group_name else app
        parent.command(_build_handler(entry), name=name, help=help_text, sort_key=index)
    _add_text_commands(app, len(REGISTRY) + len(GROUP_DESCRIPTIONS))
    return app


def _add_text_commands(app: App, sort_key: int) -> None:
    """Add the commands that only print bundled text, and so have no options or pipeline."""

    @app.command(name="models", help=_get_summary(describe_models), sort_key=sort_key)
    def print_models(
        name: Annotated[str | None, Parameter(help="The model whose file to print.")] = None, /
    ) -> None:
        print(describe_models(name), end="")

    @app.command(name="r-helper", help=_get_summary(get_r_helper), sort_key=sort_key)
    def print_r_helper() -> None:
        print(get_r_helper(), end="")


def _get_summary(function: Callable[..., object]) -> str:
    return (function.__doc__ or "").partition("\n")[0]


def _build_handler(entry: RegisteredCommand) -> Callable[..., None]:
    """Return a function that runs the command, and whose signature gives Cyclopts its options."""
    command, output_handler = entry.command, OUTPUT_HANDLERS[entry.command.output_kind]

    def handle(*files: str | None, **options: Any) -> None:
        output_handler.run(entry, *files, **options)

    declarations = command.options.declarations | output_handler.options.declarations
    if command.output_kind == "report" and command.has_verdicts:
        declarations |= ExitStatusOptions.declarations
    parameters = [_build_input_parameter(entry)] if command.input_help else []
    parameters += [
        _build_option_parameter(declaration)
        for declaration in declarations.values()
        if not declaration.is_python_only
    ]
    handle.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    handle.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return handle


def _build_input_parameter(entry: RegisteredCommand) -> inspect.Parameter:
    """Return the function's first parameter, as a positional path."""
    parameter = next(iter(inspect.signature(entry.function).parameters.values()))
    details = Parameter(help=entry.command.input_help, show_default=False)
    kind = parameter.kind if entry.command.has_multiple_inputs else parameter.POSITIONAL_ONLY
    return parameter.replace(kind=kind, annotation=Annotated[str | None, details])


@cache
def _get_help_group(name: str) -> Group:
    """Return the help panel called `name`. One that has no stated position comes first."""
    return Group(name, sort_key=_HELP_GROUP_ORDER.index(name) if name in _HELP_GROUP_ORDER else -1)


def _build_option_parameter(declaration: AnyOption) -> inspect.Parameter:
    """Return a parameter whose values stay text, which the declaration parses later."""
    # Once pydantic has been imported, Cyclopts checks each default against its type.
    value_type: Any = list[str] | None if declaration.is_repeatable else str | None
    if declaration.value_type.is_pair:
        value_type = tuple[str, str] | None
    details = Parameter(
        help=declaration.help + (" Repeatable." if declaration.is_repeatable else ""),
        group=_get_help_group(declaration.group),
        alias="-o" if declaration.name == "output" else None,
        metavar=declaration.metavar or None,
        negative=(),
        allow_leading_hyphen=not (declaration.is_switch or declaration.is_path),
        validator=_check_not_option,
        show_default=False,
    )
    value_type, default = (bool, False) if declaration.is_switch else (value_type, None)
    return inspect.Parameter(
        declaration.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=Annotated[value_type, details],
    )


def _check_not_option(_: object, value: object) -> None:
    """A value may start with a hyphen, as -ve does, but the next option is no value."""
    for text in value if isinstance(value, list | tuple) else [value]:
        if isinstance(text, str) and re.fullmatch("--[a-z][a-z-]*(=.*)?", text):
            raise ValueError("It needs a value before the next option.")
