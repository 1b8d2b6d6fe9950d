"""The calibration curve of each centre."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from prognoval.analysis.evaluation.calibration_diagram import RiskAxis
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.metrics.smoothers import fit_calibration_curve
from prognoval.samples.ranked_sample import RankedSample

MIN_CURVE_EVENTS = 20
MAX_CURVE_COUNT = 30
_POINT_COUNT = 40


@dataclass(frozen=True, eq=False)
class CentreCurves:
    """One model's calibration curves, as predicted and observed risks by the centre's label."""

    target: EvaluationTarget
    axis: RiskAxis
    by_centre: dict[str, tuple[FloatArray, FloatArray]]


def fit_centre_curve(sample: RankedSample, axis: RiskAxis) -> tuple[FloatArray, FloatArray] | None:
    """Return the curve of one centre's `sample`, or None if it has too few of either outcome."""
    table = sample.unweighted.event_table
    if min(table.event_count, table.patient_count - table.event_count) >= MIN_CURVE_EVENTS:
        with suppress(NotEstimableError):
            curve, risks = (
                fit_calibration_curve(sample),
                axis.select_curve_risks(sample, _POINT_COUNT),
            )
            observed = curve.inverse_link(curve.coefficients @ curve.compute_design(risks))
            return risks, np.clip(observed, 0, 1)
    return None
