import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit

from prognoval import InputError
from prognoval.core.column_specs import InputColumn, ModelInputSpec
from prognoval.core.outcome import EventOutcome
from prognoval.reporting.sections.cohort_notices import build_notice_findings
from prognoval.reporting.sections.missing_values import build_cohort_tables
from prognoval.stats.imputation import Imputer

STACK = pl.DataFrame(
    {
        ".imp": [0, 0, 0, 1, 1, 1, 2, 2, 2],
        "id": list("abcabcabc"),
        "y": [0, 1, 1] * 3,
        "x": [1, None, 3, 1, 2, 3, 1, 5, 3],
    }
)


def split_by_imputation(cohort, values=None):
    values = cohort.predictions[0].values if values is None else values
    return values.reshape(cohort.design.imputation.max() + 1, -1)


def simulate_cohort(size, seed):
    """The score is often missing where z is high in controls, or low in cases."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=size)
    z, y = x + rng.normal(0, 0.6, size), rng.random(size) < expit(x - 0.5)
    is_missing = rng.random(size) < expit(np.where(y, -2 * z, 2 * z) - 0.3)
    return pl.DataFrame({"y": y, "z": z, "full": x, "x": np.where(is_missing, np.nan, x)})


def compute_auc(scores, y):
    return (scores[y == 1, None] > scores[y == 0]).mean() + (
        scores[y == 1, None] == scores[y == 0]
    ).mean() / 2


def test_dropped_patients_are_counted_and_compared(read_single_cohort):
    age, x = [1, 2, 3, 4, 5, 11, 12, 13, 14, 15] * 2, ([2] * 5 + [None] * 5) * 2
    data = {"y": [0, 0, 0, 0, 1, 0, 1, 1, 1, 1] * 2, "x": x, "age": age}
    cohort = read_single_cohort(data, ["x", "age"], missing="drop")
    missing, contrasts, _ = build_cohort_tables(cohort)
    assert missing.rows[0] == {"column": "x", "missing": 10, "share": 0.5}
    differences = {row["variable"]: row["standardised_difference"] for row in contrasts.rows}
    assert differences == pytest.approx({"Outcome: event": 0.6 / 0.4, "age": 10 / (20 / 9) ** 0.5})
    assert "age (13 against 3)" in build_notice_findings(cohort.notices)[-1].message


def test_chance_differences_get_no_finding(read_single_cohort):
    frame = simulate_cohort(400, 0).with_columns(x=pl.when(pl.int_range(400) > 80).then("full"))
    cohort = read_single_cohort(frame, ["x", "z"], missing="drop")
    assert [finding.code for finding in build_notice_findings(cohort.notices)] == ["rows_dropped"]


def test_one_dropped_patient_is_not_described(read_single_cohort):
    data = {"y": [0, 1] * 5, "x": [None, *range(9)], "age": [87.25, *range(9)]}
    tables = [*build_cohort_tables(read_single_cohort(data, ["x", "age"], missing="drop"))]
    assert [table.name for table in tables] == ["missing_values", "columns"]
    assert "87.25" not in repr(tables)


def test_stacked_sets_are_matched_by_position_or_by_id(read_single_cohort):
    for data, options in (STACK, {}), (STACK[[8, 3, 0, 6, 5, 1, 7, 2, 4]], {"id": "id"}):
        cohort = read_single_cohort(data, imputation=".imp", **options)
        assert split_by_imputation(cohort).tolist() == [[1, 2, 3], [1, 5, 3]]
        assert cohort.design.cluster.tolist() == [0, 1, 2] * 2
        assert cohort.design.imputation.tolist() == [0, 0, 0, 1, 1, 1]


def test_copies_share_their_real_cluster(read_single_cohort):
    data = STACK.with_columns(ward=pl.Series(list("pqp") * 3))
    assert (
        read_single_cohort(data, imputation=".imp", cluster="ward").design.cluster.tolist()
        == [0, 1, 0] * 2
    )


def test_a_patient_incomplete_in_one_set_is_dropped_from_all(read_single_cohort):
    data = STACK.with_columns(x=pl.Series([1, None, 3, 1, 2, 3, 1, 5, None]))
    cohort = read_single_cohort(data, imputation=".imp", missing="drop")
    assert (split_by_imputation(cohort).tolist(), cohort.source.dropped) == ([[1, 2], [1, 5]], 1)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (STACK[:8], {}, "from 2 to 3 rows"),
        (STACK[:6], {}, "two imputed data sets or more"),
        (STACK[[3, 4, 5, 7, 6, 8]], {}, "outcomes at row 1.*row 4.*pass --id"),
        (STACK.with_columns(id=pl.Series(list("abcabcabd"))), {"id": "id"}, "row 6.*not in them"),
        (STACK, {"where": "x != 2 and x != 3 or x == 3 and `.imp` == 1"}, "not in them all"),
    ],
)
def test_sets_that_do_not_match_are_rejected(read_single_cohort, data, options, message):
    with pytest.raises(InputError, match=message):
        read_single_cohort(data, imputation=".imp", **options)


def test_imputation_removes_the_bias_of_values_missing_at_random(read_single_cohort):
    errors = []
    for seed in range(12):
        frame = simulate_cohort(1500, seed)
        truth = compute_auc(frame["full"].to_numpy(), frame["y"].to_numpy())
        complete_cases = read_single_cohort(frame, missing="drop")
        imputed_data = read_single_cohort(
            frame, missing="impute", imputations=4, auxiliary="z", seed=seed
        )
        y = split_by_imputation(imputed_data, imputed_data.outcome.status)[0]
        pooled = np.mean([compute_auc(scores, y) for scores in split_by_imputation(imputed_data)])
        errors.append(
            [
                compute_auc(complete_cases.predictions[0].values, complete_cases.outcome.status)
                - truth,
                pooled - truth,
            ]
        )
    dropped, imputed = np.mean(errors, axis=0)
    assert dropped > 0.15
    assert abs(imputed) < 0.015


def test_draws_are_proper_even_where_every_donor_ties():
    """With 100 of 400 known, a mean varies between imputations by 0.75 * (1/100) * variance."""
    values = np.append(np.random.default_rng(0).normal(size=100), np.full(300, np.nan))[None]
    imputer = Imputer(values, [False], EventOutcome(np.zeros(400, np.int8)), np.ones(400))
    rng = np.random.default_rng(1)
    means = [values[0, imputer.draw_donors(rng)[0]].mean() for _ in range(800)]
    assert np.var(means) == pytest.approx(0.75 / 100 * np.nanvar(values), rel=0.15)


def test_imputation_depends_only_on_the_seed_and_keeps_observed_values(read_single_cohort):
    frame = simulate_cohort(200, 0).with_columns(z=pl.when(pl.int_range(200) % 5 > 0).then("z"))
    options = {"score": ["x", "z", "full"], "missing": "impute", "imputations": 3}
    first, shuffled = (read_single_cohort(data, **options) for data in (frame, frame.reverse()))
    assert split_by_imputation(first).tolist() == split_by_imputation(shuffled).tolist()
    assert (
        split_by_imputation(first).tolist()
        != split_by_imputation(read_single_cohort(frame, seed=1, **options)).tolist()
    )
    observed = frame["x"].drop_nans().to_numpy()
    x, _, full = (prediction.values for prediction in first.predictions)
    assert np.isin(x, observed).all()
    assert (x == full)[np.isin(full, observed)].all()


def test_categories_stay_categories_and_outcomes_are_never_imputed(read_single_cohort):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=300)
    stage = pd.Categorical(np.where(rng.random(300) < 0.3, None, np.array(list("abc"))[truth]))
    # No order of the three categories is linear in both auxiliary columns.
    auxiliary = {f"is{k}": (truth == k) + rng.normal(0, 0.05, 300) for k in (0, 1)}
    y = np.where(np.arange(300) < 7, np.nan, rng.integers(2, size=300))
    frame = pd.DataFrame({"y": y, "x": truth, "stage": stage})
    request = ModelInputSpec("m", (InputColumn("stage", "stage"),), is_passthrough=True)
    options = {"missing": "impute", "imputations": 2, "auxiliary": [*auxiliary]}
    cohort = read_single_cohort(frame.assign(**auxiliary), inputs=[request], **options)
    inputs, true_codes = cohort.inputs["m"], cohort.predictions[0].values
    assert (cohort.source.dropped, inputs.size) == (7, 2 * 293)
    assert (inputs["stage"].codes == true_codes).mean() > 0.98
    passed = inputs.frame["stage"].iloc[inputs.source_indices]
    assert passed.cat.codes.tolist() == inputs["stage"].codes.tolist()


def test_the_outcome_of_follow_up_is_its_event_and_hazard():
    outcome = EventOutcome(np.array([1, 0, 1, 1], np.int8), np.array([1, 2, 2, 3.0]))
    terms = outcome.compute_imputation_terms(np.ones(4))
    np.testing.assert_allclose(terms, [[1, 0, 1, 1], [1 / 4, 7 / 12, 7 / 12, 19 / 12]])


def test_test_rows_are_imputed_from_training_rows_without_their_outcomes():
    frame = simulate_cohort(600, 0)
    values, y = frame.select("x", "z").to_numpy().T, frame["y"].to_numpy().astype(float)
    counts = np.append(np.random.default_rng(0).poisson(1.0, 400), np.zeros(200))

    def impute_rows(values, y, new):
        outcome, rng = EventOutcome(y.astype(np.int8)), np.random.default_rng(1)
        imputer = Imputer(values, [False, False], outcome, counts)
        donors = imputer.draw_donors(rng)
        assert counts[donors].min() > 0
        donor_values = np.take_along_axis(
            values, imputer.impute_new_rows([donors], new, 1, rng)[:, 0], axis=1
        )
        return np.where(np.isnan(new), donor_values, new)

    new, is_held_out = values[:, 400:], counts == 0
    imputed_data = impute_rows(values, y, new)
    np.testing.assert_array_equal(
        imputed_data, impute_rows(values + 9 * is_held_out, np.where(is_held_out, 1 - y, y), new)
    )
    is_missing = np.isnan(new[0])
    assert (
        np.corrcoef(imputed_data[0, is_missing], frame["full"].to_numpy()[400:][is_missing])[0, 1]
        > 0.5
    )


def test_too_few_known_values_are_rejected(read_single_cohort):
    with pytest.raises(InputError, match='"x" is known in only 3 rows'):
        read_single_cohort({"y": [0, 1] * 5, "x": [1, 2, 3] + [None] * 7}, missing="impute")


def test_complete_data_are_not_stacked(read_single_cohort):
    cohort = read_single_cohort(simulate_cohort(50, 0), "full", missing="impute")
    assert cohort.design.imputation is None
    assert [finding.code for finding in build_notice_findings(cohort.notices)] == [
        "nothing_to_impute"
    ]
