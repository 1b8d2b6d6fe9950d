"""A linear model's coefficients must not give the outcome of one or two patients."""

import numpy as np
import pytest

import prognoval as pv

OPTIONS = {"outcome": "y", "outcome_type": "continuous", "predictors": "x + ward", "jobs": 1}


def simulate_cohort(rare_level, rare_count):
    x, noise = np.random.default_rng(1).normal(size=(2, 200))
    wards = [rare_level] * rare_count + ["b"] * 100 + ["c"] * (100 - rare_count)
    return {"x": x, "y": x + noise, "ward": wards}


@pytest.mark.parametrize(("rare_level", "rare_count"), [("a", 1), ("z", 1), ("z", 2), ("z", 3)])
def test_saved_reports_hide_the_coefficients_of_a_small_category(rare_level, rare_count):
    result = pv.develop(simulate_cohort(rare_level, rare_count), **OPTIONS, bootstrap=10)
    coefficient = next(
        row["coefficient"]
        for table in result.study.tables
        if table.name == "coefficients"
        for row in table.rows
        if row["term"] == "x"
    )
    assert (f"{coefficient:.9f}"[:7] in repr(result.saved_report)) == (rare_count == 3)


def test_a_model_with_a_small_category_is_saved_only_with_min_cell_1(tmp_path):
    cohort, path = simulate_cohort("z", 1), tmp_path / "model.toml"
    with pytest.raises(pv.InputError, match="--min-cell 1"):
        pv.develop(cohort, **OPTIONS, bootstrap=10, save_model=path)
    assert not path.exists()
    pv.develop(cohort, **OPTIONS, bootstrap=10, save_model=path, min_cell=1)
    assert path.exists()


@pytest.mark.parametrize("rare_count", [2, 4])
def test_imputed_copies_of_a_patient_count_once(rare_count):
    cohort = simulate_cohort("z", rare_count)
    cohort["x"][1:20] = np.nan
    result = pv.develop(cohort, **OPTIONS, bootstrap=10, missing="impute")
    table = next(table for table in result.study.tables if table.name == "coefficients")
    assert table.policy.counts == (rare_count,)
