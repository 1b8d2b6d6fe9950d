"""A model's nomogram, with the notes that tell a reader how to use it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from prognoval.core.formatting import format_list, format_number, quote_text
from prognoval.models.kinds import (
    CauseSpecificModel,
    LinearModel,
    Model,
    PointsModel,
    Stratum,
    UnstratifiedModel,
    collect_inputs,
    list_strata,
)
from prognoval.models.metadata import InputDefinition
from prognoval.publishing.horizons import LabeledHorizon
from prognoval.publishing.nomogram.geometry import MAX_READING_ERROR, Nomogram, NomogramError, Ruler
from prognoval.publishing.nomogram.panels import ScaledPanel, build_panel, format_conditions
from prognoval.publishing.nomogram.risk_axes import (
    RiskAxisWithError,
    build_curve_axis,
    build_table_axis,
    build_value_axis,
    select_table_rows,
)
from prognoval.publishing.nomogram.risk_curves import list_risk_curves
from prognoval.publishing.nomogram.strata import restrict_inputs
from prognoval.publishing.nomogram.text_layout import format_tick_value
from prognoval.publishing.nomogram.ticks import build_round_ruler
from prognoval.reporting.render.sanitize import sanitize_text

MAX_NOMOGRAMS = 16


def build_nomograms(model: Model, horizons: Sequence[LabeledHorizon]) -> tuple[Nomogram, ...]:
    """Return a nomogram for each stratum. Raise `NomogramError` if one cannot be represented."""
    if len(strata := list_strata(model)) > MAX_NOMOGRAMS:
        raise NomogramError(f"It has {len(strata)} strata, and the limit is {MAX_NOMOGRAMS}.")
    return tuple(_build_nomogram(model, stratum, horizons) for stratum in strata)


def _build_nomogram(model: Model, stratum: Stratum, horizons: Sequence[LabeledHorizon]) -> Nomogram:
    member, inputs = stratum.model, restrict_inputs(collect_inputs(model), stratum.condition)
    scaled_panels = _build_panels(member, inputs)
    totals, risk_axes = _build_result_axes(member, inputs, scaled_panels, horizons)
    error = max((fitted_axis.error for fitted_axis in risk_axes), default=0.0)
    title = model.name + (f": {model.outcome}" if model.outcome else "")
    notes = [*_list_notes(member, [*scaled_panels.values()], error)]
    notes += [f"Source: {model.source}"] if model.source else []
    return Nomogram(
        title=sanitize_text(title + (f". Only for: {stratum.label}" if stratum.label else "")),
        panels=tuple(scaled_panel.panel for scaled_panel in scaled_panels.values()),
        totals=totals,
        risks=tuple(fitted_axis.axis for fitted_axis in risk_axes),
        error=error,
        notes=tuple(map(sanitize_text, notes)),
        stratum=stratum.label,
    )


def _build_result_axes(
    model: UnstratifiedModel,
    inputs: Mapping[str, InputDefinition],
    scaled_panels: Mapping[int, ScaledPanel],
    horizons: Sequence[LabeledHorizon],
) -> tuple[Ruler, list[RiskAxisWithError]]:
    main_panel = scaled_panels[0]
    if isinstance(model, PointsModel):
        reachable_totals = [
            main_panel.min_total,
            main_panel.max_total,
            *(end for row in select_table_rows(model, main_panel) for end in row[:2]),
        ]
        totals = build_round_ruler(min(reachable_totals), max(reachable_totals))
        return totals, [build_table_axis(model, main_panel, totals, h) for h in horizons]
    totals = build_round_ruler(0.0, main_panel.max_total)
    if isinstance(model, LinearModel):
        title = sanitize_text("Predicted value" + (f" ({model.unit})" if model.unit else ""))
        return totals, [build_value_axis(main_panel, totals, title)]
    axes = []
    for curve in list_risk_curves(model, inputs, horizons):
        fitted = build_curve_axis(curve, scaled_panels, totals)
        varying = {n: v for n, v in curve.conditions.items() if len(inputs[n].levels) > 1}
        text = format_conditions(varying, inputs)
        axis = replace(fitted.axis, conditions=curve.conditions, condition_text=text)
        axes.append(replace(fitted, axis=axis))
    return totals, axes


def _build_panels(
    model: UnstratifiedModel, inputs: Mapping[str, InputDefinition]
) -> dict[int, ScaledPanel]:
    """Return a panel for each equation that has an effect, keyed by its position."""
    equations = model.equations
    if any(name not in inputs for equation in equations for name in equation.input_names):
        raise NomogramError("Its hazard ratios change over time, so it has no single total.")
    if model.class_labels and len(equations) > 1:
        raise NomogramError("Each class's risk depends on a separate total for every class.")
    if not isinstance(model, CauseSpecificModel):
        is_points = model.kind == "points"
        is_reversed = model.is_index_protective and not is_points
        equation = equations[0].scale(-1) if is_reversed else equations[0]
        return {0: build_panel(equation, inputs, None, uses_model_points=is_points)}
    causes = {
        position: cause
        for position, cause in enumerate(model.cause_names)
        if not position or any(any(term.coefficients) for term in equations[position].terms)
    }
    if len(causes) > 2:
        competing_causes = format_list([*map(quote_text, causes.values())][1:])
        raise NomogramError(
            f"Its risk depends on a separate total for each of {len(causes)} causes, and a page "
            f"can join only two. Refit it with {competing_causes} as one cause, or as a "
            "Fine-Gray model."
        )
    return {
        position: build_panel(equations[position], inputs, cause, uses_model_points=False)
        for position, cause in causes.items()
    }


def _list_notes(model: Model, scaled_panels: Sequence[ScaledPanel], error: float) -> Iterator[str]:
    noun = "prediction" if model.outcome_type == "continuous" else "risk"
    axes = [axis for scaled_panel in scaled_panels for axis in scaled_panel.panel.axes]
    yield "Find the patient's value on each axis, and read its points on the ruler above."
    if model.link_input_names or any(axis.conditions for axis in axes):
        yield 'Of the axes marked "if", use only those that describe the patient.'
    if any(len(axis.segments) > 1 for axis in axes):
        yield "Where an axis has several lines, use the one that holds the value."
    if len(scaled_panels) > 1:
        yield (
            "Add up parts A and B separately: the risk depends on both, because a patient who has "
            "the competing event first cannot have this one. Read down from total A to the line "
            "for total B, and interpolate between the two nearest lines."
        )
    else:
        start = scaled_panels[0].panel.initial_total
        yield (
            f"Add up the points, starting from {format_tick_value(start)}."
            if start
            else "Add up the points."
        )
    if isinstance(model, PointsModel):
        yield from _list_score_notes(model)
    elif len(scaled_panels) == 1:
        yield f"The {noun} is directly below the total."
    if error > MAX_READING_ERROR:
        yield f"Caution: {describe_reading_error(error)}"
    if not isinstance(model, PointsModel) or model.risks:
        yield (
            f"A {noun} describes a group of similar patients, not what will happen to one of them."
        )


def _list_score_notes(model: PointsModel) -> Iterator[str]:
    if not model.risks:
        riskier = "lower" if model.lower_is_riskier else "higher"
        yield f"A {riskier} total means a higher risk. The score does not say how high."
    elif model.interpolate:
        yield "The risk is directly below the total. Between two marks, interpolate."
    else:
        yield "The risk is directly below the total. A total with no mark or bar has none stated."


def describe_reading_error(error: float) -> str:
    """Return a clause that states `error`, the maximum error in risk from reading the nomogram."""
    return (
        "where an axis bends sharply or the risk jumps, reading between ticks can be off by up to "
        f"{format_number(min(100, math.ceil(100 * error)))} percentage points."
    )
