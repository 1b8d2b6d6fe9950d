"""Describes the columns that reveal, or may reveal, the outcome."""

from collections.abc import Iterator

from prognoval.commands.broker.seal.leaks import Leak, LeakKind
from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.errors import InputError
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_argument, format_count, quote_text
from prognoval.io.table import SourceColumn

_TEMPLATES: frozendict[LeakKind, str] = frozendict(
    {
        "follow_up": "it follows the length of follow-up, or the outcome, almost perfectly",
        "missingness": "whether it is filled in shows who had the event",
        "value": "its value shows who had the event",
        "separation": "it separates those who had the event almost perfectly",
        "name": "its name holds {}",
        "pair": "together with {}, it gives the follow-up or the outcome",
    }
)


def build_withheld_finding(column: SourceColumn, leak: Leak) -> Finding:
    """Return the finding that `column` was withheld because it restates the outcome."""
    message = (
        f"{column.title} was withheld, because {_describe_leak(leak)}. If it was known at the "
        f"time of prediction, seal again with {_format_option('--release', column)}."
    )
    return Finding("column_withheld", message, headline=True, policy=NO_COUNTS)


def build_leaking_input_error(column: SourceColumn, leak: Leak) -> InputError:
    """Return the error that a sealed model reads `column`, which restates the outcome."""
    return InputError(
        f"{column.title} is an input of the model, but {_describe_leak(leak)}. If it was known "
        f"at the time of prediction, pass {_format_option('--release', column)}."
    )


def build_suspected_leak_finding(column: SourceColumn, leak: Leak, *, is_id: bool) -> Finding:
    """Return the finding that `column`, which was released, may reveal the outcome."""
    hint = (
        "give the patients random ids"
        if is_id
        else f"seal again with {_format_option('--withhold', column)}"
    )
    message = (
        f"{column.title} may reveal the outcome: {_describe_leak(leak)}. If it was not known at "
        f"the time of prediction, {hint}, and do not hand over this copy."
    )
    return Finding("possible_leak", message, "problem", policy=NO_COUNTS)


def build_leak_reminders(column_count: int) -> Iterator[Finding]:
    """Yield the finding that every look repeats, if any released column is a suspected leak."""
    if column_count:
        message = (
            f"The blinded copy held {format_count(column_count, 'column')} that may reveal the "
            "outcome, as seal pointed out. Check that the model uses none."
        )
        yield Finding("possible_leak", message, policy=NO_COUNTS)


def _describe_leak(leak: Leak) -> str:
    return _TEMPLATES[leak.kind].format(quote_text(leak.detail))


def _format_option(flag: str, column: SourceColumn) -> str:
    return f"{flag} {format_argument(column.name.strip())}"
