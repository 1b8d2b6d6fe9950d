"""Parses the options of a built-in regression: its terms, screening, selection and penalty."""

from dataclasses import replace

from prognoval.analysis.development.regression_plan import RegressionPlan, find_term_indices
from prognoval.analysis.development.spec import InternalValidationSpec
from prognoval.config.options.cohort import WeightOptions
from prognoval.config.options.procedure import ProcedureOptions
from prognoval.config.procedures.formulas import (
    match_columns,
    parse_categories,
    parse_option_formula,
    parse_predictors,
)
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.io.column_selection import fold_name
from prognoval.procedures.regression_spec import Penalty, RegressionSpec
from prognoval.stats.selection import SelectionCriterion
from prognoval.terms import tree
from prognoval.terms.formatting import format_term
from prognoval.terms.formula import Formula
from prognoval.terms.tree import Node

_L1_RATIOS = frozendict(ridge=0.0, lasso=1.0)


def parse_regression_plan(
    data: object, options: ProcedureOptions, validation: InternalValidationSpec
) -> RegressionPlan:
    """Return the regression that `options` specify. Only the header of `data` is used.

    Raises:
        InputError: If there are no terms, or if options conflict or would have no effect.
    """
    options.reject([ProcedureOptions.learner_gives], "it is for --learner.")
    spec = _parse_steps(options)
    pooled_terms = [tree.Input(options.empirical_bayes)] if options.empirical_bayes else []
    formula = parse_predictors(data, options, validation.outcome)
    forced = parse_option_formula(
        options, ProcedureOptions.force, existing_terms=formula.terms, allows_specials=True
    )
    _check_specials(options, formula)
    explicit_terms = tuple(dict.fromkeys([*formula.terms, *pooled_terms]))
    # A column that an explicit term uses enters the model only in that form.
    used_names = set(
        map(fold_name, tree.list_input_names(*explicit_terms, *formula.strata, *formula.offsets))
    )
    matches = match_columns(data, options, validation.outcome, options.predictors_like)
    matched_names = [name for name in matches if fold_name(name) not in used_names]
    terms: tuple[Node, ...] = (*explicit_terms, *map(tree.Input, matched_names))
    if not terms and (formula.strata or formula.offsets):
        raise InputError(
            "--predictors has no term with a coefficient, beside strata() or offset(). Add one or, "
            "to recalibrate a published model, use the update command."
        )
    if not terms:
        raise InputError(
            'No predictors are specified. Pass --predictors "age + sex", --predictors-like "g*" '
            "or --learner."
        )
    dot_names = formula.implicit_names.intersection(tree.list_input_names(*terms))
    pooled_references = dict.fromkeys(term.name for term in pooled_terms)
    return RegressionPlan(
        kind=options.regression,
        terms=terms,
        strata=formula.strata,
        offsets=formula.offsets,
        fractional_specs=formula.fractional,
        category_references=pooled_references | parse_categories(options, formula),
        implicit_names=(*matched_names, *sorted(dot_names)),
        pooled_index=terms.index(pooled_terms[0]) if pooled_terms else None,
        cut_terms=(
            "all"
            if options.cutpoints == ("all",)
            else parse_option_formula(
                options, ProcedureOptions.cutpoints, existing_terms=terms
            ).terms
        ),
        spec=replace(spec, forced_terms=find_term_indices([*forced.terms, *pooled_terms], terms)),
        horizons=validation.horizon_times,
        time_unit=validation.time_unit,
    )


def _check_specials(options: ProcedureOptions, formula: Formula) -> None:
    """Raise InputError if `strata()` or `fp()` conflicts with another term or an option."""
    pooled = [tree.Input(options.empirical_bayes)] if options.empirical_bayes else []
    for term in set(formula.strata).intersection([*formula.terms, *pooled]):
        label = format_term(term)
        raise InputError(
            f"{quote_text(label)} is in strata(), so it cannot have a coefficient too. Remove its "
            f"other use or, after a dot, write - {label}."
        )
    if not formula.fractional:
        return
    options.reject(
        [ProcedureOptions.screen], "fp() needs every term in the model. Use --select backward."
    )
    options.reject(
        [ProcedureOptions.empirical_bayes],
        "fp() compares unpenalised fits. Write rcs() in its place.",
    )
    if options.select not in (None, "backward"):
        raise InputError(
            f"--select {options.select} cannot be used with fp(), whose closed test is a backward "
            "selection. Pass --select backward."
        )
    for name in parse_categories(options, formula):
        if tree.Input(name) in formula.fractional:
            raise InputError(f"{quote_text(name)} is a category, so it cannot be in fp().")


def _parse_steps(options: ProcedureOptions) -> RegressionSpec:
    """Return the settings that do not depend on the terms."""
    penalty, is_filtered = _parse_penalty(options), bool(options.select or options.screen)
    if penalty:
        for declaration in (
            ProcedureOptions.select,
            ProcedureOptions.empirical_bayes,
            ProcedureOptions.cut_last,
            ProcedureOptions.firth,
        ):
            if options.is_set(declaration):
                raise InputError(
                    f"--penalty and {declaration.flag} cannot be used together. Pass one."
                )
    if options.empirical_bayes and options.is_set(WeightOptions.weight):
        raise InputError(
            "--empirical-bayes cannot be used with --weight, since weights would inflate the "
            "variance between levels. Use --penalty ridge."
        )
    if options.empirical_bayes:
        options.reject([ProcedureOptions.firth], "--empirical-bayes has a penalty of its own.")
    if not options.select:
        options.reject(
            [ProcedureOptions.criterion, ProcedureOptions.p_value], "it is for --select."
        )
    if not (is_filtered or penalty):
        options.reject(
            [ProcedureOptions.force], "without --screen, --select or --penalty every term is kept."
        )
    if not (options.cutpoints and is_filtered):
        options.reject(
            [ProcedureOptions.cut_last], "it is for --cutpoints with --select or --screen."
        )
    return RegressionSpec(
        is_cut_last=options.cut_last,
        screening_limit=options.screen,
        selection_method=options.select,
        criterion=_parse_criterion(options),
        penalty=penalty,
        is_firth=options.firth,
    )


def _parse_criterion(options: ProcedureOptions) -> SelectionCriterion:
    name = options.criterion
    if options.is_set(ProcedureOptions.p_value) and not options.is_set(ProcedureOptions.criterion):
        name = "p"
    if name != "p":
        options.reject([ProcedureOptions.p_value], "it is for --criterion p.")
    return SelectionCriterion(name, options.p_value)


def _parse_penalty(options: ProcedureOptions) -> Penalty | None:
    if options.penalty != "elastic":
        options.reject([ProcedureOptions.l1_ratio], "it is for --penalty elastic.")
    if options.penalty is None:
        options.reject(
            [ProcedureOptions.strength, ProcedureOptions.inner_folds], "it is for --penalty."
        )
        return None
    if options.strength is not None:
        options.reject(
            [ProcedureOptions.inner_folds], "--strength fixes the penalty, so nothing is tuned."
        )
    l1_ratio = _L1_RATIOS.get(options.penalty, options.l1_ratio)
    return Penalty(l1_ratio, options.strength, options.inner_folds)
