"""Resolves horizons and risk groups for a model file of any kind."""

import math

import numpy as np

from prognoval.core.arrays import Int64Array
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, format_truncated_list, quote_text
from prognoval.core.inputs import ModelInputs
from prognoval.core.time_units import convert_time
from prognoval.models.kinds import (
    Model,
)
from prognoval.models.metadata import GroupDefinition


def to_model_time(model: Model, horizon: float | None, unit: str | None) -> float | None:
    """Return `horizon` in the model's unit. None selects its sole horizon, if it has one."""
    supported = model.horizons
    if supported is None or (horizon is None and supported.sole_time):
        return supported.sole_time if supported else None
    prefix = f"The model {quote_text(model.name)}"
    if horizon is not None and unit is None:
        raise InputError(
            f"{prefix} counts time in {supported.unit}, but the unit of --horizon is not stated. "
            "Pass --time-unit with the unit of any follow-up in the data, and give --horizon in "
            "that unit."
        )
    unit = unit or supported.unit
    if horizon is not None and supported.contains(
        time := convert_time(horizon, unit, supported.unit)
    ):
        return time
    times = format_truncated_list(
        [
            format_exact(convert_time(supported_time, supported.unit, unit))
            for supported_time in supported.times
        ]
    )
    relation = "up to" if supported.includes_earlier else "only at"
    is_unbounded = math.isinf(supported.times[-1])
    extent = "at any time" if is_unbounded else f"{relation} {times} {unit}"
    description = f"{prefix} gives risks {extent}"
    if horizon is None:
        raise InputError(f"{description}. Select a horizon.")
    raise InputError(
        f"{description}, so it has none at {format_exact(horizon)} {unit}. Change the horizon."
    )


def assign_groups(model: Model, groups: GroupDefinition, inputs: ModelInputs) -> Int64Array:
    """Return each patient's index into `groups.labels`."""
    if groups.on == "risk":
        values = model.compute_risks(inputs, groups.horizon or to_model_time(model, None, None))
    else:
        # Rounding in the sum must not drop a patient who is at a cut into the group below.
        values = model.compute_linear_predictor(inputs) + 1e-12
    return np.searchsorted(groups.cuts, values, side="right")
