"""The entries of a vault's log, and the hash chain that links each to its predecessors."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field, JsonValue

from prognoval.core.errors import InputError
from prognoval.core.finding import Finding
from prognoval.core.format_version import is_supported_format
from prognoval.core.summaries import OutcomeCoding
from prognoval.core.verdicts import ProtocolRecord
from prognoval.models.fields import TomlRecord
from prognoval.reporting.migration.facts import parse_outcome_coding
from prognoval.reporting.migration.policies import migrate_finding
from prognoval.reporting.migration.report import add_missing_policies

VAULT_FORMAT = 1


class LogEntry(TomlRecord):
    """The fields that every entry of the log has."""

    time: str = Field(default_factory=lambda: f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC")
    source: str
    """The file's base name."""
    sha256: str | None
    options: dict[str, JsonValue]


class SealEntry(LogEntry):
    """The first entry of a log, which records what was sealed."""

    format: Literal[1] = 1
    salt: str
    """So that a receipt cannot be used to test guesses at the outcomes."""
    patients: int
    outcome: str
    """How the event was read."""
    outcome_coding: OutcomeCoding
    outcomes_sha256: str
    protocol: ProtocolRecord | None
    findings: tuple[Finding, ...]
    """What every look's report must repeat, such as that rows were dropped."""
    models: tuple[str, ...] = ()
    """The text of each model file that the protocol names."""
    released_sha256: tuple[str, ...] = ()
    """The hashes of the blinded copy and the training part, so that no report overwrites them."""


class LookEntry(LogEntry):
    """The record of one look: an evaluation of predictions against the sealed outcomes."""

    reason: str | None
    clinical: str
    statistical: str
    equations: dict[str, str] = Field(default_factory=dict)
    """The digest of each model file, by its name."""
    results: str | None = None
    """The JSON of the results file, so that a lost report can be recovered without another look."""


@dataclass(frozen=True)
class VaultLog:
    """The verified entries of a vault."""

    seal: SealEntry
    looks: tuple[LookEntry, ...]
    hashes: tuple[str, ...]
    """The hash of the seal, followed by that of each look."""


def compute_chain_hash(previous: str, text: str) -> str:
    """Return the hash of the entry `text` that follows the entry whose hash is `previous`."""
    return hashlib.sha256(f"{previous}\n{text}".encode()).hexdigest()


def build_tampering_error(problem: str) -> InputError:
    """Return the error for a vault that fails verification because of `problem`."""
    return InputError(
        f"The vault has been altered: {problem}. Its record of looks cannot be trusted. Restore it "
        "from a copy, and check that against a receipt."
    )


def _parse_seal(text: str) -> SealEntry:
    """Parse a seal. If it lacks `outcome_coding`, its findings lack their policies too."""
    content = json.loads(text)
    if not isinstance(content, dict) or "outcome_coding" in content:
        return SealEntry.model_validate_json(text)
    content["findings"] = add_missing_policies(content.get("findings"))
    content["outcome_coding"] = asdict(parse_outcome_coding(str(content.get("outcome"))))
    seal = SealEntry.model_validate_json(json.dumps(content))
    return seal.model_copy(update={"findings": tuple(map(migrate_finding, seal.findings))})


def verify_log(rows: Sequence[tuple[int, str, str]], head: object) -> VaultLog:
    """Return the log in `rows`, which hold each entry's number, text and hash.

    `head` is the expected hash of the last entry. Raises InputError if the chain is broken.
    """
    with suppress(IndexError, KeyError, TypeError, json.JSONDecodeError):
        is_supported_format(json.loads(rows[0][1])["format"], VAULT_FORMAT, "The vault")
    previous = ""
    for index, (number, text, stored_hash) in enumerate(rows):
        if number != index:
            raise build_tampering_error(f"entry {index} is missing")
        previous = compute_chain_hash(previous, text)
        if previous != stored_hash:
            raise build_tampering_error(f"entry {index} does not match its hash")
    if not rows or previous != head:
        raise build_tampering_error(
            f"entry {len(rows)} is missing, or the end of the log was changed"
        )
    try:
        seal = _parse_seal(rows[0][1])
        looks = tuple(LookEntry.model_validate_json(text) for _, text, _ in rows[1:])
    except ValueError:
        raise build_tampering_error("its entries are not those of a vault") from None
    return VaultLog(seal, looks, tuple(stored_hash for _, _, stored_hash in rows))
