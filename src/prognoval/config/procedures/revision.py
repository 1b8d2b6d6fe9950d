"""Parses the options that revise a published model."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from prognoval.analysis.development.predictors import build_input_columns
from prognoval.analysis.development.revision_plan import RevisionPlan
from prognoval.analysis.development.spec import InternalValidationSpec
from prognoval.config.options.procedure import RevisionOptions
from prognoval.config.procedures.formulas import parse_categories, parse_option_formula
from prognoval.core.column_specs import ModelInputSpec
from prognoval.core.errors import InputError, try_estimate
from prognoval.core.formatting import quote_text
from prognoval.models.dispatch import open_model
from prognoval.models.kinds import Model, StratifiedModel, collect_inputs
from prognoval.models.metadata import InputDefinition
from prognoval.models.predictor import build_input_requests
from prognoval.procedures.revision import RevisionExtent
from prognoval.terms import tree
from prognoval.terms.formatting import format_term
from prognoval.terms.interactions import TermIndex, collapse_indicators, get_term_key
from prognoval.terms.tree import Node


def parse_revision_plan(
    options: RevisionOptions, validation: InternalValidationSpec
) -> RevisionPlan:
    """Open the published model, and return the revision of it that `options` specify.

    Raises:
        InputError: If there is no model file, or if it already has an added term.
    """
    if options.model is None:
        raise InputError("There is no model to update. Pass --model FILE.")
    predictor = open_model(options.model)
    if (model := predictor.model_file) is None:
        raise InputError("Only a model file can be updated, since its equation must be known.")
    if model.outcome_type != "event" and isinstance(model, StratifiedModel):
        raise InputError(f"A stratified model of a {model.outcome_type} outcome cannot be updated.")
    if isinstance(reason := try_estimate(model.get_index_regression), str):
        raise InputError(f"The model {quote_text(model.name)} cannot be updated: {reason}.")
    existing_terms = _list_existing_terms(model)
    formula = parse_option_formula(options, RevisionOptions.add, existing_terms=existing_terms)
    added_terms = _select_new_terms(formula.terms, model)
    for name in tree.list_input_names(*added_terms):
        if name in model.variables or collect_inputs(model).get(name, InputDefinition()).optional:
            raise InputError(
                f"--add uses {quote_text(name)}, which is a variable or an optional input of the "
                "model. Write the term in the model file with a coefficient of 0, and pass "
                "--revision all."
            )
    # A column that the model has as indicators of numeric levels is a category in --add too.
    indicator_coded = set(existing_terms).difference(term.node for term in model.all_terms)
    category_references = {
        name: None
        for name in tree.list_input_names(*added_terms)
        if tree.Input(name) in indicator_coded
    } | parse_categories(options, formula)
    (input_spec,) = build_input_requests([predictor], options.map)
    return RevisionPlan(
        model=model,
        input_spec=_add_input_columns(input_spec, added_terms, category_references),
        existing_terms=existing_terms,
        added_terms=added_terms,
        category_references=category_references,
        extent=_parse_extent(options, model),
        alpha=options.p_value,
        horizons=validation.horizon_times,
        time_unit=validation.time_unit,
    )


def _list_existing_terms(model: Model) -> tuple[Node, ...]:
    """Return the model's terms, and the formula terms that its indicators of levels stand for."""
    inputs, nodes = collect_inputs(model), [term.node for term in model.all_terms]

    def is_category(node: Node) -> bool:
        return isinstance(node, tree.Input) and bool(inputs[node.name].levels)

    return (*nodes, *(collapse_indicators(node, is_category) for node in nodes))


def _select_new_terms(terms: Sequence[Node], model: Model) -> tuple[Node, ...]:
    """Return `terms` without the margins of their interactions that the model already has."""
    index = TermIndex(_list_existing_terms(model))
    model_keys = {get_term_key(term.node) for term in model.all_terms}
    new_terms = []
    for term in terms:
        key = get_term_key(term)
        if index.spans(term) and any(key < get_term_key(higher_term) for higher_term in terms):
            continue
        if key in model_keys:
            label = quote_text(format_term(term))
            raise InputError(f"The model already has the term {label}. Leave it out of --add.")
        new_terms.append(term)
    return tuple(new_terms)


def _add_input_columns(
    spec: ModelInputSpec, added_terms: Sequence[Node], category_names: Collection[str]
) -> ModelInputSpec:
    existing_names = {column.name for column in spec.columns}
    columns = build_input_columns(added_terms, category_names)
    new_columns = (column for column in columns if column.name not in existing_names)
    return replace(spec, columns=(*spec.columns, *new_columns))


def _parse_extent(options: RevisionOptions, model: Model) -> RevisionExtent | None:
    """Return the extent of the revision, or None for a closed test."""
    if (revision := options.revision) == "closed":
        return None
    options.reject([RevisionOptions.p_value], f"--revision {revision} leaves nothing to test.")
    extent: RevisionExtent = "intercept" if revision == "baseline" else revision
    if extent == "intercept" and model.kind == "points":
        raise InputError("Points have no scale of their own. Pass --revision slope or all.")
    return extent
