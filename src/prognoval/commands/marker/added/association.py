"""The marker's ratios and tests, adjusted for the established model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from prognoval.analysis.marker.marker import Marker
from prognoval.analysis.marker.regression import MarkerRegression, TermTests
from prognoval.analysis.marker.spec import MarkerSpec
from prognoval.commands.marker.added.nested_models import SPLINE_KNOT_COUNT, NestedModels
from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.inputs import InputValues, ModelInputs
from prognoval.core.option_types import RegressionKind
from prognoval.core.profile import ESTABLISHED_MODEL
from prognoval.stats.chi_square import ChiSquareTest
from prognoval.stats.intervals import Interval, IntervalSettings
from prognoval.terms import tree


@dataclass(frozen=True)
class LogRatio:
    """A log odds ratio or log hazard ratio, or the reason why it is not estimable."""

    contrast: Literal["per_unit", "per_sd", "quartiles", "levels"]
    interval: Interval | str
    sd: float | None = None
    """The SD of the marker's term, for the contrast `per_sd`."""


@dataclass(frozen=True)
class RefittedAssociation:
    """The marker's main ratio and tests once a published model's terms are all refitted."""

    log_ratio: LogRatio
    tests: TermTests


@dataclass(frozen=True, eq=False)
class MarkerAssociation:
    """The association of one form of the marker with the outcome."""

    marker: Marker
    regression_kind: RegressionKind
    log_ratios: tuple[LogRatio, ...]
    middle_level_log_ratios: tuple[tuple[str, Interval | str], ...]
    """The label of each level between the first and last, and its ratio against the first."""
    tests: TermTests
    refitted: RefittedAssociation | None
    has_refit_failed: bool

    @property
    def established_test(self) -> ChiSquareTest:
        return self.tests.preferred

    @property
    def deciding_test(self) -> ChiSquareTest:
        """The test with the larger P value, since the marker must pass both."""
        tests = [self.established_test, *([self.refitted.tests.preferred] if self.refitted else [])]
        return max(tests, key=lambda test: test.p_value)


def estimate_association(
    models: NestedModels, name: str, fits: Mapping[str, MarkerRegression], spec: MarkerSpec
) -> MarkerAssociation:
    """Return the association of the marker in the model `name`, given each model's final fit."""
    marker, fit, settings = models.markers[name], fits[name], spec.validation.settings
    refitted, has_refit_failed = None, False
    if terms := models.published_model and models.published_model.refitted_terms:
        try:
            full, reduced = (models.fit_terms(t, spec) for t in ([*terms, marker.term], terms))
        except InputError:
            has_refit_failed = True
        else:
            log_ratio = next(_estimate_log_ratios(marker, full, settings))
            refitted = RefittedAssociation(log_ratio, full.compute_term_tests(marker.term, reduced))
    return MarkerAssociation(
        marker=marker,
        regression_kind=fit.kind,
        log_ratios=tuple(_estimate_log_ratios(marker, fit, settings)),
        middle_level_log_ratios=tuple(_estimate_middle_levels(marker, fit, settings)),
        tests=fit.compute_term_tests(marker.term, fits[ESTABLISHED_MODEL]),
        refitted=refitted,
        has_refit_failed=has_refit_failed,
    )


def compute_linearity_test(
    models: NestedModels, linear_fit: MarkerRegression, spec: MarkerSpec
) -> ChiSquareTest | None:
    """Test the main marker's linear term against a spline.

    Returns None if the term is not linear in a continuous marker, or the spline cannot be fitted.
    """
    marker = models.markers[models.main_name]
    if marker.levels is not None or tree.count_columns(marker.term) > 1:
        return None
    spline = tree.Spline("rcs", marker.operand, SPLINE_KNOT_COUNT)
    try:
        spline_fit = models.fit_terms([*linear_fit.terms[:-1], spline], spec)
    except InputError:
        return None
    return spline_fit.compute_likelihood_ratio_test(linear_fit)


def _compute_design(marker: Marker, fit: MarkerRegression, values: InputValues) -> FloatArray:
    return fit.compute_design_matrix([marker.term], ModelInputs({marker.name: values}, len(values)))


def _estimate_log_ratios(
    marker: Marker, fit: MarkerRegression, settings: IntervalSettings
) -> Iterator[LogRatio]:
    """Yield the main ratio first."""
    if marker.levels is None and tree.count_columns(marker.term) == 1:
        weights = fit.compute_term_indicator(marker.term)
        sd = float((weights @ _compute_design(marker, fit, marker.values)).std(ddof=1))
        yield LogRatio("per_unit", fit.estimate_log_ratio(weights, settings))
        yield LogRatio("per_sd", fit.estimate_log_ratio(weights * sd, settings), sd)
    low, high = _compute_design(marker, fit, marker.contrast_values).T
    interval = fit.estimate_log_ratio(high - low, settings)
    yield LogRatio("quartiles" if marker.levels is None else "levels", interval)


def _estimate_middle_levels(
    marker: Marker, fit: MarkerRegression, settings: IntervalSettings
) -> Iterator[tuple[str, Interval | str]]:
    reference = _compute_design(marker, fit, marker.contrast_values)[:, 0]
    for label, level in marker.iter_middle_levels():
        weights = _compute_design(marker, fit, level)[:, 0] - reference
        yield label, fit.estimate_log_ratio(weights, settings)
