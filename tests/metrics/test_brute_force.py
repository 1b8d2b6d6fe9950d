"""Metrics that no R package computes, checked against their definitions by brute force."""

import numpy as np
import pytest
from support.cohorts import HORIZON, OUTCOME_KINDS, make_outcome_options, make_tied_cohort

import prognoval as pv


def compute_censoring_survival(time, event, query_time):
    """Return G just before `query_time`. An event precedes a censoring at the same time."""
    survival = 1.0
    for censoring_time in np.unique(time[(event == 0) & (time < query_time)]):
        censored = np.sum((time == censoring_time) & (event == 0))
        survival *= 1 - censored / (censored + np.sum(time > censoring_time))
    return survival


def compute_pair_weights(time, event, horizon, *, uno):
    """Return the weights of pairs, with a row for each case and a column for each comparator."""
    g = np.array(
        [compute_censoring_survival(time, event, query_time) if uno else 1 for query_time in time]
    )
    weights = np.zeros((time.size, time.size))
    for case in np.flatnonzero((event == 1) & (time <= horizon)):
        for comparator in range(time.size):
            if event[comparator] == 2 and time[comparator] <= time[case]:
                weights[case, comparator] = 1 / (g[case] * g[comparator])
            elif time[comparator] > time[case] or (
                time[comparator] == time[case] and event[comparator] == 0
            ):
                weights[case, comparator] = 1 / g[case] ** 2
    return weights


def compute_concordance(weights, score):
    """Return C, and each patient's infinitesimal jackknife value."""
    concordant = (np.sign(score[:, None] - score) + 1) / 2
    value = (weights * concordant).sum() / weights.sum()
    residuals = weights * (concordant - value)
    return value, (residuals.sum(axis=0) + residuals.sum(axis=1)) / weights.sum()


@pytest.mark.parametrize("horizon", [HORIZON, None])
@pytest.mark.parametrize("name", ["harrell_c", "uno_c"])
@pytest.mark.parametrize("kind", OUTCOME_KINDS[1:])
def test_concordance_and_its_jackknife(kind, name, horizon):
    cohort = make_tied_cohort(kind, 80, seed=3)
    weights = compute_pair_weights(
        cohort["time"], cohort["event"], horizon or np.inf, uno=name == "uno_c"
    )
    (old, old_jackknife), (new, jackknife) = (
        compute_concordance(weights, cohort[model_name]) for model_name in ("old", "new")
    )
    options = make_outcome_options(kind, horizon)
    result = pv.validate(cohort, **options, score=["old", "new"], measures=name)
    row, difference = result.get(name, model="new"), result.get(name, versus="old")
    assert (row.estimate, row.se) == pytest.approx((new, np.linalg.norm(jackknife)))
    expected = new - old, np.linalg.norm(jackknife - old_jackknife)
    assert (difference.estimate, difference.se) == pytest.approx(expected)


def compute_cases_and_weights(kind, cohort):
    time, event = cohort["time"], cohort["event"]
    if kind == "binary":
        return event == 1, np.ones(event.size)
    is_observed = (time >= HORIZON) | (event > 0)
    g = np.array(
        [compute_censoring_survival(time, event, min(query_time, HORIZON)) for query_time in time]
    )
    return (event == 1) & (time <= HORIZON), is_observed / g


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_average_precision(kind):
    cohort = make_tied_cohort(kind, 80, seed=4)
    (is_case, weights), score = compute_cases_and_weights(kind, cohort), cohort["new"]
    precisions = [
        np.average(is_case[score >= case_score], weights=weights[score >= case_score])
        for case_score in score[is_case]
    ]
    result = pv.validate(
        cohort, **make_outcome_options(kind), score="new", measures="average_precision"
    )
    expected = np.average(precisions, weights=weights[is_case])
    assert result["average_precision"].estimate == pytest.approx(expected)


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_roc_curve(kind):
    cohort = make_tied_cohort(kind, 80, seed=5)
    (is_case, weights), score = compute_cases_and_weights(kind, cohort), cohort["new"]
    cuts = np.array([np.inf, *np.unique(score[weights > 0])[::-1]])
    corners = np.array(
        [
            [
                np.average(score >= cut, weights=weights * class_mask)
                for class_mask in (~is_case, is_case)
            ]
            for cut in cuts
        ]
    )
    [plot] = pv.validate(
        cohort, **make_outcome_options(kind), score="new", measures="auc"
    ).study.plots
    line = plot.figure.series[-1]
    points = np.column_stack([line.x, line.y])
    corner_indices = np.abs(points[:, None] - corners).sum(axis=2).argmin(axis=1)
    np.testing.assert_allclose(points, corners[corner_indices], atol=1e-4)
    assert (corner_indices[0], corner_indices[-1]) == (0, cuts.size - 1)
    # Each segment represents at least 5 patients, and usually no more than 6.
    segment_counts = np.diff([np.sum(score >= cut) for cut in cuts[corner_indices]])
    assert segment_counts.min() >= 5
    assert np.median(segment_counts) <= 6


def test_decision_curve():
    cohort = make_tied_cohort("binary", 80, seed=6)
    event, risk = cohort["event"], cohort["new"] + 1e-4  # Off the grid of thresholds.
    data = {"event": event, "risk": risk}
    [plot] = pv.validate(data, outcome="event", risk="risk", measures="net_benefit").study.plots
    treat_all, _, model = plot.figure.series
    for line, rule in ((treat_all, np.ones(risk.size)), (model, risk)):
        expected = [np.mean((rule >= p) * (event - (1 - event) * p / (1 - p))) for p in line.x]
        np.testing.assert_allclose(line.y, expected, rtol=1e-3, atol=1e-4)
