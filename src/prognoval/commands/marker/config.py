"""Parses the options that `marker added` and `marker treatment` share."""

from collections.abc import Sequence
from contextlib import suppress

from prognoval.analysis.development.design import DesignSpec
from prognoval.analysis.development.predictors import (
    build_input_columns,
    check_no_outcome_predictor,
)
from prognoval.analysis.development.spec import InternalValidationSpec
from prognoval.analysis.marker.cohort import PREDICTORS_KEY
from prognoval.analysis.marker.spec import MarkerSpec
from prognoval.commands.marker.options import MarkerOptions
from prognoval.config.cohort import parse_cohort_spec
from prognoval.config.internal_validation import parse_internal_validation
from prognoval.config.options.cohort import LandmarkOptions
from prognoval.config.options.procedure import ProcedureOptions
from prognoval.config.procedures.formulas import parse_categories, parse_option_formula
from prognoval.config.requirements import RunContext
from prognoval.core.column_specs import ModelInputSpec
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.io.column_selection import fold_name
from prognoval.terms import tree
from prognoval.terms.formatting import format_term
from prognoval.terms.formula import Formula, parse_formula
from prognoval.terms.parse import parse_terms


def parse_bootstrap_validation(
    options: MarkerOptions, context: RunContext
) -> InternalValidationSpec:
    """Return the optimism bootstrap, which is the only design of the marker commands."""
    design = DesignSpec(kind="bootstrap", replicate_count=options.replicates)
    return parse_internal_validation(options, context, design)


def _parse_marker_formula(options: MarkerOptions) -> Formula:
    """Parse --marker. It is one term, so `*`, `/` and `^` are arithmetic without `I()`."""
    texts = [options.marker] if options.marker else []
    with suppress(InputError):
        terms = [term for text in texts for term in parse_terms(text)]
        if all(map(tree.list_input_names, terms)):
            return Formula(tuple(dict.fromkeys(terms)))
    response = list(filter(None, (options.outcome, options.time, options.event)))
    return parse_formula(texts, response=response)


def parse_marker_spec(
    options: MarkerOptions,
    validation: InternalValidationSpec,
    extra_inputs: Sequence[ModelInputSpec] = (),
) -> MarkerSpec:
    """Return the marker, the covariates and a cohort that also has `extra_inputs`.

    Raises:
        InputError: If there is not exactly one marker, or its column has another role.
    """
    if options.regression == "weibull":
        raise InputError(
            "--regression weibull is only for develop. Leave it out, for Cox regression."
        )
    marker_formula = _parse_marker_formula(options)
    if len(marker_formula.terms) != 1:
        raise InputError(
            'Name one marker: pass --marker TERM, such as --marker "log(pgr + 1)". Put a sum that '
            "is one marker inside I(), and other terms in --predictors."
        )
    covariate_formula = parse_option_formula(options, ProcedureOptions.predictors)
    term, covariates = marker_formula.terms[0], tuple(covariate_formula.terms)
    references = parse_categories(options, covariate_formula, marker_formula)
    columns = tuple(build_input_columns([*covariates, term], references))
    inputs = [ModelInputSpec(PREDICTORS_KEY, columns), *extra_inputs]
    check_no_outcome_predictor(
        (column.column for spec in inputs for column in spec.columns), validation.outcome
    )
    names = [fold_name(name) for name in tree.list_input_names(term)]
    if len(names) == 1 and names[0] in map(fold_name, tree.list_input_names(*covariates)):
        raise InputError(
            f"The column of the marker {quote_text(format_term(term))} is among --predictors too. "
            "Leave it out of them."
        )
    return MarkerSpec(
        term=term,
        covariates=covariates,
        category_references=references,
        regression_kind=options.regression,
        cohort=parse_cohort_spec(options, validation.outcome, inputs=inputs),
        accepts_landmark=options.declares(LandmarkOptions.landmark),
        validation=validation,
    )
