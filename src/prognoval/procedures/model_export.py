"""Converts fitted equations to the record of a model file."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

import numpy as np

from prognoval.core.errors import InputError, NotEstimableError
from prognoval.core.formatting import format_exact
from prognoval.core.inputs import CategoricalArray
from prognoval.core.round_numbers import choose_round_edges
from prognoval.models.files import MODEL_FORMAT_VERSION, build_model
from prognoval.models.kinds import MAX_STEPS, Model, collect_inputs
from prognoval.procedures.equation import FittedEquation
from prognoval.procedures.fit_context import FitContext
from prognoval.stats.linear import LinearLikelihood
from prognoval.terms import tree
from prognoval.terms.formatting import format_term
from prognoval.terms.tree import Node, list_input_names

_MAX_RANGE_DIGITS = 6
_LAST_TIME_STEP_COUNT = 20


def to_model(
    context: FitContext, equations: Mapping[str, FittedEquation], name: str, outcome: str | None
) -> Model:
    """Return `equations`, keyed by cause, as a model.

    Raises NotEstimableError if they have no terms, or if a model file cannot represent them.
    """
    terms = {
        cause: _collect_terms(equation, context.offset_terms)
        for cause, equation in equations.items()
    }
    if not (any(terms.values()) or context.strata):
        raise NotEstimableError("no term was kept, so every patient has the same risk")
    original, (cause, event_equation) = context.original_model, next(iter(equations.items()))
    content: dict[str, Any] = {"format": MODEL_FORMAT_VERSION, "name": name, "kind": context.kind}
    content["outcome"] = outcome or (original.outcome if original else None)
    try:
        if context.kind == "logistic":
            content |= {"intercept": event_equation.constant, "terms": _format_terms(terms[cause])}
            if original and original.kind == "logistic":
                content |= original.model_dump(include={"time_unit", "horizon"})
        elif not context.has_follow_up:
            content |= _build_outcome_table(context, event_equation)
        else:
            content |= _build_hazard_content(context, equations, terms)
        original_inputs = collect_inputs(original) if original else {}
        nodes = [node for cause_terms in terms.values() for node in cause_terms]
        nodes += context.strata.conditions if context.strata else ()
        compared = _find_compared_numbers(nodes)
        content["inputs"] = {
            input_name: original_inputs.get(input_name)
            or _describe_input(context, input_name, compared.get(input_name, set()))
            for input_name in list_input_names(*nodes)
        }
        return build_model(content)
    except InputError as error:
        raise NotEstimableError(f"a model file cannot hold it. {error}".rstrip(".")) from None


def _build_outcome_table(context: FitContext, equation: FittedEquation) -> dict[str, Any]:
    """Return the keys of a multinomial, ordinal or linear model."""
    original, intercepts = context.original_model, equation.constants.tolist()
    inherited_keys = {"time_unit", "horizon", "unit"}
    table = original.model_dump(include=inherited_keys) if original else {}
    classes = original.class_labels if original else context.classes
    if context.kind == "multinomial":
        slopes = equation.coefficients.reshape(-1, len(intercepts)).T
        tables = (
            {
                "intercept": intercept,
                "terms": _format_terms(_collect_terms(replace(equation, coefficients=values))),
            }
            for intercept, values in zip(intercepts, slopes, strict=True)
        )
        by_class = dict(zip(classes[1:], tables, strict=True))
        return table | {"reference": classes[0], "classes": by_class}
    table["terms"] = _format_terms(_collect_terms(equation))
    if not isinstance(likelihood := equation.likelihood, LinearLikelihood):
        return table | {"classes": classes, "intercepts": intercepts}
    residual_sd = likelihood.estimate_residual_sd(
        equation.compute_index(likelihood.rows), equation.nonzero_columns.size + 1
    )
    return table | {"intercept": intercepts[0], "residual_sd": residual_sd}


def _collect_terms(
    equation: FittedEquation, offsets: Iterable[Node] = ()
) -> dict[Node, list[float]]:
    terms: dict[Node, list[float]] = {node: [1.0] for node in offsets}
    for term in equation.design.get_terms(equation.nonzero_columns):
        for node, columns in equation.design.iter_nodes(term):
            if (values := equation.coefficients[columns]).any():
                terms[node] = (values + terms.get(node, 0.0)).tolist()
    return terms


def _format_terms(terms: Mapping[Node, list[float]]) -> dict[str, list[float]]:
    return {format_term(node): values for node, values in terms.items()}


def _build_hazard_content(
    context: FitContext,
    equations: Mapping[str, FittedEquation],
    terms: Mapping[str, dict[Node, list[float]]],
) -> dict[str, Any]:
    """Return the keys of a hazard model. Strata inherit every key but their baselines."""
    cause, event_equation = next(iter(equations.items()))

    def nest_causes(tables: dict[str, dict[str, Any]]) -> dict[str, Any]:
        return tables[cause] if len(tables) == 1 else {"causes": tables}

    hazards = {
        c: {"terms": _format_terms(terms[c]), "centring": 0.0 - equation.constant}
        | ({} if context.strata else _build_baseline_keys(context, equation, None))
        for c, equation in equations.items()
    }
    content = {"time_unit": context.time_unit} | nest_causes(hazards)
    if len(hazards) > 1:
        content |= {"cause": cause, "product_limit": True}
    if context.kind == "weibull":
        if "t" in list_input_names(*terms[cause]):
            raise InputError("The name t is the time in a Weibull baseline. Rename that column.")
        # The last time is one patient's, so the limit on extrapolation is a round time before it.
        last_time = float(event_equation.get_hazard_likelihood(None).time[-1])
        edges = choose_round_edges(0, last_time, _LAST_TIME_STEP_COUNT)
        max_horizon = max(float(edges[edges <= last_time][-1]), *context.horizons, 0)
        content |= {"kind": "cox", "max_horizon": max_horizon}
    if context.strata:
        content["strata"] = [
            {"when": format_term(condition)}
            | nest_causes({c: _build_baseline_keys(context, e, code) for c, e in equations.items()})
            for code, condition in enumerate(context.strata.conditions)
        ]
    return content


def _build_baseline_keys(
    context: FitContext, equation: FittedEquation, stratum: int | None
) -> dict[str, Any]:
    if weibull := equation.weibull_baseline:
        log_rate, shape = map(format_exact, (weibull.log_rate, weibull.shape))
        return {"baseline_cumulative_hazard": f"exp({log_rate}) * t^{shape}"}
    last_horizon = max(context.horizons, default=0)
    baseline = equation.get_baseline(stratum, last_horizon)
    steps = list(zip(baseline.times.tolist(), baseline.cumulative_hazards.tolist(), strict=True))
    if stratum is not None and steps[-1][0] < last_horizon:
        steps.append((last_horizon, steps[-1][1]))  # As the fitted model does, with a warning.
    has_all_steps = (
        len(steps) <= MAX_STEPS or context.kind == "cause_specific" or not context.horizons
    )
    return {
        "step_function": has_all_steps,
        "baseline_cumulative_hazard": (
            steps
            if has_all_steps
            else [(time, baseline.get_cumulative_hazard(time)) for time in context.horizons]
        ),
    }


def _find_compared_numbers(terms: Iterable[Node]) -> dict[str, set[float]]:
    """Return, for each input, the numbers that `terms` test it for equality with."""
    compared: dict[str, set[float]] = {}
    for node in (node for term in terms for node in tree.iter_nodes(term)):
        match node:
            case tree.InNumbers(tree.Input(name), numbers):
                compared.setdefault(name, set()).update(numbers)
            case tree.Comparison((tree.Input(name), tree.Number(number)), ("==" | "!=",)):
                compared.setdefault(name, set()).add(number)
    return compared


def _describe_input(context: FitContext, name: str, compared_numbers: set[float]) -> dict[str, Any]:
    """Return the table `[inputs.NAME]`. A column of two values gets levels, and no range."""
    if category := context.categories.get(name):
        return {"levels": category.levels}
    values = context.inputs[name]
    assert not isinstance(values, CategoricalArray)
    if context.stack:
        values = values[context.stack.counts > 0]  # Other rows hold values filled in to predict.
    extremes = (float(values.min()), float(values.max()))
    # A landmark's derived columns, such as slopes, have no schema.
    column_type = schema.type if (schema := context.inputs.schemas.get(name)) else "float"
    is_binary = extremes[0] < extremes[1] and np.isin(values, extremes).all()
    if is_binary and column_type != "date" and compared_numbers.issubset(extremes):
        return {"levels": extremes}
    description: dict[str, Any] = {"integer": column_type == "integer"}
    if column_type == "date":
        description |= {"date": True, "unit": "calendar years"}
    lowest, highest = _round_range(*extremes)
    return description | {"range": (lowest, highest)} if lowest < highest else description


def _round_range(minimum: float, maximum: float) -> tuple[float, float]:
    """Round outwards, so that the range does not disclose the most extreme patients' values.

    It has two significant digits, or more where those would double its width, as for years.
    """
    for digits in range(2, _MAX_RANGE_DIGITS + 1):
        lowest = float(Context(digits, ROUND_FLOOR).create_decimal(repr(minimum)))
        highest = float(Context(digits, ROUND_CEILING).create_decimal(repr(maximum)))
        if highest - lowest <= 2 * (maximum - minimum) or minimum == maximum:
            break
    return lowest, highest
