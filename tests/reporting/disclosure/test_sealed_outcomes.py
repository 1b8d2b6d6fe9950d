"""Plays the modeller, who knows every prediction and solves a saved look for the outcomes."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.optimize import linprog

import prognoval as pv

HORIZON = 3
BINARY = {"outcome": "died"}
SURVIVAL = {"time": "time", "event": "event", "horizon": HORIZON}
MODELS = ["first", "second"]


def simulate_cohort(patient_count, seed):
    rng = np.random.default_rng(seed)
    index = rng.normal(-0.7, 1.5, patient_count)
    risk = 1 / (1 + np.exp(-index))
    time, lost = rng.exponential(-HORIZON / np.log1p(-risk)), rng.uniform(1, 12, patient_count)
    second = 1 / (1 + np.exp(-index - rng.normal(0, 0.15, patient_count)))
    columns = {
        "id": np.arange(patient_count),
        "first": risk,
        "second": second,
        "died": (time <= HORIZON) * 1,
        "time": np.minimum(time, lost),
        "event": (time <= lost) * 1,
        "sex": rng.choice(["f", "m"], patient_count),
        "ward": rng.choice(list("abcd"), patient_count, p=[0.5, 0.3, 0.14, 0.06]),
    }
    return pl.DataFrame(columns)


def flag_top(risk, count):
    return risk.argsort().argsort() >= risk.size - round(count)


def list_measure_weights(results, data):
    for row in results["measures"]:
        if row["estimate"] is None or row["model"] is None:
            continue
        column, _, level = (row["subgroup"] or "").partition("=")
        rows = (data[column] == level).to_numpy() if level else np.ones(data.height, bool)
        risk = data[row["model"]].to_numpy()
        yield rows
        if row["threshold"] is not None and row["measure"] != "net_benefit_treat_all":
            yield rows & (risk >= row["threshold"])
            if row["versus"] in MODELS:  # The standard error counts the discordant patients.
                yield rows & (np.minimum(risk, data[row["versus"]].to_numpy()) >= row["threshold"])
        elif row["measure"] == "auc":
            yield rows * np.sort(risk[rows]).searchsorted(risk) / risk.size
        elif row["measure"] in ("brier", "calibration_slope"):
            yield rows * (risk if row["measure"] == "brier" else np.log(risk / (1 - risk)))
        elif row["measure"] in ("p_worst", "p_best"):
            cut = np.quantile(risk, 2 / 3 if row["measure"] == "p_worst" else 1 / 3)
            yield rows & (risk > cut)


def find_roc_counts(line, risk, data, is_binary):
    """Match each point to the number flagged, as a modeller who guessed the censoring would."""
    order = np.argsort(-risk)
    cases, controls = data["died"].to_numpy() * 1.0, 1.0 - data["died"].to_numpy()
    if not is_binary:
        time, event = data["time"].to_numpy(), data["event"].to_numpy()
        ascending = np.argsort(time)
        followed = np.cumprod(1 - (1 - event[ascending]) / np.arange(time.size, 0, -1))
        cases = np.zeros(time.size)
        is_case = (event * (time <= HORIZON))[ascending]
        cases[ascending] = is_case / np.append(1, followed[:-1])
        controls = (time > HORIZON) * 1.0
    x, y = (np.append(0, np.cumsum(w[order])) / w.sum() for w in (controls, cases))
    distances = np.hypot(np.subtract.outer(line["x"], x), np.subtract.outer(line["y"], y))
    assert distances.min(axis=1).max() < 0.02
    # A censored patient has no weight, so a point beside one fits two counts.
    is_unique = (distances == distances.min(axis=1, keepdims=True)).sum(axis=1) == 1
    return distances.argmin(axis=1)[is_unique]


def list_figure_weights(results, data, is_binary):
    for slider in results["sliders"]:
        risk = data[slider["model"]].to_numpy()
        yield from (risk >= stop["threshold"] for stop in slider["stops"])
    for table in results["tables"]:
        for group in table["rows"][-1:] + table["rows"][:1] if table["name"] == "groups" else ():
            if isinstance(count := group["patients"], int):
                is_worst = group is table["rows"][-1]
                yield flag_top(data[table["model"]].to_numpy() * (1 if is_worst else -1), count)
    for plot in results["plots"]:
        for line in plot["figure"]["series"]:
            if plot["name"] == "decision" and line["label"] in MODELS:
                points = zip(line["x"], line["y"], strict=True)  # A null y is a break in the line.
                yield from (data[line["label"]].to_numpy() >= x for x, y in points if y is not None)
            elif plot["name"] == "roc" and line["label"] in MODELS:
                risk = data[line["label"]].to_numpy()
                yield from (flag_top(risk, n) for n in find_roc_counts(line, risk, data, is_binary))
            elif plot["name"] == "calibration" and line["kind"] == "points":
                yield from find_groups_by_mean(data[plot["model"]].to_numpy(), line["x"])


def find_groups_by_mean(risk, means):
    """Each point's mean risk identifies a run of the ranking."""
    totals, starts = np.append(0, np.cumsum(np.sort(risk))), np.arange(risk.size + 1)
    lengths = starts - starts[:, None]
    run_means = np.where(lengths > 0, (totals - totals[:, None]) / np.maximum(lengths, 1), np.inf)
    for mean in means:
        errors = np.abs(run_means / mean - 1)
        runs = np.argwhere(errors < 6e-6)
        for start, end in runs if len(runs) == 1 else ():  # Six digits may fit several runs.
            yield flag_top(risk, risk.size - start) & ~flag_top(risk, risk.size - end)


def count_solved(path, data, is_binary):
    """Count the patients whose outcome is the same in every solution of the look's equations."""
    results = json.loads(path.read_text())
    weights = [*list_measure_weights(results, data), *list_figure_weights(results, data, is_binary)]
    equations = np.unique(np.array(weights, float), axis=0)
    is_case = data["died"] if is_binary else data["event"] * (data["time"] <= HORIZON)
    signs, size = 1 - 2 * is_case.to_numpy(), data.height
    # A change of outcomes that keeps every sum can be scaled, so each that can move moves by 1.
    solution = linprog(
        np.append(np.zeros(size), -np.ones(size)),
        A_ub=sparse.hstack([-sparse.eye(size), sparse.eye(size)]),
        b_ub=np.zeros(size),
        A_eq=np.hstack([equations * signs, np.zeros_like(equations)]),
        b_eq=np.zeros(len(equations)),
        bounds=[(0, 1e7)] * size + [(0, 1)] * size,
    )
    return int((solution.x[size:] < 0.5).sum()), len(equations)


@pytest.mark.parametrize("min_cell", [None, 1])
@pytest.mark.parametrize(
    ("outcome", "models", "by", "seed"),
    [
        (BINARY, ["first"], [], 0),
        (BINARY, MODELS, ["sex", "ward"], 1),
        (SURVIVAL, ["first"], ["sex", "ward"], 2),
        (SURVIVAL, MODELS, [], 3),
    ],
)
def test_no_outcome_can_be_solved_from_a_look(outcome, models, by, seed, min_cell, tmp_path):
    data, vault, is_binary = simulate_cohort(330, seed), tmp_path / "vault", outcome is BINARY
    protocol = {"aim": "Triage", "by": by, "criteria": [{"measure": "auc", "at_least": 0.6}]}
    protocol = {key: value for key, value in protocol.items() if value}
    blinded = {"output": tmp_path / "blinded.csv", "protocol": protocol}
    pv.broker.seal(data, id="id", **outcome, vault=vault, **blinded)
    analysis = {"risk": models, "threshold": [0.05, 0.3, 0.5, 0.9]}
    predictions = data.select("id", *models)
    look = pv.broker.score(predictions, id="id", **analysis, vault=vault, min_cell=min_cell)
    look.save(tmp_path / "look.json")
    solved_count, equation_count = count_solved(tmp_path / "look.json", data, is_binary)
    assert solved_count == 0
    assert equation_count > 12 * len(models)
    assert look.to_dict() == json.loads((tmp_path / "look.json").read_text())
    assert look.to_dict() == pv.broker.log(vault=vault, look=1).to_dict()
    assert look.get("sensitivity", model="first", threshold=0.3).estimate is not None

    unsealed = pv.validate(data, **outcome, **analysis, by=by, min_cell=1)
    unsealed.save(tmp_path / "open.json")
    assert count_solved(tmp_path / "open.json", data, is_binary)[0] > 20
    assert look.get("auc", model="first") == unsealed.get("auc", model="first")


def score_binary(data, tmp_path, **options):
    vault = tmp_path / "vault"
    pv.broker.seal(data, id="id", **BINARY, vault=vault, output=tmp_path / "blinded.csv")
    return pv.broker.score(data.drop("died"), id="id", vault=vault, **options)


def test_a_second_model_that_moves_one_patient_does_not_reveal_the_outcome(tmp_path):
    data = simulate_cohort(330, 4)
    moved = int(np.flatnonzero(data["first"] < 0.2)[0])
    data = data.with_columns(second=data["first"].clone().scatter(moved, 0.6))
    score_binary(data, tmp_path, risk=MODELS, threshold=0.4).save(tmp_path / "look.json")
    assert count_solved(tmp_path / "look.json", data, True)[0] == 0


def test_a_perfect_ranking_is_not_reported(tmp_path):
    data = simulate_cohort(200, 5).with_columns(died=(pl.col("first") > 0.4).cast(int))
    look = score_binary(data, tmp_path, risk="first")
    assert look["auc"].estimate is None
    assert look["observed_risk"].estimate == pytest.approx(data["died"].mean())


def test_a_look_that_was_stored_unsuppressed_is_suppressed_on_reading(tmp_path):
    stored = shutil.copytree(Path(__file__).parents[2] / "formats" / "1", tmp_path / "stored")
    look = pv.broker.log(vault=stored / "vault", look=1)
    assert look.study.is_sealed
    assert not {"roc", "decision", "risks_by_outcome"} & {plot.name for plot in look.study.plots}
    for slider in look.study.sliders:
        rates = [(0, 0), *sorted((stop.caught, stop.needless) for stop in slider.stops)]
        assert (np.diff(rates, axis=0) > 0).all()
