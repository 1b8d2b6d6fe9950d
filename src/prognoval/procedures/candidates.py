"""Candidate terms, whose levels, knots and cutpoints are estimated from training rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import repeat
from math import prod

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import InputError, NotEstimableError
from prognoval.core.formatting import quote_text
from prognoval.core.inputs import ModelInputs
from prognoval.core.splines import KNOT_CENTILES, compute_rms_knots
from prognoval.procedures.categories import CategoricalInput
from prognoval.procedures.design_matrix import DesignMatrix, TermNodes
from prognoval.procedures.fractional_terms import FractionalTerm
from prognoval.samples.quantiles import compute_quantiles
from prognoval.stats.likelihoods import Likelihood
from prognoval.stats.univariable import find_best_cut
from prognoval.terms import tree
from prognoval.terms.centring import centre_term, count_degrees, find_centres, split_power
from prognoval.terms.dates import check_date_arithmetic, resolve_dates
from prognoval.terms.evaluate import evaluate_term
from prognoval.terms.formatting import format_term
from prognoval.terms.formula_variables import FractionalSpec
from prognoval.terms.interactions import (
    find_fully_coded,
    is_saturated,
    iter_spanned_terms,
    split_factors,
)
from prognoval.terms.tree import Node

_DATE_HINT = "Add the interval to the data as a column of days or years."

MAX_DESIGN_CELLS = 150_000_000
_FRACTIONAL_KNOT_COUNT = 4


@contextmanager
def catch_imputed_value_errors() -> Iterator[None]:
    """Convert an InputError that imputed rows raise into a NotEstimableError.

    Values that are each valid can be invalid together, as in log(a - b), only after imputation.
    """
    try:
        yield
    except InputError as error:
        raise NotEstimableError(f"imputed values could not be used. {error}".rstrip(".")) from None


class CandidateTerms:
    """The terms that a regression may use, bound to the inputs of one cohort."""

    def __init__(
        self,
        terms: Sequence[Node],
        inputs: ModelInputs,
        categories: Mapping[str, CategoricalInput],
        pooled_index: int | None = None,
        existing_terms: Sequence[Node] = (),
        fractional_specs: Mapping[Node, FractionalSpec] = frozendict(),
    ) -> None:
        """Build the template design matrix of `terms`.

        `pooled_index` is the index of the categorical term, if any, that has a column for every
        level. `existing_terms` are the terms of the model that `terms` are added to.
        `fractional_specs` has the terms that are fractional polynomials.
        """
        self.terms = terms
        self.inputs = inputs
        self.categories = categories
        self.pooled_index = pooled_index
        self.fractional_specs = fractional_specs
        self.labels = tuple(
            f"fp({format_term(term)})" if term in fractional_specs else format_term(term)
            for term in terms
        )
        self._existing_terms = existing_terms
        date_names = {name for name, schema in inputs.schemas.items() if schema.type == "date"}
        for term in terms if date_names else ():
            # Without a constant, the unit of a difference only scales its coefficient.
            if any(isinstance(node, tree.Number) for node in tree.iter_nodes(term)):
                check_date_arithmetic(
                    term, date_names, lambda part: evaluate_term(part, inputs), _DATE_HINT
                )
        resolved_terms = [resolve_dates(term, date_names) for term in terms]
        self._centres = find_centres(resolved_terms, self._evaluate_base, existing_terms)
        self._centred_terms = [centre_term(term, self._centres) for term in resolved_terms]
        self._fully_coded = find_fully_coded(terms, self._is_category, existing_terms)
        widths = [self._count_columns(term) for term in terms]
        if pooled_index is not None:
            widths[pooled_index] += 1
        self.fractional_terms = {
            k: FractionalTerm.from_operand(resolved_terms[k], spec, inputs)
            for k, term in enumerate(terms if fractional_specs else ())
            if (spec := fractional_specs.get(term))
        }
        for k, fractional in self.fractional_terms.items():
            widths[k] = max(fractional.degree, 1)
        if sum(widths) * inputs.size > MAX_DESIGN_CELLS:
            raise InputError(
                f"{sum(widths):,} columns for {inputs.size:,} patients are more than the limit of "
                f"{MAX_DESIGN_CELLS:,} values. Use fewer predictors, or a random sample of the "
                "patients."
            )
        self._data_dependent_indices = [
            k for k, term in enumerate(terms) if not self.is_fixed(term)
        ]
        self._sorted_operands = {
            node.operand: self._sort_operand(node.operand)
            for k in self._data_dependent_indices
            for node in split_factors(self._centred_terms[k])
            if isinstance(node, tree.Spline)
        }
        nodes = [_expand_product(term, _expand_polynomial) for term in self._centred_terms]
        for k in self._data_dependent_indices:
            category = self._get_category(terms[k])
            nodes[k] = category.indicators[k != pooled_index :] if category else ()
        self.template = DesignMatrix.from_nodes(nodes, widths, inputs)
        """With no knots placed, and the first level of each category as its reference."""

    def with_imputed_inputs(
        self, inputs: ModelInputs, categories: Mapping[str, CategoricalInput]
    ) -> CandidateTerms:
        """Return the same terms, bound to the imputed `inputs` and their `categories`."""
        categories = {
            name: replace(category, reference=self.categories[name].reference)
            for name, category in categories.items()
        }
        with catch_imputed_value_errors():
            return CandidateTerms(
                self.terms,
                inputs,
                categories,
                self.pooled_index,
                self._existing_terms,
                self.fractional_specs,
            )

    @property
    def imputation_terms(self) -> list[Node]:
        """The terms that imputation must be compatible with. A spline stands in for `fp()`."""
        return [
            tree.Spline("rcs", term, _FRACTIONAL_KNOT_COUNT) if k in self.fractional_terms else term
            for k, term in enumerate(self.terms)
        ]

    def is_fixed(self, term: Node) -> bool:
        """Return whether the columns of `term` are independent of the training rows."""
        return not (
            tree.has_unplaced_knots(term) or any(map(self._get_category, split_factors(term)))
        )

    def find_marginal_terms(self) -> dict[int, frozenset[int]]:
        """Map the index of each interaction or centred power to those of its marginal terms."""
        parts = [self._split_parts(term) for term in self.terms]
        if all(len(term_parts) == 1 for term_parts in parts):
            return {}
        spanned_parts = [[*map(self._split_parts, iter_spanned_terms(term))] for term in self.terms]

        def is_marginal(lower: int, higher: int) -> bool:
            return any(
                form < higher_form
                for form in spanned_parts[lower]
                for higher_form in spanned_parts[higher]
            )

        return {
            k: frozenset(lower for lower in range(len(parts)) if is_marginal(lower, k))
            for k, term_parts in enumerate(parts)
            if len(term_parts) > 1
        }

    def build_design(self, likelihood: Likelihood) -> tuple[DesignMatrix, tuple[str, ...]]:
        """Return the design matrix for the training rows of `likelihood`, and any fit warnings."""
        fit_warnings: list[str] = []

        @cache
        def expand_factor(node: Node, keep_reference: bool) -> TermNodes:
            if category := self._get_category(node):
                nodes, absence_warnings = category.build_contrasts(
                    likelihood, keep_reference=keep_reference
                )
                fit_warnings.extend(absence_warnings)
                return nodes
            if isinstance(node, tree.Spline) and isinstance(node.knots, int):
                spline = self._place_knots(node, node.knots, likelihood)
                if tree.count_columns(spline) < tree.count_columns(node):
                    fit_warnings.append(
                        f"knots of {quote_text(format_term(node))} coincided, so it had fewer"
                    )
                return (spline,)
            return _expand_polynomial(node)

        def expand_term(k: int) -> TermNodes:
            fully_coded = self._fully_coded.get(self.terms[k], frozenset())
            nodes = _expand_product(
                self._centred_terms[k], lambda f: expand_factor(f, f in fully_coded)
            )
            return nodes[:-1] if is_saturated(self.terms[k], fully_coded) else nodes

        expanded = {
            k: expand_term(k) for k in self._data_dependent_indices if k != self.pooled_index
        }
        if self.pooled_index is not None and (
            category := self._get_category(self.terms[self.pooled_index])
        ):
            fit_warnings.extend(category.warn_of_absent_levels(likelihood, "an average level"))
        changed = {k: nodes for k, nodes in expanded.items() if nodes != self.template.nodes[k]}
        return self.template.with_terms(changed, self.inputs), tuple(fit_warnings)

    def dichotomize_terms(
        self, design: DesignMatrix, term_indices: Iterable[int], likelihood: Likelihood
    ) -> DesignMatrix:
        """Return `design` with `term_indices` dichotomized at their optimal training cutpoints."""
        changed: dict[int, TermNodes] = {}
        for k in term_indices:
            if (cutpoint := find_best_cut(likelihood, design.matrix[design.starts[k]])) is not None:
                changed[k] = (
                    tree.Comparison((self._centred_terms[k], tree.Number(cutpoint)), (">=",)),
                )
        return design.with_terms(changed, self.inputs)

    def _get_category(self, node: Node) -> CategoricalInput | None:
        return self.categories.get(node.name) if isinstance(node, tree.Input) else None

    def _is_category(self, node: Node) -> bool:
        return self._get_category(node) is not None

    def _evaluate_base(self, base: Node) -> FloatArray | None:
        return None if self._is_category(base) else evaluate_term(base, self.inputs)[0]

    def _count_columns(self, term: Node) -> int:
        fully_coded = self._fully_coded.get(term, frozenset())
        widths = (
            max(len(category.levels) - (factor not in fully_coded), 1)
            if (category := self._get_category(factor))
            else tree.count_columns(factor)
            for factor in split_factors(term)
        )
        return max(prod(widths) - is_saturated(term, fully_coded), 1)

    def _split_parts(self, term: Node) -> frozenset[tuple[Node, int]]:
        """Return the factors of `term`. A centred power counts as one factor for each degree."""
        degrees = count_degrees(term)
        centred_bases = (base for base in degrees if base in self._centres)
        other_factors = (f for f in split_factors(term) if split_power(f)[0] not in self._centres)
        return frozenset(
            [
                *((base, k) for base in centred_bases for k in range(degrees[base])),
                *zip(other_factors, repeat(0)),
            ]
        )

    def _sort_operand(self, operand: Node) -> tuple[Int64Array, FloatArray]:
        values = evaluate_term(operand, self.inputs)[0]
        return (order := np.argsort(values)), values[order]

    def _place_knots(self, spline: tree.Spline, knot_count: int, likelihood: Likelihood) -> Node:
        order, values = self._sorted_operands[spline.operand]
        counts = np.zeros(self.inputs.size)
        counts[likelihood.rows] = likelihood.counts
        is_cubic = spline.kind == "rcs"
        probabilities = (
            KNOT_CENTILES[knot_count]
            if is_cubic
            else np.arange(1, knot_count + 1) / (knot_count + 1)
        )
        counts = counts.take(order)
        locations = compute_quantiles(values, counts.cumsum(), probabilities)
        counts_above = counts * (values > locations[0])
        if knot_count > 1 and locations[1] == locations[0] and counts_above.any():
            # Several knots coincide at one frequent value, such as a count of 0.
            locations[1:] = compute_quantiles(values, counts_above.cumsum(), probabilities[1:])
        if spline.rms_knots:
            rms_knots = compute_rms_knots(
                values,
                counts,
                knot_count,
                lambda weights, p: compute_quantiles(values, weights.cumsum(), p),
            )
            locations = rms_knots if rms_knots.size >= min(KNOT_CENTILES) else locations
        knots = tuple(dict.fromkeys(float(f"{location:.12g}") for location in locations))
        if is_cubic and len(knots) < min(KNOT_CENTILES):
            return spline.operand
        return tree.Spline(spline.kind, spline.operand, knots)


def _expand_polynomial(factor: Node) -> TermNodes:
    return factor.powers if isinstance(factor, tree.Polynomial) else (factor,)


def _expand_product(term: Node, expand_factor: Callable[[Node], TermNodes]) -> TermNodes:
    """Return each product of the nodes that `expand_factor` gives, the left changing fastest."""
    if not (isinstance(term, tree.Arithmetic) and term.operator == "*"):
        return expand_factor(term)
    left_nodes, right_nodes = (
        _expand_product(side, expand_factor) for side in (term.left, term.right)
    )
    return tuple(tree.Arithmetic("*", left, right) for right in right_nodes for left in left_nodes)
