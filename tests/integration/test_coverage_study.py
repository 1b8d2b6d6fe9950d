"""A quick slice of the coverage study in bench/coverage_study."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from coverage_study.irregular_cohorts import COHORTS, simulate_study
from coverage_study.populations import Population
from coverage_study.scenarios import build_scenario
from coverage_study.simulation import Comparison, Scenario, run_scenario
from coverage_study.tables import format_coverage, format_rates, replace_table
from scipy import stats

import prognoval as pv
from prognoval.stats.intervals import Interval, compute_difference_interval

STUDY_COUNT = 100


def simulate_textbook_cohorts(population, row_count):
    return run_scenario(
        build_scenario("plain", population, row_count, truth_row_count=300_000), STUDY_COUNT
    )


def compute_max_miss_rate(rate, interval_count):
    """Return the miss rate that any of `interval_count` intervals exceeds with probability under
    1%.
    """
    return stats.binom.isf(0.01 / interval_count, STUDY_COUNT, rate) / STUDY_COUNT


@pytest.mark.parametrize(
    "population",
    [
        Population("binary", 0.3, calibrated=False, tied=True),
        Population("survival", 0.3, 0.7, calibrated=False),
        Population("competing", 0.3, 0.15),
    ],
    ids=lambda population: population.outcome,
)
def test_intervals_cover_the_truth_with_enough_events(population):
    cells = simulate_textbook_cohorts(population, 600)
    assert cells.height > 60
    assert cells["events"].min() >= 100
    assert 0.93 <= cells["coverage"].mean() <= 0.97
    assert 1 - cells["coverage"].min() <= compute_max_miss_rate(0.07, cells.height)
    # A criterion is met only when the whole interval passes it.
    one_sided_miss_rate = cells.select(pl.max_horizontal("above", "below").max()).item()
    assert one_sided_miss_rate <= compute_max_miss_rate(0.05, 2 * cells.height)


def test_intervals_are_not_falsely_narrow_with_six_events():
    cells = simulate_textbook_cohorts(Population("binary", 0.02), 200)
    assert cells.filter(pl.col("quantity").str.ends_with("difference"))["coverage"].mean() >= 0.95
    sensitive_cells = cells.filter(pl.col("quantity").str.contains("^(e50|npv),"))
    assert 1 - sensitive_cells["coverage"].min() <= compute_max_miss_rate(
        0.025, sensitive_cells.height
    )


@pytest.mark.parametrize(("events", "freedom"), [(20, 40 / 3), (180, 40 / 3), (40, np.inf)])
def test_few_cases_or_few_controls_widen_an_interval_by_students_t(events, freedom):
    cohort = {"died": np.arange(200) < events, "risk": np.random.default_rng(1).random(200)}
    row = pv.validate(cohort, outcome="died", risk="risk")["information"]
    assert row.estimate - row.lower == pytest.approx(stats.t.ppf(0.975, freedom) * row.se)


def test_a_slope_from_selected_noise_does_not_rule_out_zero():
    def generate_lower_limits():
        for seed in range(30):
            rng = np.random.default_rng(seed)
            cohort = {f"x{column}": rng.standard_normal(400) for column in range(10)}
            options = {"select": "backward", "bootstrap": 40, "measures": "calibration_slope"}
            cohort["died"] = rng.random(400) < 0.3
            result = pv.develop(cohort, outcome="died", predictors_like="x*", jobs=1, **options)
            if result.model and (lower := result["calibration_slope"].lower) is not None:
                yield lower

    limits = np.array([*generate_lower_limits()])
    assert limits.size >= 10
    assert np.count_nonzero(limits > 0) <= stats.binom.isf(0.01, limits.size, 0.05)


def test_margins_add_where_a_distance_may_be_zero():
    small_distance = Interval(0.01, 0.01, 0, 0.05, "", is_distance=True)
    large_distance = Interval(0.1, 0.01, 0.07, 0.13, "", is_distance=True)
    actual = compute_difference_interval(small_distance, large_distance, "")
    assert (actual.lower, actual.upper) == pytest.approx((0 - 0.13, -0.09 + np.hypot(0.04, 0.03)))


def test_the_slope_is_covered_with_outlying_predictions():
    spec = COHORTS["outliers from input errors"]
    simulate = partial(simulate_study, spec, truth_row_count=100_000)
    cells = run_scenario(Scenario(spec.label, spec.label, simulate), STUDY_COUNT)
    coverage = cells.filter(quantity="calibration_slope")["coverage"].item()
    assert 1 - coverage <= compute_max_miss_rate(0.07, 1)


def test_summaries_match_hand_arithmetic():
    def simulate(seed):
        estimate = seed.study  # Errors of 0 to 3, whose SD is the root of 1.25.
        comparison = Comparison(estimate, estimate - 2.5, estimate + 2.5, 0)
        return {"auc": comparison} | ({"alarm": True} if seed.study == 1 else {})

    cells = run_scenario(Scenario("family", "label", simulate), 4)
    table = format_coverage(cells)
    assert "| family | 4 | 1 | 75.0% | 75.0% (auc) | 0 | 0 | 1.34 | 1.34 (auc) |" in table
    page = "<!-- part -->\n\n{}\nText.\n\n| other |\n"
    assert replace_table(page.format("| old |\n"), "part", table) == page.format(table)
    assert "| label | 4 | alarm 25.0% |" in format_rates(cells)
