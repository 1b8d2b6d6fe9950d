"""Users' learners of multinomial, ordinal and continuous outcomes."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC
from support.outcome_fits import DATA, OUTCOME_OPTIONS
from xgboost import XGBClassifier

import prognoval as pv

DESIGN = {"predictors": "x + z", "folds": 3, "replicates": 1, "jobs": 1}
UNPENALIZED = LogisticRegression(C=np.inf, tol=1e-10, max_iter=1000)


def fit_class_function(rows):
    model = LogisticRegression(C=np.inf, tol=1e-10).fit(rows.select("x", "z"), rows["type"])
    return lambda frame: pl.DataFrame(model.predict_proba(frame), schema=[*"ABC"])


def fit_mean_function(rows):
    return LinearRegression().fit(rows.select("x", "z"), rows["stay"]).predict


@pytest.mark.parametrize(
    ("kind", "learner", "options"),
    [
        ("multinomial", UNPENALIZED, {"order": "C,A,B"}),
        ("multinomial", fit_class_function, {"order": "B,C,A"}),
        ("ordinal", UNPENALIZED, {"order": "3,2,1,0"}),
        ("linear", LinearRegression(), {"weight": "weight"}),
        ("linear", fit_mean_function, {}),
        ("linear", GridSearchCV(Ridge(), {"alpha": [1e-9]}, cv=2), {"cluster": "ward"}),
    ],
)
def test_learner_equals_the_built_in_regression(kind, learner, options):
    options = OUTCOME_OPTIONS[kind] | DESIGN | options
    regression = "linear" if kind == "linear" else "multinomial"
    actual, expected = (
        [row.estimate for row in pv.develop(DATA, **options, **model).study.measures]
        for model in ({"learner": learner}, {"regression": regression})
    )
    assert actual == pytest.approx(expected, abs=1e-4)


def test_xgboost_learns_text_classes_with_missing_values():
    data = DATA.with_columns(z=pl.when(pl.col("ward") > 4).then("z"))
    learner = XGBClassifier(n_estimators=5, max_depth=2, n_jobs=1)
    options = OUTCOME_OPTIONS["multinomial"] | DESIGN | {"missing": "impute", "measures": "pdi"}
    result = pv.develop(data, **options, learner=learner, imputations=2)
    assert result.get("pdi", stage="corrected").estimate > 0.45


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("multinomial", {"learner": LinearRegression()}, "--outcome-type continuous"),
        ("linear", {"learner": UNPENALIZED}, "one with classes"),
        ("ordinal", {"learner": LinearSVC()}, "predict_proba"),
        ("ordinal", {"learner": UNPENALIZED, "learner_gives": "score"}, "--learner-gives"),
    ],
)
def test_unsuitable_learner_is_refused(kind, options, message):
    with pytest.raises(pv.InputError, match=message):
        pv.develop(DATA, **OUTCOME_OPTIONS[kind], **DESIGN, **options)
