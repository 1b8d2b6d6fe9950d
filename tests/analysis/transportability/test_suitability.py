"""A model validated on its own patients, or at an outcome or landmark other than its own."""

import numpy as np
import polars as pl
import pytest
from support.assertions import get_finding_codes

import prognoval as pv

SURVIVAL = {"time": "time", "event": "event", "horizon": 3, "time_unit": "years"}
VISITS = SURVIVAL | {"id": "id", "visit": "visit"}


def make_cohort(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=400)
    columns = {"id": np.arange(400), "visit": np.zeros(400), "x": x, "z": rng.random(400)}
    time = rng.exponential(6 * np.exp(-x / 2))
    cause = rng.choice([0, 1, 1, 2], 400)
    return pl.DataFrame(columns | {"time": time, "cause": cause, "event": cause == 1})


def develop_model(data, **options):
    return pv.develop(data, **options, predictors="x", bootstrap=2, measures="auc").model


def test_leaving_patients_out_does_not_make_the_others_new():
    model = develop_model(make_cohort(1), **SURVIVAL)
    options = SURVIVAL | {"model": model, "where": "z > 0.1", "setting": "external"}
    assert pv.validate(make_cohort(1), **options).study.setting == "apparent"
    assert pv.validate(make_cohort(2), **options).study.setting == "external"
    added = pv.marker.added(make_cohort(1), **SURVIVAL, model=model, marker="z", replicates=20)
    assert "own_cohort" in get_finding_codes(added)


def test_the_other_part_of_a_file_is_new():
    model = develop_model(make_cohort(1), **SURVIVAL, where="z <= 0.5")
    assert "own_cohort" not in get_finding_codes(
        pv.validate(make_cohort(1), **SURVIVAL, model=model, where="z > .5")
    )


def test_a_cox_model_among_competing_events():
    model = develop_model(make_cohort(1), **SURVIVAL)
    codes = get_finding_codes(
        pv.validate(make_cohort(1), **SURVIVAL | {"event": "cause"}, cause=1, model=model)
    )
    assert {"ignores_competing_events", "own_cohort"} <= codes
    assert "ignores_competing_events" not in get_finding_codes(
        pv.validate(make_cohort(2), **SURVIVAL, model=model)
    )


@pytest.mark.parametrize(
    ("seed", "landmark", "expected"),
    [(1, 2, {"other_landmark", "own_cohort"}), (2, 2, {"other_landmark"}), (2, 1, set())],
)
def test_a_model_knows_its_landmark(seed, landmark, expected):
    model = develop_model(make_cohort(1), **VISITS, landmark=1)
    result = pv.validate(make_cohort(seed), **VISITS, landmark=landmark, model=model)
    assert get_finding_codes(result) & {"other_landmark", "own_cohort"} == expected


def test_both_cohorts_are_imputed():
    def make_incomplete_cohort(seed):
        return make_cohort(seed).with_columns(x=pl.when(pl.col("z") > 0.1).then("x"))

    # Without its record, whose corrected claim would be the fairer comparison.
    model = develop_model(make_cohort(1), **SURVIVAL).model_copy(update={"development": None})
    options = {"model": model, "missing": "impute", "imputations": 3, "measures": "auc"}
    result = pv.validate(
        make_incomplete_cohort(2), **SURVIVAL, **options, development=make_incomplete_cohort(1)
    )
    development, validation = (
        pv.validate(make_incomplete_cohort(seed), **SURVIVAL, **options)["auc"] for seed in (1, 2)
    )
    change = result.get("auc", versus="development").estimate
    assert change == pytest.approx(validation.estimate - development.estimate)
