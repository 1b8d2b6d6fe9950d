"""Which cohorts, horizons, subgroups, periods and centres may be described at all."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from prognoval.core.estimate import POOLED, SUPPRESSED_REASON, Estimate
from prognoval.core.report import Report
from prognoval.core.scope import Scope
from prognoval.reporting.disclosure.cell_rule import (
    UNKNOWN,
    CellRule,
    Disclosure,
    Member,
    sum_counts,
)

MIN_POOLED = 3
"""A pooled estimate and its spread would determine fewer suppressed members than this."""
REMAINDER = "\0"
"""The label of the patients who are in none of a partition's listed members."""
CENTRES = "centres"
"""The partition by centre."""


class SampleCounts(NamedTuple):
    """The numbers of patients and events in a population."""

    patients: float
    events: float


type Population = tuple[str | None, str | None]
"""A cohort, with the model if each model has patients of its own."""
type SizeByHorizon = dict[float | None, SampleCounts]


@dataclass(frozen=True, eq=False)
class Populations:
    """Decides which cohorts, horizons and partition members of `report` may be described."""

    report: Report
    rule: CellRule

    def get_population(self, model: str | None, cohort: str | None) -> Population:
        return model if self.report.profile.has_aggregate_input else None, cohort

    def is_pooled(self, row: Estimate) -> bool:
        return row.centre is None if self.report.profile.is_meta_analysis else row.centre == POOLED

    def is_overall(self, row: Estimate) -> bool:
        """Return whether `row` describes a whole cohort, and is not a pooled estimate."""
        return self.get_member(row) is None and not self.is_pooled(row)

    def get_member(self, row: Estimate) -> Member | None:
        if self.is_pooled(row):
            return None
        if row.centre is not None:
            return Member(f"{CENTRES}{row.subgroup or ''}", row.centre)
        if row.subgroup is None:
            return None
        return Member(self._find_partition(row.subgroup), row.subgroup)

    def get_size(
        self, model: str | None, cohort: str | None, horizon: float | None
    ) -> SampleCounts | None:
        """Return the size of a whole cohort, or None if it is suppressed."""
        return self._shown_sizes.get(self.get_population(model, cohort), {}).get(horizon)

    def shows_cohort(self, model: str | None, cohort: str | None, horizon: float | None) -> bool:
        """Return whether the cohort may be described at `horizon`.

        If it has no row at `horizon`, the result is whether it may be described at any.
        """
        population = self.get_population(model, cohort)
        if horizon in self._sizes.get((population, None), {}):
            return horizon in self._shown_sizes[population]
        if population in self._shown_sizes:
            return bool(self._shown_sizes[population])
        return self.report.profile.is_meta_analysis or any(self._shown_sizes.values())

    def shows_population(self, row: Estimate) -> bool:
        """Return whether the patients that `row` describes may be described."""
        if not self.shows_cohort(row.model, row.cohort, row.horizon):
            return False
        if self.is_pooled(row):
            return True
        is_hidden = self.get_member(row) in self.get_hidden_members(row.model, row.cohort)
        return self._allows_sizes([_get_row_size(row)]) and not is_hidden

    def get_hidden_members(self, model: str | None, cohort: str | None) -> frozenset[Member]:
        return self._hidden_members.get(self.get_population(model, cohort), frozenset())

    def _find_partition(self, label: str) -> str | None:
        """Return the partition of the subgroup `label`, or None if it is unknown.

        A label is `COLUMN=LEVEL` if there are several columns, as `Result.get` documents.
        """
        columns = self.report.settings.subgroup_columns
        if len(columns) < 2:
            return "subgroups"
        prefixes = [f"{name.casefold()}=" for name in columns]
        matches = filter(label.casefold().startswith, prefixes)
        return max(matches, key=len, default=label.partition("=")[0] if "=" in label else None)

    def _allows_sizes(self, sizes: Sequence[SampleCounts]) -> bool:
        """Return whether the `sizes` of one set of patients at ascending horizons are allowed."""
        new_events = (later.events - earlier.events for earlier, later in pairwise(sizes))
        return self.rule.allows_counts(*new_events) and all(
            self.rule.allows_cell(*s) for s in sizes
        )

    @cached_property
    def _sizes(self) -> dict[tuple[Population, Member | None], SizeByHorizon]:
        all_sizes: dict[tuple[Population, Member | None], SizeByHorizon] = {}
        rows = (row for row in self.report.measures if row.reason != SUPPRESSED_REASON)
        # A row that gives the events takes precedence over one that does not.
        for row in sorted(rows, key=lambda row: (row.events is None, row.n is None)):
            member = self.get_member(row)
            if member or (row.n is not None and not self.is_pooled(row)):
                population = self.get_population(row.model, row.cohort)
                sizes = all_sizes.setdefault((population, member), {})
                lacks_events = all(math.isnan(size.events) for size in sizes.values())
                if lacks_events or row.events is not None:
                    sizes.setdefault(row.horizon, _get_row_size(row))
        return all_sizes

    @cached_property
    def _shown_sizes(self) -> dict[Population, SizeByHorizon]:
        """A horizon is suppressed if only a few events lie between it and an earlier one."""
        sizes_by_population: dict[Population, SizeByHorizon] = {}
        for (population, member), sizes in self._sizes.items():
            if member is None:
                shown_sizes = sizes_by_population[population] = {}
                for horizon in sort_horizons(sizes):
                    if self._allows_sizes([*shown_sizes.values(), sizes[horizon]]):
                        shown_sizes[horizon] = sizes[horizon]
        return sizes_by_population

    @cached_property
    def _hidden_members(self) -> dict[Population, frozenset[Member]]:
        members: dict[Population, dict[Member, list[SampleCounts]]] = {}
        horizons: dict[Population, set[float | None]] = {}
        for (population, _), sizes in self._sizes.items():
            horizons.setdefault(population, set()).update(sizes)
        for (population, member), sizes in self._sizes.items():
            if member:
                ascending = sort_horizons(self._shown_sizes.get(population) or horizons[population])
                members.setdefault(population, {})[member] = [
                    sizes.get(horizon, SampleCounts(UNKNOWN, UNKNOWN)) for horizon in ascending
                ]
        return {key: self._select_hidden(key, sizes) for key, sizes in members.items()}

    def _select_hidden(
        self, population: Population, members: Mapping[Member, list[SampleCounts]]
    ) -> frozenset[Member]:
        unsafe = (
            self._find_unapproved() | self._find_nearly_nested(members) | self.rule.hidden_members
        )
        hidden: set[Member] = set()
        for partition in {member.partition for member in members}:
            sizes = {
                member: member_sizes
                for member, member_sizes in members.items()
                if member[0] == partition
            }
            if overall_sizes := self._shown_sizes.get(population):
                remainder = np.subtract([*overall_sizes.values()], _sum_sizes(sizes.values()))
                if np.nan_to_num(remainder).any():
                    sizes[Member(partition, REMAINDER)] = [
                        SampleCounts(*s) for s in remainder.tolist()
                    ]
            hidden.update(sizes if partition is None else self._add_complements(sizes, unsafe))
        return frozenset(hidden)

    def _find_unapproved(self) -> set[Member]:
        return {
            member
            for row in (self.report.measures if self.rule.approved is not None else ())
            if (member := self.get_member(row))
            and not self.rule.is_approved(Disclosure(Scope.from_element(row), member))
        }

    def _find_nearly_nested(self, members: Mapping[Member, list[SampleCounts]]) -> set[Member]:
        """Return the members that equal a member of another partition plus one or two patients."""
        nested = set()
        for pair in (
            combinations(members, 2) if len({member.partition for member in members}) > 1 else ()
        ):
            if pair[0].partition != pair[1].partition:
                inner, outer = sorted(pair, key=members.__getitem__)
                extra = np.subtract(members[outer], members[inner])
                is_superset = ((extra[:, 1] >= 0) & (extra[:, 1] <= extra[:, 0])).all()
                if is_superset and 0 < extra[0, 0] < 2 * self.rule.rows_per_patient + 1:
                    nested.add(outer)
        return nested

    def _add_complements(
        self, members: Mapping[Member, list[SampleCounts]], unsafe: set[Member]
    ) -> list[Member]:
        """Return the members with a small cell, and others until subtraction reveals none."""
        hidden = [
            member
            for member, sizes in members.items()
            if member in unsafe or not self._allows_sizes(sizes)
        ]
        patient_counts = {
            member: np.nan_to_num(s[0].patients, nan=math.inf) for member, s in members.items()
        }
        candidates = sorted(
            members.keys() - hidden, key=lambda member: (-patient_counts[member], member.label)
        )
        while hidden and candidates:
            min_count = MIN_POOLED if (hidden[0].partition or "").startswith(CENTRES) else 2
            # A member of unknown size does not protect the others.
            known_sizes = [
                members[member] for member in hidden if patient_counts[member] < math.inf
            ]
            if len(hidden) >= min_count and self._allows_sizes(_sum_sizes(known_sizes)):
                break
            hidden.append(candidates.pop())
        return hidden


def sort_horizons(horizons: Iterable[float | None]) -> list[float | None]:
    """Return `horizons` ascending. None, which is all of follow-up, comes last."""
    return sorted(horizons, key=lambda horizon: math.inf if horizon is None else horizon)


def _get_row_size(row: Estimate) -> SampleCounts:
    patients = UNKNOWN if row.n is None else row.n
    if row.events is None and row.measure == "observed_risk" and row.versus is None:
        return SampleCounts(patients, patients * (row.estimate or 0) if row.n else UNKNOWN)
    return SampleCounts(patients, UNKNOWN if row.events is None else row.events)


def _sum_sizes(members: Iterable[Sequence[SampleCounts]]) -> list[SampleCounts]:
    return [SampleCounts(*sum_counts(at_horizon)) for at_horizon in zip(*members, strict=True)]
