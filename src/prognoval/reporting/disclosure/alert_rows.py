"""Decides which rows of an `alerts` report are shown.

Each row's `cuts` are the counts of events, or of encounters without one, that it implies. In one
population, any two counts that are shown for a score are equal or at least `min_cell` apart, and
so is each from 0 and from the total. No subtraction between rules then gives a small count.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from prognoval.core.estimate import SUPPRESSED_REASON, Estimate
from prognoval.core.report import Report

_PRIORITY = ("event_sensitivity", "alerts_per_100_days", "alert_ppv", "lead_time")
"""These claim their counts first, so that they are the last to be suppressed."""

type _Members = frozenset[str]
"""A population: the encounters that are in none of these strata, if it is a remainder."""
type _AxisKey = tuple[object, str | None, bool]
"""A population, a score, and whether the counts are of events."""
type _Count = tuple[_AxisKey, float, float]
"""An axis, a count on it, and the axis's total."""


@dataclass(eq=False)
class DisclosedCounts:
    """The counts that have been disclosed so far."""

    min_cell: int
    counts_by_axis: dict[_AxisKey, set[float]] = field(default_factory=dict)

    def is_small(self, *counts: float) -> bool:
        """Return whether any of `counts` is from 1 to `min_cell` - 1."""
        return any(0 < abs(count) < self.min_cell for count in counts)

    def allows(self, counts: Sequence[_Count]) -> bool:
        """Return whether `counts` may be disclosed together."""
        return not any(
            self.is_small(count, total - count, *(count - other for other in self._get_axis(key)))
            for key, count, total in counts
        ) and not any(
            first[0] == second[0] and self.is_small(first[1] - second[1])
            for first, second in combinations(counts, 2)
        )

    def admit(self, counts: Sequence[_Count]) -> bool:
        """Record `counts` if they may be disclosed, and return whether they may."""
        if is_allowed := self.allows(counts):
            for key, count, _ in counts:
                self._get_axis(key).add(count)
        return is_allowed

    def _get_axis(self, key: _AxisKey) -> set[float]:
        return self.counts_by_axis.setdefault(key, set())


def _list_counts(row: Estimate, population: object) -> list[_Count]:
    """Return the counts of `row`. The first two are the population's own totals."""
    events, controls = float(row.events or 0), float((row.n or 0) - (row.events or 0))
    counts: list[_Count] = [
        ((population, None, True), events, events),
        ((population, None, False), controls, controls),
    ]
    if row.horizon is not None and row.threshold is None:
        # The row depends on the events with a score in its window, but does not imply their count.
        key = ((population, row.horizon), row.model, True)
        return [*counts, *((key, cut.events, cut.events) for cut in row.cuts)]
    for index, cut in enumerate(row.cuts):
        model = row.versus if row.versus and index == 0 else row.model
        counts.append(((population, model, True), cut.events, events))
        counts.append(((population, model, False), cut.controls, controls))
    return counts


def _get_priority(row: Estimate) -> tuple[int, float]:
    """The summary describes the longest snooze, so its rows come first within a measure."""
    return (*_PRIORITY, row.measure).index(row.measure), -(row.snooze or 0)


def decide_rows(report: Report, disclosed: DisclosedCounts) -> list[bool]:
    """Return whether each of `report.measures` is shown, and record their counts in `disclosed`."""
    rows = report.measures
    order = sorted(
        (index for index, row in enumerate(rows) if row.reason != SUPPRESSED_REASON),
        key=lambda index: _get_priority(rows[index]),
    )
    shown: set[int] = set()
    overall_rows: dict[tuple[object, ...], Estimate] = {}
    partitions: dict[tuple[tuple[object, ...], str], list[int]] = {}
    for index in order:
        row = rows[index]
        key: tuple[object, ...] = (row.measure, row.model, row.horizon, row.threshold, row.snooze)
        if row.subgroup is not None or row.centre is not None:
            partitions.setdefault((key, _find_partition(report, row)), []).append(index)
        elif disclosed.admit(_list_counts(row, None)):
            shown.add(index)
            overall_rows[key] = row
    for (key, partition), indices in partitions.items():
        # The strata would add up to an overall row that is hidden.
        if key in overall_rows:
            members = {index: rows[index] for index in indices}
            shown.update(_select_strata(overall_rows[key], members, partition, disclosed))
    return [index in shown for index in range(len(rows))]


def _find_partition(report: Report, row: Estimate) -> str:
    """Return a name for the column that defines the stratum of `row`."""
    if row.subgroup is None:
        return "--centre"
    by = report.options.get("by", [])
    names = [*map(str, by if isinstance(by, list) else [by])]
    names += ["period"] * ("period" in report.options)
    matches = (name for name in names if names[1:] and row.subgroup.startswith(f"{name.strip()}="))
    return max(matches, key=len, default="")


def _select_strata(
    overall: Estimate, members: dict[int, Estimate], partition: str, disclosed: DisclosedCounts
) -> Iterable[int]:
    """Return the strata to show. The overall row minus those must not be small either."""
    counts = {
        index: _list_counts(row, (partition, row.subgroup, row.centre))
        for index, row in members.items()
    }
    selected = [index for index in members if disclosed.allows(counts[index])]
    selected.sort(key=lambda index: members[index].events or 0, reverse=True)
    while selected:
        remainder = list(_iterate_remainder(overall, [members[i] for i in selected], partition))
        if disclosed.admit(remainder):
            return [index for index in selected if disclosed.admit(counts[index])]
        selected.pop()
    return ()


def _iterate_remainder(
    overall: Estimate, shown: Sequence[Estimate], partition: str
) -> Iterator[_Count]:
    labels: _Members = frozenset(str(row.subgroup or row.centre) for row in shown)
    parts = [_list_counts(row, None) for row in shown]
    for (key, count, total), *others in zip(
        _list_counts(overall, (partition, labels)), *parts, strict=True
    ):
        yield key, count - sum(part[1] for part in others), total - sum(part[2] for part in others)
