import numpy as np
import polars as pl
import pytest

import prognoval as pv
from prognoval import InputError
from prognoval.cli.main import run

FOLLOW_UP = {"time": "time", "event": "event", "horizon": 5}


def replace_rows(frame, column, value, row_count=20):
    is_coded = pl.int_range(pl.len()) < row_count
    return frame.with_columns(pl.when(is_coded).then(value).otherwise(column).alias(column))


@pytest.mark.parametrize(
    ("column", "code"),
    [
        *[("nodes", code) for code in (999, -9, 99, 9999, -99, -1, 888, 998)],
        *[("time", code) for code in (999, -9, 99)],
        *[
            ("age", 99),
            ("age", 999),
            ("grade", 9),
            ("meno", 9),
            ("meno", 7),
            ("meno", -1),
            ("pgr", 999),
            ("pgr", -1),
        ],
        *[("risk", 99.9), ("risk", -9), ("event", 9)],
    ],
)
def test_a_code_is_rejected_and_its_hint_gives_the_complete_cases(gbsg, column, code):
    score = "risk" if column in ("time", "event") else column
    options = FOLLOW_UP | {"score": score, "measures": "auc"}
    coded = replace_rows(gbsg, column, code)
    with pytest.raises(InputError, match=f"--na {column}={code} "):
        pv.validate(coded, **options)
    result = pv.validate(coded, na=f"{column}={code}", missing="drop", **options)
    assert result["auc"].estimate == pv.validate(gbsg[20:], **options)["auc"].estimate


@pytest.mark.parametrize(
    "command",
    [
        lambda data, model: pv.develop(data, predictors="age + nodes", **FOLLOW_UP),
        lambda data, model: pv.marker.added(data, marker="nodes", predictors="age", **FOLLOW_UP),
        lambda data, model: pv.predict(data, model=model, horizon=5, time_unit="years", column="p"),
        lambda data, model: pv.validate(data, score="log(nodes)", **FOLLOW_UP),
        lambda data, model: pv.validate(data, score="age", where="nodes > 3", **FOLLOW_UP),
        lambda data, model: pv.validate(data, score="age", by="nodes > 3", **FOLLOW_UP),
        lambda data, model: pv.validate(data, score="age", weight="nodes", **FOLLOW_UP),
    ],
)
def test_every_use_of_a_column_rejects_a_code(gbsg, find_cohort_file, command):
    with pytest.raises(InputError, match=r"--na nodes=999 .* --not-na nodes=999"):
        command(replace_rows(gbsg, "nodes", 999), find_cohort_file("rotterdam_basic.toml"))


def test_a_real_value_can_be_declared_or_excluded(gbsg, read_single_cohort):
    coded = replace_rows(gbsg, "nodes", 999)
    cohort = read_single_cohort(coded, "nodes", outcome="event", not_na="nodes=999")
    assert (cohort.predictions[0].values == 999).sum() == 20
    assert (
        read_single_cohort(coded, "nodes", outcome="event", where="nodes < 999").outcome.status.size
        == 666
    )


def test_ordinary_measurements_are_not_codes(read_single_cohort):
    rng = np.random.default_rng(0)
    generators = [
        lambda n: np.clip(rng.normal(78, 9, n), 40, 99).round(),
        lambda n: np.clip(rng.normal(96, 2, n), 70, 99).round(),
        lambda n: rng.poisson(3, n),
        lambda n: rng.lognormal(5, 1, n).round(),
        lambda n: rng.integers(-1, 6, n),
        lambda n: rng.normal(0, 3, n).round(),
        lambda n: rng.normal(98.6, 0.7, n).round(1),
        lambda n: rng.choice([-1, 1], n),
    ]
    for generate in generators:
        for size in [30, 100, 1000, 20_000] * 5:
            assert (
                read_single_cohort({"y": np.arange(size) % 2, "x": generate(size)}).source.dropped
                == 0
            )


@pytest.mark.parametrize(
    "label",
    [
        "[Not Available]",
        "Unknown",
        "?",
        "unbekannt",
        "Unknown/Not reported",
        "Stage unknown",
        "Unknown (9)",
    ],
)
def test_a_label_for_unknown_gets_no_coefficient(find_case_file, label):
    frame = pl.read_csv(find_case_file("unknown_label.csv"))
    options = {"outcome": "y", "predictors": "age + stage", "design": "bootstrap", "replicates": 20}
    labelled = frame.with_columns(pl.col("stage").str.replace(r"\[.*", label))
    with pytest.raises(InputError, match=r"--na .*stage=.* --not-na"):
        pv.develop(labelled, missing="impute", **options)
    complete = frame.filter(pl.col("stage").str.starts_with("Stage"))
    expected = pv.develop(complete, **options).get("auc", stage="apparent").estimate
    result = pv.develop(labelled, na=label.lower(), missing="drop", **options)
    assert result.get("auc", stage="apparent").estimate == expected


def test_codes_match_any_spelling_but_not_ids(write_file, read_single_cohort):
    path = write_file("id;y;x\n999;0;1,5\n1;1;999,0\n2;1; 999 \n3;1;2,5\n4;0;-9\n5;0;3\n")
    cohort = read_single_cohort(path, id="id", na=[999, "x=-9"], missing="drop")
    assert cohort.predictions[0].values.tolist() == [1.5, 2.5, 3]
    with pytest.raises(InputError, match='names the column "xx"'):
        read_single_cohort(path, na="xx=-9")


def test_na_can_be_a_real_label(read_single_cohort):
    data = {"y": [0, 1] * 2, "x": [1, 2, 3, 4], "region": ["NA", "EU", "EU", "NA"]}
    assert read_single_cohort(data, by="region", not_na="region=NA").design.subgroups[
        "region"
    ].levels == (
        "EU",
        "NA",
    )


@pytest.mark.filterwarnings("ignore::prognoval.InputWarning")
def test_predict_writes_the_code_back(gbsg, find_cohort_file, tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / "out.parquet"
    replace_rows(gbsg, "nodes", -9).write_csv(source)
    options = "--na -9 --missing drop --horizon 5 --time-unit years --column p"
    model = find_cohort_file("rotterdam_basic.toml")
    assert (
        run(["predict", str(source), "--model", str(model), *options.split(), "-o", str(output)])
        == 0
    )
    written = pl.read_parquet(output)
    assert (written["nodes"][:20] == -9).all()
    assert written["p"].null_count() == 20
    clean = pv.predict(gbsg[20:], model=model, horizon=5, time_unit="years", column="p")
    assert written["p"][20:].equals(clean["p"])


def test_a_future_date_is_a_code_and_each_hint_leads_to_the_right_follow_up(
    find_case_file, read_single_cohort
):
    path, options = find_case_file("dates_2099.csv"), {"entry": "dx", "event": "event"}
    with pytest.raises(InputError, match=r"in the future\. Pass --na last=2099-12-31"):
        read_single_cohort(path, "age", exit="last", **options)
    options["na"] = "last=2099-12-31"
    for rule in ("refuse", "drop", "impute"):
        with pytest.raises(InputError, match=r"without the event.*coalesce\(last, "):
            read_single_cohort(path, "age", exit="last", missing=rule, **options)
    cohort = read_single_cohort(path, "age", exit="coalesce(last, 2025-06-30)", **options)
    frame = pl.read_csv(path).with_columns(pl.col("last").replace("2099-12-31", "2025-06-30"))
    days = (frame["last"].str.to_date() - frame["dx"].str.to_date()).dt.total_days()
    np.testing.assert_allclose(cohort.outcome.time, days / 365.25, rtol=1e-14)


def test_dates_that_are_all_shifted_into_the_future_are_read(read_single_cohort):
    entries, exits = ([f"{year + k}-01-01" for k in range(6)] for year in (2150, 2151))
    data = {"a": entries, "b": exits, "e": [0, 1] * 3, "x": range(6)}
    np.testing.assert_allclose(
        read_single_cohort(data, entry="a", exit="b", event="e").outcome.time, 1, atol=0.003
    )


@pytest.mark.parametrize("rule", ["refuse", "drop", "impute"])
def test_a_column_missing_for_all_events_is_rejected_under_every_rule(find_case_file, rule):
    path = find_case_file("score_missing_in_all_deaths.csv")
    with pytest.raises(InputError, match="missing for every patient with the event") as error:
        pv.validate(path, outcome="died", score="discharge_score", missing=rule)
    assert "--missing" not in str(error.value)


def test_an_outcome_left_empty_for_no_event(gbsg, read_single_cohort):
    marked = gbsg.with_columns(died=pl.when(pl.col("event") == 1).then(pl.lit("x")))
    with pytest.raises(InputError, match=r'"not is_missing\(died\)"') as error:
        read_single_cohort(marked, "age", outcome="died")
    assert "--missing" not in str(error.value)
    cohort = read_single_cohort(marked, "age", outcome="not is_missing(died)")
    assert cohort.outcome.status.tolist() == gbsg["event"].to_list()
