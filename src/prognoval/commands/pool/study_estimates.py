"""The estimates of one input study of a meta-analysis."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from prognoval.core.estimate import Estimate
from prognoval.core.report import Report

MAX_STUDIES = 2_000


@dataclass(frozen=True, eq=False)
class StudyEstimates:
    """One study's estimates, from a results file or from a row of a published table."""

    label: str
    rows: tuple[Estimate, ...]
    level: float
    """The confidence level of the rows' intervals."""
    report: Report | None = None
    """The report that holds the estimates, or None for a row of a published table."""

    @property
    def patient_count(self) -> int | None:
        return next((row.n for row in self.rows if row.n is not None), None)


def number_duplicates(names: Sequence[str]) -> list[str]:
    """Return `names` with a suffix such as ` (2)` on each one that is repeated."""
    name_counts, used_labels = Counter(names), set(names)
    labels, last_suffixes = [], Counter[str]()
    for name in names:
        label = name
        while name_counts[name] > 1 and label in used_labels:
            last_suffixes[name] += 1
            label = f"{name} ({last_suffixes[name]})"
        used_labels.add(label)
        labels.append(label)
    return labels
