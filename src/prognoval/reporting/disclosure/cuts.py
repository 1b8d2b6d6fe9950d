"""Admits each model's cuts to its grid, in order of importance.

The order is the user's thresholds, the risk groups, the default thresholds, the calibration plot's
groups, the slider, the decision curve, and last the other curves.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from prognoval.core.disclosure import CutCounts
from prognoval.core.elements import Table
from prognoval.core.estimate import SUPPRESSED_REASON, Estimate
from prognoval.core.figure import Series
from prognoval.core.report import Report
from prognoval.core.scope import Scope
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.disclosure.cell_rule import (
    UNKNOWN,
    CellRule,
    Disclosure,
    Member,
    sum_counts,
)
from prognoval.reporting.disclosure.grid import CutGrid, admit_together, subtract_cuts
from prognoval.reporting.disclosure.inference import (
    CutInference,
    compute_followed_fraction,
    is_weighted,
)
from prognoval.reporting.disclosure.populations import (
    CENTRES,
    MIN_POOLED,
    REMAINDER,
    Populations,
    SampleCounts,
    sort_horizons,
)

type CutKey = float | str
"""A threshold, or the inner edge of the `best` or the `worst` risk group."""
type View = tuple[Member | None, str | None]
"""A part of the cohort, and a stage."""

_MAX_LEVELS = 5
"""With no more distinct predictions than this, AUC and the rest can be solved for the cells."""
_TOLERANCE = 1e-6
_GROUP_EDGES = ("best", "worst")


def get_cut_keys(row: Estimate) -> tuple[CutKey, ...]:
    """Return the cuts that `row` depends on."""
    if row.threshold is not None:
        return (row.threshold,)
    if row.measure not in METRIC_REGISTRY or METRIC_REGISTRY[row.measure].section != "groups":
        return ()
    return {"p_best": ("best",), "p_worst": ("worst",)}.get(row.measure, _GROUP_EDGES)


@dataclass
class DisclosedCuts:
    """The cuts that may be disclosed for one model, cohort and horizon."""

    keys: set[CutKey] = field(default_factory=set)
    keys_by_member: dict[Member, set[CutKey]] = field(default_factory=dict)
    stops: set[float] = field(default_factory=set)
    groups: list[bool] = field(default_factory=list)
    """Whether each risk group is shown, from the best to the worst. Empty if there is no table."""
    grid: CutGrid | None = None
    member_grids: list[CutGrid] = field(default_factory=list)
    level_count: int | None = None
    """The number of distinct predictions, if there are only a few."""
    is_solvable: bool = False
    """The model's measures would determine a suppressed cell, so all of them are suppressed."""

    def find_grid(self, total: CutCounts) -> CutGrid | None:
        """Return the grid of the whole cohort or of the member whose counts are `total`."""
        grids = filter(None, (self.grid, *self.member_grids))
        return next((grid for grid in grids if grid.total == total), None)

    def shows_all_groups(self) -> bool:
        return bool(self.groups) and all(self.groups) and not self.is_solvable


def select_cuts(populations: Populations) -> dict[Scope, DisclosedCuts]:
    """Return the cuts that may be shown for each model, cohort and horizon."""
    report, rows = populations.report, defaultdict(list)
    for row in report.measures:
        if row.versus is None and row.stage != "optimism" and not populations.is_pooled(row):
            rows[Scope.from_element(row)].append(row)
    horizons = sort_horizons({scope.horizon for scope in rows})
    selectors: list[_CutSelector] = []
    for scope in sorted(rows, key=lambda scope: horizons.index(scope.horizon)):
        selectors.append(_CutSelector(populations, scope, rows[scope], tuple(selectors)))
    # Models with one ranking share a grid, so every model's thresholds precede any curve.
    for selector in selectors:
        selector.admit_rows()
    for selector in selectors:
        selector.admit_figures()
    cuts_by_scope = {selector.scope: selector.disclosed for selector in selectors}
    if report.profile.has_group_counts:  # One cohort's risks are the predictions for the next.
        solvable_models = {scope.model for scope, cuts in cuts_by_scope.items() if cuts.is_solvable}
        for scope, cuts in cuts_by_scope.items():
            cuts.is_solvable = scope.model in solvable_models
    return cuts_by_scope


@dataclass(eq=False)
class _CutSelector:
    """Selects the disclosed cuts of one scope."""

    populations: Populations
    scope: Scope
    rows: Sequence[Estimate]
    predecessors: Sequence[_CutSelector]
    disclosed: DisclosedCuts = field(default_factory=DisclosedCuts)

    def admit_rows(self) -> None:
        if size := self.populations.get_size(*self.scope):
            self.disclosed.grid = self._create_overall_grid(size)
            self._admit_overall_rows(self.disclosed.grid)
        elif not self._report.profile.is_meta_analysis:
            self.disclosed.is_solvable = self._report.profile.has_group_counts
            return
        self._admit_member_rows()

    def admit_figures(self) -> None:
        if (grid := self.disclosed.grid) is None:
            return
        calibration = [select_calibration_points(s, grid) for s in self._find_series("calibration")]
        for series in calibration:
            # A point needs both its edges, so groups that fit only in part yield to the slider.
            for cut in series.cuts if all(map(grid.copy().admit, series.cuts)) else ():
                grid.admit(cut)
        for slider in (
            slider for slider in self._report.sliders if Scope.from_element(slider) == self.scope
        ):
            self.disclosed.stops |= {
                stop.threshold
                for stop in slider.stops
                if stop.threshold not in self._rows_by_key
                and grid.admit(stop.cut or self._inference.infer_at_stop(stop, slider, grid.total))
            }
        self._check_few_levels(grid)
        # Any cut gives a point of the ROC curve, but a decision curve needs its own thresholds.
        decision_curves = self._find_series("cut_curve", "decision")
        for series in (*calibration, *decision_curves, *self._find_series("cut_curve")):
            for cut in (series if series.kind == "points" else series.aligned or series).cuts:
                grid.admit(cut)
        if not self.populations.rule.is_approved(Disclosure(self.scope)):
            self.disclosed.is_solvable = True

    @property
    def _report(self) -> Report:
        return self.populations.report

    @cached_property
    def _inference(self) -> CutInference:
        followed_fraction = compute_followed_fraction(self._report, *self.scope[1:])
        return CutInference(followed_fraction, is_weighted(self._report))

    @cached_property
    def _rows_by_key(self) -> dict[CutKey, dict[View, dict[str, Estimate]]]:
        rows: dict[CutKey, dict[View, dict[str, Estimate]]] = {}
        for row in self.rows:
            for key in get_cut_keys(row) if row.measure in METRIC_REGISTRY else ():
                view = self.populations.get_member(row), row.stage
                rows.setdefault(key, {}).setdefault(view, {})[row.measure] = row
        return rows

    @cached_property
    def _totals(self) -> dict[View, CutCounts]:
        totals: dict[View, CutCounts] = {}
        for row in sorted(self.rows, key=lambda row: not row.cuts):
            view = self.populations.get_member(row), row.stage
            if view not in totals and row.reason != SUPPRESSED_REASON:
                size = SampleCounts(
                    *(UNKNOWN if count is None else count for count in (row.n, row.events))
                )
                totals[view] = row.cuts[-1] if row.cuts else self._inference.infer_total(size)
        return totals

    @cached_property
    def _roc_curve(self) -> Series | None:
        return next(self._find_series("cut_curve", "roc"), None)

    def _find_series(self, content: str, name: str | None = None) -> Iterator[Series]:
        for plot in self._report.plots:
            is_match = plot.policy.content == content and name in (None, plot.name)
            if is_match and plot.section != "subgroups":
                for series in plot.figure.series:
                    if (series.model, plot.cohort, plot.horizon) == self.scope:
                        yield series

    def _create_overall_grid(self, size: SampleCounts) -> CutGrid:
        roc_cuts = self._roc_curve.cuts if self._roc_curve else ()
        exact = (row.cuts for row in self.rows if self.populations.is_overall(row) and row.cuts)
        total = (next(exact, roc_cuts) or [self._inference.infer_total(size)])[-1]
        previous_grid = None
        for predecessor in (
            predecessor for predecessor in self.predecessors if predecessor.disclosed.grid
        ):
            same_ranking = predecessor._roc_curve and predecessor._roc_curve.cuts == roc_cuts
            if (
                predecessor.scope[1:] == self.scope[1:]
                and roc_cuts
                and same_ranking
                and predecessor.disclosed.grid
            ):
                return predecessor.disclosed.grid
            if predecessor.scope[:2] == self.scope[:2]:
                previous_grid = predecessor.disclosed.grid
        return CutGrid(self.populations.rule, total, Disclosure(self.scope), previous_grid)

    def _get_cut(self, key: CutKey, view: View) -> CutCounts | None:
        rows = self._rows_by_key[key].get(view, {})
        if exact := next((row.cuts for row in rows.values() if row.cuts), None):
            return exact[-2] if key == "worst" else exact[0]
        if key in _GROUP_EDGES or view not in self._totals:
            return None
        return self._inference.infer_at_threshold(rows, self._totals[view])

    def _admit_overall_rows(self, grid: CutGrid) -> None:
        view = None, "apparent" if any(row.stage == "apparent" for row in self.rows) else None
        held_out_grid = self._create_held_out_grid(grid.total)

        def admit_key(key: CutKey) -> None:
            cuts = [(grid, self._get_cut(key, view))]
            rows = self._rows_by_key[key].get((None, "corrected"))
            if held_out_grid and rows:
                cut = self._inference.infer_at_threshold(rows, held_out_grid.total)
                cuts += [(held_out_grid, cut)] if cut else []
            if admit_together(cuts):
                self.disclosed.keys.add(key)

        requested = self._list_requested_thresholds()
        for key in requested:
            admit_key(key)
        if table := self._find_groups_table():
            self.disclosed.groups = self._admit_groups(table, grid)
            edges = zip(
                _GROUP_EDGES, (self.disclosed.groups[0], self.disclosed.groups[-1]), strict=True
            )
            self.disclosed.keys.update(key for key, is_shown in edges if is_shown)
        for key in sorted(self._rows_by_key, key=lambda key: key not in _GROUP_EDGES):
            if key not in requested and not (table and key in _GROUP_EDGES):
                admit_key(key)

    def _create_held_out_grid(self, total: CutCounts) -> CutGrid | None:
        design = self._report.methods_summary.design
        if not self._report.settings.predicts_each_patient_once:
            return None
        if design and design.policy.counts:
            risks = (r for r in self.rows if (r.measure, r.stage) == ("observed_risk", "corrected"))
            risk = next((row.estimate for row in risks), None) or total.events / total.patients
            test_count = design.policy.counts[-1]
            total = self._inference.infer_total(SampleCounts(test_count, risk * test_count))
        return CutGrid(self.populations.rule, total)

    def _list_requested_thresholds(self) -> list[CutKey]:
        verdicts = self._report.verdicts
        in_criteria = {c.threshold for c in verdicts.clinical.criteria} if verdicts else set()
        is_user_specified = bool(self._report.settings.thresholds)
        keys = (key for key in self._rows_by_key if key not in _GROUP_EDGES)
        requested = (key for key in keys if is_user_specified or key in in_criteria)
        return sorted(requested, key=lambda key: key not in in_criteria)

    def _find_groups_table(self) -> Table | None:
        tables = (t for t in self._report.tables if t.policy.content == "risk_groups")
        return next((table for table in tables if Scope.from_element(table) == self.scope), None)

    def _admit_groups(self, table: Table, grid: CutGrid) -> list[bool]:
        """Return whether each group is shown, which requires the cuts on both its sides.

        No group is therefore suppressed alone.
        """
        exact = table.policy.cuts[1:-1]
        cuts = exact or self._inference.infer_group_edges(table)
        admitted = {0: True, len(cuts) + 1: True}
        # PSEP needs the outer cuts, so they go first.
        for edge in sorted(range(1, len(cuts) + 1), key=lambda edge: (edge != len(cuts), edge)):
            admitted[edge] = grid.admit(cuts[edge - 1])
        return [admitted[index] and admitted[index + 1] for index in range(len(cuts) + 1)]

    def _check_few_levels(self, grid: CutGrid) -> None:
        curve, disclosed = self._roc_curve, self.disclosed
        is_class = self.scope.model in self._report.settings.class_columns
        if (self._report.profile.has_group_counts or is_class) and (disclosed.groups or not curve):
            disclosed.level_count, is_checked = len(disclosed.groups), bool(disclosed.groups)
        elif curve and (is_class or len(curve.x) <= _MAX_LEVELS + 1):
            cuts = curve.cuts or self._inference.infer_roc_cuts(curve, grid.total)
            corner_grid = grid if curve.cuts else CutGrid(grid.rule, grid.total)
            disclosed.level_count, is_checked = (
                len(cuts) - 1,
                all(map(corner_grid.admit, cuts[1:-1])),
            )
        else:
            return
        shows_all = all(disclosed.groups) and disclosed.keys >= self._rows_by_key.keys()
        disclosed.is_solvable = not (is_checked and shows_all)

    def _admit_member_rows(self) -> None:
        partitions: dict[tuple[str | None, str | None], list[Member]] = {}
        for member, stage in self._totals:
            if member:
                partitions.setdefault((member.partition, stage), []).append(member)
        for (_, stage), members in partitions.items():
            hidden_by_key = self._admit_partition(members, stage)
            for member in members:
                keys = {key for key, hidden in hidden_by_key.items() if member not in hidden}
                self.disclosed.keys_by_member.setdefault(member, keys).intersection_update(keys)

    def _admit_partition(
        self, members: Sequence[Member], stage: str | None
    ) -> dict[CutKey, set[Member]]:
        """Return the cuts that are shown in some member, each with the members that hide it.

        The whole less the shown members gives the sum over the others. So a member that cannot
        show a cut is joined by the smallest others, until that sum has no small count.
        """
        rule, hidden = self.populations.rule, self.populations.get_hidden_members(*self.scope[:2])
        totals = {member: self._totals[member, stage] for member in members}
        grids = {
            member: CutGrid(rule, total, Disclosure(self.scope, member))
            for member, total in totals.items()
            if member not in hidden
        }
        self.disclosed.member_grids += grids.values()
        overall, partition = self.disclosed.grid if stage is None else None, members[0].partition
        if overall is None and Member(partition, REMAINDER) in hidden:
            return {}
        min_hidden = MIN_POOLED if (partition or "").startswith(CENTRES) else 2
        zero = CutCounts(0, 0, 0)
        ends = (
            _PartitionCut(dict.fromkeys(members, zero), zero if overall else None, set(grids)),
            _PartitionCut(totals, overall.total if overall else None, set(grids)),
        )
        admitted: dict[CutKey, _PartitionCut] = {}
        for key in self._rows_by_key:
            if self.disclosed.grid and key not in self.disclosed.keys:
                continue
            cuts = {member: self._get_cut(key, (member, stage)) for member in members}
            shown_members = {member for member, grid in grids.items() if grid.allows(cuts[member])}
            cut = _PartitionCut(
                cuts, self._get_cut(key, (None, None)) if overall else None, shown_members
            )
            if overall and cut.overall is None:
                continue
            while shown_members and (
                (len(shown_members) < len(grids) and len(members) - len(shown_members) < min_hidden)
                or not all(cut.allows_remainder(c, rule) for c in (*ends, *admitted.values()))
            ):
                shown_members.remove(
                    min(shown_members, key=lambda member: (totals[member].patients, member.label))
                )
            if shown_members and admit_together(
                (grids[member], cuts[member]) for member in shown_members
            ):
                admitted[key] = cut
        return {key: set(members) - cut.shown_members for key, cut in admitted.items()}


class _PartitionCut(NamedTuple):
    """One cut in every member of a partition."""

    by_member: Mapping[Member, CutCounts | None]
    overall: CutCounts | None
    shown_members: set[Member]

    def allows_remainder(self, other: _PartitionCut, rule: CellRule) -> bool:
        """Return whether the band up to `other` is allowed in the patients who hide either cut."""
        first, second = (
            cut.sum_remainder(self.shown_members & other.shown_members) for cut in (self, other)
        )
        if first is None or second is None:
            return False
        band = subtract_cuts(first, second)
        return abs(band.patients) < _TOLERANCE or rule.allows_cell(*band)

    def sum_remainder(self, shown_members: set[Member]) -> CutCounts | None:
        """Return the counts of the patients outside `shown_members`, or None if unknown."""
        addends = [
            cut
            for member, cut in self.by_member.items()
            if (member in shown_members) == bool(self.overall)
        ]
        if None in addends:
            return None
        total = CutCounts(*sum_counts([CutCounts(0, 0, 0), *filter(None, addends)]))
        return subtract_cuts(self.overall, total) if self.overall else total


def select_calibration_points(series: Series, grid: CutGrid) -> Series:
    """Return `series` if all its groups fit `grid`, or else the variant that was aligned to it."""
    return series if all(map(grid.copy().admit, series.cuts)) else series.aligned or series
