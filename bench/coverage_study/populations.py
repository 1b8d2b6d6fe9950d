"""Populations whose truth is known, and the cohorts that are drawn from them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, logit, ndtr

type Columns = dict[str, np.ndarray]

HORIZON = 5.0
CLUSTER_SIZE = 4
OLD_WEIGHT = 0.75
"""The correlation of the older model's index with the true one."""


@dataclass(frozen=True)
class Population:
    outcome: Literal["binary", "survival", "competing"]
    risk: float
    """At the middle of the index."""
    censored_proportion: float = 0.0
    """The proportion that would be censored before the horizon if there were no events."""
    calibrated: bool = True
    tied: bool = False
    clustered: bool = False

    @property
    def label(self) -> str:
        words = [self.outcome, "rare" if self.risk < 0.1 else "common"]
        words += [f"{self.censored_proportion:.0%} lost"] * bool(self.censored_proportion) + [
            "miscalibrated"
        ] * (not self.calibrated)
        return ", ".join(words + ["tied"] * self.tied)

    @property
    def options(self) -> dict[str, object]:
        """Two models, with a threshold and cuts that do not depend on the cohort."""
        low, high = (
            float(f"{expit(logit(self.risk) + shift):.2g}") + 1e-7 for shift in (-0.5, 0.5)
        )
        models = {"risk": ["old", "new"], "threshold": high, "cuts": [low, high]}
        if self.outcome == "binary":
            return models | {"outcome": "event"}
        cause = {"cause": 1} if self.outcome == "competing" else {}
        return models | {"time": "time", "event": "event", "horizon": HORIZON} | cause

    def draw(self, rows: int, rng: np.random.Generator) -> Columns:
        def draw_normal() -> np.ndarray:
            independent = rng.standard_normal(rows)
            if not self.clustered:
                return independent
            shared = rng.standard_normal(rows // CLUSTER_SIZE).repeat(CLUSTER_SIZE)
            return (independent + shared) / np.sqrt(2)

        x = draw_normal()
        older = OLD_WEIGHT * x + np.sqrt(1 - OLD_WEIGHT**2) * draw_normal()
        columns = self._draw_outcomes(expit(logit(self.risk) + x), ndtr(draw_normal()), rng)
        cluster = np.arange(rows) // CLUSTER_SIZE
        return columns | {
            "x": x,
            "cluster": cluster,
            "new": self.predicted(x),
            "old": self.predicted(OLD_WEIGHT * older),
        }

    def predicted(self, x: np.ndarray) -> np.ndarray:
        x = np.round(2 * x.clip(-2, 2)) / 2 if self.tied else x
        return expit(logit(self.risk) + (x if self.calibrated else 0.3 + 1.3 * x))

    def _draw_outcomes(
        self, risk: np.ndarray, uniform: np.ndarray, rng: np.random.Generator
    ) -> Columns:
        if self.outcome == "binary":
            return {"event": (uniform < risk).astype(np.int8)}
        event_time = HORIZON * np.log1p(-uniform) / np.log1p(-risk)
        competing_time = np.full(risk.size, np.inf)
        if self.outcome == "competing":
            # Only those who would escape the event by the horizon, so that `risk` stays its risk.
            competing_time = np.where(
                event_time > HORIZON, rng.exponential(3 * HORIZON, risk.size), np.inf
            )
        censoring_time = rng.uniform(0, HORIZON / self.censored_proportion, risk.size)
        exit_times = np.array([censoring_time, event_time, competing_time])
        return {"time": exit_times.min(axis=0), "event": exit_times.argmin(axis=0).astype(np.int8)}


def sample_rows(cohort: Columns, probability: np.ndarray, rng: np.random.Generator) -> Columns:
    """Return each row of `cohort` with its `probability`, and a column of sampling weights."""
    is_sampled = rng.random(probability.size) < probability
    columns = cohort | {"weight": 1 / probability}
    return {name: column[is_sampled] for name, column in columns.items()}
