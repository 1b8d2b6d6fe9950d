"""What a reader needs to use a fitted regression: its equation, an example and its effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from prognoval.analysis.development.effects import PredictorEffect, estimate_effects
from prognoval.analysis.development.predictor_values import (
    PredictorValue,
    PredictorValues,
    build_points,
    choose_predictor_values,
    construct_example_patient,
    evaluate_columns,
)
from prognoval.core.arrays import FloatArray
from prognoval.core.round_numbers import choose_round_edges
from prognoval.metrics.binning import MIN_BIN_COUNT
from prognoval.models.baseline import BaselineHazard
from prognoval.models.incidence import compute_cumulative_incidence
from prognoval.procedures.equation import FittedEquation
from prognoval.procedures.fitted_regression import FittedRegression
from prognoval.stats.intervals import IntervalSettings
from prognoval.terms import tree
from prognoval.terms.columns import expand_columns
from prognoval.terms.evaluate import find_missing
from prognoval.terms.tree import Node

MAX_DESCRIBED_COLUMNS = 200
_MAX_INTERVAL_COUNT = 10


@dataclass(frozen=True, eq=False)
class ExplicitEquation:
    """One equation, as a constant and a sum of one-column expressions times coefficients."""

    expressions: tuple[Node, ...]
    coefficients: FloatArray
    """A row for each expression, and a column for each slope. An offset has the coefficient 1."""
    constants: FloatArray
    example_values: FloatArray
    """The value of each expression for the example patient."""

    @property
    def example_indices(self) -> FloatArray:
        """The example patient's linear predictor, for each of `constants`."""
        indices: FloatArray = self.constants + self.example_values @ self.coefficients
        return indices


@dataclass(frozen=True, eq=False)
class TabulatedBaseline:
    """The baseline cumulative hazards of one stratum, at the horizons and other round times."""

    condition: Node | None
    times: FloatArray
    cumulative_hazards: FloatArray
    """A row for each cause."""
    event_counts: FloatArray
    """For each cause, the events up to each time and after the one before."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelDescription:
    """The equations of a regression, worked for a constructed patient, and their effects."""

    equations: tuple[ExplicitEquation, ...]
    effects: tuple[list[PredictorEffect], ...]
    """For each equation."""
    baselines: tuple[TabulatedBaseline, ...]
    example: dict[str, PredictorValue]
    example_predictions: dict[float | None, FloatArray]
    """By horizon: the risk, the value, or the probability of each class."""
    tabulated_risks: dict[float, float]
    """For two causes, the example's risks from `baselines`, which approximate the model's."""


def describe_model(model: FittedRegression, settings: IntervalSettings) -> ModelDescription | None:
    """Return the description of `model`, or None if it has no term or too many to print."""
    context, rows = model.context, model.equations[0].likelihood.rows
    if max(np.count_nonzero(e.coefficients) for e in model.equations) > MAX_DESCRIBED_COLUMNS:
        return None
    terms = [term for equation in model.equations for term in equation.list_terms()[0]]
    terms += context.offset_terms
    conditions = context.strata.conditions if context.strata else ()
    counts = model.equations[0].likelihood.counts
    predictors: list[PredictorValues] = []
    for name in tree.list_input_names(*terms, *conditions):
        # A revised model may have optional inputs.
        if not (is_known := ~find_missing(training_values := context.inputs[name][rows])).any():
            return None
        predictors.append(
            choose_predictor_values(
                name, training_values[is_known], counts[is_known], context.categories.get(name)
            )
        )
    if not terms or not (
        example := construct_example_patient(predictors, terms, context.inputs, conditions)
    ):
        return None
    point = build_points({name: [value] for name, value in example.items()}, context.inputs)
    equations = []
    for equation in model.equations:
        nodes, columns = equation.list_terms()
        slopes = equation.coefficients[columns].reshape(-1, equation.likelihood.slope_count)
        slopes = np.vstack([slopes, np.ones((len(context.offset_terms), slopes.shape[1]))])
        expressions = [c for node in (*nodes, *context.offset_terms) for c in expand_columns(node)]
        values = evaluate_columns(expressions, point)[:, 0]
        equations.append(ExplicitEquation(tuple(expressions), slopes, equation.constants, values))
    stratum = int(evaluate_columns(conditions, point).argmax()) if conditions else None
    baselines = tuple(_tabulate_baselines(model)) if context.horizons else ()

    def list_indices() -> list[FloatArray]:
        shape = (-1, 1) if context.classes else (1,)
        return [equation.example_indices.reshape(shape) for equation in equations]

    horizons: Sequence[float | None] = context.horizons if context.has_follow_up else [None]
    return ModelDescription(
        equations=tuple(equations),
        effects=tuple(estimate_effects(model, e, predictors, settings) for e in model.equations),
        baselines=baselines,
        example=example,
        example_predictions={
            horizon: model.convert_indices(list_indices(), horizon, stratum).ravel()
            for horizon in horizons
        },
        tabulated_risks={
            horizon: _integrate_table(list_indices(), baselines[stratum or 0], horizon)
            for horizon in (context.horizons if equations[1:] else ())
        },
    )


def _integrate_table(indices: list[FloatArray], table: TabulatedBaseline, horizon: float) -> float:
    baselines = [BaselineHazard(table.times, row, True) for row in table.cumulative_hazards]
    return compute_cumulative_incidence(indices, baselines, horizon, product_limit=False).item()


def _tabulate_baselines(model: FittedRegression) -> Iterator[TabulatedBaseline]:
    """Yield each stratum's baselines. Two causes need the times before the horizons too."""
    if not model.context.has_follow_up:
        return
    horizons, strata = np.unique(model.context.horizons), model.context.strata
    grid = choose_round_edges(0, horizons[-1], _MAX_INTERVAL_COUNT)
    grid = np.union1d(
        grid[(grid > 0) & (grid < horizons[-1]) & bool(model.equations[1:])], horizons
    )
    for stratum, condition in enumerate(strata.conditions) if strata else [(None, None)]:
        counts = np.array([_count_events(e, stratum, grid) for e in model.equations])
        kept = _select_times(counts, np.isin(grid, horizons))
        hazards = [
            [
                equation.get_baseline(stratum, time).get_cumulative_hazard(time)
                for time in grid[kept]
            ]
            for equation in model.equations
        ]
        increments = np.diff(counts[:, kept], prepend=0)
        yield TabulatedBaseline(condition, grid[kept], np.array(hazards), increments)


def _count_events(equation: FittedEquation, stratum: int | None, times: FloatArray) -> FloatArray:
    """Return the unweighted number of events up to each of `times`."""
    likelihood = equation.get_hazard_likelihood(stratum)
    design = likelihood.training_design
    counts = likelihood.is_case * (design.tie_counts if design else likelihood.counts)
    totals = np.cumulative_sum(counts, include_initial=True)
    return totals.take(likelihood.time.searchsorted(times, side="right"))


def _select_times(cumulative_counts: FloatArray, is_horizon: np.ndarray) -> list[int]:
    """Return the horizons, and the times that leave no interval with only a few events."""
    kept: list[int] = []
    previous = np.zeros(len(cumulative_counts))
    for index, counts in enumerate(cumulative_counts.T):
        following = cumulative_counts[:, index + is_horizon[index:].argmax()]
        gaps = np.append(counts - previous, following - counts)
        if is_horizon[index] or not ((gaps > 0) & (gaps < MIN_BIN_COUNT)).any():
            kept.append(index)
            previous = counts
    return kept
