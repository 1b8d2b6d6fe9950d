"""A file gives a model's own predictions for the frame that it was fitted on."""

import lifelines
import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import statsmodels.formula.api as smf
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import prognoval as pv

pytestmark = pytest.mark.filterwarnings("ignore:Starting with pandas version 4.0 all arguments")

COLUMNS = ["age", "grade", "site"]
BOOSTERS = {
    "xgboost": lambda: XGBClassifier(n_estimators=10, enable_categorical=True, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(n_estimators=10, min_data_per_group=5, verbose=-1, n_jobs=1),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=10),
}


@pytest.fixture
def cohort():
    rng, size = np.random.default_rng(0), 300
    frame = pd.DataFrame({"age": rng.normal(size=size), "grade": rng.integers(1, 4, size)})
    frame["site"] = rng.choice(["süd", "nord", "ost"], size)
    index = frame.age + 1.5 * (frame.grade == 2) - (frame.site == "ost") - 0.5
    died = (rng.random(size) < expit(index)).astype(int)
    return frame.assign(died=died, time=rng.exponential(np.exp(-index)))


def write_csv(frame, tmp_path):
    frame.to_csv(tmp_path / "cohort.csv", index=False)
    return tmp_path / "cohort.csv"


def check_risks(source, model, expected, **options):
    risks = pv.predict(source, model=model, **options)
    np.testing.assert_allclose(risks[risks.columns[-1]], expected, rtol=1e-6)


def build_pipeline(*steps):
    encoder = make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer((encoder, ["site", "grade"]), remainder=StandardScaler())
    return make_pipeline(columns, LogisticRegression())


def convert_to_text(frame):
    return frame.astype(str)


@pytest.mark.parametrize("dtype", ["int64", "float64", "str", "category"])
@pytest.mark.parametrize(
    "steps",
    [(), (FunctionTransformer(convert_to_text),), (SimpleImputer(strategy="most_frequent"),)],
    ids=["encoded", "converted to text", "imputed"],
)
def test_a_pipeline_gets_its_training_types(cohort, tmp_path, dtype, steps):
    training = cohort[COLUMNS].astype({"grade": dtype})
    model = build_pipeline(*steps).fit(training, cohort.died)
    expected = model.predict_proba(training)[:, 1]
    check_risks(write_csv(cohort, tmp_path), model, expected)
    check_risks(write_csv(cohort.astype({"grade": float}), tmp_path), model, expected)
    if not any(isinstance(step, FunctionTransformer) for step in steps):  # It calls pandas.
        check_risks(pl.DataFrame(cohort.to_dict("list")), model, expected)


def test_codes_that_look_like_numbers_keep_their_spelling(cohort, tmp_path):
    cohort["grade"] = cohort.grade.map({1: "01", 2: "02", 3: "3a"})
    model = build_pipeline().fit(cohort[COLUMNS], cohort.died)
    check_risks(write_csv(cohort, tmp_path), model, model.predict_proba(cohort[COLUMNS])[:, 1])


def test_labelled_codes_become_the_labels_that_were_fitted(cohort, tmp_path):
    labels, path = {1: "low", 2: "mid", 3: "high"}, tmp_path / "cohort.sav"
    pyreadstat.write_sav(cohort, path, variable_value_labels={"grade": labels})
    for training in (cohort[COLUMNS], cohort[COLUMNS].assign(grade=cohort.grade.map(labels))):
        model = build_pipeline().fit(training, cohort.died)
        check_risks(path, model, model.predict_proba(training)[:, 1])


def test_a_function_gets_the_dtypes_that_pandas_reads(cohort, tmp_path):
    path = write_csv(cohort.assign(smoker=cohort.age > 0, dose=cohort.grade * 1.0), tmp_path)

    def predict_risks(frame):
        pd.testing.assert_frame_equal(frame, pd.read_csv(path))
        return np.full(len(frame), 0.25)

    check_risks(path, predict_risks, 0.25)


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_booster_gets_its_categories_in_their_order(cohort, tmp_path, name):
    site = pd.CategoricalDtype(["süd", "ost", "nord"])
    training = cohort[COLUMNS].astype({"grade": "category", "site": site})
    model = BOOSTERS[name]().fit(training, cohort.died)
    is_kept = (cohort.grade > 1) & (cohort.site != "süd")
    expected = model.predict_proba(training[is_kept])[:, 1]
    check_risks(write_csv(cohort[is_kept], tmp_path), model, expected)


@pytest.mark.parametrize("dtype", ["int64", "float64", "str", "category"])
def test_formulas_get_their_training_types(cohort, tmp_path, dtype):
    training, is_kept = cohort.astype({"grade": dtype}), cohort.grade > 1
    path = write_csv(cohort[is_kept], tmp_path)
    logit = smf.logit("died ~ age + C(grade) + site", training).fit(disp=0)
    check_risks(path, logit, logit.predict(training)[is_kept])
    for options in ({"formula": "age + C(grade) + site"}, {"formula": "age", "strata": "grade"}):
        cox = lifelines.CoxPHFitter().fit(training, "time", "died", **options)
        survival = cox.predict_survival_function(training, times=[1.0]).iloc[0]
        check_risks(path, cox, 1 - survival[training.index[is_kept]], horizon=1)


@pytest.fixture
def incomplete(cohort):
    return cohort.assign(age=cohort.age.mask((cohort.died == 0) & (cohort.index % 2 == 0)))


@pytest.mark.parametrize(
    "build_model",
    [
        *BOOSTERS.values(),
        lambda: make_pipeline(StandardScaler(), SimpleImputer(), LogisticRegression()),
        lambda: CalibratedClassifierCV(make_pipeline(SimpleImputer(), LogisticRegression()), cv=2),
    ],
)
@pytest.mark.parametrize("missing", [None, "impute"])
def test_a_model_that_takes_missing_values_gets_them(incomplete, tmp_path, build_model, missing):
    features, path = incomplete[["age", "grade"]], write_csv(incomplete, tmp_path)
    model = build_model().fit(features, incomplete.died)
    risks = model.predict_proba(features)[:, 1]
    check_risks(path, model, risks)
    result = pv.validate(path, outcome="died", model=model, measures="oe_ratio", missing=missing)
    assert result["oe_ratio"].estimate == pytest.approx(incomplete.died.mean() / risks.mean())
    assert "missing_values_passed" in {finding.code for finding in result.findings}


def test_only_the_imputed_columns_may_be_missing(incomplete):
    columns = make_column_transformer((SimpleImputer(), ["age"]), remainder="passthrough")
    model = make_pipeline(columns, LogisticRegression())
    model.fit(incomplete[["age", "grade"]], incomplete.died)
    incomplete.loc[:4, "grade"] = np.nan
    with pytest.raises(pv.InputError, match=r'^Column "grade" has 5 missing values[^"]*$'):
        pv.validate(incomplete, outcome="died", model=model)
    result = pv.validate(incomplete, outcome="died", model=model, missing="drop", measures="auc")
    assert result["auc"].n == 295


def test_a_column_that_a_model_takes_incomplete_is_not_imputed_for_another(incomplete):
    model = BOOSTERS["histogram"]().fit(incomplete[["age", "grade"]], incomplete.died)
    with pytest.raises(pv.InputError, match="--missing drop") as error:
        pv.validate(incomplete, outcome="died", model=model, score="age")
    assert "impute" not in str(error.value)


def test_a_missing_value_code_reaches_the_model_as_missing(incomplete):
    features = incomplete[["age", "grade"]]
    model = BOOSTERS["histogram"]().fit(features, incomplete.died)
    check_risks(features.fillna(999), model, model.predict_proba(features)[:, 1], na="age=999")


@pytest.mark.parametrize(
    "coding", [{"süd": 1, "nord": 2, "ost": 3}, {"süd": "S", "nord": "N", "ost": "O"}]
)
def test_a_column_in_another_coding_is_refused(cohort, tmp_path, coding):
    model = build_pipeline().fit(cohort[COLUMNS], cohort.died)
    recoded = cohort.assign(site=cohort.site.map(coding))
    for source in (recoded, write_csv(recoded, tmp_path)):
        with pytest.raises(pv.InputError, match=r'"site" holds .* fitted on other levels: "nord"'):
            pv.validate(source, outcome="died", model=model)
    expected = model.predict_proba(recoded[COLUMNS].assign(site="new"))[:, 1]
    check_risks(
        recoded.astype({"site": str}), lambda rows: model.predict_proba(rows)[:, 1], expected
    )


def test_some_unknown_levels_give_a_finding(cohort):
    model = build_pipeline().fit(cohort[COLUMNS], cohort.died)
    for source, expected in ((cohort, False), (cohort.replace({"site": {"ost": "west"}}), True)):
        findings = pv.validate(source, outcome="died", model=model, measures="auc").findings
        assert any(finding.code == "unknown_levels" for finding in findings) == expected


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_learner_gets_dates_in_years(cohort, tmp_path, name):
    days = (cohort.age * 50 + 180).round().clip(0, 364)
    dated = cohort.assign(entry=pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D"))
    options = {"outcome": "died", "predictors": "entry", "design": "split", "measures": "auc"}

    def compute_auc(source):
        return pv.develop(source, learner=BOOSTERS[name](), jobs=1, **options)["auc"].estimate

    expected = compute_auc(cohort.assign(entry=2021 + days / 365))
    for source in (dated, write_csv(dated, tmp_path), pl.DataFrame(dated.to_dict("list"))):
        assert compute_auc(source) == pytest.approx(expected)


@pytest.mark.parametrize("indicator", ["site_ost", "grade_2"])
def test_the_hint_for_an_indicator_gives_the_training_risks(cohort, tmp_path, indicator):
    training = pd.get_dummies(cohort, columns=["site", "grade"])[["age", indicator]]
    model, path = LogisticRegression().fit(training, cohort.died), write_csv(cohort, tmp_path)
    with pytest.raises(pv.InputError, match="indicator") as error:
        pv.predict(path, model=model)
    mapping = str(error.value).split('"')[-2]
    check_risks(path, model, model.predict_proba(training)[:, 1], map=mapping)
