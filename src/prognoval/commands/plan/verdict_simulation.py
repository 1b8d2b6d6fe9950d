"""The probability of each verdict as a function of sample size, from simulated studies."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from prognoval.analysis.planning.population import StudySimulator, ValidationAssumptions
from prognoval.commands.plan.options import MIN_PATIENTS
from prognoval.core.estimate import Estimate
from prognoval.core.progress import ProgressCallback
from prognoval.core.verdicts import VerdictStatus
from prognoval.metrics.definition import AnyMetric
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.verdicts.criterion import Criterion
from prognoval.reporting.verdicts.decision_rule import combine_statuses, decide_row
from prognoval.reporting.verdicts.required_sample_size import round_up_sample_size

MAX_SEARCHED_SIZE = 1_000_000
_PILOT_SIMULATION_COUNT = 5
_SIZE_GROWTH_FACTOR = 1.45
_FIRST_PROBABILITY, _LAST_PROBABILITY = 0.25, 0.95
"""The simulated sizes span at least these probabilities of the true verdict."""


@dataclass(frozen=True)
class CriteriaSet:
    """The criteria of one verdict."""

    kind: str
    """`clinical` or `statistical`."""
    criteria: tuple[Criterion, ...]
    metric_keys: tuple[MetricKey, ...]
    """The key of each criterion's estimate."""
    simulation_count: int
    """The number of studies to simulate at each size."""

    @property
    def metrics(self) -> list[AnyMetric]:
        return [
            METRIC_REGISTRY[name] for name in dict.fromkeys(key.name for key in self.metric_keys)
        ]

    @property
    def max_standard_error(self) -> float:
        """The largest Monte Carlo standard error of a simulated probability."""
        return 0.5 / math.sqrt(self.simulation_count)

    def evaluate(self, rows: Mapping[MetricKey, Estimate]) -> list[VerdictStatus]:
        """Return the status of each criterion, given a study's estimates."""
        return [
            decide_row(criterion.bounds, rows[key])
            for criterion, key in zip(self.criteria, self.metric_keys, strict=True)
        ]


@dataclass(frozen=True)
class VerdictPlanSpec:
    """The assumptions and criteria of a validation that is planned for its verdicts."""

    assumptions: ValidationAssumptions
    criteria_sets: tuple[CriteriaSet, ...]
    """The first determines the sample size."""
    power: float
    aim: str
    ignored_options: tuple[str, ...]
    """The protocol's options that would change the intervals, and are not simulated."""
    is_apparent: bool
    """Whether the protocol's setting is apparent validation."""


@dataclass(frozen=True)
class VerdictFrequencies:
    """The frequency of each verdict status in simulated studies of one size."""

    patient_count: int
    overall: Counter[VerdictStatus]
    by_criterion: list[Counter[VerdictStatus]]

    def get_probability(self, status: VerdictStatus, criterion_index: int | None = None) -> float:
        """Return the proportion of studies with `status`, overall or for one criterion."""
        counts = self.overall if criterion_index is None else self.by_criterion[criterion_index]
        return counts[status] / counts.total()

    def compute_standard_error(self, status: VerdictStatus) -> float:
        """Return the Monte Carlo standard error of the overall probability of `status`."""
        probability = self.get_probability(status)
        return math.sqrt(probability * (1 - probability) / self.overall.total())


@dataclass(frozen=True)
class VerdictForecast:
    """The probabilities of one verdict over a range of sample sizes."""

    criteria_set: CriteriaSet
    true_values: Mapping[MetricKey, Estimate]
    true_status: VerdictStatus
    """The verdict that an infinitely large study would reach."""
    curve: list[VerdictFrequencies]
    required_size: int | None
    """The size at which `true_status` has the target probability, if any size searched does."""


@dataclass(frozen=True)
class VerdictPlan:
    """The result of planning a validation for its verdicts."""

    spec: VerdictPlanSpec
    forecasts: tuple[VerdictForecast, ...]
    planned_size: int
    """The study's fixed size, or else the required size, or else the largest size simulated."""
    planned_frequencies: tuple[VerdictFrequencies, ...]
    """Each forecast's frequencies at `planned_size`."""
    limiting_criterion: Criterion


def compute_verdict_plan(
    spec: VerdictPlanSpec, fixed_size: int | None, progress: ProgressCallback
) -> VerdictPlan:
    """Simulate each verdict over a range of sizes, and at `fixed_size` if there is one."""
    simulators = [
        _VerdictSimulator(criteria_set, spec.assumptions.simulator, progress)
        for criteria_set in spec.criteria_sets
    ]
    forecasts = tuple(simulator.compute_forecast(spec.power) for simulator in simulators)
    primary = forecasts[0]
    planned_size = fixed_size or primary.required_size or primary.curve[-1].patient_count
    planned_frequencies = tuple(simulator.get_frequencies(planned_size) for simulator in simulators)
    frequencies = simulators[0].get_frequencies(primary.required_size or planned_size)
    criterion = _find_limiting_criterion(primary, frequencies)
    return VerdictPlan(spec, forecasts, planned_size, planned_frequencies, criterion)


def _find_limiting_criterion(
    forecast: VerdictForecast, frequencies: VerdictFrequencies
) -> Criterion:
    """A verdict is met only if every criterion is, and it fails if any criterion does."""
    select = max if forecast.true_status == "not met" else min
    criteria = forecast.criteria_set.criteria
    get_probability = partial(frequencies.get_probability, forecast.true_status)
    return criteria[select(range(len(criteria)), key=get_probability)]


@dataclass(frozen=True)
class _VerdictSimulator:
    """Simulates studies, and evaluates one set of criteria on each."""

    criteria_set: CriteriaSet
    simulator: StudySimulator
    progress: ProgressCallback
    _frequencies_by_size: dict[int, VerdictFrequencies] = field(default_factory=dict)

    def get_frequencies(self, patient_count: int) -> VerdictFrequencies:
        """Return the frequencies at `patient_count`, which are simulated on first use."""
        if patient_count not in self._frequencies_by_size:
            frequencies = self._simulate(patient_count, self.criteria_set.simulation_count)
            self._frequencies_by_size[patient_count] = frequencies
        return self._frequencies_by_size[patient_count]

    def compute_forecast(self, power: float) -> VerdictForecast:
        """Return the curve, and the size at which the true verdict has probability `power`."""
        criteria_set = self.criteria_set
        true_values = self.simulator.evaluate_average_study(MAX_SEARCHED_SIZE, criteria_set.metrics)
        true_status = combine_statuses(
            _get_true_status(criterion, true_values[key].estimate)
            for criterion, key in zip(criteria_set.criteria, criteria_set.metric_keys, strict=True)
        )
        curve = self._simulate_curve(true_status, power)
        required_size = _interpolate_size(curve, true_status, power)
        return VerdictForecast(criteria_set, true_values, true_status, curve, required_size)

    def _simulate(self, patient_count: int, simulation_count: int) -> VerdictFrequencies:
        metrics, statuses = self.criteria_set.metrics, []
        for index in range(simulation_count):
            rows = self.simulator.simulate_study(patient_count, metrics, index)
            statuses.append(self.criteria_set.evaluate(rows))
            self.progress(f"Simulating studies of {patient_count:,}", index + 1, simulation_count)
        overall = Counter(map(combine_statuses, statuses))
        by_criterion = [Counter(column) for column in zip(*statuses, strict=True)]
        return VerdictFrequencies(patient_count, overall, by_criterion)

    def _simulate_curve(self, status: VerdictStatus, power: float) -> list[VerdictFrequencies]:
        """Simulate sizes from where `status` is rare to where it is almost certain."""
        median_size = MIN_PATIENTS
        while self._simulate(median_size, _PILOT_SIMULATION_COUNT).get_probability(status) < 0.5:
            median_size *= 2
            if median_size > MAX_SEARCHED_SIZE:
                return [self.get_frequencies(10**exponent) for exponent in range(2, 7)]
        curve = [self.get_frequencies(_round_size(median_size))]
        while curve[0].get_probability(status) > min(_FIRST_PROBABILITY, power):
            if (size := curve[0].patient_count) <= MIN_PATIENTS:
                break
            curve.insert(0, self.get_frequencies(_round_size(size / 2)))
        while curve[-1].get_probability(status) < max(_LAST_PROBABILITY, power):
            if (size := curve[-1].patient_count) >= MAX_SEARCHED_SIZE:
                break
            curve.append(self.get_frequencies(_round_size(size * _SIZE_GROWTH_FACTOR)))
        # One more point, where the curve crosses `power`, refines the interpolation.
        crossing_size = _interpolate_size(curve, status, power)
        if crossing_size and all(point.patient_count != crossing_size for point in curve):
            curve.append(self.get_frequencies(crossing_size))
        return sorted(curve, key=lambda point: point.patient_count)


def _get_true_status(criterion: Criterion, true_value: float | None) -> VerdictStatus:
    if true_value is None:
        return "inconclusive"
    return "met" if criterion.bounds.contains(true_value) else "not met"


def _interpolate_size(
    curve: list[VerdictFrequencies], status: VerdictStatus, power: float
) -> int | None:
    """Return the size at which the probability of `status` last rises through `power`."""
    probabilities = [point.get_probability(status) for point in curve]
    if status == "inconclusive" or probabilities[-1] < power:
        return None
    underpowered = [index for index, value in enumerate(probabilities) if value < power]
    if not underpowered:
        return curve[0].patient_count
    bracket = slice(underpowered[-1], underpowered[-1] + 2)
    sqrt_sizes = [math.sqrt(point.patient_count) for point in curve[bracket]]
    return _round_size(float(np.interp(power, probabilities[bracket], sqrt_sizes)) ** 2)


def _round_size(patient_count: float) -> int:
    return round_up_sample_size(min(max(patient_count, MIN_PATIENTS), MAX_SEARCHED_SIZE))
