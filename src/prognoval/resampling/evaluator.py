"""The metrics to compute for every model at one horizon, in a form that can be sent to a worker."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prognoval.core.arrays import FloatArray, Int32Array, Int64Array
from prognoval.core.cohort import Prediction
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import ClassOutcome, ContinuousOutcome
from prognoval.metrics.curves import compute_decision_curve
from prognoval.metrics.evaluator import MetricEvaluator, MetricKey, MetricValues
from prognoval.metrics.smoothers import fit_calibration_curve
from prognoval.resampling.class_projections import ClassProjection, PairProjection
from prognoval.resampling.risk_groups import RiskGroupRule
from prognoval.samples.joint_sample import build_joint_sample
from prognoval.samples.ranked_sample import MetricParameters, RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.sampling import SamplingDesign
from prognoval.samples.stratified import StratifiedCensoring
from prognoval.samples.time_grid import EventTimeGrid
from prognoval.stats.intervals import Interval, IntervalSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class HorizonEvaluator:
    """Computes a fixed set of metrics and curves for any predictions of one cohort."""

    time_grid: EventTimeGrid
    time_index: Int32Array
    sampling: SamplingDesign | None = None
    censoring: StratifiedCensoring | None = None
    final_prediction: Prediction
    """The predictions of the model that was fitted to all the rows."""
    parameters: MetricParameters
    metric_names: tuple[str, ...]
    group_rule: RiskGroupRule | None
    calibration_risks: FloatArray
    """The risks at which the calibration curve is evaluated. It is empty for no curve."""
    decision_thresholds: FloatArray
    """The thresholds at which the decision curve is evaluated. It is empty for no curve."""
    panel_rows: Int64Array
    """The rows whose predictions are retained from each resample, to estimate stability."""
    projection: ClassProjection | None = None
    """Set if the model gives class risks, of which this evaluates one class, split or pair."""
    joint_outcome: ClassOutcome | ContinuousOutcome | None = None
    """Set if this evaluates a multinomial, ordinal or continuous outcome as a whole."""

    def project_predictions(self, values: FloatArray) -> FloatArray:
        """Return the part of a model's predictions `values` that this evaluates."""
        return self.projection.compute_risks(values) if self.projection else values

    def restrict_sample(self, sample: RankedSample) -> RankedSample:
        """Return `sample` with only the rows that count, which is all but for a pair of classes."""
        if isinstance(self.projection, PairProjection):
            return self.projection.restrict_sample(sample)
        return sample

    @cached_property
    def keys(self) -> list[MetricKey]:
        return MetricEvaluator(self.metric_names).list_keys(self.parameters.thresholds)

    def select_metrics(self, names: tuple[str, ...]) -> HorizonEvaluator:
        """Return an evaluator of only the metrics in `names`."""
        return replace(
            self, metric_names=tuple(name for name in self.metric_names if name in names)
        )

    def drop_metrics(self, names: tuple[str, ...]) -> HorizonEvaluator:
        """Return an evaluator without the metrics in `names`."""
        return replace(
            self, metric_names=tuple(name for name in self.metric_names if name not in names)
        )

    def build_sample(self, values: FloatArray, rows: Int64Array | None = None) -> RankedSample:
        """Return the ranked sample of `rows`, or of every row, whose predictions are `values`."""
        prediction = replace(self.final_prediction, values=values)
        if outcome := self.joint_outcome:
            sample = build_joint_sample(outcome if rows is None else outcome.take(rows), prediction)
            return self._add_sampling(sample, rows)
        return self.build_ranked_sample(Ranking.from_prediction(prediction), rows)

    def build_ranked_sample(self, ranking: Ranking, rows: Int64Array | None) -> RankedSample:
        """Return the sample of `rows`, or of every row, in the order of `ranking`."""
        time_index = self.time_index if rows is None else self.time_index[rows]
        sample = replace(
            RankedSample.from_ranking(ranking, self.time_grid, time_index),
            parameters=self.parameters,
        )
        if censoring := self.censoring:
            sample = sample.with_censoring(censoring if rows is None else censoring.take(rows))
        return self._add_sampling(sample, rows)

    def _add_sampling(self, sample: RankedSample, rows: Int64Array | None) -> RankedSample:
        if (sampling := self.sampling) is None:
            return sample
        if rows is not None:
            sampling = sampling.take(rows)
        return sample.with_sampling(sampling)

    def compute_values(self, sample: RankedSample) -> MetricValues:
        """Return each metric's point estimate in `sample`, or the reason why it has none."""
        return MetricEvaluator(self.metric_names).compute_values(self.restrict_sample(sample))

    def compute_intervals(
        self, sample: RankedSample, settings: IntervalSettings
    ) -> dict[MetricKey, Interval]:
        """Return each estimable metric's analytic interval, taking the predictions as fixed."""
        return MetricEvaluator(self.metric_names).compute_intervals(
            self.restrict_sample(sample), settings
        )

    def compute_calibration_curve(self, sample: RankedSample) -> FloatArray:
        """Return the calibration curve at `calibration_risks`, or NaN if it is not estimable."""
        if self.calibration_risks.size:
            with suppress(NotEstimableError):
                curve = fit_calibration_curve(sample)
                return curve.inverse_link(
                    curve.coefficients @ curve.compute_design(self.calibration_risks)
                )
        return np.full(self.calibration_risks.size, np.nan)

    def compute_net_benefit(self, sample: RankedSample) -> FloatArray:
        """Return the net benefit at `decision_thresholds`."""
        return (
            compute_decision_curve(sample, self.decision_thresholds)
            if self.decision_thresholds.size
            else self.decision_thresholds
        )


def with_group_edges(sample: RankedSample, starts: Int64Array) -> RankedSample:
    """Return `sample` with risk groups, of which all but the first begin at the rows `starts`."""
    edges = (0, *starts.tolist(), sample.counts.size)
    return replace(sample, parameters=replace(sample.parameters, group_edges=edges))
