"""Declares the `publish` command."""

from prognoval.commands.publish.options import PublishOptions
from prognoval.config.command import Command

COMMAND = Command(
    name="publish",
    options=PublishOptions,
    example="model.toml -o calculator.html -o nomogram.svg",
    input_help="A model file.",
    output_kind="publication",
)
