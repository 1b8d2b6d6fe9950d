"""Nothing that is learnt may come from a row on which it is tested."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from support.assertions import get_finding_codes

import prognoval as pv


def make_noise_cohort(patients, predictors, seed):
    rng = np.random.default_rng(seed)
    columns = {f"x{column}": rng.standard_normal(patients) for column in range(predictors)}
    return columns | {"died": rng.random(patients) < 0.4}


def test_screening_pure_noise_is_corrected_to_chance():
    options = {"outcome": "died", "predictors_like": "x*", "screen": 10, "measures": "auc"}
    results = [
        pv.develop(make_noise_cohort(200, 1000, seed), **options, replicates=1)
        for seed in range(16)
    ]
    assert min(result.get("auc", stage="apparent").estimate for result in results) > 0.75
    # One cohort's estimate has an SD of 0.07, so this is three standard errors.
    assert np.mean([result["auc"].estimate for result in results]) == pytest.approx(0.5, abs=0.053)
    assert "10-fold" in dict(results[0].study.facts)["Design"]
    assert "0.0" in dict(results[0].study.facts)["Design"].partition("stays optimistic")[2]

    bootstrapped = pv.develop(
        make_noise_cohort(200, 1000, 0), **options, design="bootstrap", replicates=20
    )
    assert bootstrapped["auc"].estimate > 0.6
    assert "optimistic_design" in get_finding_codes(bootstrapped)


def test_a_random_forest_on_noise_is_corrected_to_chance():
    forest = RandomForestClassifier(n_estimators=15)
    result = pv.develop(
        make_noise_cohort(600, 5, 0), outcome="died", learner=forest, replicates=1, jobs=1
    )
    assert result.get("auc", stage="apparent").estimate > 0.99
    assert result["auc"].estimate == pytest.approx(0.5, abs=0.07)
    assert "memorise" in dict(result.study.facts)["Design"]
    assert "large_optimism" in get_finding_codes(result)


@pytest.mark.parametrize(
    ("options", "training_rows"),
    [
        ({"design": "kfold", "folds": 4, "replicates": 2}, {45}),
        ({"design": "loo", "replicates": 20}, {58, 59}),
        ({"design": "random", "train_size": 40, "replicates": 5}, {40}),
        ({"design": "split", "train_size": 0.5}, {30}),
        ({"design": "temporal", "period": "row", "train_size": 40}, {40}),
    ],
)
def test_no_test_row_reaches_any_fit(options, training_rows):
    fits = []

    def recorder(training):
        """It gives every row that it has seen a risk of 0.9, and any other 0.25."""
        fits.append(row_ids := list(training["row"]))
        return lambda rows: np.where(np.isin(rows["row"], row_ids), 0.9, 0.25)

    cohort = {"row": np.arange(60), "died": np.arange(60) % 3 == 0}
    result = pv.develop(
        cohort, outcome="died", learner=recorder, predictors="row", jobs=1, **options
    )
    assert result.get("mean_risk", stage="apparent").estimate == pytest.approx(0.9)
    assert result["mean_risk"].estimate == pytest.approx(0.25)
    # The bootstrap fits for stability, which repeat rows, test nobody.
    assert {len(rows) for rows in fits[1:] if len(set(rows)) == len(rows)} == training_rows
    if "period" in options:
        assert sorted(fits[1]) == list(range(40))


@pytest.mark.parametrize(
    "design", [{"bootstrap": 40}, {"folds": 5, "replicates": 1}], ids=["bootstrap", "kfold"]
)
def test_intervals_cover_the_final_model_in_new_patients(design):
    def patients(count):
        x = rng.standard_normal((8, count))
        died = 0.4 * x[:4].sum(axis=0) - 1 + rng.logistic(size=count) > 0
        return {f"x{column}": values for column, values in enumerate(x)} | {"died": died}

    rng, covered = np.random.default_rng(0), []
    new_cohort, names = patients(10_000), ["auc", "calibration_slope", "calibration_intercept"]
    for _ in range(30):
        options = {"outcome": "died", "measures": names}
        result = pv.develop(patients(160), predictors_like="x*", jobs=1, **options, **design)
        true_values = pv.validate(new_cohort, model=result.model, **options)
        covered.append(
            [result[n].lower <= true_values[n].estimate <= result[n].upper for n in names]
        )
    # At 95%, fewer than 26 of 30 has a chance of 2%.
    assert np.sum(covered, axis=0).min() >= 26
