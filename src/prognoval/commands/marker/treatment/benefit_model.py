"""Each patient's predicted risk in both arms, and the net benefit of treating by it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prognoval.analysis.marker.marker import Marker
from prognoval.analysis.marker.regression import NamedProcedure
from prognoval.commands.marker.treatment.marker_models import MarkerModel
from prognoval.commands.marker.treatment.trial import MODEL_NAME
from prognoval.core.arrays import BoolArray, FloatArray, Int32Array
from prognoval.core.cohort import Prediction
from prognoval.core.errors import NotEstimableError
from prognoval.core.inputs import CategoricalArray, InputValues, ModelInputs
from prognoval.metrics.binning import compute_tail_proportion, round_range_inwards
from prognoval.metrics.interval_rules import compute_proportion_interval
from prognoval.resampling.evaluator import HorizonEvaluator
from prognoval.resampling.replicates import ReplicateValue
from prognoval.samples import grouping
from prognoval.samples.event_table import EventTable
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.stratified import StratifiedCensoring, StratifiedEventTable, TabulatedRows
from prognoval.samples.time_grid import EventTimeGrid
from prognoval.samples.truncated_table import TruncatedEventTable
from prognoval.samples.truncation_weights import DelayedEntry
from prognoval.stats.intervals import Interval, IntervalSettings, compute_wilson_interval

_GRID_POINT_COUNT = 30
_GRID_TAIL_PROPORTION = 0.025
_MIN_COUNT = 1e-12
"""With delayed entry a censored patient has no weight, and a group may have only those."""


@dataclass(frozen=True, eq=False)
class ArmOutcomes:
    """The trial's outcomes at one horizon."""

    time_grid: EventTimeGrid
    time_index: Int32Array
    is_treated: BoolArray
    censoring: StratifiedCensoring | None = None
    entry: DelayedEntry | None = None

    @cached_property
    def _arm_time_index(self) -> Int32Array:
        return (self.time_index + self.is_treated * self.time_grid.status.size).astype(np.int32)

    def compute_event_tables(self, counts: FloatArray) -> tuple[EventTable, EventTable]:
        """Return the event tables of the controls and the treated, weighted by `counts`."""
        if self.entry:
            rows = self.entry.rows
            return TruncatedEventTable(rows, counts * ~self.is_treated), TruncatedEventTable(
                rows, counts * self.is_treated
            )
        if censoring := self.censoring:
            control, treated = (
                StratifiedEventTable(
                    self.time_grid,
                    censoring,
                    TabulatedRows(self.time_index, censoring.row_bins, counts * is_in_arm),
                )
                for is_in_arm in (~self.is_treated, self.is_treated)
            )
            return control, treated
        time_count = self.time_grid.status.size
        totals = np.bincount(self._arm_time_index, counts, 2 * time_count).astype(np.float64)
        return EventTable(self.time_grid, totals[:time_count]), EventTable(
            self.time_grid, totals[time_count:]
        )

    def compute_population_counts(self, counts: FloatArray) -> FloatArray:
        """Return `counts` as at time 0. Raises NotEstimableError if delayed entry hides that."""
        return counts * self.entry.estimate_weights(counts).factors if self.entry else counts

    def estimate_proportion(self, is_selected: BoolArray, settings: IntervalSettings) -> Interval:
        """Return the proportion of the patients at time 0 that `is_selected` holds for."""
        size = float(is_selected.size)
        if self.entry is None:
            return compute_wilson_interval(float(is_selected.mean()), size, settings)
        weights = self.entry.estimate_weights(np.ones(is_selected.size))
        masses = weights.factors / weights.factors.sum()
        proportion = float(np.average(is_selected, weights=masses))
        influence = masses * (is_selected - proportion)
        se = float(np.linalg.norm(influence + weights.compute_weight_influence(influence)))
        return compute_proportion_interval(
            proportion, se, lambda: 1 / float(masses @ masses), False, settings
        )

    def compute_net_benefit(
        self, counts: FloatArray, is_selected: BoolArray, threshold: float
    ) -> float:
        """Return the net benefit of treating the selected patients (Vickers et al., 2007).

        It is per patient of the trial, and NaN if their risk is not estimable in one arm.
        """
        control, treated = self.compute_event_tables(counts * is_selected)
        if not control.patient_count + treated.patient_count:
            return 0.0
        try:
            proportion = np.average(is_selected, weights=self.compute_population_counts(counts))
            return float(proportion * (control.risk - treated.risk - threshold))
        except NotEstimableError:
            return np.nan

    def compute_gains(
        self, counts: FloatArray, benefit: FloatArray, threshold: float
    ) -> list[float]:
        """Return the rule's gains over treating none and over treating all.

        Each gain depends only on the patients whom the rule and that policy treat differently.
        """
        is_selected = is_recommended(benefit, threshold)
        return [
            self.compute_net_benefit(counts, is_selected, threshold),
            0.0 - self.compute_net_benefit(counts, ~is_selected, threshold),
        ]


@dataclass(frozen=True, eq=False)
class ArmRisks:
    """One model's risks at one horizon, with rows for the controls and the treated."""

    by_patient: FloatArray
    curves: FloatArray
    """The risks at the marker's two contrast values, along its grid, and in its groups."""

    @property
    def benefit(self) -> FloatArray:
        benefit: FloatArray = self.by_patient[0] - self.by_patient[1]
        return benefit


class BenefitModel:
    """Refits the marker's model and predicts in both arms.

    Its rows are the trial, followed by synthetic rows of weight 0: each marker value in each arm.
    """

    def __init__(
        self,
        model: MarkerModel,
        thresholds: Sequence[float],
        group_count: int,
        evaluators: Sequence[HorizonEvaluator],
    ) -> None:
        trial = model.trial
        marker, outcome, row_count = trial.marker, trial.cohort.outcome, trial.is_treated.size
        self.thresholds, self.horizons = thresholds, trial.spec.validation.horizons
        self.arms = [
            ArmOutcomes(
                evaluator.time_grid,
                evaluator.time_index,
                trial.is_treated,
                evaluator.censoring,
                evaluator.sampling.entry if evaluator.sampling else None,
            )
            for evaluator in evaluators
        ]
        self.grid = (
            marker.levels if marker.levels is not None else _compute_grid(marker.numeric_values)
        )
        self.group_memberships = _assign_groups(marker, self.arms[0], group_count)
        self._group_weights = [self._compute_group_weights(arms) for arms in self.arms]
        _, first_indices, self._value_index = np.unique(marker.numeric_values, True, True)
        self._point_count = 2 + len(self.grid)
        synthetic = model.create_points(
            _concatenate_values(marker.values[first_indices], marker.contrast_values, self.grid)
        )
        arrays = {
            name: _concatenate_values(model.inputs[name], synthetic[name]) for name in synthetic
        }
        self._synthetic_rows = np.arange(row_count, row_count + synthetic.size)
        rows = np.pad(np.arange(row_count), (0, synthetic.size))
        padded_outcome = outcome.take(rows)
        self._procedure = NamedProcedure.from_terms(
            MODEL_NAME, model.terms, ModelInputs(arrays, rows.size), padded_outcome, trial.spec
        )

    def _compute_group_weights(self, arms: ArmOutcomes) -> FloatArray:
        """Return each patient's weight in each group's mean. A group has a column."""
        counts = arms.compute_population_counts(np.ones(arms.is_treated.size))
        weights = np.array([*self.group_memberships.values()]) * np.maximum(counts, _MIN_COUNT)
        normalized: FloatArray = weights.T / weights.sum(axis=1)
        return normalized

    def predict_risks(self, counts: FloatArray) -> list[ArmRisks]:
        """Fit with weights `counts`, and predict at each horizon. Raises NotEstimableError."""
        model = self._procedure.fit(np.pad(counts, (0, self._synthetic_rows.size)), 0)
        predictions = (
            model.predict(self._synthetic_rows, horizon).reshape(2, -1) for horizon in self.horizons
        )
        return [*map(self._gather_risks, predictions, self._group_weights, strict=True)]

    def _gather_risks(self, synthetic_risks: FloatArray, group_weights: FloatArray) -> ArmRisks:
        by_patient = synthetic_risks.take(self._value_index, 1)
        return ArmRisks(
            by_patient,
            np.hstack([synthetic_risks[:, -self._point_count :], by_patient @ group_weights]),
        )

    @property
    def record_shapes(self) -> list[tuple[int, ...]]:
        return [
            (2 * (self._point_count + len(self.group_memberships)),),
            (2, len(self.thresholds), 2),
        ] * len(self.horizons)

    def compute_records(self, counts: FloatArray) -> list[ReplicateValue]:
        """Return each horizon's curves, and then its gains on the resample and on the trial."""
        try:
            risks_by_horizon = self.predict_risks(counts)
        except NotEstimableError as error:
            return [str(error)] * len(self.record_shapes)
        records: list[ReplicateValue] = []
        for arms, risks in zip(self.arms, risks_by_horizon, strict=True):
            gains = [
                [
                    arms.compute_gains(weights, risks.benefit, threshold)
                    for threshold in self.thresholds
                ]
                for weights in (counts, np.ones(counts.size))
            ]
            records += risks.curves.ravel(), np.array(gains)
        return records


def is_recommended(benefit: FloatArray, threshold: float) -> BoolArray:
    """Return whether each patient's `benefit` is positive and reaches `threshold`."""
    return (benefit >= threshold) & (benefit > 0)


def _assign_groups(marker: Marker, arms: ArmOutcomes, group_count: int) -> dict[str, FloatArray]:
    """Group by the marker, since groups of predicted benefit would depend on the outcomes."""
    if marker.levels is None:
        ranking = Ranking.from_prediction(Prediction(marker.name, "score", marker.numeric_values))
        sample = RankedSample.from_ranking(ranking, arms.time_grid, arms.time_index)
        groups = (
            grouping.group_by_quantiles(sample, group_count)
            .drop_empty_groups(sample)
            .to_categories(sample)
        )
    else:
        codes = np.unique(marker.numeric_values, return_inverse=True)[1]
        groups = CategoricalArray(codes, tuple(marker.format_values(marker.levels)))
    return {label: (groups.codes == code) * 1.0 for code, label in enumerate(groups.levels)}


def _compute_grid(values: FloatArray) -> FloatArray:
    tail = compute_tail_proportion(values.size, _GRID_TAIL_PROPORTION)
    low, high = map(float, np.quantile(values, [tail, 1 - tail]))
    if low == high:
        low, high = float(values.min()), float(values.max())
    return np.linspace(*round_range_inwards(low, high), _GRID_POINT_COUNT)


def _concatenate_values(*arrays: InputValues) -> InputValues:
    if isinstance(first := arrays[0], CategoricalArray):
        codes = [array.codes for array in arrays if isinstance(array, CategoricalArray)]
        return CategoricalArray(np.concatenate(codes), first.levels)
    return np.concatenate([np.asarray(array) for array in arrays])
