"""The meta-regression of one metric on characteristics of the studies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from prognoval.analysis.meta_analysis.pooled_estimate import PooledEstimate
from prognoval.analysis.meta_analysis.small_samples import build_study_likelihood, fit_count_model
from prognoval.core.arrays import FloatArray
from prognoval.core.formatting import format_count, quote_text
from prognoval.stats.count_model import compute_working_estimates
from prognoval.stats.intervals import IntervalSettings
from prognoval.stats.meta_regression import Contrast, FTest, MetaRegressionFit, fit_meta_regression
from prognoval.stats.random_effects import fit_random_effects

_MAX_CONDITION_NUMBER = 1e6
"""Of the standardised, weighted design. The normal equations square it."""
_CURVE_POINT_COUNT = 41


@dataclass(frozen=True, eq=False)
class Moderator:
    """A numeric or categorical characteristic of the studies."""

    name: str
    values: Mapping[str, float]
    """Each study's number or index into `levels`, by its label. A missing value has no entry."""
    levels: tuple[str, ...] = ()
    """Empty for a numeric moderator."""


@dataclass(frozen=True, eq=False)
class ModeratorColumns:
    """A moderator's columns of the design matrix, which are centred and scaled."""

    moderator: Moderator
    values: FloatArray
    """The moderator's value in each study of the regression."""

    @property
    def codes(self) -> list[int]:
        """The indices of the levels that occur. The first is the reference."""
        return np.unique(self.values).astype(int).tolist() if self.moderator.levels else []

    @property
    def scale(self) -> float:
        return 1.0 if self.moderator.levels else float(self.values.std())

    def encode(self, values: FloatArray) -> FloatArray:
        """Return a row of the design for each of `values`. Zeros are the studies' mean."""
        if not self.moderator.levels:
            return (values[:, None] - self.values.mean()) / self.scale
        proportions = np.equal.outer(self.values, self.codes[1:]).mean(axis=0)
        indicators: FloatArray = np.equal.outer(values, self.codes[1:]) - proportions
        return indicators


@dataclass(frozen=True, eq=False)
class ModeratorEffect:
    """The association of one moderator with the metric, given the other moderators."""

    columns: ModeratorColumns
    coefficients: tuple[Contrast, ...]
    """On the pooling scale: per unit, or for each level after the first against the first."""
    test: FTest
    curve: Mapping[float, Contrast]
    """The fitted mean by the moderator's value, with the other moderators at their means."""


@dataclass(frozen=True, eq=False)
class MetaRegression:
    """A metric's meta-regression."""

    summary: PooledEstimate
    labels: tuple[str, ...]
    """The studies that give the metric and every moderator."""
    fit: MetaRegressionFit
    uses_count_model: bool
    intercept: Contrast
    """The mean where each numeric moderator is 0, and each other is at its first level."""
    effects: tuple[ModeratorEffect, ...]
    test: FTest
    """Of all the moderators together."""
    between_variance_limits: tuple[float, float]
    r_squared: float
    """The proportion of tau squared, in the same studies, that the moderators account for."""


def regress_metric(
    summary: PooledEstimate,
    moderators: Sequence[Moderator],
    settings: IntervalSettings,
    *,
    min_residual_df: int | None = None,
) -> MetaRegression | str:
    """Return the meta-regression of `summary` on `moderators`, or the reason why there is none.

    By default, the residual degrees of freedom must exceed the number of coefficients.
    """
    labels = [
        label
        for label in summary.effect_sizes
        if all(label in moderator.values for moderator in moderators)
    ]
    all_columns = [
        ModeratorColumns(moderator, np.array([moderator.values[label] for label in labels], float))
        for moderator in moderators
    ]
    widths = [max(len(columns.codes) - 1, 1) for columns in all_columns]
    coefficient_count = 1 + sum(widths)
    min_count = coefficient_count + (min_residual_df or coefficient_count + 1)
    if len(labels) < min_count:
        return (
            f"a model with {format_count(coefficient_count, 'coefficient')} needs {min_count} "
            f"studies with an estimate and no missing value, and there are {len(labels)}"
        )
    for columns in all_columns:
        if np.ptp(columns.values) == 0:
            return f"{quote_text(columns.moderator.name)} has the same value in every study"
    design = np.column_stack(
        [np.ones(len(labels)), *(columns.encode(columns.values) for columns in all_columns)]
    )
    if np.linalg.cond(design) > _MAX_CONDITION_NUMBER:
        return "the moderators are collinear, so their coefficients cannot be separated"
    standard_errors = np.array([summary.effect_sizes[label].se for label in labels])
    if np.linalg.cond(design / standard_errors[:, None]) > _MAX_CONDITION_NUMBER:
        return "the standard errors differ so much that too few studies have any weight"
    fit, null_variance, uses_count_model = _fit_model(summary, labels, design, settings)
    identity, level = np.eye(coefficient_count), settings.level
    origin = (columns.encode(np.array(columns.codes[:1] or [0]))[0] for columns in all_columns)
    spans = pairwise(accumulate(widths, initial=1))
    return MetaRegression(
        summary,
        tuple(labels),
        fit,
        uses_count_model,
        fit.estimate_contrast(np.concatenate([[1.0], *origin]), level),
        tuple(
            _estimate_effect(fit, columns, range(*span), identity, level)
            for columns, span in zip(all_columns, spans, strict=True)
        ),
        fit.test_coefficients(range(1, coefficient_count)),
        fit.compute_between_variance_limits(level),
        max(1 - fit.between_variance / null_variance, 0.0) if null_variance else 0.0,
    )


def _fit_model(
    summary: PooledEstimate, labels: Sequence[str], design: FloatArray, settings: IntervalSettings
) -> tuple[MetaRegressionFit, float, bool]:
    """Return the fit, tau squared without moderators, and whether both use the count model.

    The count model is used if pooling the same studies would use it, and if it converges.
    """
    effects = [summary.effect_sizes[label] for label in labels]
    values, variances = np.array([(effect.value, effect.se**2) for effect in effects]).T
    rows = [summary.study_rows[label] for label in labels]
    fit, null_fit = (
        fit_meta_regression(design, values, variances),
        fit_random_effects(values, variances),
    )
    if not settings.use_published and (
        null_count_fit := fit_count_model(rows, values, variances, summary.scale, null_fit)
    ):
        likelihood = build_study_likelihood(rows, values, variances, summary.scale)
        tau = fit.between_variance**0.5
        if working := compute_working_estimates(likelihood, values, variances, tau, design):
            return fit_meta_regression(design, *working), null_count_fit.tau**2, True
    return fit, null_fit.tau**2, False


def _estimate_effect(
    fit: MetaRegressionFit,
    columns: ModeratorColumns,
    indices: range,
    identity: FloatArray,
    level: float,
) -> ModeratorEffect:
    values = columns.values
    grid = np.array(columns.codes or np.linspace(values.min(), values.max(), _CURVE_POINT_COUNT))
    rows = identity[0] + columns.encode(grid) @ identity[indices]
    return ModeratorEffect(
        columns,
        tuple(fit.estimate_contrast(identity[index] / columns.scale, level) for index in indices),
        fit.test_coefficients(indices),
        {
            float(value): fit.estimate_contrast(row, level)
            for value, row in zip(grid, rows, strict=True)
        },
    )
