"""The bootstrap refits that accompany a held-out design."""

import numpy as np
import pytest
from scipy.special import expit

import prognoval as pv
from prognoval.core.outcome import EventOutcome
from prognoval.resampling.bootstrap_refits import WeightImbalance
from prognoval.resampling.splits import TRAINING_ONLY, FixedFolds, RandomFolds, SamplingUnits


def test_k_fold_trains_on_every_row_equally():
    units = SamplingUnits.from_outcome(EventOutcome(np.arange(100, dtype=np.int8) % 2), [None])
    imbalance = WeightImbalance.from_folds(RandomFolds.from_k_fold(units, 10, 3, 0), 100)
    assert (imbalance.cross, imbalance.training) == pytest.approx((0, 0), abs=1e-12)


def test_a_split_multiplies_the_variance_of_a_fitted_mean_as_by_hand():
    """The error is 4/3 of the test mean's, less 1/3 of the training mean's: 16/9 + 1/18."""
    folds = FixedFolds(np.where(np.arange(90) < 60, TRAINING_ONLY, 0))
    ratio = WeightImbalance.from_folds(folds, 90).compute_variance_ratio(
        *np.array([[1.0], [1], [0]])
    )
    assert ratio == pytest.approx(11 / 6)


@pytest.mark.parametrize("design", [{"design": "kfold", "replicates": 1}, {"design": "split"}])
def test_stability_is_that_of_the_bootstrap_under_any_design(design):
    rng = np.random.default_rng(0)
    cohort = {f"x{column}": rng.standard_normal(400) for column in range(8)}
    cohort["y"] = rng.random(400) < expit(cohort["x0"] - 3)

    def compute_mean_change(**options):
        result = pv.develop(
            cohort, outcome="y", predictors_like="x*", measures="auc", jobs=1, **options
        )
        return result.table("stability")["value"][0]

    expected = compute_mean_change(design="bootstrap", replicates=200)
    assert compute_mean_change(**design) == pytest.approx(expected, rel=0.15)


def test_a_stratified_split_knows_the_event_rate_as_well_as_the_cohort_does():
    rng = np.random.default_rng(0)
    cohort = {"x": rng.standard_normal(3000), "y": np.arange(3000) % 10 < 3}
    result = pv.develop(cohort, outcome="y", predictors="x", design="split", jobs=1)
    # With no signal, O/E errs only as the event rate of all 3,000 patients does.
    expected = np.sqrt(0.3 * 0.7 / 3000)
    assert result["observed_risk"].se == pytest.approx(expected, rel=0.02)
    assert result["oe_ratio"].se == pytest.approx(expected / 0.3, rel=0.05)
