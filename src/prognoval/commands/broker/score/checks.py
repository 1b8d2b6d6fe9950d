"""Decides whether a vault allows another look."""

from collections.abc import Iterator
from contextlib import contextmanager

from prognoval.commands.broker.entries import VaultLog
from prognoval.core.errors import InputError


def check_look_allowed(log: VaultLog, reason: str | None) -> None:
    """Raise InputError unless there is a `reason` exactly when `log` has an earlier look."""
    if log.looks and not reason:
        raise InputError(
            f"These outcomes have had their look, at {log.looks[0].time}. Another is no longer "
            'an independent test. If you need one, pass --again "reason", '
            "which goes on the record. "
            "To get that look's report again, use broker log --look 1."
        )
    if reason and not log.looks:
        raise InputError("--again would have no effect: this is the first look. Leave it out.")


@contextmanager
def note_unrecorded_look() -> Iterator[None]:
    """Add to any InputError that the failed attempt does not count as a look."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{error} No look was used.") from None
