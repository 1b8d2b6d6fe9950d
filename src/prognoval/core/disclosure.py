"""What each report element declares about the patient counts that it states or implies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

DEFAULT_MIN_CELL = 3
"""The minimum cell size of a saved file when --min-cell is not given."""
INTERNAL = frozendict(internal=True)
"""Field metadata for bookkeeping: omitted from frames and CSV, and from JSON when it is empty."""

type DisclosureTopic = Literal[
    "size",
    "cohort",
    "measures",
    "groups",
    "thresholds",
    "subgroups",
    "centres",
    "development",
    "exclusions",
    "follow_up",
    "parameters",
    "columns",
    "refits",
]
"""A family of numbers that is suppressed together.

`size` is the cohort's number of patients, and `cohort` its events at a horizon too. `measures`,
`groups` and `thresholds` are the whole cohort's estimates. `columns` is the table of patients.
`refits` are fits to a model's inputs, which a broker never shows.
"""

type ContentKind = Literal[
    "indivisible",
    "unchecked",
    "derived",
    "estimates",
    "group_means",
    "risk_groups",
    "all_risk_groups",
    "questions",
    "period_trend",
    "criteria",
    "characteristics",
    "benefit_groups",
    "cut_curve",
    "calibration",
    "histogram",
    "predictiveness",
    "event_curves",
    "risk_difference_curve",
    "forest",
]
"""How an element is structured, which selects the function that suppresses parts of it.

An `indivisible` element is shown whole or not at all. An `unchecked` one is never shown under a
minimum cell size. A `derived` one is rebuilt after suppression. In `estimates`, every number is a
row of the results.
"""


class CutCounts(NamedTuple):
    """The unweighted counts of patients at or above a cut in one model's ranking."""

    patients: float
    events: float
    controls: float
    """Patients known to have had no event by the horizon, which excludes the censored."""


@dataclass(frozen=True, kw_only=True)
class DisclosurePolicy:
    """The conditions under which a finding, table, plot or fact may be shown."""

    content: ContentKind = "indivisible"
    topics: tuple[DisclosureTopic, ...] = ()
    """It is suppressed if anything on these topics is, for its model, cohort and horizon."""
    counts: tuple[float, ...] = ()
    """Patient counts that it states or implies. It is suppressed if any of them is small."""
    estimates: tuple[tuple[str, float | None], ...] = ()
    """The measure and threshold of each row that it quotes. It is suppressed if any of them is."""
    cuts: tuple[CutCounts, ...] = ()
    """For a table of `risk_groups`, the counts at each group's lower edge and above the last."""
    row_groups: tuple[str, ...] = ()
    """For each row of a table of `characteristics`, the data column that it describes.

    For each row of the table `development`, the name of its measure.
    """
    fallback: str = ""
    """Text with no count, which replaces the message of a suppressed finding."""


NO_COUNTS = DisclosurePolicy()
"""For an element that states no count of patients, and nothing computed from their data."""
ESTIMATES = DisclosurePolicy(content="estimates")
"""For a table or plot whose numbers are all rows of the results. It is suppressed cell by cell."""
DERIVED = DisclosurePolicy(content="derived")
UNCHECKED = DisclosurePolicy(content="unchecked")


def build_policy(
    *topics: DisclosureTopic,
    counts: Iterable[float] = (),
    estimates: Iterable[tuple[str, float | None]] = (),
    fallback: str = "",
) -> DisclosurePolicy:
    """Return the policy of an element that is shown whole or not at all.

    Args:
        topics: The families of numbers that the element is computed from.
        counts: The patient counts that it states or implies, complements included.
        estimates: The measure and threshold of each row that it quotes.
        fallback: For a finding, the same warning with no count.
    """
    return DisclosurePolicy(
        topics=topics,
        counts=tuple(map(float, counts)),
        estimates=tuple(estimates),
        fallback=fallback,
    )
