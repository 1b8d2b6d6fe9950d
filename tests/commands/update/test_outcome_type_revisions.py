"""`update` of multinomial, ordinal and linear models."""

import numpy as np
import polars as pl
import pytest
from support.outcome_fits import DATA, EXPECTED, KINDS, OUTCOME_OPTIONS, get_table, list_column

import prognoval as pv

MODEL_FILES = {
    "multinomial": """
        reference = "A"
        classes.C = { intercept = 0, terms = { x = -0.3, z = 0.1 } }
        classes.B = { intercept = 0, terms = { z = -0.2, x = 0.5 } }""",
    "ordinal": """
        classes = ["0", "1", "2", "3"]
        intercepts = [1, 0, -1]
        terms = { x = 0.5, z = -0.2 }""",
    "linear": """
        intercept = 45
        unit = "days"
        terms = { x = 5, z = -2 }""",
}


@pytest.fixture
def run_update(tmp_path):
    def run(kind, data=DATA, **options):
        path = tmp_path / "published.toml"
        path.write_text(f'format = 2\nname = "Published"\nkind = "{kind}"{MODEL_FILES[kind]}')
        defaults = {"outcome": OUTCOME_OPTIONS[kind]["outcome"], "bootstrap": 4, "jobs": 1}
        return pv.update(data, model=path, **defaults | options)

    return run


@pytest.mark.parametrize(
    ("kind", "df"), [("multinomial", [6, 4, 0]), ("ordinal", [5, 2, 1]), ("linear", [3, 2, 1])]
)
def test_closed_test_matches_r(run_update, kind, df):
    result, expected = run_update(kind), EXPECTED["revisions"][kind]
    log_likelihoods = list_column(result, "closed_test", "log_likelihood")
    assert log_likelihoods[1 : 1 + len(expected)] == pytest.approx(expected, abs=1e-6)
    assert list_column(result, "closed_test", "df")[:3] == df


@pytest.mark.parametrize("kind", KINDS)
def test_full_revision_with_added_terms_is_the_refitted_model(run_update, kind):
    model = run_update(kind, revision="all", add="noise + stage").model
    names = {"multinomial": ["risk_A", "risk_B", "risk_C"], "linear": "prediction"}.get(
        kind, "^risk_.*$"
    )
    predictions = pv.predict(DATA.head(5), model=model).select(names).to_numpy().squeeze()
    assert predictions == pytest.approx(np.array(EXPECTED[kind]["predictions"]), abs=1e-6)


def test_multinomial_recalibration_has_the_likelihood_of_its_fit(run_update):
    result = run_update("multinomial", revision="slope")
    log_loss = result.get("log_loss", stage="apparent").estimate
    assert -log_loss * len(DATA) == pytest.approx(EXPECTED["revisions"]["multinomial"][1])


@pytest.mark.parametrize("kind", KINDS)
def test_correct_model_is_left_unchanged(run_update, kind):
    rng, index = np.random.default_rng(0), (0.5 * DATA["x"] - 0.2 * DATA["z"]).to_numpy()
    utilities = np.array([0 * index, index, -0.3 * DATA["x"] + 0.1 * DATA["z"]])
    data = DATA.with_columns(
        type=np.array([*"ABC"])[(utilities + rng.gumbel(size=utilities.shape)).argmax(axis=0)],
        grade=np.searchsorted([-1, 0, 1], index + rng.logistic(size=index.size)),
        stay=45 + 10 * index + rng.normal(0, 9, index.size),
    )
    result = run_update(kind, data)
    assert list_column(result, "closed_test", "chosen")[0] == "yes"
    assert list_column(result, "coefficients", "coefficient") == list_column(
        result, "coefficients", "original"
    )


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("ordinal", {"outcome_type": "continuous"}, "not for --outcome-type continuous"),
        ("ordinal", {"order": "3,2,1,0"}, "--order"),
        ("multinomial", {"outcome": "grade"}, "no predicted risk"),
    ],
)
def test_outcome_that_the_model_does_not_predict_is_refused(run_update, kind, options, message):
    with pytest.raises(pv.InputError, match=message):
        run_update(kind, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_miscalibrated_model_is_revised_with_imputation_weights_and_clusters(run_update, kind):
    data = DATA.with_columns(z=pl.when(pl.col("ward") > 6).then("z"))
    design = {"weight": "weight", "cluster": "ward", "missing": "impute", "imputations": 2}
    result = run_update(kind, data, **design, bootstrap=2)
    assert list_column(result, "closed_test", "chosen")[0] == "no"
    loss = next(
        row for row in get_table(result, "summary").rows if row["measure"] in ("Log loss", "RMSE")
    )
    assert loss["apparent"].estimate < loss["original"].estimate
