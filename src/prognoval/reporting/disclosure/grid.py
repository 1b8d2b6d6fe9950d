"""The one grid of cuts that every threshold, curve, slider and risk group of a ranking shares.

Any two cuts that are shown give the counts between them. So a cut is admitted only if no small
count lies between it and either end, or between it and any cut that was admitted before.
"""

import bisect
import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from prognoval.core.disclosure import CutCounts
from prognoval.reporting.disclosure.cell_rule import CellRule, Disclosure

_TOLERANCE = 1e-6


@dataclass(eq=False)
class CutGrid:
    """The cuts that are shown in one ranked set of patients."""

    rule: CellRule
    total: CutCounts
    owner: Disclosure | None = None
    """The model and patients. None for a remainder, which is derived and never reported."""
    earlier: CutGrid | None = None
    """The same model and patients at the previous horizon."""
    cuts: list[CutCounts] = field(default_factory=list)
    """In the order of their admission, without the two ends."""
    _ascending: list[CutCounts] = field(default_factory=list)
    _unordered: list[CutCounts] = field(default_factory=list)
    """Cuts whose number of patients is unknown."""
    _new_event_counts: set[float] = field(default_factory=set)

    def allows(self, cut: CutCounts | None) -> bool:
        """Return whether `cut` leaves no small count between itself and any admitted cut."""
        if cut is None:
            return False
        # The band up to a further cut is a sum of allowed bands, so the neighbours suffice.
        index = bisect.bisect(self._ascending, cut)
        neighbours = self._ascending[max(index - 2, 0) : index + 2]
        if math.isnan(cut.patients):
            neighbours = self._ascending
        admitted_cuts = (CutCounts(0, 0, 0), self.total, *neighbours, *self._unordered)
        # Two inferences of the events above the same cut may differ slightly, which is no count.
        if any(abs(cut.patients - other.patients) < _TOLERANCE for other in admitted_cuts):
            return True
        if self.owner and not self.rule.is_approved(self.owner._replace(flagged_count=cut[0])):
            return False
        bands = (subtract_cuts(cut, other) for other in admitted_cuts)
        return all(self.rule.allows_cell(*band) for band in bands) and self._allows_new_events(cut)

    def add(self, cut: CutCounts) -> None:
        if cut not in self.cuts and cut.patients not in (0, self.total.patients):
            self.cuts.append(cut)
            bisect.insort(self._unordered if math.isnan(cut.patients) else self._ascending, cut)
            self._new_event_counts.update(self._count_new_events(cut))

    def copy(self) -> CutGrid:
        grid = CutGrid(self.rule, self.total, self.owner, self.earlier)
        for cut in self.cuts:
            grid.add(cut)
        return grid

    def admit(self, cut: CutCounts | None) -> bool:
        """Add `cut` if it is allowed, and return whether it was."""
        return admit_together([(self, cut)])

    def _count_new_events(self, cut: CutCounts) -> list[float]:
        """Return the events above `cut` since the previous horizon, if that showed the same cut."""
        earlier_cuts = self.earlier.cuts if self.earlier else ()
        return [cut.events - other.events for other in earlier_cuts if other[0] == cut[0]]

    def _allows_new_events(self, cut: CutCounts) -> bool:
        if self.earlier is None:
            return True
        admitted_counts = (
            0,
            self.total.events - self.earlier.total.events,
            *self._new_event_counts,
        )
        return self.rule.allows_counts(
            *(n - other for n in self._count_new_events(cut) for other in admitted_counts)
        )


def admit_together(cuts: Iterable[tuple[CutGrid, CutCounts | None]]) -> bool:
    """Add each cut to its grid if all are allowed, and return whether they were."""
    pairs = list(cuts)
    if not all(grid.allows(cut) for grid, cut in pairs):
        return False
    for grid, cut in pairs:
        if cut is not None:
            grid.add(cut)
    return True


def subtract_cuts(cut: CutCounts, other: CutCounts) -> CutCounts:
    """Return the counts of the band between `cut` and `other`."""
    return CutCounts(cut[0] - other[0], cut[1] - other[1], cut[2] - other[2])
