"""Combines one line per model, cohort and horizon into a summary item."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from prognoval.core.formatting import format_truncated_list
from prognoval.core.report import SummaryItem, SummaryTopic, Tone
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates

MAX_DETAILED_LINES = 3
MIXED = "Mixed"
APPARENT_NOTE = "It was built on these patients, so expect worse in new ones."


@dataclass(frozen=True)
class SummaryLine:
    """The conclusion on one question for one model, cohort and horizon."""

    short: str
    tone: Tone
    text: str
    note: str = ""
    """Stated only once if every line has the same note."""


def combine_lines(
    question: str,
    topic: SummaryTopic,
    estimate_sets: Sequence[ScopedEstimates],
    build_line: Callable[[ScopedEstimates], SummaryLine | None],
) -> SummaryItem | None:
    """Return an item from the lines that `build_line` gives, or None if it gives none.

    Beyond `MAX_DETAILED_LINES`, the scopes are grouped by conclusion, with one example in full.
    """
    named_lines = [
        (estimates.name, line) for estimates in estimate_sets if (line := build_line(estimates))
    ]
    if not named_lines:
        return None
    names: dict[str, list[str]] = {}
    for name, line in named_lines:
        names.setdefault(line.short, []).append(name)
    is_unanimous, is_abridged = len(names) == 1, len(named_lines) > MAX_DETAILED_LINES
    detailed = named_lines[:1] if is_abridged else named_lines
    shared_note = detailed[0][1].note if len({line.note for _, line in named_lines}) == 1 else ""
    texts = []
    if is_abridged and is_unanimous:
        texts = [f"That goes for all {len(named_lines):,}."]
    elif is_abridged:
        texts = [
            f"{short}: {format_truncated_list(scope_names, 2)}."
            for short, scope_names in names.items()
        ]
    for name, line in detailed:
        short = "" if is_unanimous or is_abridged else f"{line.short}."
        label = f"{name}, for example:" if is_abridged else name and f"{name}:"
        texts.append(join_sentences(label, short, line.text, "" if shared_note else line.note))
    text = ("\n" if texts[1:] else " ").join(filter(None, ["\n".join(texts), shared_note]))
    tones = {line.tone for _, line in named_lines}
    tone = tones.pop() if len(tones) == 1 else "unsure"
    leading_names = tuple(filter(None, names if is_abridged else (name for name, _ in detailed)))
    return SummaryItem(
        question,
        text,
        named_lines[0][1].short if is_unanimous else MIXED,
        tone,
        topic,
        leading_names,
    )


def join_sentences(*parts: str) -> str:
    """Join the non-empty `parts` with spaces."""
    return " ".join(filter(None, parts))
