import polars as pl
import pytest

import prognoval as pv


def test_pooling_matches_mice(imputed_sets, design_reference):
    result = pv.validate(imputed_sets, outcome="died", risk="risk", imputation="set")
    for measure, expected in design_reference["imputed"].items():
        row = result[measure]
        assert {key: getattr(row, key) for key in expected} == pytest.approx(expected, abs=1e-5)
        assert row.n == 300


@pytest.mark.parametrize("bootstrap", [None, 50])
def test_identical_sets_give_the_result_of_one(find_cohort_file, bootstrap):
    cohort = pl.read_csv(find_cohort_file("gbsg.csv"))
    stacked = pl.concat([cohort.with_columns(copy=pl.lit(copy)) for copy in range(1, 6)])
    options = {
        "time": "time",
        "event": "event",
        "horizon": 5,
        "risk": ["risk", "risk_pgr"],
        "bootstrap": bootstrap,
    }
    single, pooled = (
        pv.validate(cohort, **options),
        pv.validate(stacked, **options, imputation="copy"),
    )
    for expected, actual in zip(single.study.measures, pooled.study.measures, strict=True):
        for key in ("measure", "n", "events", "estimate", "se", "lower", "upper", "p_value"):
            assert getattr(actual, key) == pytest.approx(getattr(expected, key), abs=1e-9), (
                expected.measure,
                key,
            )
    count_columns = ["group", "patients", "events"]
    assert (
        pooled.table("groups")
        .select(count_columns)
        .equals(single.table("groups").select(count_columns))
    )


def test_patients_are_counted_once(imputed_sets):
    result = pv.validate(imputed_sets, outcome="died", risk="risk", imputation="set")
    patient_count = imputed_sets.filter(imputed_sets["set"] == 1).height
    assert dict(result.study.facts)["Patients"] == f"{patient_count:,} from data frame"
