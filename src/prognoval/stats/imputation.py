"""Imputation by chained equations, with predictive mean matching.

Each step weights the donors by a Bayesian bootstrap, and uses those weights both to fit the
regression and to choose among the nearest donors. So it is a draw from the posterior even where
donors tie, as they do when every predictor is a category. A column of categories is imputed as a
chain of choices: the first category or not, then the second or not, and so on.

That regression is linear, which contradicts a model with a product, a spline or a transform. Given
such terms, further sweeps draw each value from its distribution given the other columns, and accept
it by the likelihood of the outcome (Bartlett et al., 2015).
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, count, islice, pairwise

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import Outcome
from prognoval.stats.column_encoding import ColumnEncoder
from prognoval.stats.conditional_sampling import (
    BinnedSampler,
    NormalScores,
    ResidualSampler,
    draw_stratified_quantiles,
)
from prognoval.stats.donor_matching import (
    DonorMatcher,
    ImputationEquation,
    ResidualMatcher,
    draw_binned_donors,
)
from prognoval.stats.outcome_model import ImputationFit, OutcomeModel, TermEvaluator

SWEEP_COUNT = 10
MIN_DONORS = 5
_BURN_IN_CORRELATION, _SET_CORRELATION = 0.02, 0.15
"""The autocorrelation that may remain with a chain's start, and between consecutive sets."""
_MISSING_PROPORTION_RANGE = 0.1, 0.7
"""Limits on the missing proportion from which a chain's length is computed."""
_PROPOSALS_PER_SWEEP = 3
_MAX_SETS_FOR_FILLING = 3


class Imputer:
    """An imputation model, fitted to the rows whose count is above 0. No other row is used.

    `values` has a row for each column of the data and a column for each patient, with NaN where
    missing. Those flagged in `is_category` hold codes. Copies of a row share one imputation.
    """

    def __init__(
        self,
        values: FloatArray,
        is_category: Sequence[bool],
        outcome: Outcome,
        counts: FloatArray,
    ) -> None:
        self._rows = np.flatnonzero(counts)
        self._values, self._counts = values[:, self._rows], counts[self._rows]
        self._missing = np.isnan(self._values)
        self._check_donor_count(1)
        self._encoders = [
            ColumnEncoder.from_values(column, self._counts, categorical)
            for column, categorical in zip(self._values, is_category, strict=True)
        ]
        self._outcome = outcome.take(self._rows)
        terms = self._outcome.compute_imputation_terms(self._counts)
        self._outcome_terms = np.vstack(
            [ColumnEncoder.from_values(term, self._counts, False).encode(term) for term in terms]
        )
        ends = accumulate((encoder.width for encoder in self._encoders), initial=1)
        self._spans = [slice(*pair) for pair in pairwise(ends)]
        self._check_donor_count(self.max_coefficient_count + MIN_DONORS)

    @property
    def max_coefficient_count(self) -> int:
        """The largest number of coefficients in an imputation equation."""
        return self._spans[-1].stop + len(self._outcome_terms)

    def draw_sets(
        self, set_count: int, seed: int, terms: TermEvaluator | None = None, *, thin: bool = True
    ) -> Iterator[Int64Array]:
        """Yield the donors of `set_count` imputations, as `draw_donors` returns them.

        With `terms`, they are compatible with a regression of the outcome on those and on every
        column. Without `thin` they are consecutive sweeps of one chain, which is enough for their
        mean but understates the variance between them.
        """
        if terms is None and thin:
            return (
                self.draw_donors(np.random.default_rng([seed, index])) for index in range(set_count)
            )
        if terms is None:
            return islice(self._run_linear_chain(np.random.default_rng([seed, 0])), set_count)
        chain = self._run_compatible_chain(terms, np.random.default_rng([seed, 0]))
        step = self._count_sweeps(_SET_CORRELATION) if thin else 1
        return islice(
            islice(chain, self._count_sweeps(_BURN_IN_CORRELATION), None, step), set_count
        )

    def draw_donors(self, rng: np.random.Generator) -> Int64Array:
        """Return one imputation of the training rows, conditional on their outcomes.

        For each column and training row, the result is the row of the data whose value it takes.
        """
        return next(self._run_linear_chain(rng))

    def _run_linear_chain(self, rng: np.random.Generator) -> Iterator[Int64Array]:
        """Yield the donors after each sweep of chained equations past the burn-in, without end."""
        donors = self._draw_random_donors(self._missing, rng)
        donors = np.where(self._missing, donors, np.arange(self._rows.size))
        design = np.vstack([self._encode_design(self._take_values(donors)), self._outcome_terms])
        missing_rows = _find_missing_rows(self._missing)
        for sweep in count(1):
            for column, rows in missing_rows.items():
                donors[column][rows] = matched = self._match_donors(column, design, rows, rng)
                self._copy_column(column, design, rows, design, matched)
            if sweep >= SWEEP_COUNT or len(missing_rows) <= 1:
                yield self._rows[donors]

    def impute_new_rows(
        self,
        sets: Sequence[Int64Array],
        values: FloatArray,
        fill_count: int,
        rng: np.random.Generator,
        weights: FloatArray | None = None,
    ) -> Int64Array:
        """Impute any patients' `values` `fill_count` times, without their outcomes.

        Returns a donor for each missing value, and else -1, by column, imputation and patient. A
        patient's imputations are stratified, so a mean over them is close to the conditional mean.

        `values` may hold only the first columns, and then no other is used. The equations are
        fitted to the training rows, as completed by the donors in `sets`, under any sampling
        `weights`.
        """
        sets, (column_count, row_count) = sets[:_MAX_SETS_FOR_FILLING], values.shape
        sources = np.searchsorted(self._rows, np.hstack(sets)[:column_count])
        completed = self._take_values(sources)
        training = self._encode_design(completed)
        counts = self._counts if weights is None else self._counts * weights[self._rows]
        counts, values = np.tile(counts, len(sets)), np.tile(values, fill_count)
        missing_rows = _find_missing_rows(missing := np.isnan(values))
        donors = self._draw_random_donors(missing, rng)
        design = self._encode_design(np.where(missing, self._take_values(donors), values))
        equations = {
            column: self._fit_equation(BinnedSampler, column, training, completed[column], counts)
            for column in missing_rows
        }
        # A row's only missing value depends on no other draw, so it is drawn in the last sweep.
        jointly_missing_rows = _find_missing_rows(missing & (missing.sum(axis=0) > 1))
        for sweep_rows in (*[jointly_missing_rows] * (SWEEP_COUNT - 1), missing_rows):
            for column, rows in sweep_rows.items():
                draw = partial(draw_stratified_quantiles, fill_count, rows.size // fill_count, rng)
                matched = draw_binned_donors(equations[column], design.take(rows, 1), draw)
                donors[column][rows] = sources[column][matched]
                self._copy_column(column, design, rows, training, matched)
        filled = np.where(missing, self._rows[donors], -1)
        return filled.reshape(column_count, fill_count, row_count)

    def _match_donors(
        self, column: int, design: FloatArray, rows: Int64Array, rng: np.random.Generator
    ) -> Int64Array:
        weights = rng.standard_gamma(self._counts) * ~self._missing[column]
        if scores := self._normal_scores.get(column):
            matcher = ResidualMatcher(design, self._spans[column], scores, weights)
            return matcher.draw_donors(rows, rng)
        equation = self._fit_equation(DonorMatcher, column, design, self._values[column], weights)
        return equation.draw_donors(
            rows.size, lambda matcher, subset: matcher.draw_donors(rows[subset], rng)
        )

    def _count_sweeps(self, correlation: float) -> int:
        """Return the lag at which the chain's autocorrelation falls to `correlation`.

        At lag 1 it is the largest fraction of missing information. That is taken as the square
        root of the largest proportion missing in a column, among cases or among the other rows.
        """
        is_case = self._outcome.is_case
        proportion = max(
            np.average(self._missing[:, group], 1, self._counts[group]).max()
            for group in (is_case, ~is_case)
            if group.any()
        )
        proportion = np.clip(proportion, *_MISSING_PROPORTION_RANGE)
        return math.ceil(2 * math.log(correlation) / math.log(proportion))

    def _run_compatible_chain(
        self, terms: TermEvaluator, rng: np.random.Generator
    ) -> Iterator[Int64Array]:
        """Yield the donors after each sweep of data augmentation, without end."""
        donors = np.searchsorted(self._rows, self.draw_donors(rng))
        design = self._encode_design(self._take_values(donors))
        # A term that is undefined for the first donors is 0 until a proposal is accepted.
        extra = np.nan_to_num(terms(self._rows, self._rows[donors]), posinf=0, neginf=0)
        matrix, model = np.vstack([design, extra]), OutcomeModel(self._outcome, self._counts)
        missing_rows = _find_missing_rows(self._missing)
        while True:
            fits = model.fit_causes(matrix, rng.standard_gamma(self._counts))
            for column, rows in missing_rows.items():
                self._resample_column(column, rows, matrix, donors, terms, fits, rng)
            yield self._rows[donors]

    def _resample_column(
        self,
        column: int,
        rows: Int64Array,
        matrix: FloatArray,
        donors: Int64Array,
        terms: TermEvaluator,
        fits: Sequence[ImputationFit],
        rng: np.random.Generator,
    ) -> None:
        """Take Metropolis-Hastings steps for the missing values of one column.

        Proposals come from imputed rows too, since the observed may be selected by outcome.
        """
        width, span = self._spans[-1].stop, self._spans[column]
        sources = donors[column]
        weights, current_values = rng.standard_gamma(self._counts), self._values[column][sources]
        equation: ImputationEquation[BinnedSampler]
        if scores := self._normal_scores.get(column):
            sampler = ResidualSampler(matrix[:width], span, sources, weights, scores)
            equation = ImputationEquation(current_values, ((None, sampler),))
        else:
            equation = self._fit_equation(
                BinnedSampler, column, matrix[:width], current_values, weights
            )
        # No proposal depends on the current value, so all are drawn and evaluated together.
        repeated = np.tile(rows, _PROPOSALS_PER_SWEEP)
        proposed, data_donors = matrix.take(repeated, 1), self._rows[donors.take(repeated, 1)]
        matched = draw_binned_donors(equation, proposed[:width], lambda: rng.random(repeated.size))
        data_donors[column] = self._rows[sources[matched]]
        proposed[span] = matrix[span].take(matched, 1)
        proposed[width:] = terms(self._rows[repeated], data_donors)
        is_defined = np.isfinite(proposed[width:]).all(axis=0)
        difference = np.where(is_defined, proposed - matrix.take(repeated, 1), 0)
        changes = [fit.coefficients.T @ difference for fit in fits]
        log_ratios = sum(
            fit.compute_log_ratios(repeated, change)
            for fit, change in zip(fits, changes, strict=True)
        )
        log_ratios = np.where(is_defined, log_ratios, -np.inf).reshape(-1, rows.size)
        accepted = _accept_proposals(log_ratios, rng)
        moved = repeated[accepted]
        matrix[:, moved], donors[column][moved] = proposed[:, accepted], sources[matched[accepted]]
        for fit, change in zip(fits, changes, strict=True):
            fit.linear_predictor[..., moved] += change[..., accepted]

    @cached_property
    def _normal_scores(self) -> dict[int, NormalScores | None]:
        numeric = (c for c in _find_missing_rows(self._missing) if not self._encoders[c].categories)
        return {column: NormalScores.from_values(self._values[column]) for column in numeric}

    def _copy_column(
        self,
        column: int,
        design: FloatArray,
        rows: Int64Array,
        training: FloatArray,
        donors: Int64Array,
    ) -> None:
        for coded in range(self._spans[column].start, self._spans[column].stop):
            design[coded][rows] = training[coded].take(donors)

    def _check_donor_count(self, min_count: int) -> None:
        if (observed_count := int((~self._missing).sum(axis=1).min())) < min_count:
            raise NotEstimableError(
                f"a column is known in only {observed_count} of the rows, "
                "too few to impute the others"
            )

    def _take_values(self, donors: Int64Array) -> FloatArray:
        return np.take_along_axis(self._values[: len(donors)], donors, axis=1)

    def _encode_design(self, values: FloatArray) -> FloatArray:
        coded = (
            encoder.encode(column_values)
            for encoder, column_values in zip(self._encoders, values, strict=False)
        )
        return np.vstack([np.ones(values.shape[1]), *coded])

    def _draw_random_donors(self, missing: BoolArray, rng: np.random.Generator) -> Int64Array:
        donors = np.zeros(missing.shape, np.int64)
        for column in _find_missing_rows(missing):
            weights = self._counts * ~self._missing[column]
            donors[column, missing[column]] = rng.choice(
                weights.size, np.count_nonzero(missing[column]), p=weights / weights.sum()
            )
        return donors

    def _fit_equation[Sampler](
        self,
        fit_sampler: Callable[[FloatArray, slice, FloatArray, FloatArray], Sampler],
        column: int,
        design: FloatArray,
        observed_values: FloatArray,
        weights: FloatArray,
    ) -> ImputationEquation[Sampler]:
        target_rows = self._spans[column]
        steps: list[tuple[float | None, Sampler]] = []
        for category in self._encoders[column].categories[:-2]:
            is_category = observed_values == category
            steps.append(
                (category, fit_sampler(design, target_rows, is_category.astype(float), weights))
            )
            weights = weights * ~is_category
        # The last row of the design is the number, or tells the last two categories apart.
        steps.append(
            (None, fit_sampler(design, target_rows, design[target_rows.stop - 1], weights))
        )
        return ImputationEquation(observed_values, tuple(steps))


def _accept_proposals(log_ratios: FloatArray, rng: np.random.Generator) -> Int64Array:
    """Return the flat index of the last accepted proposal of each patient who accepts any.

    `log_ratios` has a row for each proposal and a column for each patient. Each is a log
    likelihood relative to that of the patient's current value.
    """
    patient_count = log_ratios.shape[1]
    last, current = np.full(patient_count, -1), np.zeros(patient_count)
    for step, log_ratio in enumerate(log_ratios):
        is_accepted = log_ratio > current - rng.standard_exponential(patient_count)
        last, current = np.where(is_accepted, step, last), np.where(is_accepted, log_ratio, current)
    patients = np.flatnonzero(last >= 0)
    accepted: Int64Array = last[patients] * patient_count + patients
    return accepted


def _find_missing_rows(missing: BoolArray) -> dict[int, Int64Array]:
    """Return the rows in which each incomplete column is missing."""
    columns = np.flatnonzero(missing.any(axis=1)).tolist()
    return {column: np.flatnonzero(missing[column]) for column in columns}
