"""Risks from hazards that are functions of time, on the scale of follow-up or of age.

Time is cut into intervals, within which the causes' hazards are taken as proportional. That is
exact for piecewise constant hazards. For smooth ones the error is quadratic in the intervals'
width, and Richardson extrapolation from halved intervals removes that order.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
lazy import polars as pl

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact
from prognoval.core.inputs import CategoricalArray, InputValues, ModelInputs
from prognoval.models.baseline import TIME_TOLERANCE, BaselineHazard, to_hazard_ratios
from prognoval.models.baseline_terms import (
    TIME_NAME,
    BaselineTerm,
    InvalidBaselineError,
    iter_breakpoints,
)
from prognoval.models.equation import Equation
from prognoval.models.incidence import accumulate_incidence, interpolate_risks
from prognoval.terms.evaluate import format_patient

# Fractions of the horizon. They are geometric near 0, where a Weibull hazard may be infinite.
MESH_FRACTIONS = np.union1d(np.linspace(0, 1, 49), 2.0 ** (-np.arange(5, 65) / 2))
_BLOCK_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Hazard:
    """One cause's hazard: its baseline times the exponential of its linear predictor."""

    equation: Equation
    baseline: BaselineHazard | BaselineTerm

    @cached_property
    def effect_changes(self) -> FloatArray:
        """The times at which the linear predictor changes, through terms such as `t >= 50`."""
        terms = self.equation.terms
        if TIME_NAME not in self.equation.input_names:
            return np.empty(0)
        return np.unique([time for term in terms for time in iter_breakpoints(term.node)])

    @property
    def period_times(self) -> FloatArray:
        """One time inside each of the periods that `effect_changes` separates."""
        if not (changes := self.effect_changes).size:
            return np.zeros(1)
        edges = np.concatenate([changes[:1] - 1, changes, changes[-1:] + 1])
        return (edges[:-1] + edges[1:]) / 2

    def compute_linear_predictors(self, inputs: ModelInputs) -> FloatArray:
        """Return a row for each patient, with a column for each period."""
        return np.column_stack(
            [
                self.equation.compute_linear_predictor(add_time(inputs, np.full(inputs.size, time)))
                for time in self.period_times
            ]
        )


def add_time(inputs: ModelInputs, times: FloatArray) -> ModelInputs:
    """Return `inputs` with `times` as the value of `t`."""
    return replace(inputs, arrays={**inputs.arrays, TIME_NAME: times})


@dataclass(frozen=True, eq=False)
class RiskIntegrator:
    """Integrates the risk of the first of `hazards`, with the others as competing causes."""

    hazards: Sequence[Hazard]
    time_scale: str | None
    """The input at whose value each patient's risk starts, or None if it starts at 0."""
    product_limit: bool = False

    @property
    def is_smooth(self) -> bool:
        return not all(hazard.baseline.is_piecewise for hazard in self.hazards)

    @property
    def is_direct(self) -> bool:
        """Whether the risk depends only on one cumulative hazard at the start and at the end."""
        return len(self.hazards) == 1 and not self.hazards[0].effect_changes.size

    @cached_property
    def breakpoints(self) -> FloatArray:
        """The times at which any hazard may jump."""
        parts = ((hazard.baseline.breakpoints, hazard.effect_changes) for hazard in self.hazards)
        return np.unique(np.concatenate([times for pair in parts for times in pair]))

    @property
    def time_range(self) -> tuple[float, float]:
        """The times between which every baseline is known."""
        baselines = [hazard.baseline for hazard in self.hazards]
        first_times = (
            float(baseline.times[0])
            for baseline in baselines
            if isinstance(baseline, BaselineHazard) and not baseline.is_step_function
        )
        start = max(first_times, default=0.0) if self.time_scale else 0.0
        return start, min(baseline.end_time for baseline in baselines)

    def compute_risks(self, inputs: ModelInputs, horizon: float) -> FloatArray:
        """Return each patient's risk within `horizon` of their start.

        Raises InputError if a baseline is unknown or invalid for a patient in that period.
        """
        starts = self._get_starts(inputs, horizon)
        if self.is_direct:
            return self._compute_direct_risks(inputs, starts, horizon)
        indices = [hazard.compute_linear_predictors(inputs) for hazard in self.hazards]
        is_common = not self.time_scale and not any(h.baseline.input_names for h in self.hazards)
        if not is_common or any(index.shape[1] > 1 for index in indices):
            return self._integrate(indices, inputs, starts, horizon)
        mesh = self._build_mesh(starts, horizon)
        return interpolate_risks(
            [index[:, 0] for index in indices],
            [np.diff(self._evaluate_baseline(h, mesh, inputs)[0]) for h in self.hazards],
            lambda values: self._integrate([v[:, None] for v in values], inputs, starts, horizon),
        )

    def describe(self) -> dict[str, object]:
        """Return all that a calculator needs to repeat `compute_risks` on the same mesh."""
        return {
            "time_scale": self.time_scale,
            "time_range": self.time_range,
            "product_limit": self.product_limit,
            "fractions": MESH_FRACTIONS if self.is_smooth else None,
            "breakpoints": self.breakpoints,
            "baselines": [hazard.baseline for hazard in self.hazards],
        }

    def check_baselines(self, horizon: float) -> None:
        """Raise InputError if a baseline term without inputs is invalid from 0 to `horizon`."""
        for hazard in self.hazards:
            if not (hazard.baseline.is_piecewise or hazard.baseline.input_names):
                mesh = self._build_mesh(np.zeros(1), horizon)
                self._evaluate_baseline(hazard, mesh, ModelInputs({}, 0))

    def _get_starts(self, inputs: ModelInputs, horizon: float) -> FloatArray:
        if self.time_scale is None:
            return np.zeros(1)
        starts, (first, last) = inputs[self.time_scale], self.time_range
        assert not isinstance(starts, CategoricalArray)
        is_covered = (starts >= first) & (starts + horizon <= last * (1 + TIME_TOLERANCE))
        if not is_covered.all():
            end = "onwards" if np.isinf(last) else f"to {format_exact(last)}"
            raise InputError(
                f"The baseline runs from {self.time_scale} {format_exact(first)} {end}, so it "
                f"gives no risk within {format_exact(horizon)} for the patient at "
                f"{format_patient([self.time_scale], inputs, int(is_covered.argmin()))}. Exclude "
                "such patients, or shorten the horizon."
            )
        return starts

    def _build_mesh(self, starts: FloatArray, horizon: float) -> FloatArray:
        """Return a row of ascending times for each of `starts`. Some intervals may be empty."""
        starts, breakpoints = starts[:, None], self.breakpoints
        breakpoints = breakpoints[
            (breakpoints > starts.min()) & (breakpoints < starts.max() + horizon)
        ]
        fractions = MESH_FRACTIONS if self.is_smooth else np.array([0.0, 1.0])
        parts = [starts + horizon * fractions, np.clip(breakpoints, starts, starts + horizon)]
        mesh = np.sort(np.hstack(parts))
        if not self.is_smooth:
            return mesh
        halved = np.repeat(mesh, 2, axis=1)
        return np.asarray((halved[:, :-1] + halved[:, 1:]) / 2)

    def _evaluate_baseline(
        self, hazard: Hazard, mesh: FloatArray, inputs: ModelInputs
    ) -> FloatArray:
        baseline = hazard.baseline
        values = baseline.evaluate(
            mesh, {name: _to_column(inputs[name]) for name in baseline.input_names}
        )
        if isinstance(baseline, BaselineTerm):
            try:
                baseline.check(mesh, values, starts_at_zero=self.time_scale is None)
            except InvalidBaselineError as error:
                if not baseline.input_names:
                    raise InputError(str(error)) from None
                patient = format_patient(baseline.input_names, inputs, error.row_index)
                raise InputError(f"For the patient at {patient}, {error}") from None
        return values

    def _compute_direct_risks(
        self, inputs: ModelInputs, starts: FloatArray, horizon: float
    ) -> FloatArray:
        [hazard] = self.hazards
        if not hazard.baseline.is_piecewise:
            self._check_direct_baseline(hazard, inputs, starts, horizon)
        ratios = to_hazard_ratios(hazard.equation.compute_linear_predictor(inputs))
        change = hazard.baseline.evaluate(starts + horizon, inputs)
        if self.time_scale:
            change = change - hazard.baseline.evaluate(starts, inputs)
        ratios *= -np.maximum(change, 0)
        return np.subtract(0.0, np.expm1(ratios, out=ratios), out=ratios)

    def _check_direct_baseline(
        self, hazard: Hazard, inputs: ModelInputs, starts: FloatArray, horizon: float
    ) -> None:
        """Check the term over the whole cohort's period, or else for each distinct patient."""
        if not inputs.size:
            return
        if not (names := hazard.baseline.input_names):
            mesh = self._build_mesh(starts.min(keepdims=True), float(np.ptp(starts)) + horizon)
            self._evaluate_baseline(hazard, mesh, inputs)
            return
        rows = _find_distinct_rows(inputs, [*names, *filter(None, [self.time_scale])])
        for block in np.array_split(rows, 1 + rows.size * 2 * MESH_FRACTIONS.size // _BLOCK_CELLS):
            mesh = self._build_mesh(starts[block] if self.time_scale else starts, horizon)
            self._evaluate_baseline(hazard, mesh, inputs.take(block))

    def _integrate(
        self, indices: list[FloatArray], inputs: ModelInputs, starts: FloatArray, horizon: float
    ) -> FloatArray:
        ratios, risks = [*map(to_hazard_ratios, indices)], np.empty(len(indices[0]))
        width = self.breakpoints.size + (2 * MESH_FRACTIONS.size if self.is_smooth else 2)
        block_size = max(1, _BLOCK_CELLS // width)
        has_inputs = any(hazard.baseline.input_names for hazard in self.hazards)
        for first_row in range(0, risks.size, block_size):
            rows = slice(first_row, first_row + block_size)
            mesh = self._build_mesh(starts[rows] if self.time_scale else starts, horizon)
            block = inputs.take(np.arange(*rows.indices(risks.size))) if has_inputs else inputs
            increments = [
                _select_ratios(ratio[rows], hazard, mesh)
                * np.maximum(np.diff(self._evaluate_baseline(hazard, mesh, block)), 0)
                for hazard, ratio in zip(self.hazards, ratios, strict=True)
            ]
            risks[rows] = self._accumulate(increments[0], np.sum(increments, axis=0))
        return np.clip(risks, 0, 1, out=risks)

    def _accumulate(self, increments: FloatArray, total: FloatArray) -> FloatArray:
        if not self.is_smooth:
            return accumulate_incidence(increments, total, product_limit=self.product_limit)
        pairs = (values[:, ::2] + values[:, 1::2] for values in (increments, total))
        coarse = accumulate_incidence(*pairs, product_limit=False)
        return (4 * accumulate_incidence(increments, total, product_limit=False) - coarse) / 3


def _select_ratios(ratios: FloatArray, hazard: Hazard, mesh: FloatArray) -> FloatArray:
    """Return each patient's hazard ratio in each interval of `mesh`, from those of each period."""
    if not hazard.effect_changes.size:
        return ratios
    periods = np.searchsorted(hazard.effect_changes, mesh[:, :-1], side="right")
    return np.take_along_axis(ratios, periods, axis=1)


def _to_column(values: InputValues) -> InputValues:
    if isinstance(values, CategoricalArray):
        return replace(values, codes=values.codes[:, None])
    return values[:, None]


def _find_distinct_rows(inputs: ModelInputs, names: Sequence[str]) -> np.ndarray:
    """Return the first row with each combination of the values of `names`."""
    columns = {
        name: values.codes if isinstance(values := inputs[name], CategoricalArray) else values
        for name in names
    }
    return pl.DataFrame(columns).select(pl.struct(pl.all()).arg_unique()).to_numpy()[:, 0]
