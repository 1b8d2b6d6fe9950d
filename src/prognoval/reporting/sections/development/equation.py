"""The tables from which a reader can calculate the final regression's predictions by hand."""

import math
from collections.abc import Iterator
from dataclasses import replace

from prognoval.analysis.development.model_description import ModelDescription
from prognoval.core.disclosure import build_policy
from prognoval.core.elements import Cell, Table, TableColumn
from prognoval.core.formatting import (
    format_exact,
    format_list,
    format_number,
    format_percent,
    format_precise,
)
from prognoval.core.time_units import format_horizon
from prognoval.procedures.fit_context import FitContext
from prognoval.procedures.fitted_regression import CAUSES, FittedRegression
from prognoval.terms import tree
from prognoval.terms.formatting import format_term
from prognoval.terms.tree import Node

_RISK_DIGITS = 4
_CONSTANT_DIGITS = 10
_HAZARD_FORMULA = (
    "Risk by time t = 1 - exp(-H(t) * exp(LP)), where H is the baseline cumulative hazard."
)
_FORMULAS = frozendict(
    logistic="Risk = 1 / (1 + exp(-LP)).",
    linear="The prediction is LP.",
    ordinal="The probability of a class or a higher one is 1 / (1 + exp(-LP)), with its intercept.",
    multinomial="The first class has LP = 0. The probability of a class is its exp(LP), divided by "
    "the sum of exp(LP) over all classes.",
    cox=_HAZARD_FORMULA,
    weibull=_HAZARD_FORMULA,
    fine_gray=_HAZARD_FORMULA.replace("cumulative hazard", "cumulative subdistribution hazard"),
    cause_specific="For each interval of the baseline cumulative hazards, let a be the rise of the "
    "event's hazard times exp(its LP), and b the same for competing events. The risk is the sum "
    "over the intervals of S * (1 - exp(-a - b)) * a / (a + b), where S is exp(-a - b) multiplied "
    "over the earlier intervals.",
)


def build_equation_tables(
    model: FittedRegression, description: ModelDescription, model_name: str
) -> Iterator[Table]:
    """Yield the equation with its worked example, and the baseline of a hazard model."""
    rows = [*_iter_equation_rows(model.context, description)]
    columns = (
        TableColumn("equation", "Equation", "text"),
        TableColumn("term", "Term", "text"),
        TableColumn("coefficient", "Coefficient", "precise"),
        TableColumn("example", "Value in the example", "precise"),
        TableColumn("product", "Product", "precise"),
    )
    event_counts = (count for table in description.baselines for count in table.event_counts.flat)
    policy = build_policy("measures", "refits")
    baseline_policy = build_policy("measures", "refits", counts=event_counts)
    sentences = [
        "The linear predictor (LP) is the sum of each coefficient times the value of its term. A "
        "condition is 1 if it holds and otherwise 0, and log is the natural logarithm.",
        *_describe_knots(model),
        *_describe_formula(model),
        f"The example is a constructed patient with {_format_patient(description)}.",
    ]
    table = Table(
        name="equation",
        title="Equation of the final model, with a worked example",
        section="model",
        model=model_name,
        columns=tuple(column for column in columns if any(column.key in row for row in rows)),
        rows=tuple(rows),
        note=" ".join(sentences),
        policy=policy,
    )
    results = " ".join(_describe_predictions(model.context, description))
    if not description.baselines:
        yield replace(table, note=f"{table.note} {results}".strip())
        return
    yield table
    yield Table(
        name="baseline",
        title="Baseline of the final model",
        section="model",
        model=model_name,
        columns=_list_baseline_columns(model),
        rows=tuple(_iter_baseline_rows(description)),
        note=f"The baseline is that of a patient whose LP is 0. {results}",
        policy=baseline_policy,
    )


def _iter_equation_rows(
    context: FitContext, description: ModelDescription
) -> Iterator[dict[str, Cell]]:
    constant_name = "Centring constant" if context.has_follow_up else "Intercept"

    def build_row(
        label: str | None, term: str, coefficient: float, value: float
    ) -> dict[str, Cell]:
        numbers = {"coefficient": coefficient, "example": value, "product": coefficient * value}
        return {**({"equation": label} if label else {}), "term": term, **numbers}

    for cause, equation in zip(CAUSES, description.equations, strict=False):
        labels = context.equation_labels or (cause if description.equations[1:] else None,)
        has_shared_slopes = equation.coefficients.shape[1] < len(labels)
        terms = [
            *zip(
                map(_format_expression, equation.expressions),
                equation.example_values.tolist(),
                strict=True,
            )
        ]
        for index, label in enumerate(labels):
            yield build_row(label, constant_name, float(equation.constants[index]), 1.0)
            if has_shared_slopes and index + 1 < len(labels):
                continue
            slopes = equation.coefficients[:, 0 if has_shared_slopes else index].tolist()
            for (term, value), slope in zip(terms, slopes, strict=True):
                if slope:
                    yield build_row("all" if has_shared_slopes else label, term, slope, value)
            for k in range(len(labels)) if has_shared_slopes else [index]:
                total: dict[str, Cell] = {
                    "term": "Sum (LP)",
                    "product": float(equation.example_indices[k]),
                }
                yield total | ({"equation": labels[k]} if labels[k] else {})


def _format_expression(expression: Node) -> str:
    """Return `expression` without the last digits of floating-point constants."""

    def round_constants(node: Node) -> Node:
        if isinstance(node, tree.Number) and not node.date:
            return tree.Number(float(f"{node.value:.{_CONSTANT_DIGITS}g}"))
        return tree.map_children(node, round_constants)

    return format_term(round_constants(expression))


def _describe_knots(model: FittedRegression) -> Iterator[str]:
    terms = (term for equation in model.equations for term in equation.list_terms()[0])
    for node in dict.fromkeys(node for term in terms for node in tree.iter_nodes(term)):
        if isinstance(node, tree.Spline) and isinstance(node.knots, tuple):
            kind = "restricted cubic" if node.kind == "rcs" else "linear"
            knots = format_list([*map(format_precise, node.knots)])
            noun = "knots" if node.knots[1:] else "a knot"
            yield f"The {kind} spline of {format_term(node.operand)} has {noun} at {knots}."


def _describe_formula(model: FittedRegression) -> Iterator[str]:
    context = model.context
    if weibull := model.equations[0].weibull_baseline:
        yield _HAZARD_FORMULA
        rate, shape = f"exp({format_precise(weibull.log_rate)})", format_precise(weibull.shape)
        unit = f", with t in {context.time_unit}" if context.time_unit else ""
        yield f"H(t) = {rate} * t^{shape}{unit}."
    elif context.has_follow_up and not context.horizons:
        yield "LP is the log hazard ratio. No horizon was set, so no baseline is tabulated."
    elif context.kind == "cause_specific" and len(model.equations) == 1:
        yield _HAZARD_FORMULA
    else:
        yield _FORMULAS[context.kind]
    if any(schema.type == "date" for schema in context.inputs.schemas.values()):
        yield "A date is in calendar years."


def _format_patient(description: ModelDescription) -> str:
    return format_list(
        [
            f"{format_term(tree.Input(name))} = "
            + (f"'{value}'" if isinstance(value, str) else format_exact(value))
            for name, value in description.example.items()
        ]
    )


def _describe_predictions(context: FitContext, description: ModelDescription) -> Iterator[str]:
    for horizon, values in description.example_predictions.items():
        if context.kind == "linear":
            yield f"The example's prediction is {format_number(values.item(), _RISK_DIGITS)}."
            continue
        risks = [format_percent(risk, _RISK_DIGITS) for risk in values.tolist()]
        if context.classes:
            pairs = zip(risks, context.classes, strict=True)
            probabilities = format_list([" for ".join(pair) for pair in pairs])
            yield f"The example's probabilities are {probabilities}."
            continue
        text = f"The example's risk{format_horizon(horizon, context.time_unit)} is {risks[0]}"
        if horizon and (risk := description.tabulated_risks.get(horizon)) is not None:
            text += (
                f" over all event times, and {format_percent(risk, _RISK_DIGITS)} from this table"
            )
        yield f"{text}."


def _list_baseline_columns(model: FittedRegression) -> tuple[TableColumn, ...]:
    unit = model.context.time_unit
    hazards = (
        (
            TableColumn("hazard", "Cumulative hazard of the event", "precise"),
            TableColumn("competing_hazard", "Cumulative hazard of competing events", "precise"),
        )
        if model.equations[1:]
        else (
            TableColumn("hazard", "Cumulative hazard H(t)", "precise"),
            TableColumn("survival", "exp(-H(t))", "precise"),
        )
    )
    return (
        *[TableColumn("stratum", "Stratum", "text")] * bool(model.context.strata),
        TableColumn("time", f"Time t ({unit})" if unit else "Time t", "precise"),
        *hazards,
    )


def _iter_baseline_rows(description: ModelDescription) -> Iterator[dict[str, Cell]]:
    for table in description.baselines:
        hazards = table.cumulative_hazards.tolist()
        for time, hazard, *competing in zip(table.times.tolist(), *hazards, strict=True):
            row: dict[str, Cell] = {"time": time, "hazard": hazard}
            if table.condition:
                row["stratum"] = format_term(table.condition)
            yield row | (
                {"competing_hazard": competing[0]} if competing else {"survival": math.exp(-hazard)}
            )
