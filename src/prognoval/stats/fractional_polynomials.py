"""Selects fractional polynomials by the closed test and the backfitting of R's mfp."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from prognoval.core.arrays import Int64Array
from prognoval.stats.chi_square import ChiSquareTest, compute_likelihood_ratio_test, compute_log_p
from prognoval.stats.regression import MonotoneLikelihoodError, Regression, RegressionFit
from prognoval.stats.selection import SelectionCriterion

POWERS = (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0)
"""A power of 0 is the logarithm, and a repeated power is multiplied by the logarithm."""
LINEAR: Powers = (1.0,)
_MAX_CYCLES = 20
_TRIAL_TOLERANCE = 1e-2

type Powers = tuple[float, ...]
"""The form of a term: `LINEAR` as it was written, and empty if it is excluded."""


@dataclass(frozen=True, eq=False)
class TermForms:
    """The columns of each form that one term can take."""

    columns: Mapping[Powers, Int64Array]
    """It has `LINEAR`, and no entry for exclusion."""
    alpha: float
    """The level of the tests between forms."""
    is_forced: bool
    marginal_terms: frozenset[int]
    """The terms without which this one cannot be in a model."""


def list_forms(degree: int) -> list[Powers]:
    """Return the powers of every fractional polynomial up to `degree`."""
    return [
        powers
        for size in range(1, degree + 1)
        for powers in combinations_with_replacement(POWERS, size)
    ]


@dataclass(frozen=True, eq=False)
class FormSearch:
    """The search for the form of every term of `regression`."""

    regression: Regression
    terms: Sequence[TermForms]
    criterion: SelectionCriterion
    """It excludes terms that are not forced. Its design effect divides every chi-square."""

    def select_forms(self) -> tuple[list[Powers], bool]:
        """Return each term's form, and whether the cycles converged.

        Each term is revisited with the forms of the others fixed, the most significant first.
        """
        forms: list[Powers] = [LINEAR] * len(self.terms)
        current = self._fit_forms(forms, None)
        order = [k for k, term in enumerate(self.terms) if term.columns.keys() - {LINEAR}]
        order += [k for k, term in enumerate(self.terms) if not (term.is_forced or k in order)]
        if len(order) > 1:
            order.sort(key=lambda k: self._compute_linear_log_p(k, forms, current))
        stable_count = 0
        for k in order * _MAX_CYCLES:
            form, current = self._select_form(k, forms, current)
            stable_count = stable_count + 1 if form == forms[k] else 1
            forms[k] = form
            if stable_count >= len(order):
                return forms, True
        return forms, not order

    def _fit_forms(self, forms: Sequence[Powers], start: RegressionFit | None) -> RegressionFit:
        regression, pairs = self.regression, zip(self.terms, forms, strict=True)
        parts = [term.columns[form] for term, form in pairs if form]
        columns = np.concatenate([np.empty(0, np.int64), *parts])
        columns = np.sort(columns[regression.variances[columns] > 0])
        initial = None if start is None else regression.compute_warm_start(start, columns)
        return regression.solve(columns, initial, _TRIAL_TOLERANCE)

    def _fit_with_form(
        self, k: int, form: Powers, forms: Sequence[Powers], start: RegressionFit
    ) -> RegressionFit:
        return self._fit_forms([*forms[:k], form, *forms[k + 1 :]], start)

    def _compute_linear_log_p(self, k: int, forms: Sequence[Powers], full: RegressionFit) -> float:
        test = compute_likelihood_ratio_test(full, self._fit_with_form(k, (), forms, full))
        return float(compute_log_p(test.statistic, test.df))

    def _select_form(
        self, k: int, forms: Sequence[Powers], current: RegressionFit
    ) -> tuple[Powers, RegressionFit]:
        """Return the form of term `k` that the closed test selects, with its fit."""
        term = self.terms[k]
        if not all(forms[marginal] for marginal in term.marginal_terms) and not forms[k]:
            return (), current
        null = self._fit_with_form(k, (), forms, current)
        fits = {LINEAR: self._fit_with_form(k, LINEAR, forms, null)}
        for form in term.columns:
            # Extreme powers can separate one outlier, and then have no maximum.
            with suppress(MonotoneLikelihoodError):
                fits[form] = fits.get(form) or self._fit_with_form(k, form, forms, null)
        # Each form's degrees of freedom count its powers. A straight line has no power.
        ladder = [(LINEAR, max(compute_likelihood_ratio_test(fits[LINEAR], null).df, 0))]
        for degree in sorted({len(form) for form in fits}) if len(term.columns) > 1 else ():
            same_degree = (form for form in fits if len(form) == degree)
            ladder.append((max(same_degree, key=lambda f: fits[f].log_likelihood), 2 * degree))
        largest, largest_df = ladder[-1]

        def is_adequate(form: Powers, df: int) -> bool:
            gain = 2 * (fits[largest].log_likelihood - fits[form].log_likelihood)
            statistic = max(gain, 0.0) / self.criterion.design_effect
            return ChiSquareTest(statistic, largest_df - df).p_value > term.alpha

        selected = next((step for step in ladder[:-1] if is_adequate(*step)), ladder[-1])
        tested, tested_df = ladder[-1] if self.criterion.name == "p" else selected
        is_required = term.is_forced or any(
            form and k in other.marginal_terms
            for other, form in zip(self.terms, forms, strict=True)
        )
        if is_required or self._compute_net_gain(fits[tested], null, tested_df) > 0:
            return selected[0], fits[selected[0]]
        return (), null

    def _compute_net_gain(self, larger: RegressionFit, null: RegressionFit, df: int) -> float:
        if not df:
            return -math.inf
        statistic = np.array(compute_likelihood_ratio_test(larger, null).statistic)
        sample_size = self.regression.likelihood.bic_sample_size
        return float(self.criterion.compute_net_gains(statistic, np.array(df), sample_size))
