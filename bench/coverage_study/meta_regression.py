"""Coverage of a moderator's coefficient, and the size of the tests of subgroups and of asymmetry.

Reviews draw their studies from the banks of `pooling`. Each moderator is independent of the true
values, so its coefficient is 0, except in `simulate_trend`.
"""

from functools import partial

import numpy as np

import prognoval as pv
from coverage_study.pooling import MEASURES, PoolingScenario, build_bank
from coverage_study.simulation import Comparison, Observations, Scenario, Seed, compare_with_truth
from prognoval.analysis.meta_analysis.asymmetry import compute_asymmetry_test
from prognoval.analysis.meta_analysis.pooled_estimate import STUDIES, pool_metric
from prognoval.analysis.meta_analysis.regression import Moderator, regress_metric
from prognoval.core.estimate import Estimate
from prognoval.stats.intervals import IntervalSettings

_SETTINGS = IntervalSettings()
_SPECS = (PoolingScenario(12, 100, 0.25, 0.2), PoolingScenario(20, 11, 0.35, 0.3))
_TREND = 0.3


def simulate_review(scenario: PoolingScenario, seed: Seed) -> Observations:
    centres, rng = build_bank(scenario)[0], np.random.default_rng(seed)
    review = rng.integers(len(centres), size=scenario.centre_count)
    labels = [*map(str, range(review.size))]
    moderator = Moderator("x", dict(zip(labels, rng.normal(size=review.size), strict=True)))
    groups = Moderator("group", {label: int(label) % 3 for label in labels}, ("a", "b", "c"))
    observations = {}
    for measure in MEASURES[:3]:
        rows = {label: centres[index][measure] for label, index in zip(labels, review, strict=True)}
        summary = pool_metric(Estimate(measure=measure), rows, _SETTINGS, STUDIES)
        (slope,) = regress_metric(summary, [moderator], _SETTINGS).effects[0].coefficients
        errors = Moderator("se", {key: effect.se for key, effect in summary.effect_sizes.items()})
        tests = {
            "subgroups": regress_metric(summary, [groups], _SETTINGS),
            "asymmetry": compute_asymmetry_test(summary, _SETTINGS).regression,
            "asymmetry on the SE": regress_metric(summary, [errors], _SETTINGS),
        }
        observations[measure] = Comparison(slope.estimate, slope.lower, slope.upper, 0.0)
        observations |= {
            f"{measure}, {name}": fit.test.p_value < 0.05 for name, fit in tests.items()
        }
    return observations


def simulate_trend(mean_events: int, interval: str, seed: Seed) -> Observations:
    """Log O/E rises by `_TREND` for each SD of the moderator, with a residual SD of 0.25."""
    rng = np.random.default_rng(seed)
    x, expected = rng.normal(size=20), mean_events * rng.uniform(0.5, 1.5, 20)
    events = rng.poisson(expected * np.exp(_TREND * x + rng.normal(0, 0.25, 20)))
    table = {"study": np.arange(20), "events": events, "expected": expected, "x": x}
    result = pv.pool(table, moderator="x", interval=interval)
    return {
        "coefficient": compare_with_truth(
            result.get("coefficient_of_oe_ratio", subgroup="x"), _TREND
        ),
        "residual variance": compare_with_truth(result["residual_variance_of_oe_ratio"], 0.25**2),
    }


_TRENDS = {
    f"trend in O/E, {events} events, {interval}": partial(simulate_trend, events, interval)
    for events, interval in ((100, "default"), (5, "default"), (5, "wald"))
}
SCENARIOS = (
    *(Scenario(spec.label, spec.label, partial(simulate_review, spec), 400) for spec in _SPECS),
    *(Scenario(label, label, simulate, 400) for label, simulate in _TRENDS.items()),
)
