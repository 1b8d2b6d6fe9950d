"""The sample size for developing a model, and the number of parameters that a size allows."""

import bisect
import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Literal

from prognoval.analysis.planning.overfitting import (
    DevelopmentPopulation,
    describe_binary_population,
    describe_survival_population,
    solve_population,
)
from prognoval.stats import riley
from prognoval.stats.riley import ExpectedOutcome, ExpectedSurvivalOutcome

RULE_OF_THUMB_EVENTS_PER_PARAMETER = 10
_MIN_SLOPE = 0.3
"""Below this, the first-order formula for the calibration slope is unreliable."""


@dataclass(frozen=True)
class ModelStrength:
    """The expected performance of the model, as one of three statistics."""

    statistic: Literal["cox_snell", "concordance", "nagelkerke"]
    value: float
    is_default: bool = False


@dataclass(frozen=True)
class DevelopmentPlanSpec:
    """The assumptions and the target of a planned development study."""

    outcome: ExpectedOutcome
    strength: ModelStrength
    target_shrinkage: float
    parameter_count: int | None


class SizeCriterion(Enum):
    """A requirement on the sample size. All but the last are Riley's, as in `pmsampsize`."""

    HEURISTIC_SHRINKAGE = auto()
    OPTIMISM = auto()
    OVERALL_RISK = auto()
    CALIBRATION_SLOPE = auto()


@dataclass(frozen=True)
class SizeProfile:
    """The overfitting to expect at one sample size."""

    patient_count: int
    events_per_parameter: float
    calibration_slope: float | None
    """The slope in new patients, or None if the size is too small for the formula."""


@dataclass(frozen=True)
class RequiredSizes:
    """The sample sizes that a number of parameters requires."""

    parameter_count: int
    by_criterion: Mapping[SizeCriterion, SizeProfile]
    limiting_criterion: SizeCriterion
    riley_patient_count: int
    rule_of_thumb: SizeProfile
    planned: SizeProfile
    """At the study's fixed size if it has one, and otherwise at the required size."""

    @property
    def patient_count(self) -> int:
        return self.by_criterion[self.limiting_criterion].patient_count


@dataclass(frozen=True)
class ParameterAllowance:
    """The number of parameters that a fixed sample size allows."""

    patient_count: int
    parameter_count: int
    limiting_criterion: SizeCriterion
    riley_parameter_count: int
    risk_margin: float
    """The margin of error of the overall risk."""
    size_for_risk_margin: int
    """The number of patients at which that margin meets Riley's criterion."""


@dataclass(frozen=True)
class DevelopmentPlan:
    """The result of planning a development study."""

    spec: DevelopmentPlanSpec
    cox_snell: float
    allowance: ParameterAllowance | None
    """None unless the sample size is fixed."""
    required_sizes: RequiredSizes | None
    """None unless the number of parameters is fixed."""


def compute_development_plan(
    spec: DevelopmentPlanSpec, patient_count: int | None, z: float
) -> DevelopmentPlan:
    """Apply the size criteria. `z` is the critical value for the margin of the overall risk."""
    cox_snell = _compute_cox_snell(spec.strength, spec.outcome)
    calculator = _SizeCalculator(spec, cox_snell, _solve_assumed_population(spec, cox_snell), z)
    allowance = calculator.compute_allowance(patient_count) if patient_count else None
    required_sizes = None
    if spec.parameter_count:
        required_sizes = calculator.compute_required_sizes(spec.parameter_count, patient_count)
    return DevelopmentPlan(spec, cox_snell, allowance, required_sizes)


def _compute_cox_snell(strength: ModelStrength, outcome: ExpectedOutcome) -> float:
    if strength.statistic == "cox_snell":
        return strength.value
    if strength.statistic == "concordance":
        return outcome.compute_cox_snell(strength.value)
    exact = strength.value * outcome.max_cox_snell
    # Published sizes use three decimals, which are followed where the relative change is small.
    rounded = round(exact, 3)
    is_close = abs(rounded / exact - 1) < 0.01 and rounded < outcome.max_cox_snell
    return rounded if is_close else exact


def _solve_assumed_population(spec: DevelopmentPlanSpec, cox_snell: float) -> DevelopmentPopulation:
    is_survival = isinstance(spec.outcome, ExpectedSurvivalOutcome)
    describe = partial(
        describe_survival_population if is_survival else describe_binary_population,
        spec.outcome.events_per_patient,
    )
    if spec.strength.statistic == "concordance":
        return solve_population(describe, "concordance", spec.strength.value)
    return solve_population(describe, "cox_snell", cox_snell)


@dataclass(frozen=True)
class _SizeCalculator:
    """Converts between sample sizes and numbers of parameters under each criterion."""

    spec: DevelopmentPlanSpec
    cox_snell: float
    population: DevelopmentPopulation
    z: float

    def compute_allowance(self, patient_count: int) -> ParameterAllowance:
        allowances = {
            criterion: math.floor(patient_count / ratio) if ratio else patient_count
            for criterion, ratio in self._patients_per_parameter.items()
        }
        riley_parameter_count = min(allowances.values())
        allowances[SizeCriterion.CALIBRATION_SLOPE] = bisect.bisect_right(
            range(1, patient_count + 1), patient_count, key=self._compute_size_for_slope
        )
        limiting_criterion = min(allowances, key=allowances.__getitem__)
        return ParameterAllowance(
            patient_count=patient_count,
            parameter_count=allowances[limiting_criterion],
            limiting_criterion=limiting_criterion,
            riley_parameter_count=riley_parameter_count,
            risk_margin=self.spec.outcome.compute_margin(patient_count, self.z),
            size_for_risk_margin=self._size_for_risk_margin,
        )

    def compute_required_sizes(self, parameter_count: int, fixed_size: int | None) -> RequiredSizes:
        sizes = {
            criterion: math.ceil(ratio * parameter_count)
            for criterion, ratio in self._patients_per_parameter.items()
        }
        sizes[SizeCriterion.OVERALL_RISK] = self._size_for_risk_margin
        riley_patient_count = max(sizes.values())
        sizes[SizeCriterion.CALIBRATION_SLOPE] = self._compute_size_for_slope(parameter_count)
        limiting_criterion = max(sizes, key=sizes.__getitem__)
        event_count = RULE_OF_THUMB_EVENTS_PER_PARAMETER * parameter_count
        rule_of_thumb_size = math.ceil(event_count / self.spec.outcome.events_per_patient - 1e-6)
        compute_profile = partial(self._compute_profile, parameter_count)
        return RequiredSizes(
            parameter_count=parameter_count,
            by_criterion={criterion: compute_profile(size) for criterion, size in sizes.items()},
            limiting_criterion=limiting_criterion,
            riley_patient_count=riley_patient_count,
            rule_of_thumb=compute_profile(rule_of_thumb_size),
            planned=compute_profile(fixed_size or sizes[limiting_criterion]),
        )

    @property
    def _patients_per_parameter(self) -> dict[SizeCriterion, float]:
        """The ratios for Riley's criteria on overfitting.

        Shrinkage always exceeds the R-squared, so a target at or below it needs no patients.
        """
        targets = {
            SizeCriterion.HEURISTIC_SHRINKAGE: self.spec.target_shrinkage,
            SizeCriterion.OPTIMISM: riley.compute_shrinkage_for_optimism(
                self.cox_snell, self.spec.outcome
            ),
        }
        return {
            criterion: riley.compute_patients_per_parameter(self.cox_snell, shrinkage)
            if shrinkage > self.cox_snell
            else 0
            for criterion, shrinkage in targets.items()
        }

    @property
    def _size_for_risk_margin(self) -> int:
        return math.ceil(self.spec.outcome.compute_size_for_margin(self.z))

    def _compute_size_for_slope(self, parameter_count: int) -> int:
        slope = self.spec.target_shrinkage
        return math.ceil(self.population.compute_patient_count(slope, parameter_count))

    def _compute_profile(self, parameter_count: int, patient_count: int) -> SizeProfile:
        event_count = patient_count * self.spec.outcome.events_per_patient
        slope = self.population.compute_slope(patient_count, parameter_count)
        return SizeProfile(
            patient_count, event_count / parameter_count, None if slope < _MIN_SLOPE else slope
        )
