"""Published results, each matched to half a unit in its last printed decimal."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import prognoval as pv

# Altman and Royston 2000, from the paper's counts: PSEP and its Wald limits.
PSEP = {
    "Leeds retrospective": (0.6329, 0.5578, 0.7081),
    "Leeds prospective": (0.7179, 0.5767, 0.8592),
    "Feldman retrospective": (0.5290, 0.3379, 0.7201),
    "Feldman prospective": (0.4099, 0.0983, 0.7215),
    "Fischl": (0.9196, 0.8643, 0.9749),
    "Centor": (0.2469, 0.0072, 0.4866),
    "Hong Kong 1971-1980": (0.6729, 0.5754, 0.7703),
    "Hong Kong 1977-1986": (0.5519, 0.4376, 0.6661),
    "Guangzhou and Shanghai": (0.7610, 0.6431, 0.8789),
    "Original case-control": (0.5437, 0.4362, 0.6512),
    "Local validation": (0.6053, 0.5118, 0.6988),
    "External validation": (0.3647, 0.2925, 0.4368),
}


def approx_decimals(value, decimals=4):
    return pytest.approx(value, abs=0.5 * 10**-decimals)


def get_estimates(result, names, **filters):
    return [result.get(name, **filters).estimate for name in names]


@pytest.fixture(scope="module")
def case_studies(find_cohort_file):
    return pv.counts(find_cohort_file("case_studies.csv"), interval="wald")


@pytest.mark.parametrize("cohort", PSEP)
def test_altman_and_roystons_psep(case_studies, cohort):
    row = case_studies.get("psep", cohort=cohort)
    assert (row.estimate, row.lower, row.upper) == approx_decimals(PSEP[cohort])


def test_altman_and_roystons_other_numbers(case_studies):
    test = case_studies.table("group_tests", cohort="Centor").row(0, named=True)
    assert (test["test"], test["p_value"]) == ("Fisher's exact test", approx_decimals(0.06, 2))
    assert round(case_studies.get("psep_reciprocal", cohort="External validation").estimate) == 3


def compute_spline(x, knots, linear, cubic):
    first, middle, last = (np.maximum(x - knot, 0) ** 3 for knot in knots)
    a, b, c = knots
    term = first - middle * (c - a) / (c - b) + last * (b - a) / (c - b)
    return linear * x + cubic * term / (c - a) ** 2


@pytest.fixture(scope="module")
def mclernon_cohort(find_cohort_file):
    """GBSG, with five-year risks from the equations of McLernon et al. 2023."""
    cohort = pl.read_csv(find_cohort_file("gbsg.csv"))
    size, grade, nodes, pgr = (cohort[c].to_numpy() for c in ("size", "grade", "nodes", "pgr"))
    classes = np.array([size == "20-50", size == ">50", grade == 3])
    nodes, pgr = np.minimum(nodes, 19), np.minimum(pgr, 1360)
    basic = np.dot([0.3418423, 0.5735549, 0.3617101], classes)
    basic += compute_spline(nodes, (0, 1, 9), 0.3039651, -0.8111669)
    with_pgr = np.dot([0.3204485, 0.5541860, 0.3051895], classes)
    with_pgr += compute_spline(nodes, (0, 1, 9), 0.3049933, -0.8198175)
    with_pgr += compute_spline(pgr, (0, 41, 486), -0.002930417, 0.012672409)
    return cohort.with_columns(
        basic=1 - 0.8038056 ** np.exp(basic), with_pgr=1 - 0.7604949 ** np.exp(with_pgr)
    )


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("basic", [0.6524, 0.6354, 0.6807, 1.0174, 1.0562, 0.0301, 0.2239, 0.1043, 0.3615]),
        ("with_pgr", [0.6746, 0.6570, 0.7055, 0.9938, 1.1437, 0.0248, 0.2160, 0.1359, 0.3595]),
    ],
)
def test_mclernon(mclernon_cohort, model, expected):
    names = ["harrell_c", "uno_c", "auc", "oe_ratio", "cox_slope", "cox_ici"]
    names += ["brier", "scaled_brier", "net_benefit"]
    options = {"horizon": 5, "threshold": 0.23, "knots": 3, "measures": names}
    result = pv.validate(mclernon_cohort, time="time", event="event", risk=model, **options)
    assert get_estimates(result, names) == approx_decimals(expected)


@pytest.mark.parametrize(
    ("model", "expected"),
    [("basic", [0.6775, 0.2248, 0.1006]), ("with_pgr", [0.7011, 0.2175, 0.1298])],
)
def test_mclernon_just_before_five_years(mclernon_cohort, model, expected):
    result = pv.validate(mclernon_cohort, time="time", event="event", risk=model, horizon=4.99)
    assert get_estimates(result, ["auc", "brier", "scaled_brier"]) == approx_decimals(expected)


VAN_GELOVEN = {"time": "time", "event": "status_num", "horizon": 5, "risk": "risk5_recurrence"}


@pytest.fixture(scope="module")
def van_geloven_cohort(find_cohort_file):
    return pl.read_csv(find_cohort_file("published/vangeloven_validation_predictions.csv"))


def test_van_geloven(van_geloven_cohort):
    options = {"cause": 1, "threshold": 0.2, "interval": "wald", "measures": "all"}
    result = pv.validate(van_geloven_cohort, **VAN_GELOVEN, **options)
    ratio, auc = result["oe_ratio"], result["auc"]
    assert (ratio.estimate, ratio.lower, ratio.upper) == approx_decimals((0.8060, 0.6713, 0.9677))
    assert (auc.estimate, auc.se) == approx_decimals((0.7149, 0.0271))
    assert get_estimates(result, ["harrell_c", "uno_c"]) == approx_decimals([0.71, 0.71], 2)
    assert get_estimates(result, ["brier", "scaled_brier"]) == approx_decimals([0.0873, 0.0568])
    assert get_estimates(result, ["pseudo_intercept", "pseudo_slope"]) == approx_decimals(
        [-0.151, 1.218], 3
    )
    assert result["net_benefit"].estimate == approx_decimals(0.01375, 5)


def test_van_geloven_with_deaths_wrongly_censored(van_geloven_cohort):
    censored = van_geloven_cohort.with_columns(pl.col("status_num").replace(2, 0))
    # Death depends on the prediction, so `auto` would condition. The paper uses Kaplan-Meier.
    result = pv.validate(censored, **VAN_GELOVEN, censoring_model="marginal")
    assert result["oe_ratio"].estimate == approx_decimals(0.877, 3)


def test_gusto_in_the_united_states(find_cohort_file):
    cohort = pl.read_csv(find_cohort_file("published/gusto.csv.gz"), infer_schema_length=None)
    cohort = cohort.filter(pl.col("regl").is_in([1, 7, 9, 10, 11, 12, 14, 15]))
    index = cohort.select(
        -2.0841861
        + 0.0781423 * pl.col("age")
        + 0.4026548 * (pl.col("miloc") == "Other")
        + 0.5773049 * (pl.col("miloc") == "Anterior")
        + 0.4677806 * (pl.col("pmi") == "yes")
        + 0.7665919 * (pl.col("Killip") != "I")
        - 0.0774778 * pl.col("sysbp").clip(upper_bound=100)
        + 0.0182409 * pl.col("pulse")
    )
    data = {"died": cohort["day30"].to_numpy(), "risk": expit(index.to_numpy().ravel())}
    result = pv.validate(data, outcome="died", risk="risk")
    assert (result["auc"].n, result["auc"].events) == (23_034, 1_565)
    names = ["auc", "oe_ratio", "calibration_intercept", "calibration_slope", "brier"]
    assert get_estimates(result, names) == approx_decimals(
        [0.81439, 0.97752, -0.02857, 1.00416, 0.05450], 5
    )
