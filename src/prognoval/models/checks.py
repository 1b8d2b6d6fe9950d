"""Checks that the sections of a model file are consistent, and reproduces its worked patients."""

from collections.abc import Iterable

import numpy as np

from prognoval.cohort.columns.levels import Level
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_exact, format_number, format_truncated_list, quote_text
from prognoval.core.inputs import CategoricalArray, InputValues, ModelInputs
from prognoval.io.column_selection import fold_name
from prognoval.models.fields import prefix_errors
from prognoval.models.kinds import Model, collect_inputs
from prognoval.models.metadata import (
    DevelopmentRecord,
    GroupDefinition,
    InputDefinition,
    WorkedPatient,
)
from prognoval.models.printed_numbers import parse_printed_number
from prognoval.models.risks import to_model_time
from prognoval.terms import limits, tree
from prognoval.terms.formatting import format_term
from prognoval.terms.variables import MODEL_TOO_LARGE_MESSAGE


def check_model(model: Model) -> None:
    """Raise InputError if the terms, inputs, groups, development record or worked patients
    disagree.
    """
    model.check_equations()
    terms, inputs = model.all_terms, collect_inputs(model)
    if not terms:
        raise InputError("The model has no terms.")
    node_count = sum(
        tree.count_columns(node) + len([*tree.iter_nodes(node)]) for node in model.all_nodes
    )
    if node_count * max(1, len(model.patients)) > limits.MAX_MODEL_NODES:
        raise InputError(MODEL_TOO_LARGE_MESSAGE)
    _check_names(model.inputs, inputs)
    definitions = dict.fromkeys(model.reserved_names, InputDefinition()) | inputs
    for term in terms:
        _check_input_types(term.text, term.node, definitions)
    for node in model.other_nodes:
        _check_input_types(format_term(node), node, definitions)
    if model.groups:
        with prefix_errors("groups"):
            _check_groups(model, model.groups)
    if model.development:
        with prefix_errors("development"):
            _check_development(model.development, inputs)
    for position, patient in enumerate(model.patients, 1):
        with prefix_errors(f"worked patient {position}"):
            _check_patient(model, patient, inputs)


def _check_inputs_used(names: Iterable[str], inputs: dict[str, InputDefinition]) -> None:
    for name in names:
        if name not in inputs:
            raise InputError(
                f"No term uses the input {quote_text(name)}.{format_suggestion(name, inputs)}"
            )


def _check_names(declared_names: Iterable[str], inputs: dict[str, InputDefinition]) -> None:
    _check_inputs_used(declared_names, inputs)
    spellings: dict[str, str] = {}
    for name in inputs:
        if (existing := spellings.setdefault(fold_name(name), name)) != name:
            raise InputError(
                f"The inputs {quote_text(existing)} and {quote_text(name)} differ only in letter "
                "case or spacing. Use one spelling, or distinct names."
            )


def _check_input_types(text: str, node: tree.Node, inputs: dict[str, InputDefinition]) -> None:
    prefix = f"The term {quote_text(text)}"
    match node:
        case tree.Call("is_missing" | "coalesce" as function, (first, *_)):
            names = tree.list_input_names(first)
            if not any(inputs[name].optional for name in names):
                raise InputError(
                    f"{prefix} calls {function} on a value that is never missing. Write "
                    "optional = true under its input."
                )
            if function == "is_missing" and isinstance(first, tree.Input):
                return
        case tree.Input(name) if inputs[name].is_text:
            raise InputError(
                f"{prefix} uses {quote_text(name)} as a number, but its levels are text."
            )
        case tree.InLevels(name) if not inputs[name].is_text:
            raise InputError(
                f"{prefix} compares {quote_text(name)} with text, so list all its levels, in "
                f'quotes: levels = ["...", "..."] under [inputs.{quote_text(name)}].'
            )
        case tree.InLevels(name, levels) | tree.InNumbers(tree.Input(name), levels):
            with prefix_errors(f"the term {quote_text(text)}"):
                _check_levels(name, levels, inputs[name])
        case tree.Comparison((tree.Input(name), tree.Number(level)), ("==" | "!=",)):
            with prefix_errors(f"the term {quote_text(text)}"):
                _check_levels(name, [level], inputs[name])
    for child in tree.get_children(node):
        _check_input_types(text, child, inputs)


def _check_levels(name: str, levels: Iterable[float | str], definition: InputDefinition) -> None:
    for level in levels:
        if definition.levels and level not in definition.levels:
            text_levels = [declared for declared in definition.levels if isinstance(declared, str)]
            level_list = format_truncated_list(
                [_format_level(declared) for declared in definition.levels]
            )
            raise InputError(
                f"{quote_text(name)} has no level {_format_level(level)}."
                f"{format_suggestion(str(level), text_levels)} "
                f"Its levels are {level_list}."
            )


def _format_level(level: float | str) -> str:
    return quote_text(level) if isinstance(level, str) else format_exact(level)


def _check_groups(model: Model, groups: GroupDefinition) -> None:
    if model.kind == "multinomial":
        raise InputError("A multinomial model has no single risk or index to cut.")
    scale = "points" if model.kind == "points" else "index"
    if groups.on != scale and (groups.on != "risk" or not model.has_risks):
        raise InputError(f'This model has no {groups.on} to cut. Write on = "{scale}".')
    if groups.on == "risk":
        _resolve_time(model, groups.horizon)


def _resolve_time(model: Model, horizon: float | None) -> float | None:
    if horizon is not None and model.time_unit is None:
        raise InputError("There is a horizon, but the model has no horizon or time_unit.")
    return to_model_time(model, horizon, model.time_unit)


def _check_development(development: DevelopmentRecord, inputs: dict[str, InputDefinition]) -> None:
    _check_inputs_used(development.inputs, inputs)
    for name, distribution in development.inputs.items():
        definition = inputs[name]
        if definition.is_text and not distribution.shares:
            raise InputError(f"{quote_text(name)} has levels, so give their shares and not a mean.")
        if distribution.shares and not definition.levels:
            raise InputError(f"{quote_text(name)} has shares, so list its levels under [inputs].")
        levels = (
            level if definition.is_text else Level.from_value(level).key
            for level in distribution.shares
        )
        _check_levels(name, levels, definition)


def _check_patient(
    model: Model, patient: WorkedPatient, inputs: dict[str, InputDefinition]
) -> None:
    _check_inputs_used(patient.inputs, inputs)
    values = {
        name: _build_input_values(name, patient, definition) for name, definition in inputs.items()
    }
    patient_inputs = ModelInputs(values, 1, lambda _: "these inputs")
    expected_key, inapplicable_value = (
        ("points", patient.index) if model.kind == "points" else ("index", patient.points)
    )
    if inapplicable_value is not None:
        raise InputError(f"For this kind of model, give the patient's {expected_key} or risk.")
    if patient.points is not None:
        tolerance = patient.tolerance or 0
        _check_value(
            "total",
            model.compute_linear_predictor(patient_inputs)[0],
            patient.points,
            tolerance,
            format_exact(patient.points),
        )
    if patient.index is not None:
        _check_printed_value(
            "index", model.compute_linear_predictor(patient_inputs)[0], patient.index, patient
        )
    if patient.prediction is not None:
        if model.outcome_type != "continuous":
            raise InputError("Only a linear model has a prediction. Give the patient's risk.")
        prediction = model.compute_linear_predictor(patient_inputs)[0]
        _check_printed_value("prediction", prediction, patient.prediction, patient)
    for label, printed in patient.risks.items():
        if label not in model.class_labels:
            hint = format_suggestion(label, model.class_labels)
            raise InputError(f"The model has no class {quote_text(label)}.{hint}")
        risk = model.compute_class_risks(patient_inputs)[model.class_labels.index(label), 0]
        _check_printed_value(f"risk of {quote_text(label)}", risk, printed, patient)
    if patient.risk is not None:
        risk = model.compute_risks(patient_inputs, _resolve_time(model, patient.horizon))[0]
        _check_printed_value("risk", risk, patient.risk, patient)


def _build_input_values(
    name: str, patient: WorkedPatient, definition: InputDefinition
) -> InputValues:
    if name not in patient.inputs and definition.optional:
        levels = tuple(map(str, definition.levels))
        return (
            CategoricalArray(np.array([-1]), levels) if definition.is_text else np.full(1, np.nan)
        )
    if name not in patient.inputs:
        raise InputError(f"The input {quote_text(name)} has no value.")
    value = patient.inputs[name]
    _check_levels(name, [value], definition)
    if definition.is_text:
        code = definition.levels.index(value)
        return CategoricalArray(np.array([code]), tuple(map(str, definition.levels)))
    if isinstance(value, str):
        raise InputError(f"{quote_text(name)} must be a number, without quotes.")
    return np.array([value])


def _check_printed_value(
    quantity: str, actual: float, printed: str, patient: WorkedPatient
) -> None:
    value, tolerance = parse_printed_number(printed)
    _check_value(quantity, actual, value, patient.tolerance or tolerance, printed)


def _check_value(
    quantity: str, actual: float, expected: float, tolerance: float, printed: str
) -> None:
    if abs(actual - expected) > tolerance + 1e-12:
        actual_text = (
            f"{format_number(100 * actual, 7)}%"
            if printed.endswith("%")
            else format_number(actual, 7)
        )
        raise InputError(
            f"The model's {quantity} is {actual_text}, but the file says {printed}. Check each "
            "coefficient, the intercept or centring, and the units against the source. If the "
            "source worked from unrounded coefficients, give this patient a tolerance."
        )
