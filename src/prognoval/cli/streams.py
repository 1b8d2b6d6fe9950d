"""Standard output and standard error, which may be closed, full or without a reader."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from prognoval.core.errors import InputError


class _GuardedStream:
    """Discards all further text after a write fails. Other attributes are those of `stream`."""

    def __init__(self, stream: TextIO, *, reports_failure: bool) -> None:
        self._stream, self._reports_failure = stream, reports_failure

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._handle_failure():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._handle_failure():
            self._stream.flush()

    @contextmanager
    def _handle_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Otherwise the buffered text would fail again when Python flushes it at exit.
            with open(os.devnull, "wb") as null:  # noqa: PTH123
                os.dup2(null.fileno(), self._stream.fileno())
            if self._reports_failure and not _is_closed_pipe(error):
                raise InputError(
                    f"Cannot write to standard output: {error.strerror or error}. "
                    "What it received is incomplete."
                ) from error


def _is_closed_pipe(error: OSError) -> bool:
    """Return whether the reader has exited, as `head` does. Windows reports that as EINVAL."""
    return isinstance(error, BrokenPipeError) or (
        sys.platform == "win32" and error.errno == errno.EINVAL
    )


@contextmanager
def guard_standard_streams() -> Iterator[None]:
    """Make a failed write to standard output an `InputError`, unless its reader has exited.

    A failure of standard error is ignored, since it could not be reported. Python sets a stream to
    None if the process started without it, as under pythonw.exe.
    """
    with open(os.devnull, "w", encoding="utf-8") as null:  # noqa: PTH123
        stdout = _GuardedStream(sys.stdout or null, reports_failure=True)
        stderr = _GuardedStream(sys.stderr or null, reports_failure=False)
        with redirect_stdout(cast(TextIO, stdout)), redirect_stderr(cast(TextIO, stderr)):
            yield
