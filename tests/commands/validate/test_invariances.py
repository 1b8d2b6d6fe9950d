"""Changes to the input that must leave every measure alone."""

import numpy as np
import pytest
from support.assertions import assert_same_numbers, collect_numbers
from support.cohorts import (
    HORIZON,
    OUTCOME_KINDS,
    make_outcome_options,
    make_tied_cohort,
    take_rows,
)

import prognoval as pv

TWO_MODELS = {"risk": ["old", "new"], "threshold": 0.4, "measures": "all"}


def shuffle_rows(cohort):
    return take_rows(cohort, np.random.default_rng(0).permutation(cohort["event"].size))


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_row_order(kind):
    cohort, options = make_tied_cohort(kind), make_outcome_options(kind) | TWO_MODELS
    first, second = (pv.validate(rows, **options) for rows in (cohort, shuffle_rows(cohort)))
    assert_same_numbers(collect_numbers(second), collect_numbers(first))
    assert second.findings == first.findings


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_row_order_and_jobs_under_the_bootstrap(kind):
    cohort, options = (
        make_tied_cohort(kind),
        make_outcome_options(kind) | TWO_MODELS | {"bootstrap": 30},
    )
    first = pv.validate(cohort, **options, jobs=1)
    assert first.get("auc", model="new").method == "bootstrap percentile"
    assert collect_numbers(pv.validate(shuffle_rows(cohort), **options, jobs=2)) == collect_numbers(
        first
    )


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_a_monotone_transform_leaves_rank_measures_alone(kind):
    cohort = make_tied_cohort(kind)

    def as_score(transform):
        data = cohort | {"new": transform(cohort["new"])}
        options = {"threshold": transform(0.4), "harm_threshold": 0.4, "measures": "all"}
        result = pv.validate(data, **make_outcome_options(kind), score="new", **options)
        return {(key[0], key[-1]): value for key, value in collect_numbers(result).items()}

    baseline = as_score(lambda risk: risk)
    assert_same_numbers(as_score(lambda risk: 1e6 * np.log(risk)), baseline)
    as_risk = pv.validate(cohort, **make_outcome_options(kind), **TWO_MODELS)
    assert_same_numbers(
        {key: getattr(as_risk.get(key[0], model="new"), key[1]) for key in baseline}, baseline
    )


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_a_score_that_is_lower_for_the_riskier_equals_its_negative(kind):
    cohort = make_tied_cohort(kind)
    options = make_outcome_options(kind) | {
        "score": "new",
        "harm_threshold": 0.3,
        "measures": "all",
    }
    baseline = pv.validate(cohort, **options, threshold=0.4, cuts=[0.3, 0.5])
    negative = pv.validate(
        cohort | {"new": -cohort["new"]},
        **options,
        lower_is_riskier="new",
        threshold=-0.4,
        cuts=[-0.3, -0.5],
    )
    assert_same_numbers(
        [*collect_numbers(negative).values()], [*collect_numbers(baseline).values()]
    )
    assert negative["ppv"].threshold == -0.4


@pytest.mark.parametrize("kind", OUTCOME_KINDS[1:])
def test_follow_up_without_censoring_equals_the_binary_case(kind):
    cohort = make_tied_cohort(kind)
    cohort["time"][cohort["event"] == 0] = HORIZON + 1
    by_then = cohort | {"event": (cohort["event"] == 1) & (cohort["time"] <= HORIZON)}
    expected = collect_numbers(pv.validate(by_then, outcome="event", **TWO_MODELS))
    actual = collect_numbers(pv.validate(cohort, **make_outcome_options(kind), **TWO_MODELS))
    assert_same_numbers({key: actual[*key[:3], HORIZON, *key[4:]] for key in expected}, expected)


@pytest.mark.parametrize("kind", OUTCOME_KINDS[1:])
def test_the_unit_of_time(kind):
    cohort = make_tied_cohort(kind)
    in_years = pv.validate(cohort, **make_outcome_options(kind), **TWO_MODELS)
    in_days = pv.validate(
        cohort | {"time": cohort["time"] * 365.25},
        **make_outcome_options(kind, HORIZON * 365.25),
        **TWO_MODELS,
    )
    assert_same_numbers([*collect_numbers(in_days).values()], [*collect_numbers(in_years).values()])


@pytest.mark.parametrize("kind", OUTCOME_KINDS[1:])
def test_several_horizons_equal_one_at_a_time(kind):
    cohort, options = make_tied_cohort(kind), make_outcome_options(kind, None) | {"measures": "all"}
    together = pv.validate(cohort, **options, risk=["m=old@3", "m=new@6"])
    early, late = (pv.validate(cohort, **options, risk=risk) for risk in ("m=old@3", "m=new@6"))
    assert_same_numbers(collect_numbers(together), collect_numbers(early) | collect_numbers(late))


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_swapping_two_models_negates_their_differences(kind):
    cohort, options = make_tied_cohort(kind), make_outcome_options(kind) | TWO_MODELS
    forward = pv.validate(cohort, **options)
    backward = pv.validate(cohort, **options | {"risk": ["new", "old"]})
    rows = [row for row in forward.study.measures if row.versus]
    assert len(rows) > 20
    for row in rows:
        swapped_row = backward.get(row.measure, versus="new")
        negated = -swapped_row.estimate, -swapped_row.upper, -swapped_row.lower, swapped_row.p_value
        assert (row.estimate, row.lower, row.upper, row.p_value) == pytest.approx(negated), row
        new, old = (forward.get(row.measure, model=model).estimate for model in ("new", "old"))
        assert row.estimate == pytest.approx(new - old)
        assert (row.p_value < 0.05) == (row.lower > 0 or row.upper < 0)


def test_a_table_of_counts_equals_its_patients():
    events, patients, predicted = (
        [3, 9, 20, 25, 14],
        [60, 50, 55, 40, 14],
        [0.1, 0.2, 0.3, 0.5, 0.8],
    )
    ranks = [1, 2, 3, 4, 5]
    table = {"group": ranks, "rank": ranks, "events": events, "patients": patients}
    options = {"threshold": 0.3, "measures": "all"}
    counted = pv.counts(table | {"predicted": predicted}, **options)
    outcomes = [np.arange(size) < cases for cases, size in zip(events, patients, strict=True)]
    cohort = {"event": np.concatenate(outcomes), "risk": np.repeat(predicted, patients)}
    listed = pv.validate(cohort, outcome="event", risk="risk", cuts=predicted[1:], **options)
    actual, expected = (
        {(key[0], key[-1]): value for key, value in collect_numbers(result).items()}
        for result in (counted, listed)
    )
    assert_same_numbers(actual, expected)
