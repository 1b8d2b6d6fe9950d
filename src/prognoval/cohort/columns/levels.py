"""One level of a categorical column, and the rules by which two spellings are the same level."""

import re
from collections import defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass

from prognoval.core.formatting import format_exact, quote_text
from prognoval.io.column_selection import fold_text

_BOOLEAN_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
# A comma before exactly three digits may separate thousands, so that label stays text.
_NUMBER = re.compile(
    r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+|[0-9]+,(?![0-9]{3}$)[0-9]+|[0-9],000)(?:e[+-]?[0-9]{1,2})?"
)
# Such as Aa, A/a and AaBb, in which the letter case tells two alleles apart.
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1 ?)+")
_STRAY_PUNCTUATION = re.compile(r"[\x00-\x1f]|[.,;](?![0-9])|^\*+(?=.*\*$)|(?<=\w\w)\*\*$")


@dataclass(frozen=True)
class Level:
    """One distinct value of a categorical column."""

    key: float | str
    """The comparison key, which is equal for 1, 1.0, Yes and TRUE, or for Dead and DEAD."""
    text: str
    is_number: bool
    value_label: str | None = None
    """The value label that a Stata or SPSS file gives this code."""

    @classmethod
    def from_value(cls, value: object, exact_spellings: Set[str] = frozenset()) -> Level:
        """Return the level of a cell or an option value. `exact_spellings` are kept as written."""
        text = str(value).strip()
        if text in exact_spellings:
            return cls(text, text, is_number=False)
        folded = fold_text(text)
        if _NUMBER.fullmatch(folded):
            number = float(folded.replace(",", "."))
            return cls(number, format_exact(number), is_number=True)
        return cls(_BOOLEAN_WORDS.get(folded, folded), text, is_number=False)

    @property
    def display_text(self) -> str:
        """The text and any value label, without quotes."""
        return f"{self.text} ({self.value_label})" if self.value_label else self.text

    @property
    def quoted_text(self) -> str:
        """The text and any value label, quoted for a message."""
        text = self.text if self.is_number else quote_text(self.text)
        return f"{text} ({quote_text(self.value_label)})" if self.value_label else text

    @property
    def labelled_boolean(self) -> bool | None:
        """True or False if the value label is yes or no, and otherwise None."""
        value = _BOOLEAN_WORDS.get(fold_text(self.value_label or ""))
        return None if value is None else bool(value)

    def is_named_by(self, requested: Level) -> bool:
        """Return whether `requested` is this code or its value label. Yes does not name a code of
        1.
        """
        names = (self, Level.from_value(self.value_label)) if self.value_label else (self,)
        return any(
            (name.key, name.is_number) == (requested.key, requested.is_number) for name in names
        )


def find_exact_spellings(spellings: Iterable[str]) -> frozenset[str]:
    """Return those of a column's labels that are different levels although they have one key.

    These are genotypes such as AA, Aa and aa, and hierarchical codes such as 1.1 and 1.10.
    """
    groups: dict[float | str, set[str]] = defaultdict(set)
    for text in spellings:
        groups[Level.from_value(text).key].add(text.strip())
    return frozenset(
        text
        for key, group in groups.items()
        if len(group) > 1 and _are_distinct_levels(key, group, len(groups))
        for text in group
    )


def group_similar_labels(labels: Iterable[str]) -> list[list[str]]:
    """Return each group of labels that differ only in stray punctuation, as Ulm and Ulm. do."""
    groups = defaultdict(list)
    for label in labels:
        groups[fold_text(_STRAY_PUNCTUATION.sub(" ", label))].append(label)
    return [group for group in groups.values() if len(set(map(fold_text, group))) > 1]


def _are_distinct_levels(key: float | str, group: set[str], group_count: int) -> bool:
    if isinstance(key, float):
        fractions = {re.split("[.,]", text)[-1] for text in group}
        is_decimal = all(re.fullmatch("[0-9]+[.,][0-9]+", text) for text in group)
        return is_decimal and key > 1 and not key.is_integer() and len(fractions) > 1
    if not _GENOTYPE.fullmatch(key):
        return False
    is_heterozygous = any(not (text.isupper() or text.islower()) for text in group)
    return group_count == 1 or (is_heterozygous and key != "ii")
