"""The horizons at which a published model gives risks."""

from collections.abc import Iterable
from dataclasses import dataclass

from prognoval.core.time_units import format_duration
from prognoval.models.kinds import Model
from prognoval.models.risks import to_model_time


@dataclass(frozen=True)
class LabeledHorizon:
    """A horizon and the phrase that describes it."""

    time: float | None
    """In the model's unit. None for a model that states no time."""
    label: str
    """A phrase such as ` within 5 years`, or ""."""


def label_horizons(model: Model, times: Iterable[float], unit: str) -> tuple[LabeledHorizon, ...]:
    """Return the distinct `times`, which are in `unit`, as ascending horizons of `model`."""
    return tuple(
        LabeledHorizon(to_model_time(model, time, unit), f" within {format_duration(time, unit)}")
        for time in sorted(set(times))
    )
