"""A model's risks as functions of its indices, with one function for each risk axis."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.core.inputs import CategoricalArray, InputValues, ModelInputs
from prognoval.models.kinds import UnstratifiedModel
from prognoval.models.metadata import InputDefinition
from prognoval.publishing.horizons import LabeledHorizon
from prognoval.publishing.nomogram.effects import MAX_AXES
from prognoval.publishing.nomogram.geometry import InputLevel, NomogramError
from prognoval.reporting.render.sanitize import sanitize_text


@dataclass(frozen=True, eq=False)
class RiskCurve:
    """The risk by one horizon, or of one ordinal split, for patients with `conditions`."""

    model: UnstratifiedModel
    horizon: LabeledHorizon
    conditions: frozendict[str, InputLevel]
    split: int | None = None
    """The risk is that of the class with this index or a later one."""

    @property
    def title(self) -> str:
        if self.split is None:
            return f"Risk{self.horizon.label}"
        labels = self.model.class_labels
        suffix = " or higher" if self.split + 1 < len(labels) else ""
        return sanitize_text(f"Risk of {labels[self.split]}{suffix}{self.horizon.label}")

    def compute_risks(self, indices: Mapping[int, FloatArray]) -> FloatArray:
        """Return the risks at `indices`, which are keyed by position in the model's equations."""
        names = {position: f"index of equation {position}" for position in indices}
        copy = self.model.replace_terms({p: {f"`{name}`": (1.0,)} for p, name in names.items()})
        equations, size = self.model.equations, len(indices[0])
        arrays: dict[str, InputValues] = {
            name: indices[position] - equations[position].constant
            for position, name in names.items()
        }
        for name, level in self.conditions.items():
            levels = self.model.inputs[name].levels
            arrays[name] = (
                CategoricalArray(np.full(size, levels.index(level)), tuple(map(str, levels)))
                if isinstance(level, str)
                else np.full(size, level)
            )
        inputs = ModelInputs(arrays, size, lambda _: "some total of points")
        try:
            if self.split is None:
                return copy.compute_risks(inputs, self.horizon.time)
            return np.asarray(copy.compute_class_risks(inputs)[self.split :].sum(axis=0))
        except InputError as error:
            raise NomogramError(str(error)) from None


def list_risk_curves(
    model: UnstratifiedModel,
    inputs: Mapping[str, InputDefinition],
    horizons: Sequence[LabeledHorizon],
) -> Iterator[RiskCurve]:
    """Yield a curve for each horizon, split and level of any input that the total leaves out."""
    names = model.link_input_names
    for name in (name for name in names if not inputs[name].levels or inputs[name].optional):
        raise NomogramError(
            f"At a given total, its risk still depends on {quote_text(name)}, which is its time "
            "scale or is in its baseline, scale or recalibration. That is possible only for a "
            "required input with levels."
        )
    if math.prod(len(inputs[name].levels) for name in names) * len(horizons) > MAX_AXES:
        raise NomogramError(f"It would need more than {MAX_AXES} risk axes.")
    splits: Sequence[int | None] = range(1, len(model.class_labels)) or [None]
    combinations = product(*(inputs[name].levels for name in names))
    for horizon, split, levels in product(horizons, splits, combinations):
        yield RiskCurve(model, horizon, frozendict(zip(names, levels, strict=True)), split)
