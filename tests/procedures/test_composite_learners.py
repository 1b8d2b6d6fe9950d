"""Stacks, searches and boosters as learners."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import prognoval as pv

QUICK = {"outcome": "died", "folds": 2, "replicates": 1, "measures": "auc", "jobs": 1}


class WeightRecorder:
    totals: ClassVar[list] = []

    @staticmethod
    def score(estimator, features, target, sample_weight=None):
        WeightRecorder.totals.append(None if sample_weight is None else np.ptp(sample_weight))
        return estimator.score(features, target, sample_weight=sample_weight)


@pytest.fixture
def cohort():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.normal(size=400), "noise": rng.normal(size=400)})
    frame["site"] = rng.choice(["a", "b"], 400)
    died = rng.random(400) < expit(2 * frame.age)
    return frame.assign(died=died, weight=np.where(died, 1.0, 4.0))


@pytest.mark.parametrize("options", [{}, {"weight": "weight"}])
def test_a_stack_gives_risks(cohort, options):
    members = [("linear", make_pipeline(StandardScaler(), LogisticRegression()))]
    stack = StackingClassifier([*members, ("tree", DecisionTreeClassifier(max_depth=2))], cv=2)
    options |= QUICK | {"measures": "auc,oe_ratio"}
    result = pv.develop(cohort, **options, predictors="age + noise", learner=stack)
    assert result["auc"].estimate > 0.8
    assert result["oe_ratio"].estimate == pytest.approx(1, abs=0.1)


def test_a_search_over_a_pipeline_is_fitted_and_scored_with_weights(cohort):
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    grid = {"logisticregression__alpha": [0.1, 1]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring=WeightRecorder.score)
    options = QUICK | {"measures": "oe_ratio", "weight": "weight"}
    result = pv.develop(cohort, **options, predictors="age", learner=search)
    assert WeightRecorder.totals
    assert all(WeightRecorder.totals)
    assert result.get("oe_ratio", stage="apparent").estimate == pytest.approx(1, abs=0.01)


def test_a_candidate_that_takes_no_weights_is_refused(cohort):
    pipeline = Pipeline([("model", LogisticRegression())])
    search = GridSearchCV(pipeline, {"model": [LogisticRegression(), KNeighborsClassifier()]})
    with pytest.raises(pv.InputError, match="takes weights"):
        pv.develop(cohort, **QUICK, predictors="age", learner=search, weight="weight")


def test_the_candidates_of_a_search_are_seeded(cohort):
    forest = RandomForestClassifier(n_estimators=3)
    search = GridSearchCV(Pipeline([("model", "passthrough")]), [{"model": [forest]}], cv=2)
    first, second = (
        pv.develop(cohort, **QUICK, predictors="age + noise", learner=search)["auc"].estimate
        for _ in range(2)
    )
    assert first == second
    assert forest.random_state is None


def test_a_booster_gets_missing_values_and_text_from_a_file(cohort, tmp_path):
    cohort["noise"] = cohort.noise.mask(cohort.died & (cohort.index % 10 > 0))
    cohort.to_csv(tmp_path / "cohort.csv", index=False)
    learner = HistGradientBoostingClassifier(max_iter=5)
    result = pv.develop(
        tmp_path / "cohort.csv", **QUICK, predictors="noise + site", learner=learner
    )
    assert result["auc"].estimate > 0.9


def test_workers_get_the_same_kind_of_frame(cohort, tmp_path):
    def fit_by_site(rows):
        risks = rows.groupby("site").died.mean()
        return lambda frame: frame.site.map(risks) / 2 + expit(frame.age) / 2

    cohort.to_csv(path := tmp_path / "cohort.csv", index=False)
    options = QUICK | {"predictors": "age + site", "learner": fit_by_site}
    assert pv.develop(path, **options | {"jobs": 2})["auc"] == pv.develop(path, **options)["auc"]
