import numpy as np
import polars as pl
import pytest

import prognoval as pv

LANDMARKS = (365, 730, 1460)
FOLLOW_UP = {"time": "time", "event": "event", "cause": 1, "horizon": 1095, "score": "bili"}
SERIAL = FOLLOW_UP | {"id": "id", "visit": "visit_day"}


@pytest.fixture(scope="module")
def visits(find_cohort_file):
    return pl.read_csv(find_cohort_file("pbc_visits.csv"))


@pytest.fixture(scope="module")
def result(visits):
    return pv.validate(visits, **SERIAL, landmark=LANDMARKS)


@pytest.mark.parametrize("landmark", LANDMARKS)
def test_each_landmark_is_the_cohort_made_by_hand(visits, result, landmark):
    eligible = visits.filter(pl.col("time") > landmark, pl.col("visit_day") <= landmark)
    latest = eligible.sort("visit_day").group_by("id").last()
    manual = pv.validate(latest.with_columns(pl.col("time") - landmark), **FOLLOW_UP)
    for measure in ("auc", "harrell_c", "observed_risk", "psep"):
        actual, expected = result.get(measure, cohort=f"landmark {landmark}"), manual[measure]
        assert (actual.estimate, actual.se, actual.n) == pytest.approx(
            (expected.estimate, expected.se, latest.height)
        )


def test_performance_is_plotted_against_the_landmark(result):
    (plot,) = (plot for plot in result.study.plots if plot.name == "landmark_auc")
    points = plot.figure.series[-1]
    aucs = [result.get("auc", cohort=f"landmark {time}").estimate for time in LANDMARKS]
    assert points.x == LANDMARKS
    assert points.y == pytest.approx(aucs, abs=1e-6)
    assert result.table("landmarks")["patients"].to_list() == [290, 278, 225]


def test_values_after_the_last_landmark_change_nothing(visits, result):
    noise = np.random.default_rng(0).random(visits.height)
    perturbed = pl.when(pl.col("visit_day") > max(LANDMARKS)).then(noise).otherwise("bili")
    changed = pv.validate(visits.with_columns(bili=perturbed), **SERIAL, landmark=LANDMARKS)
    assert changed.study.measures == result.study.measures


def test_a_protocol_is_evaluated_at_each_landmark(visits):
    protocol = {"format": 1, "aim": "Refer", "criteria": [{"measure": "auc", "at_least": 0.8}]}
    result = pv.validate(visits, **SERIAL, landmark=[365, 1460], protocol=protocol)
    assert [criterion.verdict for criterion in result.verdicts.clinical.criteria] == [
        "met",
        "inconclusive",
    ]


def test_an_error_names_its_landmark(visits):
    with pytest.raises(pv.InputError, match="landmark 4400"):
        pv.validate(visits, **SERIAL, landmark=[365, 4400])
