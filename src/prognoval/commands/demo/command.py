"""Declares the `demo` command."""

from prognoval.commands.demo.options import DemoOptions
from prognoval.config.command import Command

COMMAND = Command(
    name="demo",
    options=DemoOptions,
    example="-o report.html",
)
