"""The paragraphs of the Methods and Results sections."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

_EPONYMS = ("Cox", "Fine", "Firth", "Weibull")


@dataclass(frozen=True)
class Paragraph:
    """A paragraph with a run-in heading."""

    heading: str
    text: str


def build_paragraphs(sentences: Mapping[str, Iterable[str]]) -> list[Paragraph]:
    """Return a paragraph for each heading that has at least one sentence."""
    texts = {
        heading: " ".join(heading_sentences) for heading, heading_sentences in sentences.items()
    }
    return [Paragraph(heading, text) for heading, text in texts.items() if text]


def lower_initial(text: str) -> str:
    """Return `text` as it is written inside a sentence, where an eponym keeps its capital."""
    return text if text.startswith(_EPONYMS) else text[:1].lower() + text[1:]


def end_sentence(text: str) -> str:
    """Return `text` with a full stop, unless it already ends a sentence."""
    return text if text.endswith((".", "?", "!")) else f"{text}."
