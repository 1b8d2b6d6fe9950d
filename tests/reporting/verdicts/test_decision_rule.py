import math

import pytest
from statsmodels.stats.proportion import proportion_confint

from prognoval.core.estimate import Estimate
from prognoval.reporting.verdicts.decision_rule import (
    CriterionBounds,
    combine_statuses,
    decide_interval,
)
from prognoval.reporting.verdicts.required_sample_size import estimate_required_patients


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        ((1.0, 0.9, 1.1), "met"),
        ((1.0, 0.8, 1.25), "met"),
        ((1.0, 0.7, 1.1), "inconclusive"),
        ((1.0, 0.5, 2.0), "inconclusive"),
        ((0.7, 0.6, 0.8), "inconclusive"),
        ((0.7, 0.6, 0.79), "not met"),
        ((1.5, 1.3, None), "not met"),
        ((1.0, 0.9, None), "inconclusive"),
        ((1.0, None, None), "inconclusive"),
        ((None, None, None), "inconclusive"),
    ],
)
def test_the_whole_interval_decides(interval, expected):
    assert decide_interval(CriterionBounds(0.8, 1.25), *interval) == expected


def test_certainty_is_refuted_by_one_exception_and_never_proved():
    certain = CriterionBounds(at_least=1, requires_certainty=True)
    assert decide_interval(certain, 28 / 29, 0.89, 1.0) == "not met"
    assert decide_interval(certain, 1.0, 1.0, 1.0) == "inconclusive"


def test_verdicts_combine():
    assert combine_statuses(["met", "met"]) == "met"
    assert combine_statuses(["met", "inconclusive"]) == "inconclusive"
    assert combine_statuses(["met", "inconclusive", "not met"]) == "not met"
    assert combine_statuses([]) == "not assessed"


@pytest.mark.parametrize(("proportion", "bound"), [(1.0, 0.95), (0.9, 0.85), (0.8, 0.85)])
def test_the_required_size_for_a_proportion_matches_a_search(proportion, bound):
    def limits(n):
        return proportion_confint(proportion * n, n, method="wilson")

    smallest = next(n for n in range(30, 9999) if not limits(n)[0] < bound <= limits(n)[1])
    lower, upper = limits(30)
    row = Estimate(
        measure="ppv",
        estimate=proportion,
        lower=lower,
        upper=upper,
        n=30,
        traits=("score_interval",),
    )
    assert (
        smallest
        <= estimate_required_patients(row, CriterionBounds(at_least=bound))
        <= 1.1 * smallest
    )


def test_the_required_size_for_a_ratio_uses_the_log_scale_and_the_nearer_bound():
    limit_distance = 2.9 * math.log(1.25 / 1.1)
    limits = {"lower": 1.1 * math.exp(-limit_distance), "upper": 1.1 * math.exp(limit_distance)}
    row = Estimate(measure="oe_ratio", estimate=1.1, n=100, traits=("log_scale",), **limits)
    assert (
        estimate_required_patients(row, CriterionBounds(0.8, 1.25)) == 850
    )  # 100 x 2.9 x 2.9, rounded up
    assert estimate_required_patients(row, CriterionBounds(at_least=1.1)) is None
