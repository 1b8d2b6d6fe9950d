"""Cohorts that each break one textbook assumption, validated with the default options.

The truth is each measure in a very large cohort of the same population with exact event times,
no censoring and no sampling. Unless a scenario says otherwise, both models are calibrated.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
from scipy.special import expit, logit

import prognoval as pv
from coverage_study.populations import HORIZON, Columns, sample_rows
from coverage_study.simulation import (
    ANY_PROBLEM,
    EVENT_COUNT,
    Observations,
    Scenario,
    Seed,
    compare_with_truth,
    has_problem,
)

type Generator = np.random.Generator

TRUTH_ROW_COUNT = 300_000
MEASURES = (
    *("auc", "oe_ratio", "calibration_intercept", "calibration_slope", "brier", "scaled_brier"),
    *("log_loss", "psep", "sensitivity", "specificity", "ppv", "npv", "net_benefit", "ici"),
)
_DROPOUT_HAZARD = 0.08


def draw_binary(risk: np.ndarray, rng: Generator) -> Columns:
    return {"risk": risk, "event": (rng.random(risk.size) < risk).astype(np.int8)}


def draw_risks(row_count: int, rng: Generator, intercept: float = -1.5) -> np.ndarray:
    return expit(intercept + rng.standard_normal(row_count))


def draw_logistic(row_count: int, rng: Generator, intercept: float = -1.5) -> Columns:
    return draw_binary(draw_risks(row_count, rng, intercept), rng)


def draw_weibull(risk: np.ndarray, rng: Generator, shape: np.ndarray | float = 1.0) -> Columns:
    """Return uncensored event times whose cumulative incidence at `HORIZON` is `risk`."""
    time = HORIZON * (rng.exponential(size=risk.size) / -np.log1p(-risk)) ** (1 / shape)
    return {"risk": risk, "time": time, "event": np.ones(risk.size, np.int8)}


def draw_exponential(row_count: int, rng: Generator, intercept: float = -1.5) -> Columns:
    return draw_weibull(draw_risks(row_count, rng, intercept), rng)


def draw_crossing_hazards(row_count: int, rng: Generator) -> Columns:
    """The hazard falls over time at high risks, and rises at low risks."""
    risk = draw_risks(row_count, rng)
    return draw_weibull(risk, rng, np.exp(-0.5 * (logit(risk) + 1.5)))


def draw_cured_fraction(row_count: int, rng: Generator) -> Columns:
    """The risk is the probability of not being cured, and every event precedes year 3."""
    cohort = draw_logistic(row_count, rng)
    return cohort | {"time": np.where(cohort["event"], 3 * rng.beta(2, 3, row_count), 20.0)}


def draw_dependent_competing_risk(row_count: int, rng: Generator) -> Columns:
    """Both cause-specific hazards rise with the index, the competing one more steeply."""
    index = rng.standard_normal(row_count)
    hazard, competing_hazard = 0.06 * np.exp(0.8 * index), 0.08 * np.exp(1.2 * index)
    total = hazard + competing_hazard
    return {
        "risk": hazard / total * -np.expm1(-total * HORIZON),
        "time": rng.exponential(1 / total),
        "event": np.where(rng.random(row_count) < hazard / total, 1, 2).astype(np.int8),
    }


def draw_events_at_time_zero(row_count: int, rng: Generator) -> Columns:
    """The events of the first year are all recorded at time 0."""
    cohort = draw_exponential(row_count, rng)
    return cohort | {"time": cohort["time"] * (cohort["time"] > 1)}


def draw_certain_risks(row_count: int, rng: Generator) -> Columns:
    """The true risk is exactly 0 for 10% of patients, and exactly 1 for 1%."""
    uniform = rng.random(row_count)
    risk = np.select([uniform < 0.1, uniform > 0.99], [0, 1], draw_risks(row_count, rng))
    return draw_binary(risk, rng)


def draw_outliers(row_count: int, rng: Generator, draw=draw_logistic) -> Columns:
    """An input error moves the predicted logit of 0.5% of patients by 8, in either direction."""
    cohort = draw(row_count, rng)
    error = rng.choice([-8, 0, 8], row_count, p=[0.0025, 0.995, 0.0025])
    return cohort | {"risk": expit(logit(cohort["risk"]) + error)}


def draw_heavy_tails(row_count: int, rng: Generator) -> Columns:
    return draw_binary(expit(-2 + 0.8 * rng.standard_t(3, row_count)), rng)


def draw_bimodal(row_count: int, rng: Generator) -> Columns:
    mode = np.where(rng.random(row_count) < 0.15, 0.8, -4)
    return draw_binary(expit(rng.normal(mode, 0.5)), rng)


def draw_clipped_risks(row_count: int, rng: Generator) -> Columns:
    """A calculator reports risks under 5% as 5%, and risks over 30% as 30%."""
    cohort = draw_logistic(row_count, rng, -2)
    return cohort | {"risk": cohort["risk"].clip(0.05, 0.3)}


def draw_omitted_curvature(row_count: int, rng: Generator) -> Columns:
    """The predictions are far too extreme in both tails, where the true risk is bounded."""
    index = rng.standard_normal(row_count)
    cohort = draw_binary(expit(-1.5 + 1.5 * np.tanh(index)), rng)
    return cohort | {"risk": expit(-1.5 + index + 0.5 * index**3)}


def draw_similar_models(row_count: int, rng: Generator) -> Columns:
    """The `other` model omits a predictor with an odds ratio of 1.05 for each SD."""
    index, omitted = rng.standard_normal((2, row_count))
    return draw_binary(expit(-1.5 + index + 0.05 * omitted), rng) | {"other": expit(-1.5 + index)}


def draw_case_mix(row_count: int, rng: Generator) -> Columns:
    """Most of the variance of the index lies between eight centres."""
    centre = rng.integers(8, size=row_count)
    index = np.linspace(-3, 0, 8)[centre] + 0.5 * rng.standard_normal(row_count)
    return draw_binary(expit(index), rng) | {"centre": centre}


def draw_clusters(
    row_count: int, rng: Generator, mean_size: int, size_sd: float, size_effect: float = 0.0
) -> Columns:
    """Log-normal cluster sizes, with a random intercept that the model omits.

    `size_effect` is the rise in a cluster's mean index for each SD of its log size.
    """
    cluster_count = row_count // mean_size
    log_size, case_mix, intercept = rng.standard_normal((3, cluster_count))
    sizes = 1 + rng.poisson(mean_size * np.exp(size_sd * log_size - size_sd**2 / 2))
    cluster = np.repeat(np.arange(cluster_count), sizes)
    index = -1.5 + (0.3 * case_mix + size_effect * log_size)[cluster]
    index += rng.standard_normal(cluster.size)
    cohort = draw_binary(expit(index + 0.3 * intercept[cluster]), rng)
    # The marginal risk of a logistic-normal model, by Zeger's attenuation factor.
    return cohort | {"risk": expit(index / np.sqrt(1 + 0.346 * 0.3**2)), "cluster": cluster}


def apply_censoring(cohort: Columns, censoring_time: np.ndarray) -> Columns:
    is_observed = cohort["time"] <= censoring_time
    time = np.minimum(cohort["time"], censoring_time)
    return cohort | {"time": time, "event": cohort["event"] * is_observed}


def apply_dropout(cohort: Columns, rng: Generator) -> Columns:
    if "time" not in cohort:
        return cohort
    return apply_censoring(
        cohort, rng.exponential(1 / _DROPOUT_HAZARD, cohort["time"].size).clip(max=10)
    )


def round_times(cohort: Columns, rng: Generator, rounding: np.ufunc, step: float) -> Columns:
    cohort = apply_dropout(cohort, rng)
    return cohort | {"time": rounding(cohort["time"] / step) * step}


def observe_at_visits(cohort: Columns, rng: Generator, step: float, jitter: float = 0) -> Columns:
    """An event is dated at the next visit, and a dropout at the last visit attended."""
    size = cohort["time"].size
    last_visit = np.floor(rng.exponential(1 / _DROPOUT_HAZARD, size).clip(max=10) / step)
    cohort = apply_censoring(cohort | {"time": np.ceil(cohort["time"] / step)}, last_visit)
    return cohort | {"time": (cohort["time"] * step + rng.normal(0, jitter, size)).clip(0)}


def close_follow_up_early(cohort: Columns, rng: Generator) -> Columns:
    """Only 3% of patients entered early enough to be followed to the horizon."""
    return apply_censoring(cohort, rng.uniform(0, HORIZON / 0.97, cohort["time"].size))


def sample_case_cohort(cohort: Columns, rng: Generator) -> Columns:
    """Every case, and a subcohort of 5%."""
    cohort = apply_dropout(cohort, rng)
    return sample_rows(cohort, np.where(cohort["event"] == 1, 1, 0.05), rng)


def sample_unequally(cohort: Columns, rng: Generator) -> Columns:
    """Log-normal sampling weights, whose SD exceeds their mean."""
    return sample_rows(cohort, rng.lognormal(-2.5, 1, cohort["risk"].size).clip(max=1), rng)


@dataclass(frozen=True, eq=False)
class IrregularCohort:
    label: str
    draw: Callable[[int, Generator], Columns]
    """Returns a cohort with complete follow-up and exact times."""
    observe: Callable[[Columns, Generator], Columns] = apply_dropout
    """Returns that cohort as it is recorded."""
    row_count: int = 1000
    threshold: float = 0.25
    options: Mapping[str, object] = field(default_factory=dict)
    is_calibrated: bool = True
    has_proportional_hazards: bool = False
    """Otherwise the Cox slope depends on the censoring, and has no single true value."""

    def validate(self, cohort: Columns, **options: object) -> pv.Result:
        outcome, measures = {"outcome": "event"}, list(MEASURES)
        if "time" in cohort:
            outcome = {"time": "time", "event": "event", "horizon": HORIZON}
            measures += ["uno_c", *["cox_slope"] * self.has_proportional_hazards]
        options = {"risk": "risk", "threshold": self.threshold, **self.options} | options
        return pv.validate(cohort, **outcome, **options, measures=measures)


def _index_rows(result: pv.Result) -> dict[str, object]:
    return {
        row.measure + ", difference" * bool(row.versus): row
        for row in result.study.measures
        if row.estimate is not None and row.centre is None and row.model == "risk"
    }


@cache
def compute_truth(spec: IrregularCohort, row_count: int = TRUTH_ROW_COUNT) -> dict[str, float]:
    """Return each measure in `row_count` patients, observed completely and exactly."""
    cohort = spec.draw(row_count, np.random.default_rng(0))
    # Clusters, weights and centres change no value in a complete cohort.
    result = spec.validate(cohort, cluster=None, weight=None, centre=None)
    truths = {name: row.estimate for name, row in _index_rows(result).items()}
    if spec.is_calibrated:
        truths |= {"oe_ratio": 1, "calibration_intercept": 0, "calibration_slope": 1, "ici": 0}
        truths.pop("ici, difference", None)
    return truths


def simulate_study(
    spec: IrregularCohort, seed: Seed, truth_row_count: int = TRUTH_ROW_COUNT
) -> Observations:
    rng = np.random.default_rng(seed)
    result = spec.validate(spec.observe(spec.draw(spec.row_count, rng), rng))
    rows, truths = _index_rows(result), compute_truth(spec, truth_row_count)
    observations = {
        name: compare_with_truth(rows[name], truth)
        for name, truth in truths.items()
        if name in rows
    }
    observations |= {f.code: True for f in result.findings if f.code == "coarse_times"}
    observations |= {ANY_PROBLEM: has_problem(result)} if spec.is_calibrated else {}
    return observations | {EVENT_COUNT: rows["auc"].events}


def _list_cohorts() -> Iterator[IrregularCohort]:
    timed = partial(IrregularCohort, draw=draw_exponential, has_proportional_hazards=True)
    for unit, step in (("months", 1 / 12), ("years", 1)):
        for direction, rounding in (("up", np.ceil), ("down", np.floor)):
            observe = partial(round_times, rounding=rounding, step=step)
            yield timed(f"times rounded {direction} to {unit}", observe=observe)
    yield timed("yearly visits", observe=partial(observe_at_visits, step=1))
    yield timed("yearly visits, some late", observe=partial(observe_at_visits, step=1, jitter=0.05))
    yield timed("horizon between visits", observe=partial(observe_at_visits, step=2))
    yield timed("3% followed to the horizon", observe=close_follow_up_early)
    yield IrregularCohort("events at time 0", draw_events_at_time_zero)
    yield IrregularCohort("crossing hazards", draw_crossing_hazards)
    yield IrregularCohort("cured fraction", draw_cured_fraction)
    yield IrregularCohort(
        "dependent competing risk", draw_dependent_competing_risk, options={"cause": 1}
    )
    yield IrregularCohort("risks of exactly 0 and 1", draw_certain_risks)
    yield IrregularCohort("heavy-tailed index", draw_heavy_tails)
    yield IrregularCohort("bimodal index", draw_bimodal)
    miscalibrated = partial(IrregularCohort, is_calibrated=False)
    yield miscalibrated("outliers from input errors", draw_outliers)
    yield timed(
        "outliers, survival",
        draw=partial(draw_outliers, draw=draw_exponential),
        is_calibrated=False,
    )
    yield miscalibrated("extreme predictions", draw_omitted_curvature)
    yield miscalibrated("risks floored and capped", draw_clipped_risks)
    yield IrregularCohort(
        "outcome in 93%", partial(draw_logistic, intercept=3), row_count=2000, threshold=0.9
    )
    yield IrregularCohort("threshold that flags 1%", draw_logistic, threshold=0.7)
    yield IrregularCohort(
        "nearly identical models", draw_similar_models, options={"risk": ["other", "risk"]}
    )
    yield IrregularCohort(
        "centres with different case mix", draw_case_mix, options={"centre": "centre"}
    )
    for label, draw in {
        "10 large clusters": partial(draw_clusters, mean_size=200, size_sd=0.3),
        "a few dominant clusters": partial(draw_clusters, mean_size=40, size_sd=1.3),
        "informative cluster size": partial(draw_clusters, mean_size=5, size_sd=1, size_effect=0.5),
    }.items():
        yield IrregularCohort(label, draw, row_count=2000, options={"cluster": "cluster"})
    weighted = IrregularCohort("", draw_logistic, row_count=8000, options={"weight": "weight"})
    yield replace(weighted, label="log-normal weights", observe=sample_unequally)
    yield replace(
        weighted,
        label="case-cohort sample",
        draw=partial(draw_exponential, intercept=-4),
        observe=sample_case_cohort,
        threshold=0.04,
    )


COHORTS = {spec.label: spec for spec in _list_cohorts()}
SCENARIOS = tuple(
    Scenario(label, label, partial(simulate_study, spec), 200) for label, spec in COHORTS.items()
)
