"""Scenarios for `develop`: how each cohort is drawn, and the options that it is developed with."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy.special import expit, logit

from coverage_study.populations import HORIZON, Columns

MEDIAN_RISK = 0.3
THRESHOLD, RISK_CUTS = 0.41, (0.21, 0.41)
_GROUP_SIZE_LOG_SD = 1.0
_PERIOD_COUNT = 6


@dataclass(frozen=True, eq=False, kw_only=True)
class DevelopmentScenario:
    """A population with one true index, and the options of `develop`."""

    name: str
    row_count: int = 400
    noise_count: int = 4
    """Candidate predictors that are independent of the outcome."""
    signal: float = 1.0
    """The correlation of the predictor `x` with the true index."""
    censored_proportion: float = 0.0
    """Before the horizon, if there were no events. 0 gives a binary outcome."""
    group_count: int = 0
    """Centres or clusters, in the column `group`. Their sizes are log-normal."""
    group_sd: float = 0.0
    """Of the groups' effects on the log odds."""
    late_shift: float = 0.0
    """The change in log odds in the last third of the column `period`."""
    forest: bool = False
    options: dict[str, object] = field(default_factory=dict)
    study_count: int = 200
    fault: str = ""
    """What is wrong with the developed model. Empty for a well-developed one."""

    @property
    def family(self) -> str:
        return f"develop, {self.name}"

    @property
    def label(self) -> str:
        outcome = "survival" if self.censored_proportion else "binary"
        return f"{self.family}: {outcome}, n = {self.row_count:,}"

    @property
    def outcome_options(self) -> dict[str, object]:
        if not self.censored_proportion:
            return {"outcome": "event"}
        return {"time": "time", "event": "event", "horizon": HORIZON, "time_unit": "years"}

    def draw_cohort(self, rng: np.random.Generator) -> Columns:
        """Return the development cohort."""
        period = np.arange(self.row_count) * _PERIOD_COUNT // self.row_count
        shift, design = self.late_shift * (3 * period >= 2 * _PERIOD_COUNT), {"period": period}
        if self.group_count:
            sizes = rng.lognormal(0, _GROUP_SIZE_LOG_SD, self.group_count)
            # Centres have at least half the mean size, so that each centre has both outcomes.
            sizes += sizes.mean() * ("centre" in self.options)
            design["group"] = rng.choice(self.group_count, self.row_count, p=sizes / sizes.sum())
            shift += self.group_sd * rng.standard_normal(self.group_count)[design["group"]]
        noise = rng.standard_normal((self.noise_count, self.row_count))
        return self._draw_patients(shift, noise, rng) | design

    def draw_new_patients(self, row_count: int, rng: np.random.Generator) -> Columns:
        """Return patients of the latest period, each from a new group."""
        shift = self.late_shift + self.group_sd * rng.standard_normal(row_count)
        return self._draw_patients(shift, _draw_noise(self.noise_count, row_count), rng)

    def _draw_patients(
        self, shift: np.ndarray, noise: np.ndarray, rng: np.random.Generator
    ) -> Columns:
        index, error = rng.standard_normal((2, shift.size))
        columns = {f"x{number}": values for number, values in enumerate(noise)}
        columns["x"] = self.signal * index + np.sqrt(1 - self.signal**2) * error
        risk = expit(logit(MEDIAN_RISK) + index + shift)
        if not self.censored_proportion:
            return columns | {"event": (rng.random(risk.size) < risk).astype(np.int8)}
        # Hazards are proportional, with MEDIAN_RISK by HORIZON at an index of 0.
        rate = -np.log1p(-MEDIAN_RISK) / HORIZON * np.exp(0.8 * (index + shift))
        event_time = rng.exponential(1 / rate)
        censoring_time = rng.uniform(0, HORIZON / self.censored_proportion, risk.size)
        event = (event_time < censoring_time).astype(np.int8)
        return columns | {"time": np.minimum(event_time, censoring_time), "event": event}


@cache
def _draw_noise(column_count: int, row_count: int) -> np.ndarray:
    """Return the noise predictors of new patients, which every study of a scenario shares."""
    return np.random.default_rng(0).standard_normal((column_count, row_count))


_BOOTSTRAP = {"design": "bootstrap", "replicates": 100}
_BACKWARD = _BOOTSTRAP | {"select": "backward"}
_K_FOLD = {"design": "kfold"}
_SHORT_K_FOLD = {"folds": 10, "replicates": 2}
_OVERFITTED = "overfitted"

SPECS = (
    DevelopmentScenario(name="bootstrap", options=_BOOTSTRAP),
    DevelopmentScenario(
        name="bootstrap", row_count=500, censored_proportion=0.7, options=_BOOTSTRAP, study_count=60
    ),
    DevelopmentScenario(name="backward", noise_count=9, options=_BACKWARD, study_count=150),
    DevelopmentScenario(
        name="backward, no signal",
        noise_count=9,
        signal=0.0,
        options=_BACKWARD,
        fault="no signal",
        study_count=100,
    ),
    DevelopmentScenario(
        name="40 unequal clusters",
        row_count=1_000,
        noise_count=2,
        group_count=40,
        group_sd=0.6,
        options=_BOOTSTRAP | {"cluster": "group"},
    ),
    DevelopmentScenario(name="k-fold", options=_K_FOLD),
    DevelopmentScenario(
        name="k-fold", row_count=500, censored_proportion=0.7, options=_K_FOLD, study_count=70
    ),
    DevelopmentScenario(
        name="k-fold, 30 predictors", noise_count=29, options=_K_FOLD, fault=_OVERFITTED
    ),
    DevelopmentScenario(
        name="k-fold, screening",
        noise_count=39,
        signal=0.5,
        options=_K_FOLD | {"screen": 5},
        fault=_OVERFITTED,
        study_count=160,
    ),
    DevelopmentScenario(
        name=".632+", options={"design": "632plus", "replicates": 100}, study_count=300
    ),
    DevelopmentScenario(
        name="leave-one-out", options={"design": "loo", "replicates": 200}, study_count=60
    ),
    DevelopmentScenario(name="random splits", options={"design": "random"}, study_count=60),
    DevelopmentScenario(
        name="split", row_count=1_000, options={"design": "split"}, study_count=120
    ),
    DevelopmentScenario(
        name="temporal", row_count=1_000, options={"period": "period"}, study_count=250
    ),
    DevelopmentScenario(
        name="temporal, halved odds",
        row_count=1_500,
        late_shift=-np.log(2),
        options={"period": "period"},
        fault="drift",
        study_count=40,
    ),
    DevelopmentScenario(
        name="centres", row_count=1_000, group_count=8, options={"centre": "group"}, study_count=100
    ),
    DevelopmentScenario(
        name="centres that differ",
        row_count=1_000,
        group_count=8,
        group_sd=0.4,
        options={"centre": "group"},
        study_count=100,
    ),
    DevelopmentScenario(
        name="ridge",
        noise_count=9,
        options={"design": "bootstrap", "replicates": 50, "penalty": "ridge"},
        study_count=45,
    ),
    DevelopmentScenario(
        name="lasso", noise_count=29, options=_SHORT_K_FOLD | {"penalty": "lasso"}, study_count=50
    ),
    DevelopmentScenario(name="random forest", forest=True, options=_SHORT_K_FOLD, study_count=70),
)
