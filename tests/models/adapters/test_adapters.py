"""Other libraries' models, against their own predictions."""

import warnings

import lifelines
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import prognoval as pv

# lifelines calls pandas in a way that pandas 4 will not allow.
pytestmark = pytest.mark.filterwarnings("ignore:Starting with pandas version 4.0 all arguments")

NUMBERS = ["nodes", "age"]
BINOMIAL = sm.families.Binomial()


@pytest.fixture(scope="module")
def cohort(find_cohort_file):
    frame = pd.read_csv(find_cohort_file("gbsg.csv")).drop(columns=["risk", "risk_pgr"])
    frame = frame.assign(died=frame.event == 1, state=np.where(frame.event, "Dead", "Well"))
    return frame.sample(250, random_state=0)


@pytest.fixture(params=["pandas", "polars", "file"])
def source(request, cohort, tmp_path):
    if request.param == "file":
        cohort.to_csv(tmp_path / "cohort.csv", index=False)
        return tmp_path / "cohort.csv"
    return cohort if request.param == "pandas" else pl.DataFrame(cohort.to_dict("list"))


def assert_predictions(source, model, expected, column="risk", **options):
    actual = pv.predict(source, model=model, **options)[column]
    np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-14)


def assert_rejected(source, model, message, **options):
    with pytest.raises(pv.InputError, match=message):
        pv.predict(source, model=model, **options)


def test_a_pipeline_with_categories(cohort, source):
    features = cohort[["size", "grade", *NUMBERS]]
    encode = make_column_transformer(
        (OneHotEncoder(), ["size", "grade"]), (StandardScaler(), NUMBERS)
    )
    model = make_pipeline(encode, LogisticRegression()).fit(features, cohort.event)
    assert_predictions(source, model, model.predict_proba(features)[:, 1])


def test_selection_of_the_event_class(cohort):
    x = cohort[NUMBERS]
    model = LogisticRegression().fit(x, cohort.state)
    assert_predictions(cohort, model, model.predict_proba(x)[:, 0], positive="dead")
    assert_rejected(cohort, model, "unclear which is the event")
    model = LogisticRegression().fit(x, cohort.died)
    assert_predictions(cohort, model, model.predict_proba(x)[:, 1])
    assert_predictions(cohort, model, model.predict_proba(x)[:, 0], positive=0)
    assert_rejected(cohort, model, "unclear which class", positive="Dead")
    assert_rejected(
        cohort, LogisticRegression().fit(x, cohort.event + 1), "unclear which is the event"
    )
    assert_rejected(cohort, RidgeClassifier().fit(x, cohort.grade), "needs two")
    model = RidgeClassifier().fit(x, cohort.state)
    assert_predictions(cohort, model, -model.decision_function(x), "score", positive="Dead")


def test_columns_are_never_guessed(cohort):
    model = LogisticRegression().fit(cohort[NUMBERS].to_numpy(), cohort.event)
    assert_predictions(
        cohort, model, model.predict_proba(cohort[NUMBERS].to_numpy())[:, 1], inputs=NUMBERS
    )
    assert_rejected(cohort[NUMBERS], model, "List its 2 columns")
    model = LogisticRegression().fit(cohort[NUMBERS], cohort.event)
    expected = model.predict_proba(cohort[NUMBERS])[:, 1]
    assert_predictions(
        cohort.rename(columns={"age": "years"}), model, expected, map={"age": "years"}
    )


def test_a_dropped_row_does_not_shift_the_rest(cohort):
    model = LogisticRegression().fit(cohort[NUMBERS], cohort.event)
    expected = np.where(cohort.age > 60, np.nan, model.predict_proba(cohort[NUMBERS])[:, 1])
    with pytest.warns(pv.InputWarning):
        assert_predictions(
            cohort.assign(age=cohort.age.mask(cohort.age > 60)), model, expected, missing="drop"
        )


def test_objects_without_risks_are_rejected(cohort):
    assert_rejected(cohort, LogisticRegression(), "not been fitted")
    assert_rejected(cohort, LogisticRegression, "is a class")
    assert_rejected(cohort, lifelines.CoxPHFitter(), "not been fitted")
    assert_rejected(cohort, LinearRegression().fit(cohort[NUMBERS], cohort.event), "gives no risks")
    assert_rejected(cohort, smf.ols("event ~ age", cohort).fit(), "has no binary outcome")
    assert_rejected(cohort, smf.glm("event ~ age", cohort).fit(), "has no binary outcome")
    assert_rejected(cohort, smf.mnlogit("grade ~ age", cohort).fit(disp=0), "has no binary outcome")
    offset = smf.glm("event ~ age", cohort, family=BINOMIAL, offset=cohort.meno).fit()
    assert_rejected(cohort, offset, "has an offset")


def test_a_statsmodels_formula(cohort, source):
    formula = "event ~ size + C(grade) + np.log(pgr + 1) + Q('age') + I(nodes == 1)"
    fit = smf.logit(formula, cohort).fit(disp=0)
    assert_predictions(source, fit, fit.predict(cohort))


def test_a_formula_predicts_the_first_of_two_labels(cohort):
    expected = smf.glm("event ~ nodes", cohort, family=BINOMIAL).fit().predict(cohort)
    for outcome, options in (("died", {}), ("state", {"positive": "Dead"})):
        fit = smf.glm(f"{outcome} ~ nodes", cohort, family=BINOMIAL).fit()
        actual = pv.predict(cohort[["nodes"]], model=fit, **options)["risk"]
        np.testing.assert_allclose(actual, expected)
    assert_rejected(cohort, fit, "unclear which is the event")


def test_statsmodels_without_a_formula(cohort):
    exog = sm.add_constant(cohort[NUMBERS], prepend=False)
    fit = sm.GLM(cohort.event, exog, family=BINOMIAL).fit()
    assert_predictions(cohort, fit, fit.predict())
    fit = sm.Logit(cohort.event.to_numpy(), sm.add_constant(cohort[NUMBERS].to_numpy())).fit(disp=0)
    assert_predictions(cohort, fit, fit.predict(), inputs=NUMBERS)


@pytest.mark.parametrize(
    ("fitter", "options"),
    [
        (lifelines.CoxPHFitter, {}),
        (lifelines.CoxPHFitter, {"formula": "size + np.log(nodes)", "strata": ["meno"]}),
        (lifelines.WeibullAFTFitter, {}),
    ],
)
def test_lifelines(cohort, source, fitter, options):
    training = cohort if options else cohort[["time", "event", *NUMBERS]]
    fit = fitter().fit(training, "time", "event", **options)
    survival = fit.predict_survival_function(cohort, times=[3.0]).iloc[0]
    assert_predictions(source, fit, 1 - survival[cohort.index], horizon=3)
    assert_rejected(source, fit, "follow-up that ends at", horizon=36)


def test_a_level_that_lifelines_never_saw_is_refused(cohort):
    fit = lifelines.CoxPHFitter().fit(cohort, "time", "event", formula="size")
    with warnings.catch_warnings(action="ignore"):
        assert_rejected(cohort.assign(size="huge"), fit, "fitted on other levels", horizon=3)
        assert_rejected(
            cohort.replace({"size": {">50": "huge"}}), fit, "could not predict", horizon=3
        )


class Curve:
    x = np.array([1.0, 4.0])

    def __init__(self, ratio):
        self.y = np.array([0.9, 0.5]) ** ratio

    def __call__(self, time):
        return self.y[np.asarray(time >= 4, int)]


class Learner:
    """The methods of a scikit-survival model."""

    feature_names_in_ = np.array(["x"])

    def predict(self, frame):
        return np.log(frame["x"])

    def predict_survival_function(self, frame):
        return np.array([Curve(ratio) for ratio in frame["x"]])


def test_a_survival_learner():
    data = {"x": [1, 2] * 600}
    for horizon, expected in ((0.5, [0, 0]), (3, [0.1, 0.19]), (4, [0.5, 0.75])):
        assert_predictions(data, Learner(), expected * 600, horizon=horizon)
    assert_rejected(data, Learner(), "ends at 4", horizon=5)
    assert_rejected(data, Learner(), "Pass a horizon")


def test_scikit_survival(cohort, source):
    linear = pytest.importorskip("sksurv.linear_model", reason="it is GPL, so no dependency")
    x, y = cohort[NUMBERS], np.rec.fromarrays([cohort.died, cohort.time])
    cox = linear.CoxPHSurvivalAnalysis
    for model in (cox().fit(x, y), make_pipeline(StandardScaler(), cox()).fit(x, y)):
        assert_predictions(
            source, model, [1 - s(3) for s in model.predict_survival_function(x)], horizon=3
        )
    times = linear.IPCRidge().fit(x, y)
    assert_predictions(source, times, -times.predict(x), "score")


def test_a_function(cohort, source):
    assert_predictions(
        source,
        lambda t: (t["size"] == ">50") * t["age"] / 100,
        (cohort["size"] == ">50") * cohort.age / 100,
    )
    assert_predictions(
        source, lambda t, horizon: t["age"] / horizon, cohort.age / 200, horizon=200, inputs="age"
    )


def test_the_output_of_a_function_is_checked(cohort):
    assert_rejected(cohort, lambda t: t["age"], r"at row 1 \(position 0\), which is not a risk")
    assert_rejected(cohort, lambda t: t["age"] * np.nan, "gave nan")
    assert_rejected(cohort, lambda t: [0.5], "for 250 patients")
    assert_rejected(cohort, lambda t: t["age"].sort_values() / 100, "another index")
