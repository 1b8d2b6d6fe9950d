"""Parses the options of `broker log`."""

import re
from dataclasses import dataclass

from prognoval.commands.broker.config import parse_vault
from prognoval.commands.broker.options import LogOptions
from prognoval.commands.broker.vault import Vault
from prognoval.config.intervals import parse_interval_settings
from prognoval.config.requirements import RunContext
from prognoval.core.errors import InputError
from prognoval.stats.intervals import IntervalSettings


@dataclass(frozen=True)
class LogConfig:
    """The vault to read, and the receipt that its log must hold."""

    vault: Vault
    expected_receipt: str | None
    """A hash or its prefix, in lower case."""
    interval_settings: IntervalSettings


def parse_config(options: LogOptions, context: RunContext) -> LogConfig:
    """Return the configuration. Raises InputError if --expect is not a hash."""
    receipt = None if options.expect is None else options.expect.strip().lower()
    if receipt is not None and not re.fullmatch(r"[0-9a-f]{16,64}", receipt):
        raise InputError(
            "--expect takes a receipt's 64 hexadecimal digits, or at least its first 16."
        )
    return LogConfig(parse_vault(options), receipt, parse_interval_settings(options))
