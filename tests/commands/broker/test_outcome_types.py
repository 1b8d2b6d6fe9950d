"""Sealing and scoring multinomial, ordinal and continuous outcomes."""

import numpy as np
import polars as pl
import pytest
from support.outcome_types import CONTINUOUS, MULTINOMIAL, ORDINAL, simulate_outcomes

import prognoval as pv

COHORT = simulate_outcomes().with_row_index("id")
OUTCOME_KEYS = ("outcome", "outcome_type")


def seal_outcome(directory, options, cohort=COHORT, **extra):
    outcome = {key: options[key] for key in OUTCOME_KEYS}
    paths = {"vault": directory / "vault", "output": directory / "blinded.csv"}
    pv.broker.seal(cohort, id="id", **paths, **outcome, **extra)
    return pl.read_csv(paths["output"])


def score_predictions(directory, options, predictions, **extra):
    columns = {key: value for key, value in options.items() if key not in OUTCOME_KEYS}
    return pv.broker.score(predictions, id="id", vault=directory / "vault", **columns, **extra)


def list_shown_measures(look):
    return {row.measure for row in look.study.measures if row.estimate is not None}


@pytest.mark.parametrize(
    ("options", "name"), [(MULTINOMIAL, "pdi"), (ORDINAL, "ordinal_c"), (CONTINUOUS, "r_squared")]
)
def test_a_look_gives_rounded_measures_of_the_whole_cohort(options, name, tmp_path):
    protocol = {"aim": "Triage", "criteria": [{"measure": name, "at_least": 0.4}]}
    cohort = COHORT.with_columns(copy=pl.col(options["outcome"]))
    blinded = seal_outcome(tmp_path, options, cohort, protocol=protocol)
    assert {options["outcome"], "copy"}.isdisjoint(blinded.columns)
    look, exact = score_predictions(tmp_path, options, blinded), pv.validate(COHORT, **options)
    assert len(look.study.measures) == len(exact.study.measures)
    for row in look.study.measures:
        expected = exact.get(row.measure, outcome_class=row.outcome_class)
        assert row.estimate == pytest.approx(expected.estimate, abs=expected.se / 10)
        assert row.estimate == round(row.estimate, 4)
    assert look.study.verdicts.clinical.verdict == "met"
    assert not look.study.plots
    assert not look.study.sliders
    assert pv.broker.log(vault=tmp_path / "vault", look=1).study.measures == look.study.measures
    look.save(tmp_path / "look.json")
    assert f"{exact[name].estimate:.9f}"[:-1] not in (tmp_path / "look.json").read_text()


def test_a_prediction_that_singles_out_a_measurement_gets_no_estimate(tmp_path):
    blinded = seal_outcome(tmp_path, CONTINUOUS)
    is_first = np.arange(blinded.height) == 0
    attempts = [
        (blinded.with_columns(expected=is_first * 1e3), {}),
        (
            blinded.with_columns(other=pl.col("expected") + is_first * 1e-9),
            {"prediction": ["expected", "other"]},
        ),
        (blinded.with_columns(expected=np.where(is_first, 5, blinded["expected"] + 12)), {}),
    ]
    for index, (predictions, options) in enumerate(attempts):
        again = {"again": "Another model"} if index else {}
        look = score_predictions(tmp_path, CONTINUOUS | options, predictions, **again)
        assert list_shown_measures(look) <= {"observed_risk"}


def test_risks_that_single_out_a_class_get_no_estimate(tmp_path):
    blinded = seal_outcome(tmp_path, MULTINOMIAL)
    shift = (np.arange(blinded.height) == 0) * 0.2
    predictions = blinded.with_columns(p_a=0.4 + shift, p_b=0.3 - shift, p_c=0.3)
    look = score_predictions(tmp_path, MULTINOMIAL, predictions)
    assert list_shown_measures(look) <= {"observed_risk"}


def test_classes_that_only_the_sums_of_all_classes_determine_get_no_estimate(tmp_path):
    """No class is separated from the rest by its own risk, but each pair is by their ratio."""
    labels = np.take(["a", "b", "c"], COHORT.select("p_a", "p_b", "p_c").to_numpy().argmax(axis=1))
    blinded = seal_outcome(tmp_path, MULTINOMIAL, COHORT.select("id", kind=labels))
    predictions = blinded.join(COHORT.select("id", "p_a", "p_b", "p_c"), on="id")
    look = score_predictions(tmp_path, MULTINOMIAL, predictions)
    assert list_shown_measures(look) <= {"observed_risk"}


def test_parts_of_the_cohort_are_refused_by_name(tmp_path):
    with pytest.raises(pv.InputError, match=r"--by.*whole cohort"):
        seal_outcome(tmp_path, ORDINAL, protocol={"aim": "Triage", "by": "sex"})
    blinded = seal_outcome(tmp_path, ORDINAL)
    with pytest.raises(pv.InputError, match=r"--threshold.*whole cohort"):
        score_predictions(tmp_path, ORDINAL, blinded, threshold=0.2)
    shown = list_shown_measures(score_predictions(tmp_path, ORDINAL, blinded, measures="all"))
    assert "auc" in shown
    assert shown.isdisjoint({"sensitivity", "ppv", "net_benefit", "psep", "p_worst"})


def test_a_prediction_that_dominates_a_standard_error_gets_no_estimate(tmp_path):
    """Its leverage is about 0.15, but its square's is near 1, so the SE gives its error."""
    blinded = seal_outcome(tmp_path, CONTINUOUS)
    values = blinded["expected"].to_numpy().copy()
    values[0] = values.mean() + values.std() * np.sqrt(0.18 * values.size)
    look = score_predictions(tmp_path, CONTINUOUS, blinded.with_columns(expected=values))
    assert list_shown_measures(look) <= {"observed_risk"}


def test_one_prediction_within_the_range_of_the_outcome_gets_no_estimate(tmp_path):
    """The other errors have known signs, so the MAE would give the sign of that one."""
    blinded = seal_outcome(tmp_path, CONTINUOUS)
    values = np.linspace(1e3, 2e3, blinded.height) * (-1) ** np.arange(blinded.height)
    values[0] = blinded["expected"].median()
    look = score_predictions(tmp_path, CONTINUOUS, blinded.with_columns(expected=values))
    assert list_shown_measures(look) <= {"observed_risk"}
