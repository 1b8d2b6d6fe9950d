"""The exceptions and the warning that prognoval raises."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The data or options are invalid. The message names the cause and how to correct it."""


class NotEstimableError(Exception):
    """One metric cannot be estimated from this sample. It is reported as null, with this reason."""


class NotMetError(Exception):
    """A clinical verdict of met was required, and the verdict is different."""


class InputWarning(UserWarning):
    """A finding from a function that returns a table, and so has no report to hold it."""


def try_estimate[T](estimate: Callable[[], T]) -> T | str:
    """Return `estimate()`, or the reason if it raises NotEstimableError."""
    try:
        return estimate()
    except NotEstimableError as error:
        return str(error)


def format_suggestion(name: str, candidates: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that offers the candidate closest to `name`.

    The result is empty if none of `candidates` is close.
    """
    by_folded_name = {name.casefold(): name for name in candidates}
    matches = get_close_matches(name.casefold(), by_folded_name, n=1)
    return f' Did you mean "{by_folded_name[matches[0]]}"?' if matches else ""
