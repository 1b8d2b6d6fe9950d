"""Leave-pair-out cross-validation of rank metrics.

Leaving out one patient shifts the model against that patient, so two patients are ranked without
bias only by a model that excluded both (Airola et al. 2011).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.kernels.follow_up import COMPETING
from prognoval.metrics.registry import CONCORDANCE_METRICS
from prognoval.resampling.accumulators import MetricReplicates
from prognoval.resampling.fitting import ResampleFitter
from prognoval.resampling.job import ApparentPerformance, ResamplingJob
from prognoval.resampling.parallel import map_replicates

_OVERSAMPLING_FACTOR = 50


@dataclass(frozen=True, eq=False)
class _PairTask:
    fitter: ResampleFitter
    row_units: Int64Array
    pairs: Int64Array

    def __call__(self, pair_index: int) -> list[float] | str:
        counts = np.where(np.isin(self.row_units, self.row_units[self.pairs[pair_index]]), 0.0, 1.0)
        record, predictions = self.fitter(counts.size + pair_index, counts)
        if isinstance(record, str):
            return record
        return [
            float(_score_concordance(values, self.pairs[pair_index])) for _, values in predictions
        ]


def _score_concordance(values: FloatArray, pairs: Int64Array) -> FloatArray:
    concordance: FloatArray = (np.sign(values[pairs[..., 0]] - values[pairs[..., 1]]) + 1) / 2
    return concordance


def compute_pair_weights(name: str, apparent: ApparentPerformance, pairs: Int64Array) -> FloatArray:
    """Return the weight in metric `name` of each of `pairs`, whose first row is the case."""
    time_grid = apparent.evaluator.time_grid
    case, partner = apparent.evaluator.time_index[pairs.T]
    unweighted = np.ones(time_grid.status.size)
    sample = apparent.sample.risk_set_sample if name == "harrell_c" else apparent.sample
    is_marginal = name != "harrell_c" and not sample.censoring
    ipcw = sample.event_table.inverse_censoring_weights if is_marginal else unweighted
    if name == "auc":
        partner_weights = ipcw[partner] * ~time_grid.is_case[partner]
    else:
        is_competing = time_grid.status[partner] == COMPETING
        partner_weights = np.where(partner > case, ipcw[case], ipcw[partner] * is_competing)
    weights: FloatArray = time_grid.is_case[case] * ipcw[case] * partner_weights
    if sample.censoring:
        weights *= sample.to_cohort_order(sample.weights)[pairs].prod(axis=1)
    elif sample.sampling and sample.sampling.is_weighted:
        weights *= sample.sampling.cohort_weights[0][pairs].prod(axis=1)
    if sample.entries and sample.delayed_entry:
        weights *= sample.delayed_entry.rows.entry_index[pairs[:, 1]] <= case
    return weights


def _sample_pairs(job: ResamplingJob, max_count: int) -> Int64Array:
    """Draw up to `max_count` pairs without replacement, each comparable under some rank metric."""
    evaluator, rows = job.apparent[-1].evaluator, np.argsort(job.units.row_ranks)
    cases = rows[evaluator.time_grid.is_case[evaluator.time_index[rows]]]
    possible_count = cases.size * rows.size
    rng = np.random.default_rng(job.settings.seed)
    indices = rng.choice(
        possible_count, min(possible_count, _OVERSAMPLING_FACTOR * max_count), replace=False
    )
    pairs = np.column_stack([cases[indices // rows.size], rows[indices % rows.size]])
    is_comparable = np.zeros(len(pairs), np.bool_)
    for apparent in job.apparent:
        for name in apparent.evaluator.select_metrics(CONCORDANCE_METRICS).metric_names:
            is_comparable |= compute_pair_weights(name, apparent, pairs) > 0
    return pairs[is_comparable][:max_count]


def compute_pair_corrections(
    job: ResamplingJob, leave_one_out_predictions: Sequence[FloatArray], max_count: int
) -> list[MetricReplicates]:
    """Return, by horizon and pair, the leave-pair-out minus the pooled leave-one-out concordance.

    Their mean corrects the pooled metric, with far less noise than the mean of the pairs has.
    """
    pairs = _sample_pairs(job, max_count)
    task = _PairTask(job.build_fitter(), job.units.row_units, pairs)
    results = list(map_replicates(task, len(pairs), job.parallel, job.progress))
    corrections = []
    for horizon_index, (apparent, predictions) in enumerate(
        zip(job.apparent, leave_one_out_predictions, strict=True)
    ):
        keys = apparent.evaluator.select_metrics(CONCORDANCE_METRICS).keys
        replicates = MetricReplicates(keys, max(len(pairs), 1))
        pooled = _score_concordance(predictions, pairs)
        for key in keys:
            weights = compute_pair_weights(key.name, apparent, pairs)
            if not weights.any():
                replicates.failures[key]["no pair could be compared"] = max(len(pairs), 1)
                continue
            for pair_index, (result, weight) in enumerate(
                zip(results, weights / weights.mean(), strict=True)
            ):
                correction = (
                    result
                    if isinstance(result, str)
                    else weight * (result[horizon_index] - pooled[pair_index])
                )
                replicates.add_values(pair_index, {key: correction})
        corrections.append(replicates)
    return corrections
