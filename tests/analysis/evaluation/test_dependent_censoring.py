import numpy as np
import pytest

import prognoval as pv

OPTIONS = {
    "time": "time",
    "event": "event",
    "horizon": 5,
    "risk": "risk",
    "cuts": 0.4,
    "threshold": 0.4,
}


def simulate_dependent_censoring(patient_count, seed, *, censored=True):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1.7, 1.7, patient_count)
    failure, censoring = rng.exponential(9 * np.exp(-x)), rng.exponential(12 * np.exp(-0.8 * x))
    censoring = censoring if censored else np.full(patient_count, 6.0)
    time, event = np.minimum(failure, censoring), failure <= censoring
    return {"x": x, "risk": -np.expm1(-5 / 9 * np.exp(x)), "time": time, "event": event}


def test_censoring_predictors_remove_the_bias():
    truth = pv.validate(simulate_dependent_censoring(60_000, 1, censored=False), **OPTIONS)
    cohort = simulate_dependent_censoring(60_000, 1)
    naive = pv.validate(cohort, **OPTIONS, censoring_model="marginal")
    adjusted = pv.validate(cohort, **OPTIONS, censoring_predictors="x")
    for measure in (
        "observed_risk",
        "oe_ratio",
        "auc",
        "brier",
        "uno_c",
        "ppv",
        "psep",
        "calibration_intercept",
    ):
        assert (
            abs(adjusted[measure].estimate - truth[measure].estimate) < 3 * adjusted[measure].se
        ), measure
    for measure in ("observed_risk", "oe_ratio", "calibration_intercept"):
        assert abs(naive[measure].estimate - truth[measure].estimate) > 5 * naive[measure].se, (
            measure
        )
    assert "harrell_c" not in adjusted


@pytest.mark.parametrize("tied", [False, True])
def test_errors_include_the_censoring_model(tied):
    """Against the jackknife, which refits that model."""
    cohort = simulate_dependent_censoring(250, 2)
    cohort["time"] = np.ceil(cohort["time"]) if tied else cohort["time"]
    names = ["observed_risk", "auc", "brier", "psep", "sensitivity"]

    def validate_rows(rows):
        subset = {name: column[rows] for name, column in cohort.items()}
        return pv.validate(subset, **OPTIONS, censoring_predictors="x", measures=names)

    all_rows = np.arange(250)
    overall = validate_rows(all_rows)
    estimates = np.array(
        [
            [result[name].estimate for name in names]
            for result in (validate_rows(all_rows != row) for row in all_rows)
        ]
    )
    jackknife = estimates.std(axis=0) * np.sqrt(249)
    # The jackknife exceeds its infinitesimal form by a few percent in so small a cohort.
    assert [overall[name].se for name in names] == pytest.approx(jackknife, rel=0.06)


def test_a_predictor_without_effect_gives_kaplan_meier_under_heavy_ties():
    half = simulate_dependent_censoring(300, 3)
    half["time"] = np.ceil(half["time"])
    cohort = {name: np.tile(column, 2) for name, column in half.items()} | {
        "arm": np.repeat([0, 1], 300)
    }
    marginal = pv.validate(cohort, **OPTIONS, censoring_model="marginal")
    adjusted = pv.validate(cohort, **OPTIONS, censoring_predictors="arm")
    for measure in ("observed_risk", "auc", "brier"):
        assert adjusted[measure].estimate == pytest.approx(marginal[measure].estimate, abs=1e-9)
        assert adjusted[measure].se == pytest.approx(marginal[measure].se, rel=0.01)
