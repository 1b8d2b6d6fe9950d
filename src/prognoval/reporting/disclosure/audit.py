"""The broker's check that no sealed outcome can be solved from the sums that a look gives.

The modeller knows every prediction and subgroup, so each count in a look is a linear equation in
the outcomes. No outcome is determined if the equations have a solution in which every patient's
outcome lies strictly between 0 and 1. One linear program decides that.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.stats import rankdata

from prognoval.core.arrays import BoolArray, FloatArray, Int8Array, Int64Array
from prognoval.core.cohort import Cohort, Prediction
from prognoval.core.disclosure import CutCounts
from prognoval.core.report import Report
from prognoval.core.scope import Scope
from prognoval.kernels.follow_up import CASE, CENSORED
from prognoval.reporting.disclosure.cell_rule import (
    MIN_SEARCH_BITS,
    CellRule,
    Disclosure,
    Member,
    compute_search_bits,
)
from prognoval.reporting.disclosure.estimates import EstimateFilter
from prognoval.reporting.disclosure.integer_bounds import has_determined_outcome
from prognoval.reporting.disclosure.populations import CENTRES, Populations, sort_horizons
from prognoval.samples.ranking import logit
from prognoval.samples.time_grid import build_time_grid

_MIN_MARGIN = 1e-6
"""The least distance from 0 and 1 that counts as undetermined."""
_MAX_CUTS, _MAX_CURVE_CUTS = 30, 15
"""For each ranking. More would slow the linear program, and add little to a figure."""
SAMPLE_SIZE = 1_000
"""A larger cohort is checked on about so many patients, and those at the edges of each cell."""


def approve_disclosures(report: Report, cohort: Cohort, rule: CellRule) -> frozenset[Disclosure]:
    """Return sets of patients whose sums, taken together, determine no outcome in `cohort`.

    Those that `rule` allows one at a time are tried in order of importance.
    """
    patients = _CohortIndex(cohort)
    distinct = dict.fromkeys(_list_candidates(EstimateFilter(report, rule)))
    candidates = [*_filter_by_scores(patients, filter(patients.can_locate, distinct))]
    if not candidates:
        return frozenset()
    auditor = _Auditor(patients, patients.sample_rows(candidates))
    plausible = [candidate for candidate in candidates if auditor.has_mixed_discordance(candidate)]
    approved = frozenset(auditor.select_safe([], plausible))
    unsafe = _find_unsafe_partitions(
        patients, Populations(report, replace(rule, approved=approved))
    )
    return frozenset(d for d in approved if not (d.member and d.member.partition in unsafe))


def _filter_by_scores(
    patients: _CohortIndex, candidates: Iterable[Disclosure]
) -> Iterator[Disclosure]:
    """Drop each set whose measures a search, or the bounds on their sums, would solve."""
    accepted: dict[tuple[float | None, Member | None], list[Scope]] = {}
    for candidate in candidates:
        if candidate.flagged_count is None:
            scopes = accepted.setdefault((candidate.scope.horizon, candidate.member), [])
            is_member = patients.get_membership(candidate.member)
            assert is_member is not None
            if patients.is_solvable([*scopes, candidate.scope], is_member):
                continue
            scopes.append(candidate.scope)
        yield candidate


def _find_unsafe_partitions(patients: _CohortIndex, populations: Populations) -> set[str | None]:
    """Return the partitions in which the whole less the shown members could be solved."""
    approved, unsafe = populations.rule.approved or (), set()
    scopes = [d.scope for d in approved if d == Disclosure(d.scope)]
    hidden = {member for scope in scopes for member in populations.get_hidden_members(*scope[:2])}
    shown_members = {d.member for d in approved if d.member} - hidden
    for partition in {member.partition for member in hidden}:
        memberships = [
            patients.get_membership(m) for m in shown_members if m.partition == partition
        ]
        is_remainder = ~np.any(np.array(memberships), axis=0)
        for horizon in {scope.horizon for scope in scopes} if memberships else ():
            at_horizon = [scope for scope in scopes if scope.horizon == horizon]
            if patients.is_solvable(at_horizon, is_remainder):
                unsafe.add(partition)
    return unsafe


def _list_candidates(estimates: EstimateFilter) -> Iterator[Disclosure]:
    cuts_by_scope, populations = estimates.cuts_by_scope, estimates.populations
    shown_rows = [row for row, is_shown in estimates.decisions if is_shown]
    yield from map(Disclosure, cuts_by_scope)
    for row in sorted(shown_rows, key=lambda row: -(row.n or 0)):
        yield Disclosure(Scope.from_element(row), populations.get_member(row))
    for row in shown_rows:
        for cut in row.cuts[:-1] if row.versus is None and row.stage is None else ():
            yield Disclosure(Scope.from_element(row), populations.get_member(row), cut.patients)
    yield from filter(None, map(estimates.get_paired_disclosure, shown_rows))
    ranked_cuts = [
        (rank, grid.owner._replace(flagged_count=cut.patients))
        for cuts in cuts_by_scope.values()
        for grid in filter(None, (cuts.grid, *cuts.member_grids))
        for rank, cut in enumerate(_thin_cuts(grid.cuts))
        if grid.owner
    ]
    yield from (disclosure for _, disclosure in sorted(ranked_cuts, key=lambda pair: pair[0]))


def _thin_cuts(cuts: Sequence[CutCounts]) -> list[CutCounts]:
    """Return the most important of `cuts`, which come first, and evenly spaced others."""
    remaining_cuts = sorted(cuts[_MAX_CUTS:])
    return [*cuts[:_MAX_CUTS], *remaining_cuts[:: len(remaining_cuts) // _MAX_CURVE_CUTS + 1]]


def _list_sides(disclosure: Disclosure) -> list[Disclosure]:
    """Return each model's own cut in a paired difference, or else `disclosure` alone."""
    scope, member, flagged_count, versus = disclosure
    if versus is None:
        return [disclosure]
    other_scope = Scope(versus[0], scope.cohort, scope.horizon)
    return [Disclosure(scope, member, flagged_count), Disclosure(other_scope, member, versus[1])]


@dataclass(frozen=True, eq=False)
class _CohortIndex:
    """Resolves each `Disclosure` to the cohort rows that it refers to."""

    cohort: Cohort
    _members: dict[Member | None, BoolArray | None] = field(default_factory=dict)
    _rankings: dict[tuple[Scope, Member | None], FloatArray] = field(default_factory=dict)
    _statuses: dict[float | None, Int8Array] = field(default_factory=dict)

    def is_solvable(self, scopes: Sequence[Scope], is_member: BoolArray) -> bool:
        """Return whether these patients' measures in `scopes`, of one horizon, give an outcome."""
        is_event = self.compute_status(scopes[0].horizon)[is_member] == CASE
        if compute_search_bits(is_event.size, int(is_event.sum())) < MIN_SEARCH_BITS:
            return True
        scores = [np.ones(is_event.size)]
        for prediction in filter(None, map(self.find_prediction, scopes)):
            values = prediction.values[is_member]
            scores.append(rankdata(values) / values.size)
            scores += [values, logit(values)] if prediction.kind == "risk" else []
        weight = self.cohort.design.weight
        weights = 1 if weight is None else weight[is_member] / weight.mean()
        return has_determined_outcome(np.array(scores) * weights, is_event)

    def can_locate(self, disclosure: Disclosure) -> bool:
        predictions = (self.find_prediction(side.scope) for side in _list_sides(disclosure))
        return all(predictions) and self.get_membership(disclosure.member) is not None

    def get_membership(self, member: Member | None) -> BoolArray | None:
        if member not in self._members:
            self._members[member] = self._find_rows(member)
        return self._members[member]

    def get_ranking(self, disclosure: Disclosure) -> FloatArray:
        """Return the ascending predictions of the patients whom `disclosure` is about."""
        key = disclosure.scope, disclosure.member
        if key not in self._rankings:
            values = self.get_values(disclosure.scope)
            self._rankings[key] = np.sort(values[self.get_membership(disclosure.member)])
        return self._rankings[key]

    def get_values(self, scope: Scope) -> FloatArray:
        prediction = self.find_prediction(scope)
        assert prediction
        return prediction.values

    def get_cutoff(self, disclosure: Disclosure) -> float:
        """Return the lowest prediction that is flagged. A cut never separates tied values."""
        count = round(disclosure.flagged_count or 0)
        return float(self.get_ranking(disclosure)[-count]) if count > 0 else np.inf

    def compute_status(self, horizon: float | None) -> Int8Array:
        if horizon not in self._statuses:
            timeline, time_indices = build_time_grid(self.cohort.outcome, horizon)
            self._statuses[horizon] = timeline.status[time_indices]
        return self._statuses[horizon]

    def sample_rows(self, disclosures: Sequence[Disclosure]) -> Int64Array:
        """Return a row for each combination of cells and outcomes, and evenly spaced others.

        Any other patient repeats a combination, and is as undetermined as its representative.
        """
        row_count = self.cohort.outcome.status.size
        if row_count <= SAMPLE_SIZE:
            return np.arange(row_count)
        cutoffs: dict[Scope, set[float]] = {}
        for side in (side for disclosure in disclosures for side in _list_sides(disclosure)):
            cutoffs.setdefault(side.scope, set()).add(self.get_cutoff(side))
        keys = [
            *(np.searchsorted(sorted(c), self.get_values(s), "right") for s, c in cutoffs.items()),
            *(self.get_membership(member) for member in {d.member for d in disclosures}),
            *(self.compute_status(horizon) for horizon in {scope.horizon for scope in cutoffs}),
        ]
        table = np.ascontiguousarray(np.array(keys, np.uint16).T)
        first_rows = np.unique(table.view(f"V{table[0].nbytes}").ravel(), return_index=True)[1]
        return np.union1d(first_rows, np.linspace(0, row_count - 1, SAMPLE_SIZE).astype(np.int64))

    def find_prediction(self, scope: Scope) -> Prediction | None:
        predictions = (
            prediction for prediction in self.cohort.predictions if prediction.model == scope.model
        )
        return next(
            (
                prediction
                for prediction in predictions
                if prediction.horizon in (None, scope.horizon)
            ),
            None,
        )

    def _find_rows(self, member: Member | None) -> BoolArray | None:
        if member is None:
            return np.ones(self.cohort.outcome.status.size, np.bool_)
        structure = self.cohort.design
        columns = {**structure.subgroups, "period": structure.period}
        if (member.partition or "").startswith(CENTRES):
            columns = {CENTRES: structure.centre}
        for name, column in columns.items():
            for code, level in enumerate(column.levels) if column is not None else ():
                if column is not None and member.label in (level, f"{name}={level}"):
                    is_member: BoolArray = column.codes == code
                    return is_member
        return None


@dataclass(frozen=True, eq=False)
class _Auditor:
    """Tests sets of disclosures with a linear program on a sample of the cohort's rows."""

    patients: _CohortIndex
    rows: Int64Array
    """The patients who are the unknowns of the equations."""
    _statuses: dict[float | None, Int8Array] = field(default_factory=dict)

    def select_safe(self, approved: list[Disclosure], batch: list[Disclosure]) -> list[Disclosure]:
        """Return `approved` with as much of `batch` as is safe, found by bisection."""
        if not batch or self._is_safe([*approved, *batch]):
            return [*approved, *batch]
        if len(batch) == 1:
            return approved
        middle = len(batch) // 2
        return self.select_safe(self.select_safe(approved, batch[:middle]), batch[middle:])

    def has_mixed_discordance(self, disclosure: Disclosure) -> bool:
        """Return False for a paired difference that fails by itself, which needs no program."""
        if disclosure.versus is None:
            return True
        first, second = map(self._flag_rows, _list_sides(disclosure))
        status = self._get_status(disclosure.scope.horizon)
        cells = (status[first & ~second], status[second & ~first])
        return all((cell == CASE).any() and (cell > CASE).any() for cell in cells if cell.size)

    def _flag_rows(self, disclosure: Disclosure) -> BoolArray:
        is_flagged = self._get_values(disclosure) >= self.patients.get_cutoff(disclosure)
        return is_flagged & self._get_membership(disclosure)

    def _is_safe(self, disclosures: Sequence[Disclosure]) -> bool:
        horizons = sort_horizons({disclosure.scope.horizon for disclosure in disclosures})
        blocks = [
            sparse.vstack(
                [*self._build_equations([d for d in disclosures if d.scope.horizon == h])]
            )
            for h in horizons
        ]
        statuses = [self._get_status(horizon) for horizon in horizons]
        if not has_interior_solution(blocks, [status == CASE for status in statuses]):
            return False
        # Under censoring, specificity also counts the patients who are known to have no event.
        return all(
            has_interior_solution([block], [status > CASE])
            for block, status in zip(blocks, statuses, strict=True)
            if (status == CENSORED).any() and (status > CASE).any()
        )

    def _get_status(self, horizon: float | None) -> Int8Array:
        if horizon not in self._statuses:
            self._statuses[horizon] = self.patients.compute_status(horizon)[self.rows]
        return self._statuses[horizon]

    def _build_equations(self, disclosures: Sequence[Disclosure]) -> Iterator[sparse.csr_array]:
        """Yield each patient's coefficient in each sum that `disclosures` give."""
        cutoffs: dict[Disclosure, set[float]] = {}
        for disclosure in disclosures:
            if disclosure.flagged_count is None:
                yield sparse.csr_array(self._compute_score_weights(disclosure))
                continue
            sides = _list_sides(disclosure)
            for side in sides:
                ranking = Disclosure(side.scope, side.member)
                cutoffs.setdefault(ranking, set()).add(self.patients.get_cutoff(side))
            if disclosure.versus:
                is_concordant = self._flag_rows(sides[0]) & self._flag_rows(sides[1])
                yield sparse.csr_array(is_concordant[None].astype(np.float64))
        # The bands between a ranking's cuts give the same equations as the cuts, and are sparse.
        for ranking, values in cutoffs.items():
            bands = np.searchsorted(sorted(values), self._get_values(ranking), "right")
            columns = np.flatnonzero(self._get_membership(ranking))
            entries = np.ones(columns.size), (bands[columns], columns)
            yield sparse.csr_array(entries, shape=(len(values) + 1, self.rows.size))

    def _compute_score_weights(self, disclosure: Disclosure) -> FloatArray:
        """Return the coefficients of the sums behind the events, AUC, Brier score and slope."""
        values, ascending = self._get_values(disclosure), self.patients.get_ranking(disclosure)
        ranks = ascending.searchsorted(values) + ascending.searchsorted(values, "right")
        scores = [np.ones(values.size), ranks / ascending.size]
        prediction = self.patients.find_prediction(disclosure.scope)
        if prediction and prediction.kind == "risk":
            scores += [values, logit(values)]
        weights: FloatArray = np.array(scores) * self._get_membership(disclosure)
        return weights

    def _get_values(self, disclosure: Disclosure) -> FloatArray:
        return self.patients.get_values(disclosure.scope)[self.rows]

    def _get_membership(self, disclosure: Disclosure) -> BoolArray:
        is_member = self.patients.get_membership(disclosure.member)
        assert is_member is not None
        return is_member[self.rows]


def has_interior_solution(blocks: Sequence[Any], outcomes: Sequence[BoolArray]) -> bool:
    """Return whether some change of outcomes moves every one inwards and keeps every sum.

    `blocks` and `outcomes` are for ascending horizons, so an outcome cannot fall from one to the
    next. Scaling such a change gives a solution strictly between 0 and 1.
    """
    signs = np.where(np.concatenate(outcomes), -1.0, 1.0)
    equations = sparse.block_diag(blocks, format="csr")
    row_count = outcomes[0].size
    # Where an outcome is the same at two horizons, the earlier may not rise above the later.
    tied = np.flatnonzero(signs[:-row_count] == signs[row_count:])
    identity = sparse.eye_array(signs.size, format="csr")
    bounds = np.where(signs[:, None] > 0, (1, 1 / _MIN_MARGIN), (-1 / _MIN_MARGIN, -1))
    solution = linprog(
        np.zeros(signs.size),
        A_ub=identity[tied] - identity[tied + row_count],
        b_ub=np.zeros(tied.size),
        A_eq=equations,
        b_eq=np.zeros(equations.shape[0]),
        bounds=bounds,
        # Presolve spends minutes on the redundant equations of a large cohort.
        options={"presolve": False},
    )
    return bool(solution.success)
