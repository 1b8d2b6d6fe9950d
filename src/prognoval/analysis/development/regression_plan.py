"""Binds a specified regression to a cohort, and checks that it can be fitted there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from prognoval.analysis.development.predictors import (
    build_input_columns,
    check_no_outcome_copy,
    find_categories,
)
from prognoval.analysis.development.regression_checks import check_regression_parts
from prognoval.core.cohort import Cohort
from prognoval.core.column_specs import ModelInputSpec
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_count, quote_text
from prognoval.core.option_types import RegressionKind
from prognoval.core.outcome import TIME_TO_EVENT_KINDS, Outcome, OutcomeKind
from prognoval.procedures.candidates import CandidateTerms
from prognoval.procedures.fit_context import FitContext
from prognoval.procedures.fitted_regression import REGRESSION_NAMES
from prognoval.procedures.regression import MAX_FITTED_COLUMNS, RegressionProcedure
from prognoval.procedures.regression_spec import RegressionSpec
from prognoval.stats.selection import MAX_SUBSET_TERMS
from prognoval.terms import tree
from prognoval.terms.dates import resolve_dates
from prognoval.terms.formatting import format_term
from prognoval.terms.formula_variables import FractionalSpec, ReferenceLevel
from prognoval.terms.interactions import get_term_key
from prognoval.terms.tree import Node

MAX_RIDGE_DIMENSIONS = 3_000
_INPUTS_KEY = "predictors"
_KINDS_BY_OUTCOME: frozendict[OutcomeKind, tuple[RegressionKind, ...]] = frozendict(
    {
        OutcomeKind.BINARY: ("logistic",),
        OutcomeKind.SURVIVAL: ("cox", "fine_gray", "weibull"),
        OutcomeKind.COMPETING_RISKS: ("cause_specific", "fine_gray"),
        OutcomeKind.MULTINOMIAL: ("multinomial",),
        OutcomeKind.ORDINAL: ("ordinal", "multinomial"),
        OutcomeKind.CONTINUOUS: ("linear",),
    }
)
_OUTCOME_TYPES = frozendict(multinomial="multinomial", ordinal="ordinal", linear="continuous")


@dataclass(frozen=True, kw_only=True)
class RegressionPlan:
    """A regression that is specified, but not yet bound to a cohort."""

    kind: RegressionKind | None
    """If None, the outcome decides."""
    terms: tuple[Node, ...]
    category_references: Mapping[str, ReferenceLevel]
    implicit_names: tuple[str, ...]
    """The inputs that a pattern or `.` matched, which may be copies of the outcome."""
    pooled_index: int | None
    cut_terms: tuple[Node, ...] | Literal["all"]
    spec: RegressionSpec
    """Its `cut_terms` are empty, since they depend on the data."""
    horizons: tuple[float, ...]
    time_unit: str | None
    strata: tuple[Node, ...] = ()
    offsets: tuple[Node, ...] = ()
    fractional_specs: Mapping[Node, FractionalSpec] = frozendict()

    @property
    def all_terms(self) -> tuple[Node, ...]:
        return *self.terms, *self.strata, *self.offsets

    @property
    def input_spec(self) -> ModelInputSpec:
        columns = build_input_columns(self.all_terms, self.category_references)
        return ModelInputSpec(_INPUTS_KEY, tuple(columns))

    def bind(self, cohort: Cohort[Any]) -> tuple[Cohort[Any], RegressionProcedure]:
        """Return the procedure, and `cohort` with its inputs under the procedure's name."""
        inputs = cohort.inputs[_INPUTS_KEY]
        kind = resolve_regression_kind(self.kind, cohort.outcome)
        check_no_outcome_copy(self.implicit_names, cohort, inputs)
        categories = find_categories(self.all_terms, inputs, self.category_references)
        context = FitContext(kind, inputs, categories, self.horizons, self.time_unit)
        dates = {name for name, schema in inputs.schemas.items() if schema.type == "date"}
        context = replace(
            context,
            strata_terms=tuple(resolve_dates(term, dates) for term in self.strata),
            offset_terms=tuple(resolve_dates(term, dates) for term in self.offsets),
        )
        candidates = CandidateTerms(
            self.terms, inputs, categories, self.pooled_index, self.strata, self.fractional_specs
        )
        spec = replace(self.spec, cut_terms=_find_cut_terms(self.cut_terms, candidates))
        check_model_size(spec, candidates)
        check_regression_parts(context, candidates, spec, cohort.outcome)
        procedure = RegressionProcedure(
            cohort.outcome, context.with_study_design(cohort), candidates, spec
        )
        return replace(cohort, inputs={procedure.name: inputs}), procedure


def list_regression_kinds(outcome: Outcome) -> tuple[RegressionKind, ...]:
    """Return the kinds of regression that suit `outcome`, the default first."""
    return _KINDS_BY_OUTCOME[outcome.kind]


def check_regression_kind(kind: RegressionKind, outcome: Outcome, hint: str) -> None:
    """Raise InputError, ending with `hint`, unless `kind` suits `outcome`."""
    if kind in list_regression_kinds(outcome):
        return
    if kind in _OUTCOME_TYPES:
        problem = f"needs an --outcome with --outcome-type {_OUTCOME_TYPES[kind]}"
    elif kind == "logistic":
        problem = "needs a yes or no --outcome"
    elif outcome.kind not in TIME_TO_EVENT_KINDS:
        problem = "needs follow-up, from --time and --event"
    elif kind in ("cox", "weibull"):
        problem = "takes competing events for censoring, which would overstate every risk"
    else:
        problem = "needs competing events, and there are none"
    raise InputError(f"A model by {REGRESSION_NAMES[kind]} {problem}. {hint}")


def resolve_regression_kind(kind: RegressionKind | None, outcome: Outcome) -> RegressionKind:
    """Return `kind`, or the default for `outcome`. Raises InputError if `kind` does not suit it."""
    default = list_regression_kinds(outcome)[0]
    if kind is None:
        return default
    hint = f"Leave out --regression, for {REGRESSION_NAMES[default]}."
    check_regression_kind(kind, outcome, hint)
    return kind


def find_term_indices(queries: Sequence[Node], terms: Sequence[Node]) -> frozenset[int]:
    """Return the indices in `terms` of the terms that equal one of `queries`."""
    if not (keys := set(map(get_term_key, queries))):
        return frozenset()
    return frozenset(index for index, term in enumerate(terms) if get_term_key(term) in keys)


def _find_cut_terms(
    requested: Sequence[Node] | Literal["all"], candidates: CandidateTerms
) -> frozenset[int]:
    """Return the indices of the terms that are to be dichotomized."""

    def is_single_numeric(term: Node) -> bool:
        is_one_column = candidates.is_fixed(term) and tree.count_columns(term) == 1
        return is_one_column and not (
            tree.is_condition(term) or term in candidates.fractional_specs
        )

    def is_continuous(index: int) -> bool:
        values = candidates.template.matrix[candidates.template.starts[index]]
        return bool(((values > values.min()) & (values < values.max())).any())

    if requested == "all":
        terms = enumerate(candidates.terms)
        if indices := frozenset(
            i for i, term in terms if is_single_numeric(term) and is_continuous(i)
        ):
            return indices
        raise InputError(
            "--cutpoints would have no effect: no term is one column of numbers with several "
            "values."
        )
    for term in requested:
        label = format_term(term)
        if not find_term_indices([term], candidates.terms):
            hint = format_suggestion(label, candidates.labels) or " Add it to --predictors."
            raise InputError(f"--cutpoints names {quote_text(label)}, which is not a term.{hint}")
        if not is_single_numeric(term):
            raise InputError(
                f"{quote_text(label)} is not one column of numbers, so it cannot be cut."
            )
    return find_term_indices(requested, candidates.terms)


def check_model_size(spec: RegressionSpec, candidates: CandidateTerms) -> None:
    """Raise InputError if the regression could not be fitted, or would take far too long."""
    patient_count = candidates.inputs.size
    free_count = len(candidates.terms) - len(spec.forced_terms)
    widths, pooled_index = np.diff(candidates.template.starts), candidates.pooled_index
    column_count = int(widths.sum() - (0 if pooled_index is None else widths[pooled_index]))
    if not free_count:
        if spec.has_selection or spec.penalty:
            raise InputError("Every term is forced in, so there is nothing to choose or penalise.")
    elif spec.screening_limit and spec.screening_limit >= 1:
        if spec.screening_limit >= free_count:
            raise InputError(
                "--screen would have no effect: there are only "
                f"{format_count(free_count, 'term')} to screen."
            )
        free_count = column_count = int(spec.screening_limit)
    elif spec.screening_limit:
        return
    if spec.selection_method == "subsets" and free_count > MAX_SUBSET_TERMS:
        raise InputError(
            f"All subsets of {free_count:,} terms are too many: the limit is {MAX_SUBSET_TERMS} "
            "terms. Pass --screen, --force or another --select."
        )
    is_ridge = spec.penalty is not None and not spec.penalty.l1_ratio
    if is_ridge and min(column_count, patient_count) > MAX_RIDGE_DIMENSIONS:
        raise InputError(
            f"Ridge takes at most {MAX_RIDGE_DIMENSIONS:,} columns, or any number for at most "
            f"{MAX_RIDGE_DIMENSIONS:,} patients. Pass --screen or --penalty lasso."
        )
    has_full_fit = not (spec.penalty or spec.selection_method == "forward")
    if candidates.fractional_terms and column_count >= min(patient_count, MAX_FITTED_COLUMNS + 1):
        raise InputError(
            f"fp() compares unpenalised fits, for which {column_count:,} coefficients are too "
            "many. Write rcs() in its place."
        )
    if has_full_fit and column_count >= min(patient_count, MAX_FITTED_COLUMNS + 1):
        raise InputError(
            f"{column_count:,} coefficients are too many to fit to "
            f"{format_count(patient_count, 'patient')} with no penalty (the limit is fewer than "
            f"the patients, and {MAX_FITTED_COLUMNS:,}). Pass --penalty or --screen."
        )
