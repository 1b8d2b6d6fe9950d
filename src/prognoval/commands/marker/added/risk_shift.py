"""How far the marker moves the risks of the patients whom it affects most.

AUC and net benefit average over all patients, so a rare marker with a large effect hardly changes
them.
"""

import math
from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.stats.chi_square import ChiSquareTest

LARGE_RATIO = 2.5
"""The smallest change in a patient's odds or hazard that is called large.

A normal marker reaches it in `MIN_PROPORTION` of patients at a ratio of 1.3 per SD, which is about
where it adds 0.01 to the AUC.
"""
MIN_PROPORTION = 0.001
MIN_PATIENT_COUNT = 5


@dataclass(frozen=True, eq=False)
class RiskShift:
    """The geometric mean ratio of odds or hazards, in either direction, in `rows`."""

    rows: Int64Array
    ratio: float
    lower: float
    upper: float


def compute_risk_shift(index_change: FloatArray, test: ChiSquareTest, z: float) -> RiskShift:
    """Return the shift in the patients with the largest absolute `index_change`.

    `index_change` is the linear predictor with the marker less that without. The limits are
    test-based: the log ratio has the relative standard error that `test` implies.
    """
    distance = np.abs(index_change - np.median(index_change))
    min_count = max(MIN_PATIENT_COUNT, math.ceil(MIN_PROPORTION * distance.size))
    row_count = max(min_count, int(np.count_nonzero(distance >= math.log(LARGE_RATIO))))
    rows = np.argsort(-distance, kind="stable")[:row_count]
    margin = z / math.sqrt(max(test.statistic - test.df + 1, 1e-12))
    log_ratios = distance[rows].mean() * np.array([1, max(1 - margin, 0), 1 + margin])
    ratio, lower, upper = np.exp(np.minimum(log_ratios, 700)).tolist()
    return RiskShift(rows, ratio, lower, upper)
