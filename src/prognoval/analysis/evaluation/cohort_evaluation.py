"""Evaluates every model in a cohort at one horizon, overall and in any subset of its rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np

from prognoval.analysis.evaluation.bootstrap import (
    BootstrapFailure,
    run_bootstrap,
    summarize_failures,
)
from prognoval.analysis.evaluation.performance import ModelPerformance, estimate_performance
from prognoval.analysis.evaluation.spec import EvaluationSpec
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.arrays import Int32Array, Int64Array
from prognoval.core.cohort import Cohort
from prognoval.core.errors import InputError, NotEstimableError
from prognoval.core.outcome import EVENT_KINDS
from prognoval.core.progress import ProgressCallback, ignore_progress
from prognoval.core.study_design import CensoringStrata
from prognoval.core.time_units import format_horizon
from prognoval.metrics.cluster_correction import adjust_degrees_of_freedom
from prognoval.metrics.definition import AnyMetric
from prognoval.samples import grouping
from prognoval.samples.censoring_choice import CensoringChoice, apply_strata, choose_censoring
from prognoval.samples.joint_sample import build_joint_sample
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.rule_partitions import fix_rule_cuts
from prognoval.samples.sampling import Reweighting, SamplingDesign
from prognoval.samples.time_grid import EventTimeGrid, build_time_grid
from prognoval.samples.truncated_table import TruncatedRows
from prognoval.samples.truncation_weights import DelayedEntry
from prognoval.stats.error_budget import ErrorBudget
from prognoval.stats.intervals import IntervalSettings
lazy from prognoval.analysis.evaluation.imputation_pooling import pool_imputations
lazy from prognoval.samples.reweighting import CensoringReweighting, PrevalenceReweighting


def build_samples(
    cohort: Cohort,
    horizon: float | None,
    prevalence: float | None = None,
    rankings: dict[str, Ranking] | None = None,
) -> list[RankedSample]:
    """Return one sample for each model at `horizon`, in the cohort's order of models.

    `rankings` caches the rankings of predictions that do not depend on the horizon.
    """
    if cohort.outcome.kind not in EVENT_KINDS:
        return _build_joint_samples(cohort)
    time_grid, time_index = build_time_grid(cohort.outcome, horizon)
    sampling = _build_sampling(cohort, time_grid, time_index, prevalence)
    ranking_cache = {} if rankings is None else rankings
    samples = []
    for prediction in cohort.predictions:
        if prediction.horizon is None and prediction.model not in ranking_cache:
            ranking_cache[prediction.model] = Ranking.from_prediction(prediction)
        if prediction.horizon in (None, horizon):
            ranking = (
                Ranking.from_prediction(prediction)
                if prediction.horizon
                else ranking_cache[prediction.model]
            )
            samples.append(
                RankedSample.from_ranking(ranking, time_grid, time_index).with_sampling(sampling)
            )
    models = [prediction.model for prediction in cohort.predictions]
    samples.sort(key=lambda sample: models.index(sample.ranking.prediction.model))
    return apply_strata(samples, cohort.design.censoring_strata)


def _build_joint_samples(cohort: Cohort[Any]) -> list[RankedSample]:
    sampling = SamplingDesign.from_design(cohort.design, cohort.outcome.row_count)
    return [
        build_joint_sample(cohort.outcome, prediction).with_sampling(sampling)
        for prediction in cohort.predictions
    ]


def set_censoring_strata(cohort: Cohort, strata: CensoringStrata | None) -> Cohort:
    """Return `cohort` with `strata`, on which `build_samples` conditions it and its subsets."""
    return replace(cohort, design=replace(cohort.design, censoring_strata=strata))


def _build_sampling(
    cohort: Cohort, time_grid: EventTimeGrid, time_index: Int32Array, prevalence: float | None
) -> SamplingDesign | None:
    design = cohort.design
    reweighting: Reweighting | None = None
    if prevalence:
        reweighting = PrevalenceReweighting(cohort.outcome.status == 1, prevalence)
    elif design.censoring is not None and time_grid.has_censoring:
        reweighting = CensoringReweighting(design.censoring, time_grid, time_index)
    entry = None
    if cohort.outcome.entry is not None:
        rows = TruncatedRows.from_entry(time_grid, time_index, cohort.outcome.entry)
        entry = DelayedEntry(rows, imputation_count=design.imputation_count)
    sampling = SamplingDesign.from_design(design, time_index.size, reweighting, entry)
    if sampling is None:
        return None
    try:
        sampling.cohort_weights  # noqa: B018
    except NotEstimableError as error:
        option = "--prevalence" if prevalence else "--censoring-predictors"
        hint = "" if prevalence else " Use fewer predictors, or merge rare categories."
        raise InputError(f"The weights for {option} cannot be estimated: {error}.{hint}") from None
    return sampling


def group_row_indices(codes: np.ndarray, level_count: int) -> list[Int64Array]:
    """Return the indices of the rows with each code from 0 to `level_count - 1`."""
    order = np.argsort(codes.astype(np.min_scalar_type(level_count)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes, minlength=level_count))[:-1])


@dataclass(frozen=True, eq=False)
class CohortEvaluation:
    """The targets of one cohort at one horizon. Their estimates are computed on first use."""

    spec: EvaluationSpec
    cohort: Cohort
    horizon: float | None
    targets: tuple[EvaluationTarget, ...]
    prevalence: float | None = None
    """The prevalence to which the cohort is reweighted. A subset inherits the resulting weights."""
    progress: ProgressCallback = ignore_progress
    keeps_influences: bool = False
    censoring: CensoringChoice = field(default_factory=CensoringChoice)
    """The censoring model of the full cohort. A subset re-estimates it in the same strata."""

    @classmethod
    def from_cohort(
        cls,
        spec: EvaluationSpec,
        cohort: Cohort,
        horizon: float | None,
        progress: ProgressCallback = ignore_progress,
        rankings: dict[str, Ranking] | None = None,
        development: Sequence[RankedSample] = (),
    ) -> CohortEvaluation:
        samples = build_samples(
            set_censoring_strata(cohort, None), horizon, spec.prevalence, rankings
        )
        censoring = choose_censoring(samples, cohort.design, spec.censoring_rule)
        samples = apply_strata(samples, censoring.strata)
        cohort = set_censoring_strata(cohort, censoring.strata)
        targets = tuple(
            spec.target_factory.build_target(
                sample, format_horizon(horizon, spec.time_unit), development_sample
            )
            for sample, development_sample in zip_longest(samples, development)
        )
        return cls(
            spec,
            cohort,
            horizon,
            targets,
            spec.prevalence,
            progress,
            censoring=censoring,
        )

    @cached_property
    def interval_settings(self) -> IntervalSettings:
        return adjust_degrees_of_freedom(self.spec.interval_settings, self.targets[0].sample)

    @property
    def error_budget(self) -> ErrorBudget:
        """One model's part of the study's error rate, at one horizon and landmark."""
        case_count = len(self.targets) * len(self.spec.horizons) * self.spec.cohort_count
        return ErrorBudget(self.interval_settings).split(case_count)

    @property
    def performances(self) -> list[ModelPerformance]:
        return self._estimates[0]

    @property
    def bootstrap_failures(self) -> tuple[BootstrapFailure, ...]:
        return self._estimates[1]

    @cached_property
    def _estimates(self) -> tuple[list[ModelPerformance], tuple[BootstrapFailure, ...]]:
        targets, settings, bootstrap = self.targets, self.interval_settings, self.spec.bootstrap
        if self.cohort.design.imputation is not None:
            imputed = [evaluation.performances for evaluation in self._iterate_imputations()]
            return pool_imputations(targets, imputed, settings), ()
        replicates = run_bootstrap(targets, bootstrap, self.progress) if bootstrap else {}
        failures = tuple(
            failure for target in targets for failure in summarize_failures(target, replicates)
        )
        performances = estimate_performance(
            targets, settings, replicates, self.progress, self.keeps_influences
        )
        return performances, failures

    def release_caches(self) -> None:
        """Free the row-sized arrays and fits that the samples cache, once the estimates exist."""
        for target in self.targets:
            target.sample.release_caches()

    def _iterate_imputations(self) -> Iterator[CohortEvaluation]:
        imputation = self.cohort.design.imputation
        assert imputation is not None
        row_indices = group_row_indices(imputation, self.cohort.design.imputation_count)
        for completed_count, rows in enumerate(row_indices, 1):
            if rows.size:
                cohort = self._grouped_cohort.take(rows)
                cohort = replace(cohort, design=replace(cohort.design, imputation=None))
                yield self._rebuild_on_cohort(renumber_clusters(cohort), self.prevalence)
            self.progress("Measuring each imputed set", completed_count, len(row_indices))

    def evaluate_subset(
        self,
        rows: Int64Array,
        metric_filter: Callable[[AnyMetric], bool],
        *,
        for_comparison: bool = False,
    ) -> CohortEvaluation:
        """Return the evaluation of `rows`, with the full cohort's thresholds, groups and weights.

        Covariate-dependent censoring weights are re-estimated in `rows` where possible. With
        `for_comparison` the influence functions are kept, since subsets may share clusters.
        """
        shares_clusters = for_comparison and self.cohort.design.cluster is not None

        def evaluate_rows(source: Cohort) -> CohortEvaluation:
            cohort = source.take(rows)
            return self._rebuild_on_cohort(
                cohort if shares_clusters else renumber_clusters(cohort), None
            )

        subset, design = None, self.cohort.design
        if design.censoring is not None:
            # A subset with another length of follow-up needs its own censoring model.
            subset_design = replace(
                self._weighted_cohort.design, weight=design.weight, censoring=design.censoring
            )
            with suppress(InputError):
                subset = evaluate_rows(replace(self._weighted_cohort, design=subset_design))
        subset = subset or evaluate_rows(self._weighted_cohort)
        targets = tuple(
            replace(
                target,
                sample=fix_rule_cuts(target.sample),
                metrics=tuple(filter(metric_filter, target.metrics)),
            )
            for target in subset.targets
        )
        return replace(subset, targets=targets, keeps_influences=shares_clusters)

    def _rebuild_on_cohort(self, cohort: Cohort, prevalence: float | None) -> CohortEvaluation:
        targets = []
        for target, sample in zip(
            self.targets, build_samples(cohort, self.horizon, prevalence), strict=True
        ):
            groups = grouping.get_predefined_groups(sample) if target.grouping else None
            parameters = replace(
                target.sample.parameters, group_edges=groups.edges if groups else ()
            )
            targets.append(
                replace(target, sample=replace(sample, parameters=parameters), grouping=groups)
            )
        return CohortEvaluation(self.spec, cohort, self.horizon, tuple(targets), prevalence)

    @cached_property
    def _grouped_cohort(self) -> Cohort:
        """The cohort at this horizon only, with each patient's risk groups fixed."""
        predictions = tuple(
            replace(
                target.sample.ranking.prediction,
                groups=target.grouping.to_categories(target.sample) if target.grouping else None,
            )
            for target in self.targets
        )
        return replace(self.cohort, predictions=predictions, inputs={})

    @cached_property
    def _weighted_cohort(self) -> Cohort:
        # A subset estimates its own weights for delayed entry.
        cohort, sampling = (
            self._grouped_cohort,
            self.targets[0].sample.without_entry_weights.sampling,
        )
        weight = sampling.cohort_weights[0] if sampling and sampling.is_weighted else None
        design = replace(
            cohort.design, weight=weight, censoring=None, subgroups={}, centre=None, period=None
        )
        return replace(cohort, design=design)


def renumber_clusters(cohort: Cohort) -> Cohort:
    """Return `cohort` with clusters numbered from 0, or with none if each has only one row."""
    if (cluster := cohort.design.cluster) is None:
        return cohort
    cluster_ids, codes = np.unique(cluster, return_inverse=True)
    renumbered = codes.astype(np.int32) if cluster_ids.size < cluster.size else None
    return replace(cohort, design=replace(cohort.design, cluster=renumbered))
