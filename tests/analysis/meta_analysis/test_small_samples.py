"""Few studies and small centres, against known truths."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

import prognoval as pv
from prognoval.stats.count_model import (
    BinomialLikelihood,
    PoissonLikelihood,
    compute_working_estimates,
)
from prognoval.stats.random_effects import fit_random_effects


@pytest.mark.parametrize("level", [0.8, 0.95, 0.999])
def test_precise_studies_give_the_exact_t_prediction_interval(level):
    values = np.array([0.3, 1.1, 0.7, 1.9, 1.0])
    margin = stats.t.ppf(0.5 + level / 2, 4) * values.std(ddof=1) * np.sqrt(1 + 1 / 5)
    interval = fit_random_effects(values, np.full(5, 1e-8)).compute_prediction_interval(level)
    assert interval == pytest.approx((1 - margin, 1 + margin), rel=1e-3)


@pytest.mark.parametrize("study_count", [5, 8])
def test_prediction_intervals_of_few_studies_cover(study_count):
    rng, coverages = np.random.default_rng(study_count), []
    for _ in range(600):
        variances = np.exp(rng.normal(0, 0.6, study_count))
        fit = fit_random_effects(rng.normal(0, np.sqrt(variances + 1.2**2)), variances)
        coverages.append(np.diff(stats.norm.cdf(fit.compute_prediction_interval(0.95), 0, 1.2)))
    assert 0.93 < np.mean(coverages) < 0.97


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_the_count_model_agrees_with_the_integrated_likelihood(family):
    rng = np.random.default_rng(0)
    sizes, effects = rng.integers(20, 60, 400), rng.normal(-2, 0.5, 400)
    if family == "poisson":
        counts = rng.poisson(sizes * np.exp(effects))
        likelihood = PoissonLikelihood(counts, sizes)
    else:
        counts = rng.binomial(sizes, expit(effects))
        likelihood = BinomialLikelihood(counts, sizes)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)

    def compute_deviance(parameters):
        effect = parameters[0] + parameters[1] * nodes[:, None]
        cumulant = np.exp(effect) if family == "poisson" else np.logaddexp(0, effect)
        return -logsumexp(counts * effect - sizes * cumulant, b=weights[:, None], axis=0).sum()

    expected = minimize(compute_deviance, [-2, 0.5], method="Nelder-Mead").x
    start = np.log((counts + 0.5) / sizes), 1 / (counts + 0.5)
    fit = fit_random_effects(*compute_working_estimates(likelihood, *start, tau=0.1))
    assert (fit.mean, fit.tau) == pytest.approx(expected, abs=0.01)


def test_a_correct_model_is_unbiased_over_small_centres():
    rng = np.random.default_rng(1)
    risks = expit(rng.normal(-2.5, 1, 400 * 57))
    data = {
        "risk": risks,
        "died": rng.random(risks.size) < risks,
        "ward": np.arange(risks.size) % 400,
    }
    options = {"outcome": "died", "risk": "risk", "centre": "ward"}
    measures = ["oe_ratio", "auc", "calibration_slope", "calibration_intercept"]
    result = pv.validate(data, **options, measures=measures)
    for measure in measures:
        overall, pooled = result[measure], result.get(measure, centre="pooled")
        assert abs(pooled.estimate - overall.estimate) < overall.se, measure
        assert "count model" in pooled.method
    published = pv.validate(data, **options, measures="oe_ratio", interval="wald")
    assert published.get("oe_ratio", centre="pooled").estimate > 1.05 * result["oe_ratio"].estimate


def test_homogeneous_counts_pool_to_the_ratio_of_their_sums():
    table = {"study": [*"ABCD"], "events": [0, 3, 4, 7], "expected": [1.0, 3.0, 4.0, 5.0]}
    assert pv.pool(table)["oe_ratio"].estimate == pytest.approx(14 / 13, rel=0.02)


def test_the_count_model_converges_when_most_studies_have_no_event():
    rng, trials = np.random.default_rng(0), np.full(200, 19.0)
    for _ in range(10):
        counts = rng.binomial(19, 0.03, trials.size)
        start = np.log((counts + 0.5) / trials), 1 / (counts + 0.5)
        working = compute_working_estimates(BinomialLikelihood(counts, trials), *start, tau=0.0)
        risk = expit(fit_random_effects(*working).mean)
        assert risk == pytest.approx(counts.mean() / 19, rel=0.15)
