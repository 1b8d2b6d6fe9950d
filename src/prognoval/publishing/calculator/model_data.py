"""A model as the plain data that the calculator's script interprets."""

import math
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from prognoval.models.baseline import MAX_LINEAR_PREDICTOR, TIME_TOLERANCE
from prognoval.models.baseline_terms import HAZARD_TOLERANCE
from prognoval.models.equation import Equation
from prognoval.models.kinds import POINTS_DECIMALS, Model, Stratum, collect_inputs, list_strata
from prognoval.models.risks import to_model_time
from prognoval.publishing.horizons import LabeledHorizon


def build_model_data(model: Model, horizons: Sequence[LabeledHorizon]) -> dict[str, Any]:
    """Return `model` as JSON data.

    No user text is a key, so none can collide with a JavaScript property.
    """
    data: dict[str, Any] = {
        "kind": model.kind,
        "outcomeType": model.outcome_type,
        "largestIndex": MAX_LINEAR_PREDICTOR,
        "timeTolerance": TIME_TOLERANCE,
        "hazardTolerance": HAZARD_TOLERANCE,
        "pointsDecimals": POINTS_DECIMALS,
        "inputs": [
            {
                "name": name,
                "levels": model_input.levels,
                "integer": model_input.integer,
                "date": model_input.date,
                "optional": model_input.optional,
                "range": _to_json_value(model_input.range or (-math.inf, math.inf)),
            }
            for name, model_input in collect_inputs(model).items()
        ],
        "strata": [_serialize_stratum(s, model, horizons) for s in list_strata(model)],
    }
    if groups := model.groups:
        data["groups"] = {"on": groups.on, "cuts": groups.cuts, "labels": groups.labels}
    return data


def _serialize_stratum(stratum: Stratum, model: Model, horizons: Sequence[LabeledHorizon]) -> Any:
    member, groups = stratum.model, model.groups
    data: dict[str, object] = {
        "label": stratum.label,
        "condition": stratum.condition,
        "equations": [*map(_describe_equation, member.equations)],
        "links": [member.describe_link(horizon.time) for horizon in horizons],
        "recalibration": member.recalibration and member.scope.parse(member.recalibration),
    }
    if groups and groups.on == "risk":
        data["groupLink"] = member.describe_link(groups.horizon or to_model_time(model, None, None))
    return _to_json_value(data)


def _describe_equation(equation: Equation) -> dict[str, Any]:
    terms = [{"tree": term.node, "coefficients": term.coefficients} for term in equation.terms]
    return {"constant": equation.constant, "terms": terms}


def _to_json_value(value: object) -> Any:
    """Convert a node to its class name and fields, and infinity, which JSON lacks, to null."""
    if is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in fields(value) if field.repr}
        value = {"node": type(value).__name__, **parts}
    if isinstance(value, dict):
        return {key: _to_json_value(item) for key, item in value.items()}
    if isinstance(value, tuple | list | np.ndarray):
        return [*map(_to_json_value, value)]
    return None if isinstance(value, float) and math.isinf(value) else value
