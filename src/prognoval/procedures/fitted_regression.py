"""A fitted regression: its predictions, coefficients, shrinkage and model file."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.core.estimate import to_finite
from prognoval.models.incidence import interpolate_incidence
from prognoval.models.links import to_hazard_risk, to_logistic_risk
from prognoval.procedures.equation import FittedEquation
from prognoval.procedures.fit_context import FitContext
from prognoval.procedures.model_export import to_model
from prognoval.stats.chi_square import ChiSquareTest
from prognoval.stats.class_likelihoods import ClassLikelihood, MultinomialLikelihood
from prognoval.stats.stratified_hazard import group_rows
from prognoval.terms.columns import find_basis_columns
from prognoval.terms.formatting import format_column_names
lazy from prognoval.models.kinds import Model

CAUSES = ("event", "competing")
REGRESSION_NAMES = frozendict(
    logistic="logistic regression",
    multinomial="multinomial logistic regression",
    ordinal="proportional-odds regression",
    linear="linear regression",
    cox="Cox regression",
    weibull="Weibull regression",
    cause_specific="cause-specific Cox regression",
    fine_gray="Fine-Gray regression",
)
_SHORT_FOLLOW_UP_WARNING = (
    "follow-up in the training rows ended before the horizon, so the baseline was held level"
)
_POOLED_BASELINE_WARNING = (
    "a stratum had no event of one cause in the training rows, so it took the baseline hazard of "
    "all strata together"
)
_NO_COMPETING_EVENTS_WARNING = (
    "the training rows had no competing event, so the hazard of one was 0"
)


@dataclass(frozen=True)
class Coefficient:
    """One coefficient of a fitted regression."""

    term: str
    estimate: float
    """A log odds ratio, a log hazard ratio, or a difference in means."""
    se: float | None = None
    """The standard error, or None after selection, a penalty or shrinkage, which invalidate it."""
    cause: str | None = None
    """One of `CAUSES`, for a cause-specific model."""
    is_intercept: bool = False
    original: float | None = None
    """For a revision, the coefficient in the published model."""
    outcome_class: str | None = None
    """The class of a multinomial equation, or the split of an ordinal intercept."""
    is_basis_column: bool = False
    """Whether it is one of several that make up a curve, so that it is no log ratio by itself."""


@dataclass(frozen=True)
class ClosedTestStep:
    """One revision of a published model, in a closed test."""

    revision: str
    parameter_count: int
    """The number of estimated parameters, excluding a baseline hazard."""
    log_likelihood: float
    test: ChiSquareTest | None
    """The likelihood ratio test against the largest revision, or None for that revision."""
    is_selected: bool
    cause: str | None = None


@dataclass(frozen=True, eq=False)
class FittedRegression:
    """A regression fitted to one training set."""

    context: FitContext
    equations: tuple[FittedEquation, ...]
    """The equation of the event and then, for a cause-specific model, that of competing events."""
    parameter_count: int | None = None
    """The candidate parameters of the event's equation, or None if it is already shrunk."""
    closed_test_steps: tuple[ClosedTestStep, ...] = ()
    original_coefficients: tuple[FloatArray, ...] = field(default=(), repr=False)
    """For a revision, the published coefficients of each equation's first columns."""
    original_intercepts: tuple[float, ...] = ()

    @property
    def selected_terms(self) -> tuple[str, ...]:
        """The labels of the terms selected for the event of interest."""
        return self.equations[0].selected_terms

    @property
    def fit_warnings(self) -> tuple[str, ...]:
        fit_warnings = [warning for equation in self.equations for warning in equation.fit_warnings]
        context, event_equation = self.context, self.equations[0]
        if (
            context.has_follow_up
            and context.kind != "weibull"
            and any(
                event_equation.get_hazard_likelihood(stratum).time[-1]
                < max(context.horizons, default=0)
                for stratum in context.stratum_codes
            )
        ):
            fit_warnings.append(_SHORT_FOLLOW_UP_WARNING)
        if any(
            equation.get_hazard_likelihood(stratum) is equation.likelihood
            for equation in self.equations
            for stratum in self.context.stratum_codes
            if stratum is not None
        ):
            fit_warnings.append(_POOLED_BASELINE_WARNING)
        if self.context.kind == "cause_specific" and len(self.equations) == 1:
            fit_warnings.append(_NO_COMPETING_EVENTS_WARNING)
        return tuple(dict.fromkeys(fit_warnings))

    @property
    def tuned_parameters(self) -> tuple[tuple[str, float], ...]:
        """The label and value of each tuned parameter."""
        weibull = self.equations[0].weibull_baseline
        return ((("Weibull shape", weibull.shape),) if weibull else ()) + tuple(
            (f"{label}, competing events" if cause == CAUSES[1] else label, value)
            for cause, equation in zip(CAUSES, self.equations, strict=False)
            for label, value in equation.tuned_parameters
        )

    def predict(self, rows: Int64Array | None, horizon: float | None) -> FloatArray:
        if stack := self.context.stack:
            return stack.average_fills(self._predict_rows(None, horizon), rows)
        return self._predict_rows(rows, horizon)

    def _predict_rows(self, rows: Int64Array | None, horizon: float | None) -> FloatArray:
        indices = [equation.compute_index(rows) for equation in self.equations]
        if horizon is None or not (strata := self.context.strata):
            return self.convert_indices(indices, horizon)
        codes = strata.codes if rows is None else strata.codes.take(rows)
        risks = np.empty(codes.size)
        for code, members in group_rows(codes):
            risks[members] = self.convert_indices([i.take(members) for i in indices], horizon, code)
        return risks

    def convert_indices(
        self, indices: list[FloatArray], horizon: float | None, stratum: int | None = None
    ) -> FloatArray:
        """Return the predictions for each equation's `indices`, which may be overwritten."""
        if self.context.kind == "logistic":
            return to_logistic_risk(indices[0])
        if isinstance(likelihood := self.equations[0].likelihood, ClassLikelihood):
            return likelihood.compute_probabilities(indices[0]).T
        if horizon is None:
            return indices[0]
        baselines = [equation.get_baseline(stratum, horizon) for equation in self.equations]
        if len(baselines) == 1:
            return to_hazard_risk(indices[0], baselines[0], horizon)
        return interpolate_incidence(indices, baselines, horizon)

    def list_event_times(self, stratum: int | None) -> list[FloatArray]:
        """Return the sorted times of the training events of each cause in `stratum`, with ties."""
        times = []
        for equation in self.equations:
            likelihood = equation.get_hazard_likelihood(stratum)
            design = likelihood.training_design
            counts = (design.tie_counts if design else likelihood.counts) * likelihood.is_case
            times.append(np.repeat(likelihood.time, counts.astype(np.int64)))
        return times

    def count_smallest_category(self) -> int | None:
        """Return the fewest rows whose mean outcome the indicators of a linear model reproduce.

        That is the reciprocal of the largest leverage on the two-valued columns, so it covers
        reference levels and interactions. It is None for other models, or without such columns.
        """
        if self.context.kind != "linear":
            return None
        equation = self.equations[0]
        rows = equation.likelihood.rows
        if training_design := equation.likelihood.training_design:
            rows = rows[training_design.tie_counts > 0]  # One copy of each imputed patient.
        columns = (equation.design.matrix[i].take(rows) for i in equation.coefficients.nonzero()[0])
        indicators = [
            values == values.max()
            for values in columns
            if np.all((values == values.min()) | (values == values.max()))
        ]
        if not indicators:
            return None
        design = np.vstack([np.ones(rows.size), *indicators])
        leverages = (np.linalg.pinv(design @ design.T) @ design * design).sum(axis=0)
        return math.ceil(round(1 / float(leverages.max()), 6))

    def compute_index(self, rows: Int64Array | None = None) -> FloatArray:
        """Return the prognostic index for the event of interest."""
        return self.equations[0].compute_index(rows)

    def list_coefficients(self) -> tuple[Coefficient, ...]:
        """Return the non-zero coefficients of every equation."""
        causes = CAUSES if len(self.equations) > 1 else (None,)
        originals = self.original_coefficients or [np.empty(0)] * len(causes)
        labels, intercepts = self.context.equation_labels, self.original_intercepts
        return tuple(
            replace(row, cause=cause)
            for cause, equation, original in zip(causes, self.equations, originals, strict=True)
            for row in _iter_coefficients(equation, labels, original, intercepts)
        )

    def compute_heuristic_factor(self) -> float:
        """Return van Houwelingen and le Cessie's (chi-square - df) / chi-square, or 0 if it is
        negative.

        After selection, df counts every candidate. Raises NotEstimableError for a penalised model.
        """
        if self.parameter_count is None:
            raise NotEstimableError(
                "it is for coefficients that were fitted freely, with no penalty"
            )
        chi_square = self.equations[0].chi_square / self.equations[0].design_effect
        return (
            1 - self.parameter_count / chi_square
            if chi_square > max(self.parameter_count, 0)
            else 0.0
        )

    def shrink_coefficients(self, factor: float) -> FittedRegression:
        """Multiply the event's coefficients by `factor`, and refit its intercept or baseline."""
        event_equation, *other_equations = self.equations
        return replace(
            self,
            equations=(event_equation.shrink_coefficients(factor), *other_equations),
            parameter_count=None,
        )

    def build_model(self, name: str, outcome: str | None = None) -> Model:
        """Return the record of a model file. Raises NotEstimableError if no file can hold it."""
        if reason := self.context.unsavable_reason:
            raise NotEstimableError(reason)
        return to_model(
            self.context, dict(zip(CAUSES, self.equations, strict=False)), name, outcome
        )


def _iter_coefficients(
    equation: FittedEquation,
    class_labels: tuple[str, ...],
    original: FloatArray,
    original_intercepts: tuple[float, ...],
) -> Iterator[Coefficient]:
    """Yield the intercepts and then the slopes, each with a class if the equation has several."""
    design, likelihood = equation.design, equation.likelihood
    values, original = (
        array.reshape(len(array), likelihood.slope_count)
        for array in (equation.coefficients, original)
    )
    intercept_errors = np.full(likelihood.intercept_count, np.nan)
    slope_errors = np.full(values.shape, np.nan)
    if equation.unpenalized_fit:
        intercept_errors, slope_errors = equation.unpenalized_fit.compute_standard_errors(
            len(values)
        )
    for index, se in enumerate(intercept_errors.tolist()):
        yield Coefficient(
            "Intercept",
            float(equation.constants[index]),
            to_finite(se),
            is_intercept=True,
            original=original_intercepts[index] if original_intercepts else None,
            outcome_class=class_labels[index] if class_labels else None,
        )
    has_class_slopes = isinstance(likelihood, MultinomialLikelihood)
    nodes, node_columns = equation.list_terms()
    basis_columns = set(node_columns[find_basis_columns(nodes)].tolist())
    for term in design.get_terms(equation.nonzero_columns):
        for node, columns in design.iter_nodes(term):
            for column, label in enumerate(format_column_names(node), columns.start):
                for index in np.flatnonzero(values[column]).tolist():
                    yield Coefficient(
                        label,
                        float(values[column, index]),
                        to_finite(float(slope_errors[column, index])),
                        original=float(original[column, index]) if column < len(original) else None,
                        outcome_class=class_labels[index] if has_class_slopes else None,
                        is_basis_column=column in basis_columns,
                    )
