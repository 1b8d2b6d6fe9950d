import stat

import numpy as np
import polars as pl
import pytest

import prognoval as pv


def read_text_frame(path):
    return pl.read_csv(path, schema_overrides={"id": pl.String})


def test_the_copy_is_blind_and_the_vault_private(cohort, seal, tmp_path):
    cohort.with_columns(bed=pl.lit("a")).write_csv(source := tmp_path / "cohort.csv")
    before = source.read_bytes()
    seal(source, withhold="bed")
    assert read_text_frame(tmp_path / "blinded.csv").equals(cohort.drop("status"))
    assert source.read_bytes() == before
    [file] = (tmp_path / "vault").iterdir()
    assert [stat.S_IMODE(p.stat().st_mode) for p in (file, file.parent)] == [0o600, 0o700]


@pytest.mark.parametrize("extension", ["csv", "tsv", "xlsx", "parquet"])
def test_ids_keep_their_zeros_in_every_format(cohort, seal, score, tmp_path, extension):
    cohort.write_csv(tmp_path / "cohort.csv", separator=";", decimal_comma=True)
    seal(tmp_path / "cohort.csv", output=(copy := tmp_path / f"blinded.{extension}"))
    assert score(copy)["mean_risk"].estimate == pytest.approx(cohort["risk"].mean())


def test_nothing_is_overwritten(cohort, seal, tmp_path):
    cohort.write_csv(source := tmp_path / "cohort.csv")
    with pytest.raises(pv.InputError, match="is an input"):
        seal(source, output=source)
    seal()
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(pv.InputError, match="never overwritten"):
        seal(cohort.head(100))
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id": "risk"}, "an earlier row has too"),
        ({"id": "status"}, "needs the ids"),
        ({"positive": None}, "--positive"),
        ({"withhold": "rsk"}, 'Did you mean "risk"'),
        ({"holdout": 0.3}, "--training"),
        ({"seed": 1}, "no effect"),
        ({"output": None}, "blinded copy"),
        ({"protocol": {"aim": "A", "criteria": [{"measure": "acu", "at_least": 0.7}]}}, "acu"),
        ({"protocol": {"aim": "A", "outcome": "died"}}, "conflicts"),
    ],
)
def test_a_refusal_writes_nothing(seal, tmp_path, options, message):
    with pytest.raises(pv.InputError, match=message):
        seal(**options)
    assert not list(tmp_path.iterdir())


def test_columns_that_reveal_the_outcome_are_flagged(cohort, seal):
    dead, rng = (cohort["status"] == "Dead").to_numpy(), np.random.default_rng(0)
    leaking = {
        "cause": [f"code {i}" if d else None for i, d in enumerate(dead)],
        "stay": np.where(dead, 1, 5) + rng.random(300),
        "went": np.where(dead, "mortuary", rng.choice(["home", "ward"], 300)),
        "relapse_date": rng.random(300),
    }
    harmless = {"age": rng.normal(size=300), "sex": rng.choice(["F", "M"], 300)}
    columns = {name: pl.Series(values) for name, values in (leaking | harmless).items()}
    result = seal(cohort.with_columns(**columns))
    flagged = {f.message.split('"')[1]: f.code for f in result.findings if '"' in f.message}
    assert flagged == {
        "cause": "column_withheld",
        "went": "column_withheld",
        "stay": "possible_leak",
        "relapse_date": "possible_leak",
    }


def test_rows_sorted_by_outcome_are_shuffled(cohort, seal, tmp_path):
    ordered = cohort.sort("status")
    seal(ordered)
    blinded = read_text_frame(tmp_path / "blinded.csv")
    assert blinded["id"].to_list() != ordered["id"].to_list()
    assert blinded.sort("id").equals(cohort.drop("status"))


def test_a_holdout_releases_the_rest_and_is_internal(cohort, seal, score, tmp_path):
    options = {"holdout": 0.4, "training": tmp_path / "training.csv"}
    with pytest.raises(pv.InputError, match="cannot be external"):
        seal(**options, setting="external")
    seal(**options)
    training, blinded = (
        read_text_frame(tmp_path / "training.csv"),
        read_text_frame(tmp_path / "blinded.csv"),
    )
    assert (blinded.height, blinded.columns) == (120, ["id", "risk"])
    assert training.equals(cohort.join(blinded, on="id", how="anti", maintain_order="left"))
    assert score(blinded).study.setting == "internal"


def test_patients_without_an_outcome_are_counted_in_every_look(cohort, seal, score):
    incomplete = cohort.with_columns(pl.when(pl.col("id") >= "00010").then("status"))
    with pytest.raises(pv.InputError, match="--missing drop"):
        seal(incomplete)
    seal(incomplete, missing="drop")
    result = score(cohort.tail(290))
    assert result["auc"].events == (cohort.tail(290)["status"] == "Dead").sum()
    assert "rows_dropped" in [finding.code for finding in result.findings]


def test_patients_whom_where_cannot_decide_are_not_sealed(cohort, seal):
    data = cohort.with_columns(age=pl.Series([None, 17] + [40] * 298))
    with pytest.raises(pv.InputError, match="--where cannot choose"):
        seal(data, where="age >= 18")
    result = seal(data, where="age >= 18", missing="drop")
    assert dict(result.study.facts)["Sealed"].startswith("298 patients")


@pytest.mark.parametrize("option", ["entry", "visit", "censoring_predictors", "auxiliary"])
def test_a_protocol_that_no_look_could_follow_is_not_sealed(seal, tmp_path, option):
    with pytest.raises(pv.InputError, match=f"cannot hold {option}"):
        seal(protocol={"aim": "Admit", option: "risk"})
    assert not (tmp_path / "vault").exists()
