"""The number formats and table layouts that the transportability sections share."""

import math
from collections.abc import Sequence
from functools import partial

from prognoval.core.elements import Cell, TableColumn
from prognoval.core.formatting import format_interval
from prognoval.stats.intervals import Interval

QUESTION_COLUMNS = (
    TableColumn("question", "Question", "text"),
    TableColumn("answer", "Answer", "text"),
)
CHANGE_COLUMNS = (
    TableColumn("measure", "Measure", "text"),
    TableColumn("development", "Development"),
    TableColumn("here", "Here"),
    TableColumn("change", "Change"),
)


def build_question_rows(
    questions: Sequence[str], answers: Sequence[str]
) -> tuple[dict[str, Cell], ...]:
    """Return the rows of a table with `QUESTION_COLUMNS`."""
    pairs = zip(questions, answers, strict=True)
    return tuple({"question": question, "answer": answer} for question, answer in pairs)


def format_fixed(value: float, decimals: int = 2) -> str:
    """Return `value` with `decimals` decimal places, and never as a negative zero."""
    return f"{value:z,.{decimals}f}"


def format_fixed_interval(interval: Interval, decimals: int = 2) -> str:
    """Return `interval` with `decimals` decimal places, or up to 6 if its width needs more."""
    if 0 < (width := interval.upper - interval.lower) < 1:
        decimals = min(max(decimals, -math.floor(math.log10(width))), 6)
    return format_interval(interval, partial(format_fixed, decimals=decimals))


def excludes_zero(interval: Interval) -> bool:
    """Return whether 0 lies outside `interval`."""
    return not interval.lower <= 0 <= interval.upper
