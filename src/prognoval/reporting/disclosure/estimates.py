"""Decides whether each row of results is shown. The other elements follow these decisions."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from prognoval.core.elements import IntervalCell
from prognoval.core.estimate import DEVELOPMENT, SUPPRESSED_REASON, Estimate
from prognoval.core.report import Report
from prognoval.core.scope import Scope
from prognoval.core.study_level import parse_statistic
from prognoval.metrics.alert_measures import ALERT_MEASURES
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.disclosure.cell_rule import CellRule, Disclosure
from prognoval.reporting.disclosure.cuts import (
    DisclosedCuts,
    get_cut_keys,
    select_cuts,
)
from prognoval.reporting.disclosure.inference import compute_followed_fraction
from prognoval.reporting.disclosure.populations import MIN_POOLED, Populations

_COHORT_METRICS = frozenset({"observed_risk", "net_benefit_treat_all"})
HIGH_LEVERAGE_METRICS = frozenset({"emax", "eci"})
"""The outcome of the patient with the most extreme risk can dominate them, so a look hides them."""
_ARM_RISKS = frozenset({"risk_control", "risk_treated"})
_CROSSING_PROPORTIONS = frozenset({"share_crossing", "share_crossing_up", "share_crossing_down"})
_RECLASSIFICATION_PROPORTIONS = frozenset(
    f"{outcome}_moved_{direction}"
    for outcome in ("cases", "controls")
    for direction in ("up", "down")
)
_COUNT_METRICS = frozenset(
    {
        *_ARM_RISKS,
        *_CROSSING_PROPORTIONS,
        *_RECLASSIFICATION_PROPORTIONS,
        "benefit",
        "share_treated",
        "events_per_parameter",
    }
)
"""Unregistered metrics that imply counts, and so have a specific disclosure rule."""
_FITTED_METRICS = frozenset(
    """index_mean index_sd index_slope membership_auc expected_auc auc_less_expected
    expected_harrell_c harrell_c_less_expected
    likelihood_ratio wald_test odds_ratio_needed odds_ratio_needed_per_sd
    bias lower_limit_of_agreement upper_limit_of_agreement concordance_correlation correlation
    passing_bablok_intercept passing_bablok_slope deming_intercept deming_slope
    mean_risk_change mean_absolute_risk_change risk_change_95
    drift_shift_up drift_shift_down drift_scale_up drift_scale_down drift_noise
    treatment_ratio_low treatment_ratio_high relative_interaction marker_ratio_control
    marker_ratio_treated interaction_likelihood_ratio interaction_curved prognostic_test
    interaction_wald_test interaction_cause_specific
    auc_less_recalibrated refitted_test prognostic_test_curved
    pmsampsize_patients pmsampsize_parameters
    interaction_power detectable_interaction benefit_low benefit_high absolute_interaction
    """.split()  # noqa: SIM905 (as a list it takes 40 lines)
)
"""Unregistered metrics that come from a fit to all patients and imply no count."""
_RATIO_PREFIXES = ("odds_ratio", "hazard_ratio")
_IDENTITY_FIELDS = (
    *("measure", "model", "versus", "cohort", "horizon"),
    *("threshold", "subgroup", "centre", "stage", "outcome_class", "snooze"),
)


def has_disclosure_rule(metric_name: str) -> bool:
    """Return whether `metric_name` has a rule. A metric without one is always suppressed."""
    if metric_name in ALERT_MEASURES:  # `alert_rows` holds their rule.
        return True
    return (
        metric_name in METRIC_REGISTRY or metric_name in _COUNT_METRICS or _is_fitted(metric_name)
    )


def _is_fitted(metric_name: str) -> bool:
    is_study_level = parse_statistic(metric_name) is not None
    return (
        is_study_level or metric_name in _FITTED_METRICS or metric_name.startswith(_RATIO_PREFIXES)
    )


def get_family(row: Estimate) -> Literal["thresholds", "groups", "measures"]:
    """Return what `row` depends on: a threshold, risk groups, or all the patients."""
    if row.threshold is not None:
        return "thresholds"
    return "groups" if get_cut_keys(row) else "measures"


def suppress_estimate(row: Estimate) -> Estimate:
    """Return `row` with only its identifying fields."""
    return Estimate(
        **{name: getattr(row, name) for name in _IDENTITY_FIELDS},
        threshold_rule=row.threshold_rule,
        reason=SUPPRESSED_REASON,
    )


@dataclass(frozen=True, eq=False)
class EstimateFilter:
    """Decides which rows of `report.measures` may be disclosed under `rule`."""

    report: Report
    rule: CellRule

    @cached_property
    def populations(self) -> Populations:
        return Populations(self.report, self.rule)

    @cached_property
    def cuts_by_scope(self) -> dict[Scope, DisclosedCuts]:
        return select_cuts(self.populations)

    def get_cuts(self, scope: Scope) -> DisclosedCuts:
        return self.cuts_by_scope.get(scope, DisclosedCuts())

    @cached_property
    def decisions(self) -> list[tuple[Estimate, bool]]:
        """Each row, and whether it is shown."""
        is_pooled = self.populations.is_pooled
        decisions = [(row, self._shows_row(row)) for row in self.report.measures]
        hidden_counts = Counter(
            _get_pool_key(row)
            for row, is_shown in decisions
            if not (is_shown or is_pooled(row) or row.centre is None)
            and (row.estimate is not None or row.reason == SUPPRESSED_REASON)
        )
        solvable_pools = {key for key, count in hidden_counts.items() if count < MIN_POOLED}

        def is_solvable(row: Estimate) -> bool:
            if self.report.profile.is_meta_analysis and (source := _get_source_pool(row)):
                return _get_pool_key(source) in hidden_counts
            return _get_pool_key(row) in solvable_pools

        return [
            (row, is_shown and not (is_pooled(row) and is_solvable(row)))
            for row, is_shown in decisions
        ]

    def build_estimates(self) -> Iterator[Estimate]:
        """Yield every row, with the values of those that are not shown removed."""
        populations = self.populations
        for row, is_shown in self.decisions:
            if not is_shown:
                yield suppress_estimate(row)
            elif populations.is_pooled(row) and populations.get_hidden_members(
                *Scope.from_element(row)[:2]
            ):
                yield replace(row, n=None, events=None, cuts=())  # Its totals may omit members.
            else:
                yield replace(row, cuts=()) if row.cuts else row

    def get_paired_disclosure(self, row: Estimate) -> Disclosure | None:
        """Return the patients whom both models flag, if `row` compares two models at a cut."""
        if row.versus not in self._names["model"] or get_family(row) == "measures":
            return None
        if row.measure in _COHORT_METRICS or self.populations.is_pooled(row):
            return None
        comparator_rows = self._find_peers(replace(row, model=row.versus, versus=None), row.measure)
        counts = [side.cuts[0].patients if side.cuts else -1 for side in (row, *comparator_rows)]
        member = self.populations.get_member(row)
        return Disclosure(Scope.from_element(row), member, counts[0], (str(row.versus), counts[-1]))

    def _shows_row(self, row: Estimate) -> bool:
        if self.rule.is_sealed and row.measure in HIGH_LEVERAGE_METRICS:
            return False
        if row.reason == SUPPRESSED_REASON or not all(
            map(self._shows_side, (row, *self._list_comparator_rows(row)))
        ):
            return False
        if row.versus == DEVELOPMENT:
            return self.shows_development
        if row.stage == "corrected" or not (disclosure := self.get_paired_disclosure(row)):
            return True
        if self.rule.is_sealed and (self.rule.approved is not None or not row.cuts):
            is_approved = bool(row.cuts) and self.rule.is_approved(disclosure)
            if not is_approved or get_family(row) == "groups":
                return False
        is_proportion = row.threshold is not None and not row.measure.startswith("net_benefit")
        return not is_proportion or self._allows_discordant_counts(row)

    def _allows_discordant_counts(self, row: Estimate) -> bool:
        """Return whether the discordant counts that a paired difference and its SE imply pass."""
        if row.n is None or row.events is None:
            return False
        followed_fraction = compute_followed_fraction(self.report, row.cohort, row.horizon)
        totals = {
            "sensitivity": row.events,
            "specificity": (row.n - row.events) * followed_fraction,
        }
        if row.measure == "share_flagged":
            totals = {row.measure: row.n}
        elif row.measure in totals:
            totals = {row.measure: totals[row.measure]}
        peers = self._find_peers(row, *totals)
        for peer in peers:
            total, difference = totals[peer.measure], peer.estimate or 0
            discordant = ((peer.se or 0) * total) ** 2 + difference**2 * total
            sides = ((discordant + sign * difference * total) / 2 for sign in (1, -1))
            if difference and not self.rule.allows_counts(*map(round, sides)):
                return False
            if not self.rule.allows_counts(round(discordant / (1 if difference else 2))):
                return False
        return len(peers) == len(totals)

    def _list_comparator_rows(self, row: Estimate) -> Iterator[Estimate]:
        for field, names in self._names.items():
            if row.versus in names and getattr(row, field) is not None:
                size_fields = {} if field == "model" else {"n": None, "events": None}
                yield replace(row, **{field: row.versus}, **size_fields)  # type: ignore[arg-type]

    @cached_property
    def _names(self) -> dict[str, set[str]]:
        rows, fields = self.report.measures, ("model", "cohort", "subgroup")
        return {field: {getattr(row, field) for row in rows} - {None} for field in fields}

    def _shows_side(self, row: Estimate) -> bool:
        if not (self.populations.shows_population(row) and self._shows_test_set(row)):
            return False
        if row.measure in _COHORT_METRICS:
            return True
        if self.report.profile.objective == "treatment_interaction":
            return self._shows_in_trial(row)
        cuts = self.get_cuts(Scope.from_element(row))
        if cuts.is_solvable:
            return False
        if row.measure not in METRIC_REGISTRY:
            return self._shows_unregistered(row)
        if self.report.profile.is_meta_analysis and self.populations.is_pooled(row):
            return True
        keys = cuts.keys
        if member := self.populations.get_member(row):
            keys = cuts.keys_by_member.get(member, set())
            threshold_count = sum(not isinstance(key, str) for key in keys)
            if cuts.level_count and threshold_count < cuts.level_count - 1:
                return False
        return keys.issuperset(get_cut_keys(row))

    def _shows_test_set(self, row: Estimate) -> bool:
        """Return whether the counts of a single test set, inferred from intervals, are allowed.

        A single test set's rows give the whole cohort's size, and not their own.
        """
        if row.stage in (None, "apparent") or not self.report.settings.has_single_test_set:
            return True
        corrected = replace(row, stage="corrected", versus=None)
        proportions = self._find_peers(replace(corrected, threshold=None), "observed_risk")
        if get_family(row) != "measures":
            names = ("p_best", "p_worst", "sensitivity", "specificity", "ppv", "npv")
            proportions += (
                peer for peer in self._find_peers(corrected, *names) if peer.estimate is not None
            )
        return all(map(self.rule.allows_proportion, proportions))

    def _find_peers(self, row: Estimate, *metric_names: str) -> list[Estimate]:
        """Return the rows of `metric_names` that match `row` in every other identifying field."""
        return [
            peer
            for peer in self._rows_by_identity.get(_get_identity(row), ())
            if peer.measure in metric_names
        ]

    @cached_property
    def _rows_by_identity(self) -> dict[tuple[object, ...], list[Estimate]]:
        rows: dict[tuple[object, ...], list[Estimate]] = {}
        for row in self.report.measures:
            rows.setdefault(_get_identity(row), []).append(row)
        return rows

    def _shows_unregistered(self, row: Estimate) -> bool:
        allows_share = self.rule.allows_fraction
        if row.measure in _CROSSING_PROPORTIONS:
            peers = self._find_peers(row, *_CROSSING_PROPORTIONS)
            return all(allows_share(peer.estimate, peer.n) for peer in peers)
        if row.measure in _RECLASSIFICATION_PROPORTIONS:
            events = row.events or 0
            followed_fraction = compute_followed_fraction(self.report, row.cohort, row.horizon)
            controls = ((row.n or 0) - events) * followed_fraction
            scopes = {
                Scope.from_element(other)
                for other in self.report.measures
                if other.measure in METRIC_REGISTRY
                and (other.threshold, *Scope.from_element(other)[1:])
                == (row.threshold, *Scope.from_element(row)[1:])
            }
            return all(row.threshold in self.get_cuts(scope).keys for scope in scopes) and all(
                allows_share(
                    peer.estimate, events if peer.measure.startswith("cases") else controls
                )
                for peer in self._find_peers(row, *_RECLASSIFICATION_PROPORTIONS)
            )
        if row.measure == "events_per_parameter":
            return self.shows_events_per_parameter
        return _is_fitted(row.measure)

    def _shows_in_trial(self, row: Estimate) -> bool:
        if not self.shows_arms or row.measure in {*_ARM_RISKS, "benefit"}:
            return self.shows_arms
        has_levels = any(
            plot.figure.x.categories for plot in self.report.plots if plot.name == "benefit"
        )
        if has_levels and not self.shows_benefit_groups:
            return False
        if row.threshold is None:
            is_registered = row.measure in METRIC_REGISTRY and get_family(row) != "groups"
            return is_registered or _is_fitted(row.measure)
        proportions = [
            proportion
            for proportion in self.report.measures
            if proportion.measure == "share_treated"
        ]
        treated_counts = [
            (proportion.estimate or 0) * (proportion.n or 0) for proportion in proportions
        ]
        return self.rule.allows_differences([*treated_counts, row.n or 0])

    @cached_property
    def shows_arms(self) -> bool:
        risks = [row for row in self.report.measures if row.measure in _ARM_RISKS]
        return all(map(self.rule.allows_proportion, risks))

    @cached_property
    def shows_benefit_groups(self) -> bool:
        return all(
            isinstance(cell := row.get(arm), IntervalCell) and self.rule.allows_proportion(cell)
            for table in self.report.tables
            if table.name == "benefit_groups"
            for row in table.rows
            for arm in ("control", "treated")
        )

    @cached_property
    def shows_development(self) -> bool:
        """Whether the development cohort may be described. A model file's counts are public."""
        if not self.report.settings.has_development_data:
            return True
        return all(
            self.rule.allows_proportion(cell)
            for table in self.report.tables
            if table.name == "development"
            for metric_name, row in zip(table.policy.row_groups, table.rows, strict=False)
            if isinstance(cell := row.get("development"), IntervalCell)
            and metric_name in ("observed_risk", "p_worst", "p_best")
        )

    @cached_property
    def shows_events_per_parameter(self) -> bool:
        """Whether the events per parameter may be shown.

        The ratio counts the events of all follow-up, which may be only a few more than the
        events by a horizon.
        """
        values = {
            row.cohort: row.estimate
            for row in self.report.measures
            if row.measure == "events_per_parameter"
        }
        counts = [
            (values.get(summary.cohort) or ratio.value) * ratio.parameter_count
            for summary in self.report.methods_summaries
            if (ratio := summary.events_per_parameter) and ratio.value
        ]
        shown_event_counts = {
            row.events for row in self.report.measures if self.populations.is_overall(row)
        }
        differences = (
            round(count) - events
            for count in counts
            for events in (0, *filter(None, shown_event_counts))
        )
        return self.rule.allows_counts(*differences)


def _get_identity(row: Estimate) -> tuple[object, ...]:
    return tuple(getattr(row, name) for name in _IDENTITY_FIELDS[1:])


def _get_source_pool(row: Estimate) -> Estimate | None:
    """Return the overall pooled row of a subgroup of studies, or of a meta-regression's statistic.

    Either may single out one study, so it is suppressed if any study's estimate is.
    """
    if statistic := parse_statistic(row.measure):
        return replace(row, measure=statistic[1], subgroup=None)
    return None if row.subgroup is None else replace(row, subgroup=None)


def _get_pool_key(row: Estimate) -> tuple[object, ...]:
    return tuple(getattr(row, name) for name in _IDENTITY_FIELDS if name != "centre")
