"""Baseline cumulative hazards, and the horizons at which a model can predict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.inputs import InputValues

# The relative tolerance for the rounding error of a unit conversion.
TIME_TOLERANCE = 1e-12
MAX_LINEAR_PREDICTOR = 500.0
"""Beyond this the risk no longer changes, and exp would soon overflow."""
# With more rows than this, the product limit is within half a percentage point of the integral.
_MAX_TABULATED_ROWS = 60
# No cause-specific model is fitted to this few events.
_MAX_SPARSE_ROWS = 12


@dataclass(frozen=True, eq=False)
class BaselineHazard:
    """The cumulative hazard of a patient whose linear predictor is 0."""

    times: FloatArray
    """Increasing times, in the model's unit."""
    cumulative_hazards: FloatArray
    is_step_function: bool
    """If true, it is 0 before the first time and constant between times. Otherwise `evaluate`
    takes the hazard as constant between times.
    """

    is_piecewise = True
    input_names = ()

    @property
    def breakpoints(self) -> FloatArray:
        """The times at which the hazard changes."""
        return self.times

    @property
    def end_time(self) -> float:
        return float(self.times[-1])

    def evaluate(self, times: FloatArray, inputs: Mapping[str, InputValues]) -> FloatArray:
        """Return the cumulative hazard at `times`, which is the same whatever the `inputs`."""
        if not self.is_step_function:
            return self.interpolate(times)
        step_counts = np.searchsorted(self.times, times * (1 + TIME_TOLERANCE), side="right")
        return np.append(0.0, self.cumulative_hazards)[step_counts]

    def count_steps(self, time: float) -> int:
        """Return the number of listed times up to and including `time`."""
        return int(np.searchsorted(self.times, time * (1 + TIME_TOLERANCE), side="right"))

    def get_cumulative_hazard(self, time: float) -> float:
        """Return the cumulative hazard at `time`, which must be among the model's supported
        horizons.
        """
        step_count = self.count_steps(time)
        return float(self.cumulative_hazards[step_count - 1]) if step_count else 0.0

    @property
    def jump_times(self) -> FloatArray:
        """The times at which the cumulative hazard increases."""
        times: FloatArray = self.times[np.diff(self.cumulative_hazards, prepend=0) > 0]
        return times

    def interpolate(self, times: FloatArray) -> FloatArray:
        """Return the cumulative hazard at `times`, taking the hazard as constant between rows."""
        origin = [0.0] if self.times[0] > 0 else []
        rows = np.append(origin, self.times), np.append(origin, self.cumulative_hazards)
        return np.asarray(np.interp(times, *rows))


def is_tabulated(baselines: Sequence[BaselineHazard]) -> bool:
    """Return whether the causes' `baselines` sample continuous curves, not event times.

    Event times are many, irregular, and differ between causes. A published table has few rows,
    which are evenly spaced or at the same times as those of another cause.
    """
    jump_times = [baseline.jump_times for baseline in baselines]
    if np.unique(np.concatenate(jump_times)).size <= _MAX_SPARSE_ROWS:
        return True
    for index, times in enumerate(jump_times):
        if not 1 < times.size <= _MAX_TABULATED_ROWS:
            continue
        other_times = np.concatenate(jump_times[:index] + jump_times[index + 1 :])
        is_even = np.allclose(np.diff(times), times[0], rtol=0.01, atol=0)
        if is_even or np.isin(times, other_times).all():
            return True
    return False


def align_baselines(baselines: Sequence[BaselineHazard], horizon: float) -> list[BaselineHazard]:
    """Return `baselines` interpolated to the union of their times, ending at `horizon`."""
    times = np.unique(np.concatenate([baseline.times for baseline in baselines]))
    times = np.append(times[times < horizon], horizon)
    return [BaselineHazard(times, baseline.interpolate(times), True) for baseline in baselines]


@dataclass(frozen=True)
class SupportedHorizons:
    """The times for which a model gives risks."""

    unit: str
    times: tuple[float, ...]
    includes_earlier: bool = False
    """If true, `times` has one element, and every time up to it is supported."""

    def contains(self, time: float) -> bool:
        if self.includes_earlier and 0 < time <= self.times[0]:
            return True
        return any(abs(time - supported) <= supported * TIME_TOLERANCE for supported in self.times)

    def intersect(self, other: SupportedHorizons) -> SupportedHorizons:
        """Return the times that both this and `other` support, which may be none."""
        if self.includes_earlier and other.includes_earlier:
            return min(self, other, key=lambda horizons: horizons.times)
        listed, rest = (other, self) if self.includes_earlier else (self, other)
        return SupportedHorizons(self.unit, tuple(filter(rest.contains, listed.times)))

    @property
    def sole_time(self) -> float | None:
        """The supported time if there is exactly one, and otherwise None."""
        return self.times[0] if len(self.times) == 1 and not self.includes_earlier else None


def to_hazard_ratios(linear_predictor: FloatArray) -> FloatArray:
    """Exponentiate `linear_predictor` in place, clipped to avoid overflow."""
    return np.exp(
        np.clip(
            linear_predictor, -MAX_LINEAR_PREDICTOR, MAX_LINEAR_PREDICTOR, out=linear_predictor
        ),
        out=linear_predictor,
    )
