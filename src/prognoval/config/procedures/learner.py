"""Parses the options of `develop --learner`, and loads the learner."""

import importlib
import re
import sys
from operator import attrgetter
from pathlib import Path
from typing import Any

from prognoval.analysis.development.learner_plan import LearnerPlan
from prognoval.analysis.development.spec import InternalValidationSpec
from prognoval.cohort.columns.passthrough import LibraryColumn
from prognoval.cohort.outcome_columns import get_outcome_names
from prognoval.config.options.cohort import ImputingOptions, OutcomeOptions, WeightOptions
from prognoval.config.options.procedure import ProcedureOptions
from prognoval.config.procedures.formulas import match_columns, parse_predictors
from prognoval.core.column_specs import (
    BinaryColumns,
    ClassColumns,
    ContinuousColumns,
    FollowUpColumns,
    ModelInputSpec,
    OutcomeColumns,
)
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.io.readers.checks import translate_errors
from prognoval.models.adapters.base import mark_optional_columns
from prognoval.procedures.estimators import fill_defaults, has_preprocessing
from prognoval.procedures.learner import (
    LearnerStyle,
    detect_style,
    get_final_step,
    get_parameters,
    supports_entry,
    supports_weights,
)
from prognoval.terms import tree
from prognoval.terms.formatting import format_term
from prognoval.terms.formula import Formula

_LEARNER_OPTIONS = (
    ProcedureOptions.learner,
    ProcedureOptions.learner_gives,
    ProcedureOptions.predictors,
    ProcedureOptions.predictors_like,
)
_FOLLOW_UP_REQUIREMENT = (FollowUpColumns,), "follow-up, from --time and --event"
_REQUIREMENTS: frozendict[str, tuple[tuple[type, ...], str]] = frozendict(
    classifier=((BinaryColumns, ClassColumns), "a yes or no --outcome, or one with classes"),
    regressor=((ContinuousColumns,), "--outcome-type continuous: it is not a learner of risks"),
    survival=_FOLLOW_UP_REQUIREMENT,
    lifelines=_FOLLOW_UP_REQUIREMENT,
)
"""For each style of estimator, the outcomes that it can learn, and a phrase for them."""
_MODULE_AND_NAME = re.compile(r"([^\W\d][\w.]*):([^\W\d][\w.]*)")


def parse_learner_plan(
    data: object, options: ProcedureOptions, validation: InternalValidationSpec
) -> LearnerPlan:
    """Return the learner that `options` specify. Only the header of `data` is used.

    Raises:
        InputError: If the learner cannot be loaded, or does not suit the outcome or the options.
    """
    options.reject(
        [
            option
            for option in ProcedureOptions.declarations.values()
            if option not in _LEARNER_OPTIONS
        ],
        "it is for the built-in regressions. Make it a step of the learner.",
    )
    outcome = validation.outcome
    if isinstance(outcome, ClassColumns | ContinuousColumns):
        reason = f"it is not for --outcome-type {outcome.kind}."
        options.reject([ProcedureOptions.learner_gives], reason)
    learner, style = _load_learner(options.learner, outcome)
    if options.is_set(WeightOptions.weight) and not supports_weights(learner, style):
        raise InputError(
            "--weight needs a learner that takes weights: an estimator whose fit has "
            "sample_weight, or a function with a parameter called weights."
        )
    if options.is_set(OutcomeOptions.delayed_entry) and not supports_entry(learner, style):
        raise InputError(
            "--delayed-entry needs a learner that takes entry times: a lifelines fitter, or a "
            "function with a parameter called entry."
        )
    formula = parse_predictors(data, options, outcome)
    explicit_columns = _list_formula_columns(formula)
    has_all_columns = not (explicit_columns or options.predictors_like)
    patterns = ("*",) if has_all_columns else options.predictors_like
    matched_columns = match_columns(data, options, outcome, patterns)
    columns = tuple(dict.fromkeys([*explicit_columns, *matched_columns]))
    takes_years = style != "function" and not has_preprocessing(learner)
    input_columns = tuple(LibraryColumn(name, name, takes_years=takes_years) for name in columns)
    input_spec = ModelInputSpec("learner", input_columns, is_passthrough=True)
    if (
        style in ("classifier", "regressor", "survival")
        and options.get(ImputingOptions.missing) != "impute"
    ):
        input_spec = mark_optional_columns(input_spec, learner)
    return LearnerPlan(
        learner=learner,
        style=style,
        input_spec=input_spec,
        columns=columns,
        implicit_names=frozenset(matched_columns).difference(explicit_columns)
        | formula.implicit_names,
        has_all_columns=has_all_columns,
        requested_output=options.learner_gives,
        outcome_names=get_outcome_names(outcome)[-2:],
        horizons=validation.horizon_times,
    )


def _list_formula_columns(formula: Formula) -> list[str]:
    if formula.categories:
        raise InputError(
            "A learner takes columns as they are, so factor() has no effect. Encode the column "
            "in a step of the learner."
        )
    for term in formula.terms:
        if not isinstance(term, tree.Input):
            raise InputError(
                f"A learner takes columns as they are, and {quote_text(format_term(term))} is not "
                "one. Make it a step of the learner, or put an unusual name in backticks."
            )
    return list(tree.list_input_names(*formula.terms))


def _load_learner(source: object, outcome: OutcomeColumns) -> tuple[Any, LearnerStyle]:
    """Return the learner that `source` is, names or constructs, and its interface."""
    learner: Any = _import_learner(source) if isinstance(source, str) else source
    if isinstance(learner, type) or (
        detect_style(learner) == "function" and not get_parameters(learner)
    ):
        hint = "Pass one that is ready to be fitted."
        with translate_errors("The learner could not be made", hint):
            learner = learner()
    if hasattr(learner, "get_params"):
        learner = fill_defaults(learner)
    class_name = type(get_final_step(learner)).__name__
    if (style := detect_style(learner)) is None:
        raise InputError(
            f"A {class_name} is not a learner of risks. Pass a scikit-learn classifier, "
            "regressor, pipeline or search, a scikit-survival or lifelines model, or a function "
            "from training rows to a predictor."
        )
    if style != "function":
        outcome_classes, requirement = _REQUIREMENTS[style]
        if not isinstance(outcome, outcome_classes):
            raise InputError(f"A {class_name} needs {requirement}.")
    has_no_risks = style == "classifier" and not hasattr(learner, "predict_proba")
    if has_no_risks and isinstance(outcome, ClassColumns):
        raise InputError(
            f"A {class_name} has no predict_proba, which --outcome-type {outcome.kind} needs. "
            "Wrap it in CalibratedClassifierCV."
        )
    return learner, style


def _import_learner(reference: str) -> object:
    if not (match := _MODULE_AND_NAME.fullmatch(reference)):
        raise InputError(
            f"--learner takes MODULE:NAME, as in learners:forest for the object called forest in "
            f"learners.py, not {quote_text(reference)}."
        )
    # As under `python -m`. It is not removed, since worker processes inherit `sys.path`.
    if (working_directory := str(Path.cwd())) not in sys.path:
        sys.path.append(working_directory)
    hint = "Check the module and the name."
    with translate_errors(f"--learner {reference} cannot be loaded", hint):
        return attrgetter(match[2])(importlib.import_module(match[1]))
