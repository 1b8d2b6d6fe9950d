import numpy as np
import polars as pl
import pytest

import prognoval as pv
from prognoval import InputError

INTERVALS = {"time": "tstop", "event": "status"}
LANDMARK = {"time": "time", "event": "event", "id": "id", "visit": "visit", "landmark": 0.3}


@pytest.fixture
def visits():
    rng = np.random.default_rng(1)
    ids = np.repeat(np.arange(1, 41), 3)
    return pl.DataFrame({"id": ids, "y": ids % 2, "x": rng.normal(size=120), "row": np.arange(120)})


@pytest.mark.parametrize(
    "name",
    [
        "id",
        "mrn",
        "person_id",
        "PAT_ID",
        "csn",
        "PatientID",
        "Patient No.",
        "USUBJID",
        "hosp_no",
        "research_id",
        "Pseudonym",
        "lopnr",
        "pt",
    ],
)
def test_repeated_ids_are_clustered_by_default(visits, read_single_cohort, name):
    cohort = read_single_cohort(visits.rename({"id": name}))
    assert cohort.design.cluster.tolist() == (visits["id"] - 1).to_list()
    assert read_single_cohort(visits.rename({"id": name}), id="none").design.cluster is None


@pytest.mark.parametrize("name", ["site_id", "hospital", "valid", "acid"])
def test_other_columns_are_not_ids(visits, read_single_cohort, name):
    assert read_single_cohort(visits.rename({"id": name})).design.cluster is None


def test_a_prothrombin_time_is_not_an_id(visits, read_single_cohort):
    assert (
        read_single_cohort(
            visits.with_columns(PT=pl.col("id").shuffle(seed=1)).drop("id")
        ).design.cluster
        is None
    )


def test_patients_come_before_rows_and_encounters(visits, read_single_cohort):
    data = visits.rename({"id": "mrn", "row": "id"}).with_columns(csn=pl.col("id") // 2)
    assert read_single_cohort(data).design.cluster.max() == 39


def test_missing_and_placeholder_ids_are_different_patients(visits, read_single_cohort):
    for placeholder in (None, 0, 99999):
        data = visits.with_columns(
            id=pl.when(pl.col("row") >= 30).then("row").otherwise(placeholder)
        )
        assert read_single_cohort(data).design.cluster is None


def test_ids_that_restart_in_each_centre_are_different_patients(visits, read_single_cohort):
    assert (
        read_single_cohort(
            visits.with_columns(site=pl.col("row") % 3), centre="site"
        ).design.cluster
        is None
    )


def test_detected_ids_give_the_intervals_of_named_ones(find_cohort_file):
    options = {"time": "time", "event": "event", "cause": 1, "horizon": 1825, "score": "bili"}
    path = find_cohort_file("pbc_visits.csv")
    detected, named = (pv.validate(path, **options, **ids)["auc"] for ids in ({}, {"id": "id"}))
    assert (detected.lower, detected.upper) == (named.lower, named.upper)


def test_a_marker_rejects_repeated_patients(visits):
    options = {"outcome": "y", "marker": "x", "predictors": "row", "replicates": 20}
    with pytest.raises(InputError, match=r"120 rows from 40 patients.*--id none"):
        pv.marker.added(visits, **options)
    with pytest.raises(InputError, match="120 rows from 40 patients"):
        pv.marker.assay(visits, marker="x", new="row")


@pytest.mark.parametrize("name", [".imp", "_Imputation_", "_mi_m", "imputation"])
def test_stacked_sets_are_rejected_until_they_are_named(find_case_file, name):
    data = pl.read_csv(find_case_file("stacked_sets.csv")).rename({".imp": name})
    with pytest.raises(InputError, match=f"--imputation {name} "):
        pv.validate(data, outcome="y", risk="risk")
    with pytest.raises(InputError, match="stacked imputed data sets"):
        pv.develop(data, outcome="y", predictors="risk")
    auc = pv.validate(data, outcome="y", risk="risk", imputation=name)["auc"]
    assert (auc.n, auc.lower, auc.upper) == pytest.approx((90, 0.416, 0.685), abs=5e-4)
    assert pv.validate(data, outcome="y", risk="risk", where=f"`{name}` == 1")["auc"].n == 90


@pytest.mark.parametrize("columns", [[], ["id"], ["tstart"]])
def test_start_stop_rows_are_rejected(find_case_file, read_single_cohort, columns):
    with pytest.raises(InputError, match="start-stop"):
        read_single_cohort(pl.read_csv(find_case_file("start_stop.csv")).drop(columns), **INTERVALS)


def test_the_hint_for_start_stop_rows_works(find_case_file, read_single_cohort):
    frame = pl.read_csv(find_case_file("start_stop.csv"))
    cohort = read_single_cohort(frame, time="tstop - tstart", event="status")
    assert cohort.outcome.time.tolist() == (frame["tstop"] - frame["tstart"]).to_list()


def test_a_visit_that_no_landmark_uses_raises_no_error(find_case_file, read_single_cohort):
    frame = pl.read_csv(find_case_file("visit_after_exit.csv"))
    is_valid = pl.col("visit") <= pl.col("time")
    assert not frame.select(is_valid.all()).item()
    cohort, expected = (
        read_single_cohort(data, **LANDMARK) for data in (frame, frame.filter(is_valid))
    )
    assert cohort.predictions[0].values.tolist() == expected.predictions[0].values.tolist()


@pytest.mark.parametrize("rule", ["refuse", "drop"])
def test_ids_on_first_visits_only_are_not_dropped(find_case_file, read_single_cohort, rule):
    frame = pl.read_csv(find_case_file("visit_after_exit.csv"))
    data = frame.with_columns(id=pl.when(pl.col("id").is_first_distinct()).then("id"))
    with pytest.raises(InputError, match="copy it down"):
        read_single_cohort(data, missing=rule, **LANDMARK)


def test_events_are_counted_by_patient(find_cohort_file):
    frame = pl.read_csv(find_cohort_file("pbc_visits.csv"))
    options = {"time": "time", "event": "event", "cause": 1, "horizon": 1825, "measures": "auc"}
    deaths = frame.filter(pl.col("event") == 1)
    expected = deaths.filter(pl.col("time") <= 1825)["id"].n_unique()
    report = pv.validate(frame, score="bili", **options).study
    assert report.cohort_summary.events[0].event_patient_count == expected
    assert any(
        f"{expected} patients had the event" in finding.message for finding in report.findings
    )
    report = pv.develop(
        frame, predictors="bili", design="bootstrap", replicates=20, **options
    ).study
    assert dict(report.facts)["Events per parameter"].startswith(f"{deaths['id'].n_unique()},")


def test_matched_sets_do_not_outrank_a_unique_id(visits, read_single_cohort):
    assert read_single_cohort(visits.rename({"id": "case_id", "row": "id"})).design.cluster is None


@pytest.mark.parametrize("name", ["m", "MI_set", "dataset"])
def test_sets_with_the_same_outcomes_are_stacked(visits, read_single_cohort, name):
    copies = [visits.select("y", "x", pl.lit(k).alias(name)) for k in (1, 2, 3)]
    with pytest.raises(InputError, match=f"--imputation {name} "):
        read_single_cohort(pl.concat(copies))
    different = pl.concat(copies).with_columns(pl.col("y").shuffle(seed=1))
    assert read_single_cohort(different).outcome.status.size == 360


def test_a_detected_id_follows_its_rows_through_imputation(visits, read_single_cohort):
    data = visits.with_columns(x=pl.when(pl.col("row") % 7 > 0).then("x"))
    detected, declared = (
        read_single_cohort(data, missing="impute", imputations=2, **options)
        for options in ({}, {"id": "id"})
    )
    assert detected.design.cluster.max() == 39
    assert detected.design.cluster.tolist() == declared.design.cluster.tolist()
    assert detected.predictions[0].values.tolist() == declared.predictions[0].values.tolist()


def test_a_detected_id_still_reaches_a_function_that_takes_every_column(visits):
    result = pv.validate(visits, outcome="y", model=lambda table: table["id"] / 41, measures="auc")
    expected = pv.validate(visits, outcome="y", score="id", measures="auc")
    assert result["auc"].estimate == expected["auc"].estimate
