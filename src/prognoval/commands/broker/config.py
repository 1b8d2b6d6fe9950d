"""Parses the options that the broker's commands share."""

from prognoval.commands.broker.options import JoinOptions, VaultOptions
from prognoval.commands.broker.vault import Vault
from prognoval.config.cohort import parse_id
from prognoval.core.errors import InputError


def parse_vault(options: VaultOptions) -> Vault:
    """Return the vault of --vault, which need not exist. Raises InputError if that is unset."""
    if options.vault is None:
        raise InputError("Name the vault's directory with --vault DIR.")
    return Vault(options.vault)


def parse_id_column(options: JoinOptions) -> str:
    """Return the column of --id. Raises InputError if that is unset or `none`."""
    if (name := parse_id(options)) is None:
        raise InputError("Name the column that identifies each patient with --id COL.")
    return name


SEALED_RULE_REASON = "a threshold that is estimated from sealed outcomes would reveal one."
