"""ICI, E50, E90, Emax and ECI: summaries of the distance from the risks to the calibration curve.

Sampling error in the curve always adds distance, so a percentile interval never reaches 0. The
lower limit inverts a test instead: the fitted deviations are soft-thresholded, the curve's sampling
error is added, and a true distance is accepted while the estimate is not unusually large for it.
Noise adds most where the true deviation is 0, so scaling the deviations would give too high a limit
if only one tail is miscalibrated. The upper limit is the percentile limit, because scaling up a
noisy shape gives one that is too low.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, cast, override

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.metrics.calibration_splines import (
    CalibrationCurve,
    fit_cox_curve,
)
from prognoval.metrics.curve_simulation import (
    GRID_LEVELS,
    CurveSimulation,
    Float32Array,
    draw_coefficient_errors,
    draw_standard_normals,
)
from prognoval.metrics.definition import BootstrapRule, Metric, MetricFamily, MetricRequirement
from prognoval.metrics.smoothers import fit_calibration_curve
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.quantiles import compute_quantiles
from prognoval.samples.ranked_sample import RankedSample, cache_per_sample
from prognoval.stats.intervals import (
    POSITIVE_BOUNDS,
    UNIT_BOUNDS,
    Bounds,
    Interval,
    IntervalSettings,
    is_zero_se,
    widen_for_zero_count,
)

_SHRINKAGE_SDS = np.array([3.5, 2.25, 1.5, 0.75, 0], np.float32)
"""Each gives a candidate true curve: the fitted deviations, shrunk by this many standard errors."""


@dataclass(frozen=True, eq=False)
class _AbsoluteDeviations:
    """Each row's absolute distance from the calibration curve."""

    values: FloatArray
    counts: FloatArray

    @cached_property
    def _sorted(self) -> tuple[FloatArray, FloatArray]:
        # The deviations form a few monotone runs, which a stable sort exploits.
        order = np.argsort(self.values, kind="stable")
        return self.values.take(order), np.cumsum(self.counts.take(order))

    def compute_quantile(self, quantile_level: float) -> float:
        return float(compute_quantiles(*self._sorted, min(max(quantile_level, 0), 1)))


@dataclass(frozen=True, eq=False)
class _DistanceEstimator:
    """Estimates the mean of the absolute deviations, or their quantile at `quantile_level`."""

    fit_curve: Callable[[RankedSample], CalibrationCurve]
    compute_deviations: Callable[[RankedSample], _AbsoluteDeviations]
    quantile_level: float | None = None

    bounds: ClassVar[Bounds] = UNIT_BOUNDS
    has_extremes: ClassVar[bool] = False
    """Whether curves are simulated at the lowest and the highest risk too."""

    def estimate(self, sample: RankedSample) -> LinearizedEstimate:
        fixed_curve_estimate = self._estimate_with_fixed_curve(sample)

        def compute_curve_influence() -> FloatArray:
            simulation = self._simulate_curves(sample, 0)
            gradient = np.linalg.lstsq(
                simulation.coefficient_errors,
                self._summarize_deviations(simulation.deviation + simulation.noise),
            )[0]
            return self.fit_curve(sample).compute_influence(gradient)

        return fixed_curve_estimate + LinearizedEstimate.from_influence(
            0.0, sample, compute_curve_influence
        )

    def compute_analytic_interval(
        self, sample: RankedSample, estimate: LinearizedEstimate, settings: IntervalSettings
    ) -> Interval:
        simulation = self._simulate_curves(sample, settings.seed)
        return self._invert_test(sample, estimate.value, simulation, settings, "simulated curves")

    def get_coefficients(self, sample: RankedSample) -> FloatArray:
        return self.fit_curve(sample).coefficients

    def compute_bootstrap_interval(
        self,
        sample: RankedSample,
        estimate: LinearizedEstimate,
        draws: FloatArray,
        settings: IntervalSettings,
    ) -> Interval:
        simulation = CurveSimulation.from_curve(
            sample,
            self.fit_curve(sample),
            draws - self.get_coefficients(sample),
            has_extremes=self.has_extremes,
        )
        return self._invert_test(sample, estimate.value, simulation, settings, "bootstrap curves")

    def _simulate_curves(self, sample: RankedSample, seed: int) -> CurveSimulation:
        """Return the simulation, which is cached so that every summary of one curve shares it."""
        if (key := (self.fit_curve, seed, self.has_extremes)) not in sample.cache:
            curve = self.fit_curve(sample)
            sample.cache[key] = CurveSimulation.from_curve(
                sample, curve, draw_coefficient_errors(curve, seed), has_extremes=self.has_extremes
            )
        return cast(CurveSimulation, sample.cache[key])

    def _estimate_with_fixed_curve(self, sample: RankedSample) -> LinearizedEstimate:
        """Return the distance, with the sampling error that remains if the curve is known."""
        deviations, quantile_level = self.compute_deviations(sample), self.quantile_level
        if quantile_level is None:
            return sample.estimate_mean(deviations.values)
        value = deviations.compute_quantile(quantile_level)

        def compute_influence() -> FloatArray:
            bandwidth = 2 * np.sqrt(
                quantile_level * (1 - quantile_level) / sample.effective_sample_size
            )
            sparsity = (
                deviations.compute_quantile(quantile_level + bandwidth)
                - deviations.compute_quantile(quantile_level - bandwidth)
            ) / (2 * bandwidth)
            row_influence: FloatArray = (quantile_level - (deviations.values <= value)) * (
                sparsity / sample.patient_count
            )
            return row_influence

        return LinearizedEstimate.from_influence(value, sample, compute_influence)

    def _summarize_deviations(self, deviations: Float32Array) -> FloatArray:
        distances = np.abs(deviations)
        if self.quantile_level is None:
            return np.asarray(distances.mean(axis=-1), np.float64)
        distances.sort(axis=-1)
        return np.asarray(distances[..., int(self.quantile_level * GRID_LEVELS.size)], np.float64)

    def _invert_test(
        self,
        sample: RankedSample,
        value: float,
        simulation: CurveSimulation,
        settings: IntervalSettings,
        source: str,
    ) -> Interval:
        deviation, noise = simulation.deviation, simulation.noise
        grid_distance = float(self._summarize_deviations(deviation))
        direction = deviation / grid_distance if grid_distance > 1e-9 else np.ones_like(deviation)
        patient_noise = self._estimate_with_fixed_curve(sample).compute_se() / max(value, 1e-9)
        patient_draws = draw_standard_normals(
            simulation.coefficient_errors.shape[1] + 1, settings.seed
        )[:, 0]
        patient_factor = 1 + patient_noise * np.resize(patient_draws, len(noise))
        patient_factor = patient_factor.astype(np.float32)
        shape = direction * np.float32(value)
        shrunk = np.abs(shape) - np.outer(_SHRINKAGE_SDS, noise.std(axis=0))
        shapes = np.copysign(np.maximum(shrunk, 0), shape)
        shapes = np.vstack([np.zeros_like(shape), shapes])
        true_distances = self._summarize_deviations(shapes)
        estimates = [
            self._summarize_deviations(np.outer(patient_factor, deviations) + noise)
            for deviations in shapes
        ]
        se = float(estimates[-1].std())
        percentile_lower, upper = np.quantile(estimates[-1], settings.tail_probabilities).tolist()
        median_unbiased, inverted_lower = (
            float(np.interp(value, np.maximum.accumulate(estimate_quantiles), true_distances))
            for estimate_quantiles in np.quantile(
                estimates, (0.5, settings.tail_probabilities[1]), axis=1
            )
        )
        method = f"{source}, test inversion"
        interval = Interval(
            value,
            se,
            min(inverted_lower, percentile_lower),
            upper,
            method,
            bias=value - median_unbiased,
            is_distance=True,
        )
        interval = interval.clip_to(UNIT_BOUNDS)
        if is_zero_se(interval.upper - interval.lower):
            return widen_for_zero_count(interval, sample.effective_sample_size, 1, settings)
        return interval


class _MaximumEstimator(_DistanceEstimator):
    """Estimates the largest absolute deviation, over the cohort's own range of risks."""

    has_extremes = True

    @override
    def _estimate_with_fixed_curve(self, sample: RankedSample) -> LinearizedEstimate:
        value = float(self.compute_deviations(sample).values[sample.counts > 0].max())
        return LinearizedEstimate.from_influence(
            value, sample, lambda: np.zeros(sample.counts.size)
        )

    @override
    def _summarize_deviations(self, deviations: Float32Array) -> FloatArray:
        return np.asarray(np.abs(deviations).max(axis=-1), np.float64)


class _SquaredErrorEstimator(_DistanceEstimator):
    """Estimates the ECI. Its test is inverted on the scale of the root mean squared deviation."""

    bounds = POSITIVE_BOUNDS

    @override
    def estimate(self, sample: RankedSample) -> LinearizedEstimate:
        root = super().estimate(sample)
        return root * root / _estimate_null_squared_error(sample)

    @override
    def _estimate_with_fixed_curve(self, sample: RankedSample) -> LinearizedEstimate:
        mean_square = sample.estimate_mean(self.compute_deviations(sample).values ** 2)
        root = math.sqrt(mean_square.value)
        return mean_square.apply_delta_method(root, 0.5 / root if root else 0.0)

    @override
    def _summarize_deviations(self, deviations: Float32Array) -> FloatArray:
        return np.sqrt(np.square(deviations).mean(axis=-1), dtype=np.float64)

    @override
    def _invert_test(
        self,
        sample: RankedSample,
        value: float,
        simulation: CurveSimulation,
        settings: IntervalSettings,
        source: str,
    ) -> Interval:
        scale = _estimate_null_squared_error(sample).value
        root = super()._invert_test(sample, math.sqrt(value * scale), simulation, settings, source)
        return replace(
            root,
            estimate=value,
            se=math.hypot(2 * root.estimate, math.sqrt(2) * root.se) * root.se / scale,
            lower=max(root.lower, 0) ** 2 / scale,
            upper=root.upper**2 / scale,
            bias=value - (root.estimate - root.bias) ** 2 / scale,
        )


def _estimate_null_squared_error(sample: RankedSample) -> LinearizedEstimate:
    """Return the mean squared distance between the predicted risks and the observed risk."""
    risks, observed = sample.ranking.unrounded, sample.estimate_observed_risk()
    mean_square = sample.estimate_mean((risks - observed.value) ** 2)
    if is_zero_se(mean_square.value):
        raise NotEstimableError("every predicted risk equals the observed risk")
    mean_error = observed.value - sample.estimate_mean(risks).value
    return mean_square + observed.apply_delta_method(0.0, 2 * mean_error)


def _make_deviation_function(
    fit_curve: Callable[[RankedSample], CalibrationCurve],
) -> Callable[[RankedSample], _AbsoluteDeviations]:
    @cache_per_sample
    def compute_deviations(sample: RankedSample) -> _AbsoluteDeviations:
        return _AbsoluteDeviations(
            np.abs(fit_curve(sample).compute_fitted() - sample.ranking.unrounded), sample.counts
        )

    return compute_deviations


def _define_metric(
    estimator: _DistanceEstimator,
    *,
    name: str,
    label: str,
    long_name: str,
    interpretation: str,
    requirements: tuple[MetricRequirement, ...] = (),
    is_default: bool = True,
) -> Metric[RankedSample]:
    is_quantile = estimator.quantile_level is not None or estimator.has_extremes
    return Metric(
        name=name,
        label=label,
        long_name=long_name,
        interpretation=interpretation,
        section="calibration",
        family=MetricFamily.CALIBRATION_DISTANCE,
        estimate=estimator.estimate,
        compute_interval=estimator.compute_analytic_interval,
        bootstrap_rule=BootstrapRule(
            estimator.get_coefficients, estimator.compute_bootstrap_interval, is_quantile
        ),
        bounds=estimator.bounds,
        unpoolable_reason=(
            "noise alone makes an absolute calibration error positive, and more so in a small "
            "sample, so an average would overstate it"
        ),
        requirements=(MetricRequirement.PROBABILITY, *requirements),
        uses_censoring_weights=estimator.fit_curve is fit_calibration_curve,
        is_default=is_default,
        is_headline=name == "ici",
    )


_CURVE_FUNCTIONS = (fit_calibration_curve, _make_deviation_function(fit_calibration_curve))
METRICS = (
    _define_metric(
        _DistanceEstimator(*_CURVE_FUNCTIONS),
        name="ici",
        label="Mean calibration error (ICI)",
        long_name="the integrated calibration index (ICI)",
        interpretation=(
            "The mean gap between a patient's risk and the calibration curve. 0 is ideal."
        ),
    ),
    _define_metric(
        _DistanceEstimator(*_CURVE_FUNCTIONS, 0.5),
        name="e50",
        label="Median calibration error (E50)",
        long_name="the median calibration error (E50)",
        interpretation="Half of the patients have a smaller gap than this.",
    ),
    _define_metric(
        _DistanceEstimator(*_CURVE_FUNCTIONS, 0.9),
        name="e90",
        label="90th centile of error (E90)",
        long_name="the 90th centile of the calibration error (E90)",
        interpretation="Nine in ten patients have a smaller gap than this.",
    ),
    _define_metric(
        _MaximumEstimator(*_CURVE_FUNCTIONS),
        name="emax",
        label="Largest calibration error (Emax)",
        long_name="the largest error (Emax)",
        interpretation="No patient has a larger gap than this. It rests on the most extreme risks.",
        is_default=False,
    ),
    _define_metric(
        _SquaredErrorEstimator(*_CURVE_FUNCTIONS),
        name="eci",
        label="Estimated calibration index (ECI)",
        long_name="the estimated calibration index (ECI)",
        interpretation="The mean squared gap, over that of a flat calibration curve. 0 is ideal.",
        is_default=False,
    ),
    _define_metric(
        _DistanceEstimator(fit_cox_curve, _make_deviation_function(fit_cox_curve)),
        name="cox_ici",
        label="ICI from a Cox curve",
        long_name="the ICI from a Cox curve",
        interpretation="The ICI, with a curve that assumes proportional hazards. 0 is ideal.",
        requirements=(MetricRequirement.FOLLOW_UP, MetricRequirement.SINGLE_CAUSE),
        is_default=False,
    ),
)
