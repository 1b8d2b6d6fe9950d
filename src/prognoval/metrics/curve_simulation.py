"""Simulates calibration curves from the sampling distribution of a fitted curve."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from prognoval.core.arrays import FloatArray
from prognoval.metrics.calibration_splines import (
    CalibrationCurve,
)
from prognoval.samples.ranked_sample import RankedSample

type Float32Array = NDArray[np.float32]
GRID_LEVELS = (np.arange(125) + 0.5) / 125
"""The quantile levels of risk at which curves are simulated. They include 0.5 and 0.9."""
DRAW_COUNT = 1000


@lru_cache(maxsize=16)
def draw_standard_normals(size: int, seed: int) -> FloatArray:
    """Return normal draws with a sample mean of exactly 0 and an identity covariance."""
    half = np.random.default_rng(seed).standard_normal((DRAW_COUNT // 2, size))
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    return np.vstack([half, -half])


def draw_coefficient_errors(curve: CalibrationCurve, seed: int) -> FloatArray:
    """Return draws of the sampling error of the coefficients of `curve`, one in each row."""
    # The covariance is standardized first, since the terms' scales differ too much.
    scale = np.sqrt(np.maximum(curve.covariance.diagonal(), np.finfo(float).tiny))
    eigenvalues, eigenvectors = np.linalg.eigh(curve.covariance / scale / scale[:, None])
    root = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))) @ eigenvectors.T
    errors: FloatArray = draw_standard_normals(scale.size + 1, seed)[:, 1:] @ root * scale
    return errors


@dataclass(frozen=True, eq=False)
class CurveSimulation:
    """Simulated calibration curves on a grid of risks, in single precision for speed."""

    coefficient_errors: FloatArray
    """Has a row for each simulated curve."""
    deviation: Float32Array
    """The fitted curve minus the predicted risk."""
    noise: Float32Array
    """The change in the curve that each row of `coefficient_errors` causes."""

    @classmethod
    def from_curve(
        cls,
        sample: RankedSample,
        curve: CalibrationCurve,
        errors: FloatArray,
        *,
        has_extremes: bool,
    ) -> CurveSimulation:
        risk = sample.compute_quantiles([0, *GRID_LEVELS, 1] if has_extremes else GRID_LEVELS)
        design = curve.compute_design(risk)
        linear_predictor = curve.coefficients @ design
        shifts = errors @ design
        # A secant is used, since a tangent is flat where few events put the curve near 0.
        half_width = np.maximum(2 * shifts.std(axis=0), 1e-4)
        secant_rise = curve.inverse_link(linear_predictor + half_width) - curve.inverse_link(
            linear_predictor - half_width
        )
        deviation, noise = (
            curve.inverse_link(linear_predictor) - sample.ranking.unround(risk),
            shifts * (secant_rise / (2 * half_width)),
        )
        return cls(errors, deviation.astype(np.float32), noise.astype(np.float32))
