"""The registry of commands, from which the front ends are generated."""

from collections.abc import Callable
from typing import Any, NamedTuple

from prognoval.api import broker, functions, marker
from prognoval.config.command import Command


class RegisteredCommand(NamedTuple):
    """A command with the public function that implements it."""

    command: Command[Any]
    function: Callable[..., Any]


REGISTRY = frozendict(
    {
        function.command.name: RegisteredCommand(function.command, function)
        for module in (functions, broker, marker)
        for function in vars(module).values()
        if callable(function) and isinstance(getattr(function, "command", None), Command)
    }
)
"""Every function that `implements` a command, by the command's name, in the order of help."""

GROUP_DESCRIPTIONS = frozendict(
    broker="Keep outcomes from the modeller until the predictions are in.",
    marker="Judge a biomarker: what it adds, a new assay, or whether it predicts benefit.",
)
"""The help of each first word that several commands share."""
