"""The distribution of a model's predictions: by outcome, and as a predictiveness curve."""

from dataclasses import dataclass

import numpy as np

from prognoval.analysis.evaluation.calibration_diagram import HISTOGRAM_BIN_COUNT, to_open_bins
from prognoval.core.arrays import FloatArray
from prognoval.core.round_numbers import choose_round_edges
from prognoval.metrics import curves
from prognoval.metrics.binning import MIN_BIN_COUNT, compute_trimmed_range
from prognoval.samples.ranked_sample import RankedSample


@dataclass(frozen=True, eq=False)
class OutcomeHistograms:
    """The censoring-weighted counts of cases and of controls, in bins on the user's scale."""

    edges: FloatArray
    """For class predictions, each bin is centred on the class's index from 0."""
    case_counts: FloatArray
    control_counts: FloatArray


@dataclass(frozen=True, eq=False)
class PredictivenessCurve:
    """The mean predicted risk at each quantile of the predictions."""

    quantiles: FloatArray
    mean_risks: FloatArray
    observed_risk: float


def compute_outcome_histograms(sample: RankedSample) -> OutcomeHistograms:
    """Return the histograms of the predictions of `sample`, which needs a binary endpoint."""
    prediction = sample.ranking.prediction
    if prediction.kind == "class":
        edges = np.arange(0.5, len(prediction.classes) + 1, dtype=np.float64)
        cases, controls = curves.sum_weights_by_bin(sample, to_open_bins(edges))
    else:
        edges = _choose_bin_edges(sample)
        cases, controls = curves.compute_outcome_histograms(sample, to_open_bins(edges))
    if prediction.is_negated:
        edges, cases, controls = -edges[::-1], cases[::-1], controls[::-1]
    return OutcomeHistograms(edges - (prediction.kind == "class"), cases, controls)


def _choose_bin_edges(sample: RankedSample) -> FloatArray:
    """Return round edges on the ranked scale."""
    low, high = compute_trimmed_range(sample, 0.001)
    bin_count = int(np.clip(sample.patient_count**0.5, 8, HISTOGRAM_BIN_COUNT))
    edges = choose_round_edges(low, high, bin_count)
    # A score on the last edge is common, as with integer points, and needs its own bar.
    if sample.ranking.prediction.kind != "risk" and edges[-1] <= high:
        return np.append(edges, 2 * edges[-1] - edges[-2])
    return edges


def compute_predictiveness_curve(sample: RankedSample) -> PredictivenessCurve:
    """Return the mean risk in equal-sized slices, since a quantile is one patient's own risk."""
    point_count = int(np.clip(sample.unweighted.patient_count // MIN_BIN_COUNT, 1, 100))
    edges, counts = np.linspace(0, sample.patient_count, point_count + 1), sample.cumulative_counts
    totals = np.cumsum(sample.counts * sample.ranking.values)
    means = np.diff(np.interp(edges, np.append(0, counts), np.append(0, totals))) / edges[1]
    quantiles = (np.arange(point_count) + 0.5) / point_count
    return PredictivenessCurve(quantiles, means, sample.event_table.risk)
