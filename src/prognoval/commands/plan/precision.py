"""The size at which a validation's intervals are narrow enough, and their widths at any size."""

import math
from dataclasses import dataclass

import numpy as np

from prognoval.analysis.planning.population import ValidationAssumptions
from prognoval.analysis.planning.sample_size import find_min_size
from prognoval.commands.plan.options import MAX_PATIENTS, MIN_PATIENTS
from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.estimate import Estimate
from prognoval.core.formatting import format_number, format_percent
from prognoval.core.progress import ProgressCallback
from prognoval.metrics.definition import AnyMetric
from prognoval.metrics.evaluator import MetricKey
from prognoval.stats import riley
from prognoval.stats.intervals import compute_hanley_mcneil_variance

_SEARCHED_SIZES = range(MIN_PATIENTS, MAX_PATIENTS + 1)
_CURVE_POINT_COUNT = 30


@dataclass(frozen=True)
class WidthTarget:
    """The largest acceptable width of one metric's confidence interval."""

    metric: AnyMetric
    threshold: float | None
    width: float

    @property
    def key(self) -> MetricKey:
        return MetricKey(self.metric.name, self.threshold)

    @property
    def label(self) -> str:
        suffix = f" at {format_percent(self.threshold, 6)}" if self.threshold else ""
        return self.metric.label + suffix


@dataclass(frozen=True)
class PrecisionPlanSpec:
    """The assumptions and target widths of a planned validation."""

    assumptions: ValidationAssumptions
    targets: tuple[WidthTarget, ...]
    simulation_count: int

    @property
    def metrics(self) -> list[AnyMetric]:
        return [target.metric for target in self.targets]


@dataclass(frozen=True)
class SizeRequirement:
    """The sample size at which one target is met."""

    target: WidthTarget
    size_by_interval: int
    """The size at which the interval of `validate` meets the target in the average study."""
    size_by_formula: int | None
    """The size by Riley's formula, if that uses a different variance."""

    @property
    def patient_count(self) -> int:
        return max(self.size_by_interval, self.size_by_formula or 0)


@dataclass(frozen=True, eq=False)
class ExpectedPrecision:
    """One target's interval at the planned size. A width is infinite if there is no interval."""

    target: WidthTarget
    average_study: Estimate
    median_width: float
    width_90th_centile: float
    relative_widths: FloatArray
    """The average study's width divided by the target, at each of `PrecisionPlan.curve_sizes`."""


@dataclass(frozen=True, eq=False)
class PrecisionPlan:
    """The result of planning a validation for the widths of its intervals."""

    spec: PrecisionPlanSpec
    requirements: tuple[SizeRequirement, ...]
    limiting_requirement: SizeRequirement
    planned_size: int
    """The study's fixed size if it has one, and otherwise the required size."""
    precisions: tuple[ExpectedPrecision, ...]
    curve_sizes: FloatArray
    max_curve_size: float


def compute_precision_plan(
    spec: PrecisionPlanSpec, fixed_size: int | None, progress: ProgressCallback
) -> PrecisionPlan:
    """Return each target's required size, and the widths at `fixed_size` or the required size.

    Raises:
        InputError: If no size meets a target.
    """
    simulator = spec.assumptions.simulator
    requirements = tuple(_compute_requirement(target, spec.assumptions) for target in spec.targets)
    limiting = max(requirements, key=lambda requirement: requirement.patient_count)
    planned_size = fixed_size or limiting.patient_count
    min_size = max(min(planned_size, limiting.patient_count / 10), MIN_PATIENTS)
    max_size = 1.5 * max(planned_size, limiting.patient_count)
    curve_sizes = np.geomspace(min_size, max_size, _CURVE_POINT_COUNT).round()
    curve = [simulator.evaluate_average_study(int(size), spec.metrics) for size in curve_sizes]
    average_study = simulator.evaluate_average_study(planned_size, spec.metrics)
    widths = _simulate_widths(spec, planned_size, progress)
    medians, upper_centiles = np.quantile(widths, [0.5, 0.9], axis=0, method="higher").tolist()
    precisions = tuple(
        ExpectedPrecision(
            target,
            average_study[target.key],
            median,
            upper_centile,
            np.array([_compute_width(rows[target.key]) / target.width for rows in curve]),
        )
        for target, median, upper_centile in zip(spec.targets, medians, upper_centiles, strict=True)
    )
    return PrecisionPlan(
        spec, requirements, limiting, planned_size, precisions, curve_sizes, max_size
    )


def _compute_width(row: Estimate) -> float:
    return math.inf if row.lower is None or row.upper is None else row.upper - row.lower


def _simulate_widths(
    spec: PrecisionPlanSpec, patient_count: int, progress: ProgressCallback
) -> list[list[float]]:
    """Return the width of each target's interval in each simulated study."""
    widths = []
    for index in range(spec.simulation_count):
        rows = spec.assumptions.simulator.simulate_study(patient_count, spec.metrics, index)
        widths.append([_compute_width(rows[target.key]) for target in spec.targets])
        progress("Simulating studies", index + 1, spec.simulation_count)
    return widths


def _compute_requirement(
    target: WidthTarget, assumptions: ValidationAssumptions
) -> SizeRequirement:
    def evaluate_at(patient_count: int) -> Estimate:
        rows = assumptions.simulator.evaluate_average_study(patient_count, [target.metric])
        return rows[target.key]

    size = find_min_size(lambda n: _compute_width(evaluate_at(n)) <= target.width, _SEARCHED_SIZES)
    if size is not None:
        return SizeRequirement(target, size, _compute_size_by_formula(target, assumptions))
    if reason := evaluate_at(MAX_PATIENTS).reason:
        raise InputError(
            f"{target.label} cannot be estimated in these patients: {reason}. Change the "
            f"assumptions, or pass --width {target.metric.name}=none."
        )
    raise InputError(
        f"{target.label} needs more than {MAX_PATIENTS:,} patients for an interval "
        f"{format_number(target.width)} wide. Pass a larger --width {target.metric.name}=W."
    )


def _compute_size_by_formula(target: WidthTarget, assumptions: ValidationAssumptions) -> int | None:
    """Apply Riley's formula for O/E or the AUC, both of which are for a binary outcome."""
    population, risk, auc = assumptions.population, assumptions.prevalence, assumptions.auc
    if population.follow_up:
        return None
    z = assumptions.simulator.settings.z
    match target.metric.name:
        case "oe_ratio":
            return riley.compute_size_for_oe_ratio(risk, population.oe_ratio, target.width, z)
        case "auc":
            max_variance = (target.width / (2 * z)) ** 2
            return find_min_size(
                lambda n: (
                    compute_hanley_mcneil_variance(auc, n * risk, n * (1 - risk)) <= max_variance
                ),
                _SEARCHED_SIZES,
            )
    return None
