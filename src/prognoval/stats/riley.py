"""Riley and colleagues' sample size formulas, for development (2019) and for validation (2021)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import entr, expit, logit, ndtri

MAX_OPTIMISM = 0.05
"""The largest acceptable excess of the apparent Nagelkerke R-squared over the true one."""
MAX_RISK_MARGIN = 0.05
"""The largest acceptable margin of error of the overall risk."""


@dataclass(frozen=True)
class ExpectedBinaryOutcome:
    """A binary outcome with prevalence `risk`."""

    risk: float

    @property
    def events_per_patient(self) -> float:
        return self.risk

    @property
    def max_cox_snell(self) -> float:
        return -math.expm1(-2 * float(entr(self.risk) + entr(1 - self.risk)))

    def compute_margin(self, patient_count: float, z: float) -> float:
        """Return the half-width of the Wald interval of the overall risk."""
        return z * math.sqrt(self.risk * (1 - self.risk) / patient_count)

    def compute_size_for_margin(self, z: float) -> float:
        """Return the number of patients at which the margin is `MAX_RISK_MARGIN`."""
        return (self.compute_margin(1, z) / MAX_RISK_MARGIN) ** 2

    def compute_cox_snell(self, auc: float) -> float:
        """Convert `auc`, assuming a normal linear predictor with equal variance in cases and
        controls.
        """
        separation = math.sqrt(2) * float(ndtri(auc))
        nodes, weights = np.polynomial.hermite_e.hermegauss(120)
        information = 0.0
        for proportion in (self.risk, 1 - self.risk):
            fitted = expit(logit(proportion) + separation * nodes + separation**2 / 2)
            information += proportion * np.average(np.log(fitted / proportion), weights=weights)
        return -math.expm1(-2 * information)


@dataclass(frozen=True)
class ExpectedSurvivalOutcome:
    """A time-to-event outcome with a constant `rate`, and a mean follow-up of `follow_up`."""

    rate: float
    follow_up: float
    horizon: float

    @property
    def risk(self) -> float:
        return -math.expm1(-self.rate * self.horizon)

    @property
    def events_per_patient(self) -> float:
        return self.rate * self.follow_up

    @property
    def max_cox_snell(self) -> float:
        events = self.events_per_patient
        return -math.expm1(2 * events * (math.log(events) - 1))

    def compute_margin(self, patient_count: float, z: float) -> float:
        """Return the longer side of the risk's interval, from the Wald interval of the rate."""
        rate_margin = min(z * math.sqrt(self.rate / (patient_count * self.follow_up)), self.rate)
        return self.risk + math.expm1(-(self.rate - rate_margin) * self.horizon)

    def compute_size_for_margin(self, z: float) -> float:
        """Return the number of patients at which the margin is `MAX_RISK_MARGIN`."""
        rate_margin = (
            float(np.logaddexp(0, math.log(MAX_RISK_MARGIN) + self.rate * self.horizon))
            / self.horizon
        )
        return self.rate / self.follow_up * (z / rate_margin) ** 2

    def compute_cox_snell(self, harrell_c: float) -> float:
        """Convert `harrell_c` through Royston's D (Jinks et al. 2015) and O'Quigley's R-squared."""
        royston_d = 5.50 * (harrell_c - 0.5) + 10.26 * (harrell_c - 0.5) ** 3
        return -math.expm1(-self.events_per_patient * math.log1p(math.pi / 8 * royston_d**2))


type ExpectedOutcome = ExpectedBinaryOutcome | ExpectedSurvivalOutcome


def compute_patients_per_parameter(cox_snell: float, shrinkage: float) -> float:
    """Return the patients per parameter at which the heuristic shrinkage factor is `shrinkage`."""
    return 1 / ((shrinkage - 1) * math.log1p(-cox_snell / shrinkage))


def compute_shrinkage_for_optimism(cox_snell: float, outcome: ExpectedOutcome) -> float:
    """Return the shrinkage factor at which the optimism in R-squared is `MAX_OPTIMISM`."""
    return cox_snell / (cox_snell + MAX_OPTIMISM * outcome.max_cox_snell)


def compute_size_for_oe_ratio(risk: float, oe_ratio: float, width: float, z: float) -> int:
    """Return the size at which the interval of O/E has this `width`.

    As in Riley et al., the standard error of the logarithm is rounded up to four decimals.
    """
    se = math.ceil(1e4 * math.asinh(width / (2 * oe_ratio)) / z) / 1e4
    return math.ceil((1 - risk) / (risk * se**2))
