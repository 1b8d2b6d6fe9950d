"""Reads the terms of the censoring model, and builds its design matrix."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from prognoval.cohort.columns.categories import drop_unused_levels
from prognoval.cohort.columns.labels import read_labels
from prognoval.cohort.variables import (
    Variable,
    evaluate_term_on_table,
    read_variable,
    to_categorical_variable,
)
from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.core.inputs import CategoricalArray, InputValues
from prognoval.core.splines import KNOT_CENTILES, compute_rms_knots
from prognoval.io import limits
from prognoval.io.table import SourceTable
from prognoval.terms import tree
from prognoval.terms.centring import centre_term, find_centres
from prognoval.terms.formatting import format_column_names, format_term
from prognoval.terms.formula import Formula
from prognoval.terms.interactions import find_fully_coded, is_saturated, split_factors
from prognoval.terms.tree import Node

MAX_CENSORING_COLUMNS = 100


def read_censoring_terms(
    table: SourceTable, formula: Formula
) -> tuple[dict[str, InputValues], list[Variable]]:
    """Return the values of `formula`'s terms by their labels, and the columns that were read."""
    reader = _FactorReader(table, formula)
    centres = find_centres(formula.terms, reader.read_observed_numbers)
    fully_coded = find_fully_coded(formula.terms, reader.is_category)
    values: dict[str, InputValues] = {}
    for term in formula.terms:
        factors = split_factors(centre_term(term, centres))
        if len(factors) == 1:
            values |= reader.read_factor(factors[0])
        else:
            coded = fully_coded.get(term, frozenset())
            columns = _multiply_factors(reader, factors, coded)
            values |= columns[:-1] if is_saturated(term, coded) else columns
    return values, list(reader.variables.values())


@dataclass
class _FactorReader:
    """Reads and caches the columns of each factor of `formula`."""

    table: SourceTable
    formula: Formula
    variables: dict[str, Variable] = field(default_factory=dict)
    cache: dict[Node, dict[str, InputValues]] = field(default_factory=dict)

    def read_factor(self, factor: Node) -> dict[str, InputValues]:
        """Return the columns of `factor` by their labels. A category is one entry."""
        if factor not in self.cache:
            if isinstance(factor, tree.Input):
                self.cache[factor] = {factor.name: self._read_input(factor.name)}
            else:
                with_knots = self._place_knots(factor)
                columns, variables = evaluate_term_on_table(self.table, with_knots)
                self.variables = variables | self.variables
                self.cache[factor] = dict(
                    zip(format_column_names(with_knots), columns, strict=True)
                )
        return self.cache[factor]

    def read_observed_numbers(self, factor: Node) -> FloatArray | None:
        """Return the non-missing values of a one-column `factor`, or None for a category."""
        (values,) = self.read_factor(factor).values()
        return None if isinstance(values, CategoricalArray) else values[~np.isnan(values)]

    def is_category(self, factor: Node) -> bool:
        return isinstance(factor, tree.Input) and self.read_observed_numbers(factor) is None

    def _read_input(self, name: str) -> InputValues:
        if name in self.formula.categories:
            variable = to_categorical_variable(read_labels(self.table[name], limits.MAX_LEVELS))
        else:
            variable = read_variable(self.table, name)
        self.variables[name] = variable
        assert variable.values is not None
        return variable.values

    def _place_knots(self, factor: Node) -> Node:
        if not (isinstance(factor, tree.Spline) and isinstance(count := factor.knots, int)):
            return factor
        if factor.kind != "rcs":
            raise InputError(
                f"In --censoring-predictors, give the knots of {quote_text(format_term(factor))} "
                "in brackets, such as knots=[40, 55, 70]."
            )
        (values,), _ = evaluate_term_on_table(self.table, factor.operand)
        if not (values := np.sort(values[~np.isnan(values)])).size:
            return factor.operand
        knots = np.unique(np.quantile(values, KNOT_CENTILES[count]))
        if factor.rms_knots:
            rms_knots = compute_rms_knots(
                values, np.ones(values.size), count, lambda n, p: np.quantile(values[n > 0], p)
            )
            knots = rms_knots if rms_knots.size > 2 else knots
        spline = tree.Spline("rcs", factor.operand, tuple(knots.tolist()))
        return spline if knots.size > 2 else factor.operand


def _multiply_factors(
    reader: _FactorReader, factors: Sequence[Node], fully_coded: frozenset[Node]
) -> list[tuple[str, FloatArray]]:
    """Return the labelled columns of an interaction, without those of empty cells."""
    products: list[tuple[str, FloatArray]] = [("", np.ones(1))]
    for factor in factors:
        columns = [
            column
            for label, values in reader.read_factor(factor).items()
            for column in _code_levels(label, values, factor in fully_coded)
        ]
        _check_column_count(len(products) * len(columns))
        products = [(f"{a}:{b}", x * y) for b, y in columns for a, x in products]
    observed = [(label[1:], values) for label, values in products]
    return [column for column in observed if np.nansum(np.abs(column[1]))] or observed


def _code_levels(
    label: str, values: InputValues, keep_reference: bool
) -> Iterator[tuple[str, FloatArray]]:
    if not isinstance(values, CategoricalArray):
        yield label, values
        return
    for code in range(0 if keep_reference else 1, max(2, len(values.levels))):
        yield f"{label}[{code}]", np.where(values.codes < 0, np.nan, values.codes == code)


def _check_column_count(count: int) -> None:
    if count > MAX_CENSORING_COLUMNS:
        raise InputError(
            f"--censoring-predictors has more than {MAX_CENSORING_COLUMNS} coefficients, which is "
            "the limit. Use fewer terms or categories."
        )


def build_censoring_matrix(
    terms: Mapping[str, InputValues], rows: Int64Array | slice
) -> FloatArray:
    """Return the design matrix of `terms` on `rows`, with one matrix row for each coefficient."""
    columns: list[FloatArray] = []
    for name, values in terms.items():
        values = values[rows]
        present = drop_unused_levels(values) if isinstance(values, CategoricalArray) else values
        for _, column in _code_levels(name, present, keep_reference=False):
            if column.min() == column.max():
                raise InputError(
                    f"{quote_text(name)} is the same for every patient, so censoring cannot "
                    "depend on it. Leave it out of --censoring-predictors."
                )
            columns.append(column)
            _check_column_count(len(columns))
    return np.array(columns)
