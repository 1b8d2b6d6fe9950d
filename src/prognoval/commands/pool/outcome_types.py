"""Checks that the studies to pool share one type of outcome, and aligns their classes."""

from collections.abc import Sequence
from dataclasses import replace

from prognoval.commands.pool.study_estimates import StudyEstimates
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_list, quote_text
from prognoval.core.summaries import OutcomeCoding

_EVENT_OUTCOME = OutcomeCoding("")


def find_shared_coding(studies: Sequence[StudyEstimates]) -> OutcomeCoding | None:
    """Return the multinomial, ordinal or continuous outcome of `studies`, or None for an event.

    Raises:
        InputError: If two studies differ in the type of their outcome, or in its classes.
    """
    first, *others = studies
    coding = _get_coding(first)
    for study in others:
        other, names = (
            _get_coding(study),
            f"{quote_text(first.label)} and {quote_text(study.label)}",
        )
        if other.kind != coding.kind:
            kinds = [item.kind or "binary or time-to-event" for item in (coding, other)]
            raise InputError(
                f"The outcomes of {names} are {format_list(kinds)}. Pool each type by itself."
            )
        normalize = list if coding.kind == "ordinal" else sorted
        if normalize(other.classes) != normalize(coding.classes):
            raise InputError(
                f"The classes of {names} differ: {', '.join(coding.classes)} against "
                f"{', '.join(other.classes)}. Validate each with the same classes, named alike."
            )
    return coding if coding.kind else None


def _get_coding(study: StudyEstimates) -> OutcomeCoding:
    return (study.report and study.report.cohort_summary.outcome) or _EVENT_OUTCOME


def align_pair_labels(study: StudyEstimates, coding: OutcomeCoding) -> StudyEstimates:
    """Return `study` with each pair named in the order of `coding`. Its AUC is symmetric."""
    labels = {
        f"{second} vs {first}": f"{first} vs {second}"
        for index, first in enumerate(coding.classes)
        for second in coding.classes[index + 1 :]
    }
    rows = (
        replace(row, outcome_class=labels.get(row.outcome_class or "", row.outcome_class))
        for row in study.rows
    )
    return replace(study, rows=tuple(rows))
