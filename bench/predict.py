"""Times `predict` on a million rows, beside the same equation written directly in NumPy."""

import time
import timeit
import warnings
from functools import partial
from importlib.resources import files

import numpy as np
import pandas as pd
import polars as pl

import prognoval as pv
from prognoval.models.files import build_model

ROW_COUNT = 1_000_000
DATASET_DIRECTORY = files("prognoval") / "datasets"


def compute_spline_term(x, first, middle, last):
    a, b, c = (np.maximum(x - knot, 0) for knot in (first, middle, last))
    cubic = a * a * a - (b * b * b * (last - first) - c * c * c * (middle - first)) / (
        last - middle
    )
    return cubic / (last - first) ** 2


def predict_rotterdam(columns):
    nodes, pgr = np.minimum(columns["nodes"], 19.0), np.minimum(columns["pgr"], 1360.0)
    linear_predictor = 0.3204485 * (columns["size"] == "20-50") + 0.554186 * (
        columns["size"] == ">50"
    )
    linear_predictor += 0.3051895 * (columns["grade"] == 3) + 0.3049933 * nodes - 0.002930417 * pgr
    linear_predictor += 0.012672409 * compute_spline_term(
        pgr, 0, 41, 486
    ) - 0.8198175 * compute_spline_term(nodes, 0, 1, 9)
    return 1 - 0.7604949 ** np.exp(linear_predictor)


def predict_linear(columns):
    return 1 / (
        1
        + np.exp(
            1 - 0.3 * columns["a"] - 0.3 * columns["b"] - 0.3 * columns["c"] - 0.3 * columns["d"]
        )
    )


def predict_stratified(columns):
    risks, is_female = np.empty(columns["age"].size), columns["female"] == 1
    for mask, (age, sbp, both, smoker), survival, shift in (
        (is_female, (0.46, 0.31, -0.06, 0.77), 0.9776, -0.74),
        (~is_female, (0.37, 0.28, -0.03, 0.6), 0.9605, -0.57),
    ):
        rows = np.flatnonzero(mask)
        x, y = (columns["age"][rows] - 60) / 5, (columns["sbp"][rows] - 120) / 20
        index = age * x + sbp * y + both * x * y + smoker * columns["smoker"][rows]
        risk = 1 - survival ** np.exp(index)
        risks[rows] = 1 - np.exp(-np.exp(shift + 0.7 * np.log(-np.log(1 - risk))))
    return risks


def build_stratified_model():
    names = ("x", "y", "x * y", "smoker")
    strata = [
        {
            "when": f"female == {female}",
            "terms": dict(zip(names, coefficients, strict=True)),
            "baseline_survival": [[10, survival]],
            "variables": {"shift": shift},
        }
        for female, coefficients, survival, shift in (
            (1, (0.46, 0.31, -0.06, 0.77), 0.9776, -0.74),
            (0, (0.37, 0.28, -0.03, 0.6), 0.9605, -0.57),
        )
    ]
    keys = {"format": 2, "name": "Strata", "kind": "cox", "time_unit": "years", "centring": 0}
    keys["recalibration"] = "1 - exp(-exp(shift + 0.7 * log(-log(1 - risk))))"
    keys["variables"] = {"x": "(age - 60) / 5", "y": "(sbp - 120) / 20"}
    return build_model(keys | {"strata": strata})


def time_milliseconds(function):
    return 1000 * min(timeit.repeat(function, timer=time.process_time, number=1, repeat=5))


def print_comparison(name, equation, model, frame):
    objects = {column.name: column.to_numpy() for column in frame}
    arrays = {
        key: values.astype(str) if values.dtype == object else values
        for key, values in objects.items()
    }
    # Pandas holds text as objects, which NumPy is slower to compare too.
    for kind, data, numpy_data in (
        ("polars", frame, arrays),
        ("dict", arrays, arrays),
        ("pandas", pd.DataFrame(arrays), objects),
    ):
        np.testing.assert_allclose(pv.predict(data, model=model)["risk"], equation(numpy_data))
        prognoval_ms = time_milliseconds(partial(pv.predict, data, model=model))
        numpy_ms = time_milliseconds(partial(equation, numpy_data))
        times = f"{prognoval_ms:.0f} ms, NumPy {numpy_ms:.0f} ms"
        print(f"{name}, {kind}: {times}, ratio {prognoval_ms / numpy_ms:.1f}")


def main():
    warnings.simplefilter("ignore", pv.InputWarning)
    cohort = pl.read_csv(
        str(DATASET_DIRECTORY / "gbsg.csv"), columns=["size", "grade", "nodes", "pgr"]
    )
    patients = cohort.sample(ROW_COUNT, with_replacement=True, seed=0)
    print_comparison(
        "Rotterdam with PGR", predict_rotterdam, DATASET_DIRECTORY / "rotterdam_pgr.toml", patients
    )
    keys = {"format": 1, "name": "Linear", "kind": "logistic", "intercept": -1}
    model = build_model(keys | {"terms": dict.fromkeys("abcd", 0.3)})
    normal_frame = pl.DataFrame(np.random.default_rng(0).normal(size=(ROW_COUNT, 4)), list("abcd"))
    print_comparison("Four linear terms", predict_linear, model, normal_frame)
    patients = normal_frame.select(
        age=55 + 5 * pl.col("a"),
        sbp=130 + 15 * pl.col("b"),
        female=(pl.col("c") > 0).cast(pl.Float64),
        smoker=(pl.col("d") > 1).cast(pl.Float64),
    )
    print_comparison(
        "Two strata, recalibrated", predict_stratified, build_stratified_model(), patients
    )


if __name__ == "__main__":
    main()
