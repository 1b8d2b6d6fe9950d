"""Atomic writing of several files: either all targets are replaced, or none is."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from prognoval.core.errors import InputError
from prognoval.core.signals import exit_on_termination
from prognoval.io.permissions import OWNER_ONLY, UNLIMITED, AccessLimit


class FileTransaction:
    """Stages files beside their targets. No target is modified until every file is on disk."""

    def __init__(self) -> None:
        self._temporary_paths: dict[Path, Path] = {}
        """By target, with links followed. So are the earlier files."""
        self._backups: dict[Path, Path] = {}
        self._new_directories: list[Path] = []
        self._exclusive: set[Path] = set()
        self._reserved: set[Path] = set()

    def make_directory(self, directory: Path, mode: int = 0o777) -> None:
        """Create `directory` with `mode` if it is absent, and its parents with the default mode."""
        with translate_write_errors(directory):
            for missing_directory in reversed(
                [path for path in (directory, *directory.parents) if not path.exists()]
            ):
                self._new_directories.append(missing_directory)
                missing_directory.mkdir(
                    mode if missing_directory == directory else 0o777, exist_ok=True
                )

    def add_file(
        self, path: Path, content: bytes, limit: AccessLimit = UNLIMITED, *, exclusive: bool = False
    ) -> None:
        """Write `content` to a temporary file beside `path`, with permissions within `limit`.

        With `exclusive`, `commit` fails if `path` exists by then.
        """
        target = path.resolve()
        temporary_path = self._temporary_paths.setdefault(target, _make_temporary_path(target))
        if exclusive:
            self._exclusive.add(target)
        with translate_write_errors(path):
            temporary_path.touch(limit.mode)
            with temporary_path.open("wb") as file:
                status = os.fstat(file.fileno())
                # A report that was made private stays private.
                mode = stat.S_IMODE((target.stat() if target.exists() else status).st_mode)
                with suppress(OSError):  # Some file systems have no modes.
                    temporary_path.chmod(limit.restrict(mode, status.st_gid))
                file.write(content)
                file.flush()
                os.fsync(file.fileno())

    def commit(self) -> None:
        """Move every staged file to its target.

        If a move fails, as when Word has the file open, the earlier moves are rolled back.
        """
        for target in filter(Path.exists, self._temporary_paths.keys() - self._exclusive):
            backup = self._backups[target] = _make_temporary_path(target)
            with translate_write_errors(target):
                try:
                    backup.hardlink_to(target)
                except OSError:
                    backup.touch(OWNER_ONLY.mode)  # The copy gets its mode only at the end.
                    shutil.copy2(target, backup)
        try:
            for target, temporary_path in self._temporary_paths.items():
                with translate_write_errors(target):
                    if target in self._exclusive:
                        self._reserve_path(target)
                    temporary_path.replace(target)
        except BaseException:
            self._roll_back()
            raise
        self._new_directories.clear()

    def _reserve_path(self, target: Path) -> None:
        """Claim the name atomically. A hard link would too, but FAT and many shares have none."""
        self._reserved.add(target)  # First, since a signal may arrive straight after the creation.
        try:
            target.touch(OWNER_ONLY.mode, exist_ok=False)
        except OSError:
            self._reserved.remove(target)
            raise

    def _roll_back(self) -> None:
        moved = {
            target
            for target, temporary_path in self._temporary_paths.items()
            if not temporary_path.exists()
        }
        for target in moved | self._reserved:
            with suppress(OSError):
                if target in self._backups:
                    self._backups.pop(target).replace(target)
                else:
                    target.unlink()

    def clean_up(self) -> None:
        """Remove temporary files and backups, and new directories unless they were committed."""
        for leftover in (*self._temporary_paths.values(), *self._backups.values()):
            with suppress(OSError):
                leftover.unlink()
        for directory in reversed(self._new_directories):
            with suppress(OSError):
                directory.rmdir()


_ACTIVE_TRANSACTION: ContextVar[FileTransaction] = ContextVar("drafts")


@contextmanager
def open_transaction() -> Iterator[FileTransaction]:
    """Yield the active transaction, which commits when the outermost context succeeds."""
    if outer_transaction := _ACTIVE_TRANSACTION.get(None):
        yield outer_transaction
        return
    transaction = FileTransaction()
    with exit_on_termination():
        try:
            with _ACTIVE_TRANSACTION.set(transaction):
                yield transaction
            transaction.commit()
        finally:
            transaction.clean_up()


def _make_temporary_path(target: Path) -> Path:
    return target.with_name(f".prognoval-{uuid.uuid4().hex}")


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert an `OSError` to an `InputError` that names `path`."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f'Cannot write "{path}": {cause}. No file was changed.') from error
