"""Reads a vault's log, and verifies it against a receipt."""

from dataclasses import dataclass

from prognoval.commands.broker.entries import VaultLog, build_tampering_error
from prognoval.commands.broker.log.config import LogConfig
from prognoval.core.progress import ProgressCallback


@dataclass(frozen=True)
class VerifiedLog:
    """A log whose hash chain is intact."""

    log: VaultLog
    receipt_index: int | None
    """The entry that has the expected receipt, where 0 is the seal. None if none is expected."""


def analyze(data: object, config: LogConfig, progress: ProgressCallback) -> VerifiedLog:
    """Read the log. Raises InputError if it is altered, or lacks the expected receipt."""
    log, _ = config.vault.read()
    if config.expected_receipt is None:
        return VerifiedLog(log, None)
    for index, entry_hash in enumerate(log.hashes):
        if entry_hash.startswith(config.expected_receipt):
            return VerifiedLog(log, index)
    raise build_tampering_error(
        "no entry has that receipt, unless it is mistyped or another vault's"
    )
