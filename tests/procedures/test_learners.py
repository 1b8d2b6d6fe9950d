"""Users' own learners."""

import sys
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from support.procedures import (
    BINARY_OUTCOME,
    COMPETING_OUTCOME,
    SURVIVAL_OUTCOME,
    draw_bootstrap_counts,
    fit_procedure,
    load_gbsg,
    load_mgus,
    make_procedure,
)

from prognoval.core.errors import InputError, NotEstimableError

COUNTS = draw_bootstrap_counts(686)


class RecordingClassifier(ClassifierMixin, BaseEstimator):
    recorded: ClassVar[list] = []

    def __init__(self, setting=0):
        self.setting = setting

    def fit(self, x, y):
        self.classes_, self.ids_ = np.unique(y), list(x["id"])
        self.recorded.append(self.ids_)
        return self

    def score(self, x, y):
        assert set(x["id"]).isdisjoint(self.ids_)
        return 0.5

    def predict_proba(self, x):
        return np.full((len(x), 2), 0.5)


class FakeSurvivalModel(BaseEstimator):
    """With the methods of a scikit-survival model."""

    _predict_risk_score = True

    def fit(self, x, y):
        self.feature_names_in_, self.rate_ = list(x.columns), y["event"].sum() / y["time"].sum()
        return self

    def predict(self, x):
        return np.asarray(x["nodes"])

    def predict_survival_function(self, x):
        def curve(time):
            return np.exp(-self.rate_ * time)

        curve.x = [0, 7]
        return [curve] * len(x)


@pytest.mark.parametrize("source", ["polars", "pandas", "file"])
def test_a_pipeline_equals_the_same_regression(source, tmp_path):
    load_gbsg().write_csv(path := tmp_path / "cohort.csv")
    data = {"polars": load_gbsg(), "pandas": pd.read_csv(path), "file": path}[source]
    encode = make_column_transformer(
        (OneHotEncoder(drop="first"), ["size"]), remainder="passthrough"
    )
    learner = make_pipeline(encode, LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10))
    learner_model = fit_procedure(data, counts=COUNTS, learner=learner, predictors="size + nodes")
    built_in = fit_procedure(data, counts=COUNTS, predictors="size + nodes")
    rows = np.array([5, 2, 600])
    assert_allclose(learner_model.predict(rows, None), built_in.predict(rows, None), rtol=1e-6)
    assert not hasattr(learner[-1], "coef_")


def test_a_search_sees_only_training_rows_and_keeps_copies_together():
    RecordingClassifier.recorded.clear()
    search = GridSearchCV(RecordingClassifier(), {"setting": [0, 1]}, cv=3, error_score="raise")
    fit_procedure(load_gbsg(), counts=COUNTS, learner=search, predictors="id")
    drawn_ids = np.repeat(load_gbsg()["id"].to_numpy(), COUNTS.astype(int))
    assert len(RecordingClassifier.recorded) == 7
    assert all(set(ids) <= set(drawn_ids) for ids in RecordingClassifier.recorded)
    assert_array_equal(RecordingClassifier.recorded[-1], drawn_ids)


def test_a_learner_is_seeded():
    learner_procedure = make_procedure(
        load_gbsg(), learner=RandomForestClassifier(3), predictors="age + pgr"
    )
    first, repeated, reseeded = (
        learner_procedure.fit(COUNTS, seed).predict(None, None) for seed in (1, 1, 2)
    )
    assert_array_equal(first, repeated)
    assert (first != reseeded).any()


def test_a_function_is_given_the_outcome_only_to_train():
    recorded = SimpleNamespace()

    def train_model(rows):
        recorded.training = list(rows.columns)

        def predict(new, horizon):
            recorded.new = list(new.columns)
            return np.full(len(new), rows["event"].mean() / horizon)

        return predict

    model = fit_procedure(
        load_gbsg().select("age", "time", "event"), SURVIVAL_OUTCOME, 2, COUNTS, learner=train_model
    )
    assert_allclose(model.predict(None, 2), COUNTS @ load_gbsg()["event"].to_numpy() / 686 / 2)
    assert (recorded.training, recorded.new) == (["age", "time", "event"], ["age"])


def test_scores_must_be_declared():
    options = {"learner": lambda rows: lambda new: new["nodes"], "predictors": "nodes"}
    with pytest.raises(NotEstimableError, match="--learner-gives score"):
        fit_procedure(load_gbsg(), **options).predict(None, None)
    scores = fit_procedure(load_gbsg(), learner_gives="score", **options).predict(None, None)
    assert_array_equal(scores, load_gbsg()["nodes"])
    assert not make_procedure(load_gbsg(), learner=LinearSVC(), predictors="nodes").is_risk_model


def test_survival_learners():
    learner_model = fit_procedure(
        load_gbsg(), SURVIVAL_OUTCOME, 5, learner=FakeSurvivalModel(), predictors="nodes"
    )
    assert_allclose(
        learner_model.predict(None, 5),
        -np.expm1(-5 * load_gbsg()["event"].sum() / load_gbsg()["time"].sum()),
    )
    learner_model = fit_procedure(
        load_gbsg(), SURVIVAL_OUTCOME, None, COUNTS, learner=CoxPHFitter(), predictors="nodes + age"
    )
    index = fit_procedure(
        load_gbsg(), SURVIVAL_OUTCOME, None, COUNTS, predictors="nodes + age"
    ).compute_index()
    assert_allclose(learner_model.predict(None, None), index, atol=1e-3)
    assert not make_procedure(
        load_mgus(), COMPETING_OUTCOME, 120, learner=FakeSurvivalModel(), predictors="age"
    ).is_risk_model


def test_a_failure_has_its_reason():
    with pytest.raises(NotEstimableError, match="raised ValueError"):
        fit_procedure(load_gbsg(), learner=LogisticRegression(), predictors="size")


def test_a_learner_is_named_by_module(tmp_path, monkeypatch):
    (tmp_path / "my_learners.py").write_text("def flat(rows): return lambda new: [0.25] * len(new)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    assert (
        fit_procedure(load_gbsg(), learner="my_learners:flat", predictors="age").predict(
            None, None
        )[0]
        == 0.25
    )
    learner_procedure = make_procedure(
        load_gbsg(), learner="sklearn.ensemble:RandomForestClassifier", predictors="age"
    )
    assert learner_procedure.name == "RandomForestClassifier"


@pytest.mark.parametrize(
    ("outcome", "options", "message"),
    [
        (BINARY_OUTCOME, {"learner": "forest"}, "MODULE:NAME"),
        (BINARY_OUTCOME, {"learner": "sklearn.ensemble:Forest"}, "cannot be loaded"),
        (BINARY_OUTCOME, {"learner": LinearRegression()}, "not a learner"),
        (SURVIVAL_OUTCOME, {"learner": LogisticRegression()}, "yes or no"),
        (BINARY_OUTCOME, {"learner": FakeSurvivalModel()}, "follow-up"),
        (BINARY_OUTCOME, {"learner": LogisticRegression(), "screen": 2}, "no effect"),
        (
            BINARY_OUTCOME,
            {"learner": LogisticRegression(), "predictors": "log(age)"},
            "as they are",
        ),
        (
            BINARY_OUTCOME,
            {"learner": LogisticRegression(), "predictors": "y"},
            "part of the outcome",
        ),
        (BINARY_OUTCOME, {"learner": LogisticRegression()}, "repeats the outcome"),
    ],
)
def test_invalid_learners_raise_input_error(outcome, options, message):
    with pytest.raises(InputError, match=message):
        make_procedure(load_gbsg().with_columns(alive=1 - pl.col("y")), outcome, **options)
