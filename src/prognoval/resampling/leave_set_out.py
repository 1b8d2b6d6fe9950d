"""Leave-pair-out cross-validation, extended to a set of one patient from each class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.outcome import ClassOutcome
from prognoval.metrics.evaluator import MetricValues
from prognoval.metrics.registry import CONCORDANCE_METRICS
from prognoval.resampling.accumulators import MetricReplicates
from prognoval.resampling.evaluator import HorizonEvaluator
from prognoval.resampling.fitting import ResampleFitter
from prognoval.resampling.job import ResamplingJob
from prognoval.resampling.parallel import map_replicates


@dataclass(frozen=True, eq=False)
class _SetTask:
    fitter: ResampleFitter
    row_units: Int64Array
    sets: Int64Array
    """A row for each set, with a patient of each class."""
    class_totals: FloatArray
    leave_one_out_predictions: Sequence[FloatArray]

    def __call__(self, set_index: int) -> list[MetricValues]:
        rows = self.sets[set_index]
        counts = np.where(np.isin(self.row_units, self.row_units[rows]), 0.0, 1.0)
        record, predictions = self.fitter(counts.size + set_index, counts)
        if isinstance(record, str):
            return [dict.fromkeys(evaluator.keys, record) for evaluator in self.fitter.evaluators]
        return [
            self._compute_differences(evaluator, rows, values, pooled)
            for (evaluator, values), pooled in zip(
                predictions, self.leave_one_out_predictions, strict=True
            )
        ]

    def _compute_differences(
        self, evaluator: HorizonEvaluator, rows: Int64Array, values: FloatArray, pooled: FloatArray
    ) -> MetricValues:
        """Each patient of the set stands for their whole class, so the mean is the cohort's."""
        if np.isnan(pooled[rows]).any():
            return dict.fromkeys(evaluator.keys, "no model could be built without one of them")
        left_out, reference = (
            evaluator.compute_values(
                evaluator.build_sample(each[rows], rows).resample(self.class_totals)
            )
            for each in (values, pooled)
        )
        return {key: float(left_out[key]) - float(reference[key]) for key in evaluator.keys}


def compute_set_corrections(
    job: ResamplingJob,
    outcome: ClassOutcome,
    leave_one_out_predictions: Sequence[FloatArray],
    set_count: int,
) -> list[MetricReplicates]:
    """Return, by evaluator and set, the leave-set-out minus the pooled leave-one-out rank metrics.

    Patients are drawn in proportion to any sampling weights.
    """
    sampling, rng = job.evaluators[0].sampling, np.random.default_rng(job.settings.seed)
    order = np.argsort(job.units.row_ranks)
    weights = np.ones(order.size) if not sampling or sampling.weights is None else sampling.weights
    class_rows = [order[outcome.codes[order] == code] for code in range(outcome.class_count)]
    totals = np.array([weights[rows].sum() for rows in class_rows])
    sets = np.transpose(
        [rng.choice(rows, set_count, p=weights[rows] / weights[rows].sum()) for rows in class_rows]
    )
    evaluators = [
        replace(evaluator.select_metrics(CONCORDANCE_METRICS), sampling=None)
        for evaluator in job.evaluators
    ]
    fitter = replace(job.build_fitter(), evaluators=evaluators)
    task = _SetTask(fitter, job.units.row_units, sets, totals, leave_one_out_predictions)
    corrections = [MetricReplicates(evaluator.keys, set_count) for evaluator in evaluators]
    for index, results in enumerate(map_replicates(task, set_count, job.parallel, job.progress)):
        for replicates, values in zip(corrections, results, strict=True):
            replicates.add_values(index, values)
    return corrections
