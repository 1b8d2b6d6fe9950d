"""Divides a report into one part for each class, and hides what the parts together would reveal.

Each part is then suppressed as the report of a binary outcome. Between parts, the counts of the
classes sum to the total, and the counts of two splits differ by those of the classes between them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from prognoval.core.disclosure import CutCounts
from prognoval.core.elements import Plot
from prognoval.core.estimate import POOLED, Estimate
from prognoval.core.report import Report
from prognoval.reporting.class_parts import list_class_labels, select_class_part
from prognoval.reporting.disclosure.cell_rule import CellRule, Member
from prognoval.reporting.disclosure.estimates import suppress_estimate
from prognoval.reporting.disclosure.populations import Populations
from prognoval.samples.class_views import format_view_labels

type StratumKey = tuple[str | None, str | None]
"""The subgroup and the centre of a row. Both are None for the whole cohort."""
type StratumCounts = dict[StratumKey, tuple[int, int]]
"""The patients and events of one class or split in each stratum."""

type EventsByCut = dict[tuple[object, ...], float]
"""The events above a cut, by model, subgroup, centre and the number of patients above it."""

_OVERALL: StratumKey = (None, None)


def split_by_class(report: Report, rule: CellRule) -> list[tuple[Report, CellRule]]:
    """Return the part on the whole outcome and then each class's, with the rule for each."""
    coding, labels = report.cohort_summary.outcome, list_class_labels(report)
    if coding is None or len(labels) == 1:
        return [(report, rule)]
    is_ordered = coding.kind == "ordinal"
    parts = {label: select_class_part(report, label) for label in labels}
    counts = {
        label: strata
        for label in format_view_labels(coding.classes, is_ordered)
        if label in parts and _OVERALL in (strata := _count_strata(parts[label]))
    }
    shown = (_select_splits if is_ordered else _select_classes)(counts, rule)
    class_rule = replace(
        rule,
        hidden_members=_find_hidden_members(
            report, rule, [counts[label] for label in shown], is_ordered
        ),
    )
    shown_labels = {*shown, *_select_pairs(parts, coding.classes, counts, shown, rule)}
    result, earlier_cuts = [(parts.pop(None), rule)], list[EventsByCut]()
    for label, part in parts.items():
        if label not in shown_labels:
            part = replace(part, measures=tuple(map(suppress_estimate, part.measures)), sliders=())
        elif is_ordered:
            part = _hide_shared_cuts(part, rule, earlier_cuts)
        result.append((part, class_rule))
    return result


def _count_strata(part: Report) -> StratumCounts:
    return {
        (row.subgroup, row.centre): (row.n, row.events)
        for row in reversed(part.measures)
        if row.n is not None and row.events is not None
        if row.versus is None and row.centre != POOLED
    }


def _select_classes(counts: dict[str, StratumCounts], rule: CellRule) -> list[str]:
    """Return the classes to show, so that the total of the others is not one small class's."""
    sizes = {label: strata[_OVERALL] for label, strata in counts.items()}
    shown = [label for label in sizes if rule.allows_cell(*sizes[label])]
    hidden_count = len(sizes) - len(shown)
    while shown:
        remainder = sizes[shown[0]][0] - sum(sizes[label][1] for label in shown)
        if hidden_count != 1 and rule.allows_counts(remainder):
            break
        shown.remove(min(shown, key=lambda label: sizes[label][1] or float("inf")))
        hidden_count += 1
    return shown


def _select_splits(counts: dict[str, StratumCounts], rule: CellRule) -> list[str]:
    """Return the splits to show, so that no two differ by a small count."""
    shown: dict[str, int] = {}
    for label, strata in counts.items():
        patients, events = strata[_OVERALL]
        if rule.allows_differences([patients, *shown.values(), events]):
            shown[label] = events
    return [*shown]


def _select_pairs(
    parts: dict[str | None, Report],
    classes: Sequence[str],
    counts: dict[str, StratumCounts],
    shown: Sequence[str],
    rule: CellRule,
) -> Iterator[str]:
    """Yield the pairs to show. The rows of a pair give the sizes of both its classes."""
    pairs = {f"{a} vs {b}": (a, b) for a in classes for b in classes if f"{a} vs {b}" in parts}
    if counts or any(label in parts for label in classes):
        yield from (label for label, members in pairs.items() if set(members) <= set(shown))
    else:
        sizes = [_count_strata(parts[label]) for label in pairs]
        if all(rule.allows_cell(*cell) for strata in sizes for cell in strata.values()):
            yield from pairs


def _find_hidden_members(
    report: Report, rule: CellRule, counts: Sequence[StratumCounts], is_ordered: bool
) -> frozenset[Member]:
    """Return the subgroups and centres to hide for every class, with their complements."""
    if not counts:
        return frozenset()
    keys = [key for key in counts[0] if all(key in strata for strata in counts)]

    def count_cells(key: StratumKey) -> list[int]:
        patients, events = counts[0][key][0], [strata[key][1] for strata in counts]
        if is_ordered:
            return [*events, *(high - low for high, low in pairwise([patients, *events, 0]))]
        return [*events, patients - sum(events)]

    reports = [
        replace(
            report,
            measures=tuple(
                Estimate(
                    measure="observed_risk",
                    subgroup=key[0],
                    centre=key[1],
                    n=counts[0][key][0],
                    events=events,
                )
                for key, events in zip(keys, cells, strict=True)
            ),
        )
        for cells in zip(*map(count_cells, keys), strict=True)
    ]
    hidden: frozenset[Member] = frozenset()
    while True:
        # A cell may be empty even under the broker's rule, which each part applies for itself.
        cell_rule = replace(rule, hidden_members=hidden, is_sealed=False, has_known_weights=False)
        members = (Populations(cell, cell_rule).get_hidden_members(None, None) for cell in reports)
        if (extended := hidden.union(*members)) == hidden:
            return hidden
        hidden = extended


def _hide_shared_cuts(part: Report, rule: CellRule, earlier_cuts: list[EventsByCut]) -> Report:
    """Return a split's `part` without cuts that differ from an earlier split's by a small count.

    Splits often share one ranking, so equal numbers of patients are taken to be the same patients.
    `earlier_cuts` holds each earlier split's events by cut, and receives those of `part`.
    """
    kept: EventsByCut = {}

    def admit(context: tuple[object, ...], cuts: Sequence[CutCounts]) -> bool:
        events: EventsByCut = {(*context, cut.patients): cut.events for cut in cuts}
        for earlier in earlier_cuts:
            shared = (key for key in kept | events if key in earlier and key[:-1] == context)
            differences = {earlier[key] - (kept | events)[key] for key in shared}
            if not rule.allows_differences([*differences]):
                return False
        kept.update(events)
        return True

    def filter_series(plot: Plot) -> Plot:
        series = tuple(
            line
            for line in plot.figure.series
            if admit((line.model, None, None), (*line.cuts, *(line.aligned or line).cuts))
        )
        if len(series) == len(plot.figure.series):
            return plot
        caption = f"{plot.caption} Points that would reveal a small count are hidden."
        return replace(plot, figure=replace(plot.figure, series=series), caption=caption)

    part = replace(
        part,
        measures=tuple(
            row
            if admit((row.model, row.subgroup, row.centre), row.cuts)
            else suppress_estimate(row)
            for row in part.measures
        ),
        tables=tuple(t for t in part.tables if admit((t.model, None, None), t.policy.cuts)),
        sliders=tuple(
            slider
            for slider in part.sliders
            if admit((slider.model, None, None), [stop.cut for stop in slider.stops if stop.cut])
        ),
        plots=tuple(map(filter_series, part.plots)),
    )
    earlier_cuts.append(kept)
    return part
