"""Multiple imputation as a step of a procedure, estimated from the training rows alone.

A model is fitted to the stacked imputations of the training rows (Wood, White and Royston 2008).
Those are imputed with the outcome, or coefficients would be biased towards 0. Every row that is
predicted is imputed again ("filled") without the outcome, as a new patient would be, and its
predictions are averaged. The fills are stratified, since noise in that mean would flatten the
calibration slope.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from prognoval.cohort.imputation_terms import NonlinearTerms
from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.cohort import Cohort
from prognoval.core.incomplete_predictors import IncompletePredictors
from prognoval.core.inputs import ModelInputs
from prognoval.core.outcome import Outcome
from prognoval.models.adapters.base import add_columns, to_frame
from prognoval.stats.imputation import Imputer
from prognoval.stats.outcome_model import TermEvaluator
from prognoval.stats.training_design import COMPLETE_ROW, TrainingDesign
from prognoval.terms.tree import Node

MIN_FILL_COUNT = 10


@dataclass(frozen=True, eq=False)
class ImputedStack:
    """The complete rows, then each imputation's training rows, and then the filled rows."""

    inputs: ModelInputs
    outcome: Outcome
    training_design: TrainingDesign
    counts: FloatArray
    """The frequency weight of each stacked row, which is 0 for a filled row."""
    fill_rows: Int64Array
    """For each fill, the index in the stack of each row of the cohort."""
    cohort_rows: Int64Array
    """The row of the cohort that each row of the stack copies."""

    def average_fills(self, values: FloatArray, rows: Int64Array | None = None) -> FloatArray:
        """Average the stacked `values` over the fills of `rows`, or of every cohort row."""
        mean: FloatArray = values[self.fill_rows if rows is None else self.fill_rows[:, rows]].mean(
            0
        )
        return mean


@dataclass(frozen=True, eq=False)
class ImputationStep:
    """Imputes the incomplete predictors of one cohort, separately for each training set."""

    incomplete_predictors: IncompletePredictors
    inputs: ModelInputs
    outcome: Outcome
    training_design: TrainingDesign

    @classmethod
    def from_cohort(cls, cohort: Cohort[Any], inputs: ModelInputs) -> ImputationStep | None:
        """Return the step for `cohort`, or None if it has no values to impute."""
        if cohort.incomplete_predictors is None:
            return None
        return cls(
            cohort.incomplete_predictors,
            inputs,
            cohort.outcome,
            TrainingDesign.from_design(cohort.design, inputs.size),
        )

    def build_stack(
        self,
        counts: FloatArray,
        seed: int,
        terms: Sequence[Node] = (),
        category_names: Collection[str] = (),
        *,
        is_training_stacked: bool = True,
    ) -> ImputedStack:
        """Impute compatibly with the model's `terms`, in which `category_names` are categorical.

        Without `is_training_stacked`, the training rows appear only in their first imputation.
        """
        predictors = self.incomplete_predictors
        outcome = self.outcome
        is_incomplete = self.incomplete_predictors.is_incomplete
        imputer = Imputer(predictors.values, predictors.is_category, outcome, counts)
        evaluator = self._build_evaluator(terms, category_names, counts)
        complete_rows = np.flatnonzero(~is_incomplete)
        incomplete_rows = np.flatnonzero(is_incomplete)
        training_rows = np.flatnonzero(counts)
        observed_values = predictors.values[: predictors.predictor_count, incomplete_rows]
        # Standard errors are reported only for the fit to the whole cohort.
        is_whole_cohort = bool((counts == 1).all())
        draws = list(
            imputer.draw_sets(predictors.imputation_count, seed, evaluator, thin=is_whole_cohort)
        )
        fill_count = max(predictors.imputation_count, MIN_FILL_COUNT)
        rng = np.random.default_rng([seed, predictors.imputation_count])
        fill_donors = imputer.impute_new_rows(
            draws, observed_values, fill_count, rng, self.training_design.weights
        )
        fill_sources = np.where(fill_donors < 0, incomplete_rows, fill_donors).reshape(
            predictors.predictor_count, -1
        )
        imputation_count = predictors.imputation_count if is_training_stacked else 1
        imputed_rows = training_rows[is_incomplete[training_rows]]
        imputed_sources = [
            donors[: predictors.predictor_count, is_incomplete[training_rows]]
            for donors in draws[:imputation_count]
        ]
        rows = np.concatenate(
            [complete_rows, *[imputed_rows] * imputation_count, *[incomplete_rows] * fill_count]
        )
        sources = np.hstack(
            [
                np.tile(complete_rows, (predictors.predictor_count, 1)),
                *imputed_sources,
                fill_sources,
            ]
        )
        first_filled = complete_rows.size + imputation_count * imputed_rows.size

        imputation = np.full(rows.size, COMPLETE_ROW, np.int32)
        imputation[complete_rows.size : first_filled] = np.repeat(
            np.arange(imputation_count), imputed_rows.size
        )
        predicted = np.empty((fill_count, is_incomplete.size), np.int64)
        predicted[:, complete_rows] = np.arange(complete_rows.size)
        predicted[:, incomplete_rows] = np.arange(first_filled, rows.size).reshape(fill_count, -1)
        return ImputedStack(
            self._gather_inputs(rows, sources),
            outcome.take(rows),
            replace(
                self.training_design.take(rows),
                imputation=imputation,
                imputation_count=imputation_count,
            ),
            counts.take(rows) * (np.arange(rows.size) < first_filled),
            predicted,
            rows,
        )

    def _build_evaluator(
        self, terms: Sequence[Node], category_names: Collection[str], counts: FloatArray
    ) -> TermEvaluator | None:
        columns, is_training = self.incomplete_predictors.input_indices, counts > 0
        is_observed = dict.fromkeys(self.inputs, is_training)
        for name, column in columns.items():
            is_observed[name] = is_training & ~np.isnan(self.incomplete_predictors.values[column])
        nonlinear = NonlinearTerms.from_terms(
            terms, self.inputs, columns, is_observed, category_names
        )
        return nonlinear.evaluate if terms and nonlinear.needs_outcome_model(self.outcome) else None

    def _gather_inputs(self, rows: Int64Array, sources: Int64Array) -> ModelInputs:
        """Return the inputs of `rows`. Missing values are copied from donors, to keep dtypes."""
        inputs, stacked = self.inputs, self.inputs.take(rows)
        donors_by_name = {
            name: sources[column]
            for name, column in self.incomplete_predictors.input_indices.items()
        }
        arrays = {
            **stacked,
            **{name: inputs[name][donors] for name, donors in donors_by_name.items()},
        }
        if inputs.frame is None:
            return replace(stacked, arrays=arrays)
        cells = {
            name: to_frame(inputs.take(donors))[name] for name, donors in donors_by_name.items()
        }
        return ModelInputs(
            arrays,
            stacked.size,
            stacked.format_location,
            frame=add_columns(to_frame(stacked), cells),
        )


def build_training_design(cohort: Cohort[Any]) -> TrainingDesign | None:
    """Return the clusters and weights of `cohort`, or None if it has neither."""
    training_design = TrainingDesign.from_design(cohort.design, cohort.outcome.row_count)
    return training_design if training_design.needs_sandwich else None
