"""Models of every kind, random patients for them, and their predicted risks."""

from importlib.resources import files
from pathlib import Path

import numpy as np

import prognoval as pv
from prognoval.models.kinds import collect_inputs

MODELS_DIRECTORY = Path(__file__).parents[1] / "publishing" / "files"
ROTTERDAM = Path(str(files("prognoval") / "datasets" / "rotterdam_pgr.toml"))

FORMAT_2_MODELS = {
    path.stem: path for path in sorted((Path(__file__).parents[1] / "formats" / "2").glob("*.toml"))
}

# Each file with the horizons to publish.
EXAMPLES = {
    "logistic": (MODELS_DIRECTORY / "logistic.toml", []),
    "cox": (MODELS_DIRECTORY / "cox.toml", [1, 3, 5]),
    "fine_gray": (MODELS_DIRECTORY / "fine_gray.toml", [6, 24]),
    "cause_specific": (MODELS_DIRECTORY / "cause_specific.toml", [2, 4.9]),
    "tabulated": (MODELS_DIRECTORY / "tabulated.toml", [7, 10]),
    "points": (MODELS_DIRECTORY / "points.toml", [30]),
    "interpolated": (MODELS_DIRECTORY / "interpolated.toml", []),
    "rotterdam": (ROTTERDAM, [5]),
}


def simulate_patients(model, count, seed=0):
    """Half of the numbers are whole, so that they land on cuts and knots, and some are the ends."""
    rng, patients = np.random.default_rng(seed), {}
    for name, model_input in collect_inputs(model).items():
        if model_input.levels:
            patients[name] = rng.choice(model_input.levels, count)
            continue
        low, high = model_input.range
        values = low + (high - low) * rng.random(count) ** rng.choice([1, 4], count)
        values = np.where(rng.random(count) < 0.5, values.round(), values.round(4))
        values = np.where(rng.random(count) < 0.1, rng.choice([low, high], count), values)
        patients[name] = values.clip(low, high)
    for name in (name for name, model_input in model.inputs.items() if model_input.optional):
        patients[name] = np.where(rng.random(count) < 0.3, None, patients[name])
    return patients


def list_patient_rows(patients):
    rows = zip(*(values.tolist() for values in patients.values()), strict=True)
    return [dict(zip(patients, row, strict=True)) for row in rows]


def predict_risks(model, patients, horizons):
    """Return the risks, with a row for each patient and a column for each horizon."""
    option_sets = [{"horizon": horizon, "time_unit": model.time_unit} for horizon in horizons] or [
        {}
    ]
    return np.array(
        [pv.predict(patients, model=model, **options)["risk"] for options in option_sets]
    ).T


def write_model(directory, terms, inputs, head='kind = "logistic"\nintercept = -2'):
    path = directory / "model.toml"
    text = f'format = 1\nname = "Mine"\n{head}\n[terms]\n{terms}\n[inputs]\n{inputs}\n'
    path.write_text(text, "utf-8")
    return path
