"""The vault: one SQLite file, which only its owner may read."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from prognoval.commands.broker.entries import (
    LogEntry,
    LookEntry,
    SealEntry,
    VaultLog,
    build_tampering_error,
    compute_chain_hash,
    verify_log,
)
from prognoval.core.errors import InputError
from prognoval.io.permissions import OWNER_ONLY
from prognoval.reporting.render.atomic_write import open_transaction
from prognoval.reporting.render.output_files import ProtectedFile

VAULT_FILE_NAME = "vault.sqlite"

_LOCK_TIMEOUT_SECONDS = 60
_SCHEMA = """
CREATE TABLE outcomes (parquet BLOB NOT NULL) STRICT;
CREATE TABLE log (number INTEGER PRIMARY KEY, entry TEXT NOT NULL, hash TEXT NOT NULL) STRICT;
CREATE TABLE head (hash TEXT NOT NULL) STRICT;
INSERT INTO head VALUES ('');
"""


@dataclass(frozen=True)
class Vault:
    """A directory that holds sealed outcomes and the log of looks at them."""

    directory: Path

    @property
    def file(self) -> Path:
        return self.directory / VAULT_FILE_NAME

    def check_absent(self) -> None:
        """Raise InputError if the vault exists, or if `directory` is a file."""
        if os.path.lexists(self.file):
            raise self._build_exists_error()
        if os.path.lexists(self.directory) and not self.directory.is_dir():
            raise InputError(f'"{self.directory}" is a file. Give --vault a directory.')

    def create(self, seal: SealEntry, outcomes: bytes) -> str:
        """Return the receipt. The vault appears with the files of any enclosing `together`."""
        with self._translate_errors(), closing(sqlite3.connect(":memory:")) as database:
            with database:
                database.executescript(_SCHEMA)
                database.execute("INSERT INTO outcomes VALUES (?)", [outcomes])
                receipt = _append_entry(database, (), seal)
            content = database.serialize()
        self.check_absent()
        with open_transaction() as drafts:
            drafts.make_directory(self.directory, 0o700)
            drafts.add_file(self.file, content, OWNER_ONLY, exclusive=True)
        return receipt

    def list_protected_files(self) -> tuple[ProtectedFile, ...]:
        """Return the files that were read or written at sealing, which no report may replace."""
        with self._open_transaction("BEGIN") as database:
            seal = _read_log(database).seal
        return (
            ProtectedFile("the sealed cohort's file, or has its name", seal.sha256, seal.source),
            *(
                ProtectedFile("a file that seal released", digest)
                for digest in seal.released_sha256
            ),
        )

    def read(self) -> tuple[VaultLog, bytes]:
        """Return the log and the serialised outcomes, both verified."""
        with self._open_transaction("BEGIN") as database:
            log = _read_log(database)
            contents = [content for (content,) in database.execute("SELECT parquet FROM outcomes")]
        if [hashlib.sha256(content).hexdigest() for content in contents] != [
            log.seal.outcomes_sha256
        ]:
            raise build_tampering_error("the outcomes are not those that were sealed")
        return log, contents[0]

    def record_look(self, look: LookEntry, check_allowed: Callable[[VaultLog], None]) -> VaultLog:
        """Append `look` unless `check_allowed` raises. Both happen in one transaction."""
        with self._open_transaction("BEGIN IMMEDIATE") as database:
            log = _read_log(database)
            check_allowed(log)
            receipt = _append_entry(database, log.hashes, look)
        return VaultLog(log.seal, (*log.looks, look), (*log.hashes, receipt))

    @contextmanager
    def _open_transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._translate_errors():
            try:
                self.file.stat()
            except FileNotFoundError, NotADirectoryError:
                raise InputError(
                    f'There is no vault in "{self.directory}". Check --vault.'
                ) from None
            # A path and not a URI, since SQLite refuses the host name in that of a UNC path.
            with (
                closing(sqlite3.connect(self.file.absolute(), timeout=_LOCK_TIMEOUT_SECONDS)) as db,
                db,
            ):
                # EXTRA also syncs the journal's removal, so a power cut cannot undo a look.
                db.execute("PRAGMA synchronous = EXTRA")
                db.execute("PRAGMA fullfsync = ON")  # On macOS, fsync leaves data in the drive.
                db.execute(begin)
                yield db

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, OverflowError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(
                f'The vault in "{self.directory}" cannot be used: {cause}. Check that it is yours, '
                "on a local disk, and not damaged."
            ) from error

    def _build_exists_error(self) -> InputError:
        return InputError(
            f'There is already a vault in "{self.directory}", and a vault is never overwritten. '
            "Give --vault another directory."
        )


def _read_log(database: sqlite3.Connection) -> VaultLog:
    rows = database.execute("SELECT number, entry, hash FROM log ORDER BY number").fetchall()
    (head,) = database.execute("SELECT group_concat(hash) FROM head").fetchone()
    return verify_log(rows, head)


def _append_entry(database: sqlite3.Connection, hashes: tuple[str, ...], entry: LogEntry) -> str:
    text = entry.model_dump_json()
    receipt = compute_chain_hash(hashes[-1] if hashes else "", text)
    database.execute("INSERT INTO log VALUES (?, ?, ?)", [len(hashes), text, receipt])
    # The chain alone would not detect the removal of its last entry.
    database.execute("UPDATE head SET hash = ?", [receipt])
    return receipt
