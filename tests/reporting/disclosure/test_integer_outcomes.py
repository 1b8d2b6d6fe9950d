"""Plays a modeller who chooses the predictions, and knows that each outcome is 0 or 1."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import prognoval as pv
from prognoval.core.estimate import SUPPRESSED_REASON
from prognoval.reporting.disclosure.integer_bounds import has_determined_outcome


def simulate_cohort(patient_count, seed=0):
    rng = np.random.default_rng(seed)
    risk = 1 / (1 + np.exp(-rng.normal(-0.6, 1, patient_count)))
    died = (rng.random(patient_count) < risk) * 1
    return pl.DataFrame({"id": np.arange(patient_count), "risk": risk, "died": died})


def score_look(data, directory, protocol=None, **options):
    sealed = {"id": "id", "vault": directory / "vault"}
    if protocol:
        protocol = {"aim": "Triage", "criteria": [{"measure": "auc", "at_least": 0.6}], **protocol}
    pv.broker.seal(
        data, outcome="died", output=directory / "blinded.csv", protocol=protocol, **sealed
    )
    return pv.broker.score(data.drop("died"), **sealed, **{"risk": "risk", **options})


def list_floats(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [number for item in items for number in list_floats(item)]
    return [value] if isinstance(value, float) else []


@pytest.mark.parametrize("seed", range(20))
def test_a_determined_outcome_is_confirmed_by_enumeration(seed):
    rng = np.random.default_rng(seed)
    score, is_event = rng.integers(0, 6, 9) ** 3 * 1.0, np.arange(9) < 4
    subsets = [
        set(subset)
        for subset in combinations(range(9), 4)
        if score[[*subset]].sum() == score[is_event].sum()
    ]
    is_determined = bool(set.intersection(*subsets)) or len(set.union(*subsets)) < 9
    assert is_determined or not has_determined_outcome(score[None], is_event)


def test_one_outlying_prediction_does_not_reveal_its_outcome(tmp_path):
    data = simulate_cohort(300)
    risk = np.append(0.9, np.random.default_rng(1).uniform(0.3, 0.301, 299))
    data = data.with_columns(risk=risk)
    brier = pv.validate(data, outcome="died", risk="risk")["brier"].estimate
    event_count = data["died"].sum()
    event_risk_sum = (event_count + (risk**2).sum() - 300 * brier) / 2
    assert round((event_risk_sum - 0.3005 * event_count) / 0.6) == data["died"][0]
    assert score_look(data, tmp_path)["brier"].reason == SUPPRESSED_REASON


def test_noise_does_not_disguise_a_second_model_that_moves_one_patient(tmp_path):
    data = simulate_cohort(300)
    second = data["risk"].to_numpy() + np.random.default_rng(1).uniform(0, 1e-4, 300)
    second[np.argsort(second)[100]] = 0.8
    look = score_look(data.with_columns(second=second), tmp_path, risk=["risk", "second"])
    assert look.get("brier", model="risk").estimate is not None
    assert look.get("brier", model="second").reason == SUPPRESSED_REASON


def test_the_last_digits_of_predictions_do_not_reach_a_look(tmp_path):
    data = simulate_cohort(400).with_columns(ward=pl.col("id") % 4, sex=pl.col("id") // 4 % 2)
    risk, is_event = data["risk"].to_numpy(), data["died"].to_numpy() == 1
    protocol = {"by": "sex", "centre": "ward"}
    numbers = []
    for sign in (1, -1):
        (directory := tmp_path / str(sign)).mkdir()
        # The two sets of predictions differ in their sum over the events, and in no other sum.
        shift = np.zeros(400)
        same_cell = np.flatnonzero(data["id"].to_numpy() % 8 == 0)
        same_cell = same_cell[risk[same_cell] > np.quantile(risk, 0.7)]
        shift[same_cell[is_event[same_cell]][0]] = sign * 1e-7
        shift[same_cell[~is_event[same_cell]][0]] = -sign * 1e-7
        look = score_look(data.with_columns(risk=risk + shift), directory, protocol)
        content = look.to_dict()
        numbers.append(
            list_floats([content[key] for key in ("measures", "tables", "plots", "verdicts")])
        )
    differences = np.abs(np.subtract(*numbers))
    exact = pv.validate(data, outcome="died", risk="risk")
    prediction_only = [
        value
        for row in look.study.measures
        if row.measure in ("mean_risk", "predicted_psep")
        for value in (row.estimate, row.se, row.lower, row.upper, row.p_value)
    ]
    prediction_only += look.table("groups")["predicted"].to_list()
    changed = np.array(numbers[1])[differences > 1e-13]
    intercepts = [r.estimate for r in look.study.measures if r.measure == "calibration_intercept"]
    assert set(changed) <= {*prediction_only, *intercepts}
    for measure in ("brier", "calibration_slope", "ici", "log_loss"):
        row, expected = look[measure], exact[measure]
        assert abs(row.estimate - expected.estimate) <= expected.se / 20
        assert row.lower <= expected.lower + 1e-6 < expected.upper - 1e-6 <= row.upper


def test_a_subgroup_that_a_search_would_solve_is_hidden(tmp_path):
    ward = np.repeat(list("abcd"), [20, 90, 140, 150])
    look = score_look(simulate_cohort(400).with_columns(ward=ward), tmp_path, {"by": "ward"})
    shown_names = [name for name in "abcd" if look.get("brier", subgroup=name).estimate]
    assert shown_names == ["c", "d"]


def test_known_weights_do_not_identify_the_events_between_cuts(tmp_path):
    data = simulate_cohort(400).with_columns(w=np.random.default_rng(1).uniform(1, 3, 400))
    look = score_look(data, tmp_path, {"weight": "w"})
    assert look["observed_risk"].estimate == round(look["observed_risk"].estimate, 3)
    [curve] = [s for p in look.study.plots if p.name == "roc" for s in p.figure.series[1:]]
    assert 3 <= len(curve.x) <= 400 / 40 + 1
    assert all(value == round(value, 3) for value in (*curve.x, *curve.y))
