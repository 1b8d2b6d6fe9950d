"""The interaction of the marker and the treatment on the relative scale."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from prognoval.analysis.marker.regression import MarkerRegression, TermTests
from prognoval.commands.marker.treatment.marker_models import FlexibleModel, MarkerModel
from prognoval.commands.marker.treatment.trial import MarkerTrial
from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.inputs import ModelInputs
from prognoval.core.option_types import RegressionKind
from prognoval.stats.chi_square import ChiSquareTest
from prognoval.stats.intervals import Interval
from prognoval.terms.tree import Node

TARGET_POWER = 0.8
_LINEARITY_ALPHA = 0.05
_SPLINE_ALPHA_PROPORTION = 0.1
"""The significance level of the prognostic spline's test, relative to that of the other tests."""
_MAX_DETECTABLE_LOG_RATIO = 50


@dataclass(frozen=True)
class InteractionTests:
    """The tests of the marker's interaction with treatment, and of its effect in the controls."""

    as_specified: TermTests
    """The tests of the interaction with the marker's term as the user wrote it."""
    flexible: ChiSquareTest | None
    """The test that assumes no distribution or prognostic shape of the marker."""
    cause_specific: ChiSquareTest | None
    """The deciding test on the cause-specific hazard, if Fine and Gray's scale is the default."""
    prognostic: ChiSquareTest
    prognostic_spline: ChiSquareTest | None
    """The test of a spline in the controls, which detects a U-shaped effect."""

    @property
    def main_scale_p_value(self) -> float:
        return (self.flexible or self.as_specified.weakest).p_value

    @property
    def predictive_p_value(self) -> float:
        """The larger P value of the two scales, since an interaction must hold on both."""
        cause_specific = self.cause_specific.p_value if self.cause_specific else 0
        return max(self.main_scale_p_value, cause_specific)

    def compute_prognostic_p_value(self, alpha: float) -> float:
        """Return the P value of the marker's term if below `alpha`, or else allow for a spline."""
        p_value = self.prognostic.p_value
        if self.prognostic_spline and p_value >= alpha:
            return min(p_value, self.prognostic_spline.p_value / _SPLINE_ALPHA_PROPORTION)
        return p_value


@dataclass(frozen=True)
class InteractionPower:
    """The trial's power, from the standard error alone. It is not the observed effect's power."""

    power: float
    detectable_ratio: float
    required_size: float
    """The number of patients for `TARGET_POWER` at the plausible interaction."""
    is_plausible_ratio_excluded: bool


@dataclass(frozen=True, eq=False)
class InteractionResult:
    """The ratios and tests on the relative scale."""

    regression_kind: RegressionKind
    model: MarkerModel
    """The model behind the ratios, the predicted benefits and the rule."""
    nonlinearity_p_value: float | None
    """The P value of the linearity test, if that rejected the linear model."""
    log_ratios: Mapping[str, Interval | str]
    """By the name of the result row."""
    middle_level_log_ratios: tuple[tuple[str, Interval | str], ...]
    """The label of each level between the first and last, and the treatment's ratio there."""
    tests: InteractionTests
    prognostic_p_value: float
    plausible_ratio: float
    power: InteractionPower | str
    fit_warnings: tuple[str, ...]


def estimate_interaction(trial: MarkerTrial, plausible_ratio: float) -> InteractionResult:
    """Fit and test the interaction, adjusted for the covariates.

    A skewed marker gets the flexible model without a test: in its tail, a misfit that is too
    slight to detect still biases a linear term.
    """
    fits, settings = _InteractionFits(trial), trial.spec.validation.settings
    model, full_fit = MarkerModel(trial), fits.full
    log_ratios = {
        name: full_fit.estimate_log_ratio(weights, settings)
        for name, weights in _compute_contrasts(full_fit, model).items()
    }
    nonlinearity_p_value = None
    if (flexible := fits.flexible_model) and (flexible_fit := fits.fit_flexible_model()):
        test = flexible_fit.compute_likelihood_ratio_test(full_fit)
        if test.df and (test.p_value < _LINEARITY_ALPHA or flexible.is_skewed):
            model = flexible
            nonlinearity_p_value = test.p_value if test.p_value < _LINEARITY_ALPHA else None
            for name, weights in _compute_contrasts(flexible_fit, model).items():
                # A ratio that the user's term cannot estimate stays not estimable.
                if isinstance(log_ratios[name], Interval):
                    log_ratios[name] = flexible_fit.estimate_contrast(weights, settings)
    tests = fits.compute_tests()
    return InteractionResult(
        regression_kind=full_fit.kind,
        model=model,
        nonlinearity_p_value=nonlinearity_p_value,
        log_ratios=log_ratios,
        middle_level_log_ratios=tuple(_estimate_middle_levels(trial, full_fit)),
        tests=tests,
        prognostic_p_value=tests.compute_prognostic_p_value(1 - settings.level),
        plausible_ratio=plausible_ratio,
        power=_compute_power(log_ratios["relative_interaction"], plausible_ratio, trial),
        fit_warnings=tuple(full_fit.model.fit_warnings),
    )


def _compute_contrasts(fit: MarkerRegression, model: MarkerModel) -> dict[str, FloatArray]:
    """Return each log ratio's weights on the coefficients, at the marker's contrast values."""
    points = model.create_points(model.trial.marker.contrast_values)
    design = fit.compute_design_matrix(model.terms, points)
    control_low, control_high, treated_low, treated_high = design.T
    effect_low, effect_high = treated_low - control_low, treated_high - control_high
    return {
        "treatment_ratio_low": effect_low,
        "treatment_ratio_high": effect_high,
        "relative_interaction": effect_high - effect_low,
        "marker_ratio_control": control_high - control_low,
        "marker_ratio_treated": treated_high - treated_low,
    }


def _estimate_middle_levels(
    trial: MarkerTrial, fit: MarkerRegression
) -> Iterator[tuple[str, Interval | str]]:
    for label, level in trial.marker.iter_middle_levels():
        control, treated = fit.compute_design_matrix(trial.terms, trial.create_points(level)).T
        yield label, fit.estimate_log_ratio(treated - control, trial.spec.validation.settings)


def _compute_power(
    log_ratio: Interval | str, plausible_ratio: float, trial: MarkerTrial
) -> InteractionPower | str:
    if isinstance(log_ratio, str):
        return log_ratio
    z, plausible_log = trial.spec.validation.settings.z, math.log(plausible_ratio)
    noncentrality = plausible_log / log_ratio.se
    detectable_log = (z + float(ndtri(TARGET_POWER))) * log_ratio.se
    return InteractionPower(
        power=float(ndtr(noncentrality - z) + ndtr(-noncentrality - z)),
        detectable_ratio=math.exp(min(detectable_log, _MAX_DETECTABLE_LOG_RATIO)),
        required_size=float(np.ceil(trial.is_treated.size * (detectable_log / plausible_log) ** 2)),
        is_plausible_ratio_excluded=max(-log_ratio.lower, log_ratio.upper) < plausible_log,
    )


@dataclass(frozen=True, eq=False)
class _InteractionFits:
    """The regressions of one trial on one scale, each adjusted for the covariates."""

    trial: MarkerTrial

    @cached_property
    def full(self) -> MarkerRegression:
        return self._fit(self.trial.terms, self.trial.inputs)

    @cached_property
    def flexible_model(self) -> FlexibleModel | None:
        """None for a marker with levels, which has no shape."""
        return FlexibleModel(self.trial) if self.trial.marker.levels is None else None

    def fit_flexible_model(self) -> MarkerRegression | None:
        """Return None if the user's term fixes the shape, or the trial cannot support the fit."""
        if (model := self.flexible_model) is None or self.trial.has_fixed_shape:
            return None
        try:
            return self._fit(model.terms, model.inputs)
        except InputError:
            return None

    def compute_tests(self) -> InteractionTests:
        flexible_test = self._compute_flexible_test()
        return InteractionTests(
            as_specified=self._compute_specified_tests(),
            flexible=flexible_test,
            cause_specific=self._compute_cause_specific_test(),
            prognostic=self.full.compute_wald_test(self.trial.marker.term),
            prognostic_spline=self._compute_prognostic_spline_test() if flexible_test else None,
        )

    def _fit(
        self, terms: Sequence[Node], inputs: ModelInputs, counts: FloatArray | None = None
    ) -> MarkerRegression:
        procedure = self.trial.create_procedure([*self.trial.spec.covariates, *terms], inputs)
        return MarkerRegression.fit(procedure, counts)

    def _compute_specified_tests(self) -> TermTests:
        trial = self.trial
        reduced = self._fit([trial.marker.term, trial.arm_term], trial.inputs)
        return self.full.compute_term_tests(trial.interaction_term, reduced)

    def _compute_flexible_test(self) -> ChiSquareTest | None:
        if (model := self.flexible_model) is None:
            return None
        try:
            full = self._fit([*model.main_effects, model.score_interaction], model.inputs)
            reduced = self._fit(model.main_effects, model.inputs)
        except InputError:
            return None
        test = full.compute_term_tests(model.score_interaction, reduced).weakest
        return test if test.df else None

    def _compute_prognostic_spline_test(self) -> ChiSquareTest | None:
        if (model := self.flexible_model) is None:
            return None
        control_counts = (~self.trial.is_treated).astype(np.float64)
        try:
            fit = self._fit([model.spline], model.inputs, control_counts)
        except InputError:
            return None
        return fit.compute_wald_test(model.spline)

    def _compute_cause_specific_test(self) -> ChiSquareTest | None:
        """Test on the cause-specific hazard, unless the user chose the scale.

        Effects that multiply on that scale appear to interact on Fine and Gray's, increasingly so
        in a large trial.
        """
        if self.full.kind != "fine_gray" or self.trial.spec.regression_kind:
            return None
        spec = replace(self.trial.spec, regression_kind="cause_specific")
        fits = _InteractionFits(replace(self.trial, spec=spec))
        try:
            return fits._compute_flexible_test() or fits._compute_specified_tests().weakest
        except InputError:
            return None
