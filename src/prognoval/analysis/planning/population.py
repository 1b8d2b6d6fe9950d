"""The population that a validation assumes, as a weighted sample on which the metrics are computed.

Each row is a combination of a risk level, a final status and a time. Counts proportional to the
rows' probabilities give the average study. A multinomial draw gives one simulated study, at a cost
that does not depend on the number of patients.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtr, ndtri

from prognoval.analysis.evaluation.performance import estimate_performance
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Prediction
from prognoval.core.estimate import Estimate
from prognoval.core.outcome import EventOutcome
from prognoval.kernels.follow_up import CASE, CENSORED, COMPETING
from prognoval.metrics.definition import AnyMetric
from prognoval.metrics.evaluator import MetricKey
from prognoval.samples.grouping import group_by_values
from prognoval.samples.ranked_sample import MetricParameters, RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.time_grid import build_time_grid
from prognoval.stats.intervals import IntervalSettings

_LEVEL_EDGES = np.linspace(-6, 6, 301)
"""The edges of the risk levels, in standard deviations."""
_TIME_STEP_COUNT = 6
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def _discretize_normal(edges: FloatArray = _LEVEL_EDGES) -> tuple[FloatArray, FloatArray]:
    """Return the midpoint and the probability of each interval between `edges`."""
    proportions = np.diff(ndtr(edges))
    return (edges[1:] + edges[:-1]) / 2, proportions / proportions.sum()


@dataclass(frozen=True)
class LogitNormalRisks:
    """A distribution of risks whose logit is normal."""

    mean: float
    sd: float

    @classmethod
    def from_mean_risk(cls, risk: float, sd: float) -> LogitNormalRisks:
        bound = 40 + 6 * sd
        return cls(brentq(lambda mean: cls(mean, sd).mean_risk - risk, -bound, bound), sd)

    def compute_risks(self, deviations: FloatArray) -> FloatArray:
        """Return the risks that are `deviations` standard deviations from the mean logit."""
        risks: FloatArray = expit(self.mean + self.sd * deviations)
        return risks

    @property
    def mean_risk(self) -> float:
        midpoints, proportions = _discretize_normal()
        return float(proportions @ self.compute_risks(midpoints))

    @property
    def auc(self) -> float:
        """The AUC, if these are the true risks."""
        midpoints, proportions = _discretize_normal()
        cases = proportions * self.compute_risks(midpoints)
        controls = proportions - cases
        return float(cases @ (controls.cumsum() - controls / 2) / (cases.sum() * controls.sum()))


@dataclass(frozen=True)
class AssumedFollowUp:
    """The horizon of a time-to-event outcome, with its censoring and competing risk."""

    horizon: float
    censoring: float
    """The proportion who would be censored before the horizon if they had no event first."""
    competing_risk: float
    """The risk of a competing event by the horizon."""


@dataclass(frozen=True)
class ValidationPopulation:
    """The distributions of true and predicted risks, which rank the patients identically."""

    true: LogitNormalRisks
    predicted: LogitNormalRisks
    follow_up: AssumedFollowUp | None

    @property
    def oe_ratio(self) -> float:
        return self.true.mean_risk / self.predicted.mean_risk

    @property
    def calibration_slope(self) -> float:
        return self.true.sd / self.predicted.sd

    def compute_quantiles(self, group_count: int) -> tuple[float, ...]:
        """Return the predicted risks that divide the population into `group_count` equal groups."""
        return tuple(
            self.predicted.compute_risks(ndtri(np.arange(1, group_count) / group_count)).tolist()
        )

    def to_sample(self, parameters: MetricParameters, cuts: Sequence[float]) -> RankedSample:
        """Return a sample whose counts sum to 1, with risk levels split at each cut point."""
        boundaries = (
            logit([*parameters.thresholds, *cuts]) - self.predicted.mean
        ) / self.predicted.sd
        edges = np.union1d(_LEVEL_EDGES, boundaries.clip(_LEVEL_EDGES[0], _LEVEL_EDGES[-1]))
        midpoints, proportions = _discretize_normal(edges)
        outcome, probabilities = self._enumerate_outcomes(self.true.compute_risks(midpoints))
        risks = np.tile(self.predicted.compute_risks(midpoints), len(probabilities))
        counts = (probabilities * proportions).ravel()
        horizon = self.follow_up.horizon if self.follow_up else None
        ranking = Ranking.from_prediction(Prediction("model", "risk", risks))
        sample = RankedSample.from_ranking(ranking, *build_time_grid(outcome, horizon), counts)
        return replace(
            sample, parameters=replace(parameters, group_edges=group_by_values(sample, cuts).edges)
        )

    def _enumerate_outcomes(self, risk: FloatArray) -> tuple[EventOutcome, FloatArray]:
        """Return each final status and time, with its probability at each level of `risk`."""
        if self.follow_up is None:
            status = np.repeat(np.array([CASE, CENSORED], np.int8), risk.size)
            return EventOutcome(status), np.array([risk, 1 - risk])
        competing = (1 - risk) * self.follow_up.competing_risk / (1 - self.true.mean_risk)
        total_risk = np.clip(risk + competing, 1e-300, 1 - 1e-15)
        hazard_per_risk = -np.log1p(-total_risk) / total_risk
        hazards = {
            CASE: risk * hazard_per_risk,
            COMPETING: competing * hazard_per_risk,
            CENSORED: np.full(risk.size, -math.log1p(-self.follow_up.censoring)),
        }
        hazards = {event_status: hazard for event_status, hazard in hazards.items() if hazard.any()}
        total = np.sum([*hazards.values()], axis=0)
        survival = np.exp(-np.outer(np.linspace(0, 1, _TIME_STEP_COUNT + 1), total))
        exit_per_hazard = -np.diff(survival, axis=0) / total
        probabilities = np.vstack(
            [*(exit_per_hazard * hazard for hazard in hazards.values()), survival[-1]]
        )
        # Times are spread evenly within each step, so that they do not tie.
        steps = np.append(np.tile(np.arange(_TIME_STEP_COUNT), len(hazards)), _TIME_STEP_COUNT)
        offsets = (np.arange(1, probabilities.size + 1) * _GOLDEN_RATIO) % 1
        time = (steps.repeat(risk.size) + offsets) / _TIME_STEP_COUNT * self.follow_up.horizon
        statuses = np.append(np.repeat([*hazards], _TIME_STEP_COUNT), CENSORED).astype(np.int8)
        return EventOutcome(statuses.repeat(risk.size), time), probabilities


@dataclass(frozen=True, eq=False)
class StudySimulator:
    """Studies of any size from one population, analysed as `validate` would analyse them."""

    population_sample: RankedSample
    settings: IntervalSettings

    @property
    def events_per_patient(self) -> float:
        """The proportion of patients whose event is observed before censoring."""
        return float(self.population_sample.counts @ self.population_sample.is_case)

    def evaluate_average_study(
        self, patient_count: int, metrics: Sequence[AnyMetric]
    ) -> dict[MetricKey, Estimate]:
        """Return the estimates of a study whose counts equal their expected values."""
        return self._evaluate(self.population_sample.counts * patient_count, metrics)

    def simulate_study(
        self, patient_count: int, metrics: Sequence[AnyMetric], index: int
    ) -> dict[MetricKey, Estimate]:
        """Return the estimates of a random study, seeded by `patient_count` and `index`."""
        generator = np.random.default_rng([self.settings.seed, patient_count, index])
        counts = generator.multinomial(
            patient_count, self.population_sample.counts / self.population_sample.patient_count
        )
        return self._evaluate(counts.astype(np.float64), metrics)

    def _evaluate(
        self, counts: FloatArray, metrics: Sequence[AnyMetric]
    ) -> dict[MetricKey, Estimate]:
        sample = replace(self.population_sample, counts=counts)
        target = EvaluationTarget(sample=sample, metrics=tuple(metrics), model=None, title="")
        rows = estimate_performance([target], self.settings)[0].estimates
        sample.cache.clear()
        return rows


@dataclass(frozen=True, eq=False)
class ValidationAssumptions:
    """The population of a planned validation, and a simulator of studies in it."""

    population: ValidationPopulation
    simulator: StudySimulator
    prevalence: float
    auc: float
    """Riley's formulas use `prevalence` and `auc`, which may be given apart from `population`."""
