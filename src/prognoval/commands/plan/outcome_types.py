"""Sample sizes for studies of a continuous or a multinomial outcome."""

import bisect
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
from scipy.special import entr, ndtri

from prognoval.analysis.planning.overfitting import (
    DevelopmentPopulation,
    describe_binary_population,
    solve_population,
)
from prognoval.stats import linear_sizes, riley
from prognoval.stats.linear_sizes import ExpectedLinearPerformance

type RequirementKind = Literal[
    "heuristic_shrinkage",
    "calibration_slope",
    "optimism",
    "class_risk",
    "residual_sd",
    "mean",
    "width",
]


@dataclass(frozen=True)
class Requirement:
    """The sample size that one criterion needs."""

    kind: RequirementKind
    patient_count: int
    subject: str = ""
    """The class, the pair of classes or the metric that it concerns."""


@dataclass(frozen=True)
class LinearDevelopmentSpec:
    """The assumptions of a planned linear regression."""

    r_squared: float
    mean_and_sd: tuple[float, float] | None
    target_shrinkage: float
    parameter_count: int | None

    def compute_requirements(self, parameter_count: int, level: float) -> Iterator[Requirement]:
        """Yield the criteria of Riley et al. (2019). That of the mean needs `mean_and_sd`."""
        r_squared, shrinkage = self.r_squared, self.target_shrinkage
        size = linear_sizes.compute_size_for_shrinkage(r_squared, parameter_count, shrinkage)
        yield Requirement("heuristic_shrinkage", size)
        size = linear_sizes.compute_size_for_optimism(r_squared, parameter_count)
        yield Requirement("optimism", size)
        size = linear_sizes.compute_size_for_residual_sd(parameter_count, level)
        yield Requirement("residual_sd", size)
        if self.mean_and_sd:
            mean, sd = self.mean_and_sd
            residual_sd = sd * math.sqrt(1 - r_squared)
            size = linear_sizes.compute_size_for_mean(residual_sd, mean, parameter_count, level)
            yield Requirement("mean", size)


@dataclass(frozen=True)
class ExpectedPair:
    """The logistic regression of one class against another."""

    label: str
    proportion: float
    """Of all patients, those in either class."""
    outcome: riley.ExpectedBinaryOutcome
    auc: float | None
    nagelkerke: float
    """Used if `auc` is None."""

    @cached_property
    def cox_snell(self) -> float:
        if self.auc is None:
            return self.nagelkerke * self.outcome.max_cox_snell
        return self.outcome.compute_cox_snell(self.auc)

    @cached_property
    def population(self) -> DevelopmentPopulation:
        describe = partial(describe_binary_population, self.outcome.risk)
        if self.auc is None:
            return solve_population(describe, "cox_snell", self.cox_snell)
        return solve_population(describe, "concordance", self.auc)


@dataclass(frozen=True)
class MultinomialDevelopmentSpec:
    """The assumptions of a planned multinomial logistic regression."""

    proportions: Mapping[str, float]
    pairs: tuple[ExpectedPair, ...]
    nagelkerke: float
    """Of the whole model."""
    is_default_strength: bool
    """Whether some pair has neither an AUC nor a stated `nagelkerke`."""
    target_shrinkage: float
    parameter_count: int | None
    """In each class's equation."""

    def compute_requirements(self, parameter_count: int, level: float) -> Iterator[Requirement]:
        """Yield each criterion of Pate et al. (2023), and the slope, at its most demanding case."""
        shrinkage = self.target_shrinkage

        def compute_heuristic_size(pair: ExpectedPair) -> float:
            if pair.cox_snell >= shrinkage:
                return 0
            return parameter_count * riley.compute_patients_per_parameter(pair.cox_snell, shrinkage)

        yield _select_largest(
            "heuristic_shrinkage",
            {pair.label: compute_heuristic_size(pair) / pair.proportion for pair in self.pairs},
        )
        yield Requirement("optimism", self._compute_size_for_optimism(parameter_count))
        # The margins hold for all classes together, by Bonferroni's inequality.
        z = float(ndtri(1 - (1 - level) / (2 * len(self.proportions))))
        yield _select_largest(
            "class_risk",
            {
                label: riley.ExpectedBinaryOutcome(proportion).compute_size_for_margin(z)
                for label, proportion in self.proportions.items()
            },
        )
        yield _select_largest(
            "calibration_slope",
            {
                pair.label: pair.population.compute_patient_count(shrinkage, parameter_count)
                / pair.proportion
                for pair in self.pairs
            },
        )

    def _compute_size_for_optimism(self, parameter_count: int) -> int:
        max_cox_snell = -math.expm1(-2 * entr(np.array([*self.proportions.values()])).sum())
        apparent = (self.nagelkerke + riley.MAX_OPTIMISM) * max_cox_snell
        if apparent >= 1:
            return 0
        cox_snell = self.nagelkerke * max_cox_snell
        ratio = riley.compute_patients_per_parameter(cox_snell, cox_snell / apparent)
        return math.ceil((len(self.proportions) - 1) * parameter_count * ratio)


def _select_largest(kind: RequirementKind, sizes: Mapping[str, float]) -> Requirement:
    subject = max(sizes, key=sizes.__getitem__)
    return Requirement(kind, math.ceil(sizes[subject]), subject)


@dataclass(frozen=True)
class LinearValidationSpec:
    """The assumptions and target widths of a planned validation with a continuous outcome."""

    performance: ExpectedLinearPerformance
    has_sd: bool
    """If false, the outcome's unit is its SD."""
    widths: Mapping[str, float]

    def compute_width(self, metric_name: str, patient_count: int, level: float) -> float:
        """Return the expected width of the metric's interval."""
        size = patient_count - (metric_name == "calibration_slope")
        variance = self.performance.unit_variances[metric_name] / size
        return 2 * float(ndtri((1 + level) / 2)) * math.sqrt(variance)

    def compute_requirements(self, level: float) -> Iterator[Requirement]:
        """Yield the criteria of Archer et al. (2021)."""
        z = float(ndtri((1 + level) / 2))
        for name, width in self.widths.items():
            size = self.performance.unit_variances[name] * (2 * z / width) ** 2
            yield Requirement("width", math.ceil(size + (name == "calibration_slope")), name)
        yield Requirement("residual_sd", linear_sizes.compute_size_for_residual_sd(1, level))


type DevelopmentSpec = LinearDevelopmentSpec | MultinomialDevelopmentSpec
type OutcomeTypeSpec = DevelopmentSpec | LinearValidationSpec


@dataclass(frozen=True)
class OutcomeTypePlan:
    """The result of planning a study of a continuous or a multinomial outcome."""

    spec: OutcomeTypeSpec
    level: float
    requirements: tuple[Requirement, ...]
    """Empty for a development study with no stated number of parameters."""
    allowance: tuple[int, Requirement] | None = None
    """The parameters that a fixed size allows, and the requirement that rules out one more."""


def get_limiting_requirement(requirements: Iterable[Requirement]) -> Requirement:
    """Return the one of `requirements` that needs the most patients."""
    return max(requirements, key=lambda requirement: requirement.patient_count)


def compute_outcome_type_plan(
    spec: OutcomeTypeSpec, patient_count: int | None, level: float
) -> OutcomeTypePlan:
    """Return the sizes that `spec` requires, and what `patient_count` allows if it is given."""
    if isinstance(spec, LinearValidationSpec):
        return OutcomeTypePlan(spec, level, tuple(spec.compute_requirements(level)))

    def find_limit(parameter_count: int) -> Requirement:
        return get_limiting_requirement(spec.compute_requirements(parameter_count, level))

    allowance = None
    if patient_count:
        allowed_count = bisect.bisect_right(
            range(1, patient_count),
            patient_count,
            key=lambda count: find_limit(count).patient_count,
        )
        allowance = allowed_count, find_limit(allowed_count + 1)
    count = spec.parameter_count
    requirements = tuple(spec.compute_requirements(count, level)) if count else ()
    return OutcomeTypePlan(spec, level, requirements, allowance)
