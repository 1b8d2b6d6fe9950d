"""Cohorts with a known true risk, for the studies of findings and of broken assumptions."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
from scipy.special import expit

import prognoval as pv
from coverage_study.populations import HORIZON, Columns

INPUTS = ("x1", "x2", "x3")
COEFFICIENT = 0.6
FIRST_YEAR, YEAR_COUNT = 2014, 10
GROUP_SHARES = {"A": 0.03, "B": 0.6, "C": 0.2, "D": 0.17}
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)


@dataclass(frozen=True)
class CohortSpec:
    """Three standard normal inputs with equal effects, in a logistic or exponential model."""

    outcome: Literal["binary", "survival", "competing"] = "binary"
    row_count: int = 1000
    intercept: float = -2.2
    """The logit of risk, or the log cumulative hazard at HORIZON, at an index of 0."""
    coefficient: float = COEFFICIENT
    is_immature: bool = False
    """Whether follow-up ends half a year after the last entry."""

    @property
    def outcome_options(self) -> dict[str, object]:
        if self.outcome == "binary":
            return {"outcome": "event"}
        cause = {"cause": 1} if self.outcome == "competing" else {}
        return {"time": "time", "event": "event", "horizon": HORIZON} | cause

    def compute_risk(self, index: np.ndarray, horizon: float = HORIZON) -> np.ndarray:
        if self.outcome == "binary":
            return expit(self.intercept + index)
        return -np.expm1(-np.exp(self.intercept + index) * horizon / HORIZON)

    def compute_marginal_risk(self, index: np.ndarray, horizon: float = HORIZON) -> np.ndarray:
        """Return the true risk given an `index` that omits one input."""
        risks = self.compute_risk(index[:, None] + self.coefficient * _NODES, horizon)
        return risks @ _NODE_WEIGHTS / _NODE_WEIGHTS.sum()

    def draw_patients(self, rng: np.random.Generator) -> Columns:
        """Return the inputs, the model's index and risk, and labels that are unrelated to them."""
        size = self.row_count
        inputs = {name: rng.standard_normal(size) for name in INPUTS}
        index = self.coefficient * sum(inputs.values())
        entry = rng.uniform(0, YEAR_COUNT, size)
        months = np.datetime64("2022-01") + rng.integers(0, 24, size)
        return inputs | {
            "index": index,
            "risk": self.compute_risk(index),
            "entry": entry,
            "year": FIRST_YEAR + entry.astype(int),
            "month": months.astype("datetime64[D]").astype(str),
            "group": rng.choice(list(GROUP_SHARES), size, p=list(GROUP_SHARES.values())),
            "centre": rng.integers(0, 6, size),
        }

    def add_outcomes(
        self, patients: Columns, rng: np.random.Generator, true_risk: np.ndarray | None = None
    ) -> Columns:
        """Return `patients` with outcomes whose risk by HORIZON is `true_risk`, or else `risk`."""
        risk = patients["risk"] if true_risk is None else true_risk
        size = risk.size
        if self.outcome == "binary":
            return patients | {"event": (rng.random(size) < risk).astype(np.int8)}
        failure = HORIZON * rng.exponential(size=size) / -np.log1p(-risk.clip(1e-12, 1 - 1e-12))
        competing = np.full(size, np.inf)
        if self.outcome == "competing":
            # Only those who escape the event by the horizon, so that `risk` stays its risk.
            competing = np.where(failure > HORIZON, rng.exponential(3 * HORIZON, size), np.inf)
        censoring = rng.exponential(4 * HORIZON, size)
        if self.is_immature:
            censoring = np.minimum(censoring, YEAR_COUNT + 0.5 - patients["entry"])
        ends = np.array([censoring, failure, competing])
        return patients | {"time": ends.min(axis=0), "event": ends.argmin(axis=0).astype(np.int8)}

    def draw_cohort(self, rng: np.random.Generator) -> Columns:
        return self.add_outcomes(self.draw_patients(rng), rng)

    def validate_model_file(self, cohort: Columns, **options: object) -> pv.Result:
        """Return the validation in `cohort` of this population's own equation, as a model file."""
        lines = ["format = 1", 'name = "model"']
        if self.outcome == "binary":
            lines += ['kind = "logistic"', f"intercept = {self.intercept}"]
        else:
            hazard = np.exp(self.intercept) / HORIZON
            baseline = [[time, float(np.exp(-hazard * time))] for time in range(1, 6)]
            lines += ['kind = "cox"', 'time_unit = "years"', "centring = 0"]
            lines += [f"baseline_survival = {baseline}"]
            options = {"time_unit": "years"} | options
        lines += ["[terms]", *(f"{name} = {self.coefficient}" for name in INPUTS)]
        with TemporaryDirectory() as directory:
            path = Path(directory) / "model.toml"
            path.write_text("\n".join(lines), encoding="utf-8")
            return pv.validate(cohort, **self.outcome_options | options, model=path)
