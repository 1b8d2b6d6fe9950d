"""Seeded cohorts, as dicts of arrays, and the options that describe their outcomes."""

import numpy as np
import tomlkit
from scipy.special import expit

OUTCOME_KINDS = ("binary", "survival", "competing")
HORIZON = 6


def make_outcome_options(kind, horizon=HORIZON):
    if kind == "binary":
        return {"outcome": "event"}
    cause = {"cause": 1} if kind == "competing" else {}
    return {"time": "time", "event": "event", "horizon": horizon, **cause}


def make_tied_cohort(kind, rows=150, seed=0):
    """Whole-number times and risks in steps of 0.02, so that every kind of tie occurs."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    censoring = rng.uniform(0, 20, rows)
    event = rng.exponential(12 * np.exp(-0.8 * x))
    competing = rng.exponential(20, rows) if kind == "competing" else np.full(rows, np.inf)
    ends = np.array([censoring, event, competing])

    def round_risks(index):
        return np.clip(np.round(expit(index) * 50), 1, 49) / 50

    return {
        "time": np.ceil(ends.min(axis=0)),
        "event": (event <= HORIZON).astype(int) if kind == "binary" else ends.argmin(axis=0),
        "old": round_risks(-0.5 + 0.7 * x + 0.6 * rng.normal(size=rows)),
        "new": round_risks(-0.4 + x),
    }


def make_exact_cohort(true_risks, predicted=None, group_size=1000):
    """Return `group_size` patients at every true risk, with exactly that event rate."""
    true_risks = np.asarray(true_risks)
    events = np.arange(group_size) < np.round(group_size * true_risks)[:, None]
    risks = true_risks if predicted is None else np.asarray(predicted)
    return {"event": events.ravel().astype(int), "risk": risks.repeat(group_size)}


def take_rows(cohort, indices):
    return {name: values[indices] for name, values in cohort.items()}


def make_edge_case_study(seed):
    """A tiny cohort and options for it, drawn from everything that breaks formulas."""
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([3, 4, 5, 8, 15, 40]))

    def choose(*choices):
        return choices[rng.integers(len(choices))]

    kind = choose(*OUTCOME_KINDS)
    event = (rng.random(rows) < choose(0, 0.1, 0.5, 0.5, 0.9, 1)).astype(int)
    time = choose(rng.integers(0, 5, rows).astype(float), rng.exponential(3, rows))
    if kind == "competing":
        event[rng.random(rows) < 0.3] = 2
        event[1] = 2
    options = {"outcome": "event"}
    if kind != "binary":
        event[0], time[0] = 1, choose(1.0, 2.0)
        horizon = float(choose(time[0], time.max(), rng.choice(time[time >= time[0]])))
        options = make_outcome_options(kind, horizon) | (
            {"censored": 0} if (event == 0).any() else {}
        )
        if kind == "competing" and not (event == 0).any():
            event[2] = 0

    def draw_risks():
        return choose(
            rng.random(rows),
            rng.choice([0, 0.2, 0.5, 1], rows),
            rng.choice([0.0, 1.0], rows),
            np.full(rows, choose(0, 0.3, 1)),
            np.where(event == 1, 0.8, 0.2) + choose(0, 0.1) * rng.random(rows),
            np.where(event == 1, 0.0, 1.0),
            expit(rng.normal(0, 15, rows)),
        ).astype(float)

    cohort = {"time": time, "event": event, "a": draw_risks(), "b": draw_risks()}
    if rng.random() < 0.1:
        cohort["b"] = cohort["a"]
    prediction = choose("risk", "risk", "risk", "score", "group", "mixed")
    if prediction == "risk":
        options |= {"risk": ["a", "b"]} | choose(
            {}, {"threshold": [0.2, 0.5]}, {"cuts": [0.2, 0.6]}
        )
    elif prediction == "mixed":
        options |= {"risk": "a", "score": "b", "threshold": 0.5, "harm_threshold": 0.5}
    elif prediction == "score":
        cohort["a"] = (cohort["a"] - 0.5) * choose(1, 1e-9, 1e9)
        options |= {"score": ["a", "b"]} | choose({}, {"lower_is_riskier": "b"}, {"groups": 5})
        if kind != "binary" and rng.random() < 0.3:
            del options["horizon"]
    else:
        cohort |= {name: np.round(cohort[name] * 3).astype(int) for name in "ab"}
        options |= {"group": ["a", "b"]} | choose(
            {}, {"harm_threshold": 0.2}, {"min_group_size": 3}
        )
    return cohort, options | {"measures": "all"} | choose({}, {}, {"bootstrap": 20, "jobs": 1})


def write_cox_model(directory, cumulative_hazards):
    """Write a Cox model of the input `index`, with `cumulative_hazards` keyed by time."""
    rows = [[time, hazard] for time, hazard in cumulative_hazards.items()]
    keys = {"format": 1, "name": "cox", "kind": "cox", "time_unit": "years", "centring": 0}
    keys |= {"step_function": True, "baseline_cumulative_hazard": rows, "terms": {"index": 1}}
    path = directory / "cox.toml"
    path.write_text(tomlkit.dumps(keys))
    return path
