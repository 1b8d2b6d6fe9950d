"""Commands read real databases as they read a frame, and never write to them."""

import hashlib
import re
import shlex
import traceback
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import pytest
from support.databases import TemporaryDatabase

import prognoval as pv
from prognoval.cli.main import run
from prognoval.core.urls import redact_url
from prognoval.io.databases import connections

OPTIONS = {"outcome": "died", "risk": "risk", "measures": ["auc", "oe_ratio"]}
ARGUMENTS = ["--outcome", "died", "--risk", "risk", "--measures", "auc"]
COLUMNS = "id INTEGER PRIMARY KEY, died INTEGER, risk DOUBLE PRECISION, ward TEXT"


def make_frame(seed=0, row_count=120):
    generator = np.random.default_rng(seed)
    risk = generator.uniform(0.05, 0.9, row_count).round(4)
    died = (generator.random(row_count) < risk).astype(int)
    ward = generator.choice(["East", "West"], row_count)
    return pl.DataFrame({"id": range(row_count), "died": died, "risk": risk, "ward": ward})


def assert_same_estimates(actual, expected):
    assert actual.measures.equals(expected.measures)


def get_hashes(result):
    return {record.role: record.sha256 for record in result.study.provenance.inputs}


@pytest.fixture
def source(database):
    database.create_table("cohort", COLUMNS, make_frame().rows())
    return database.source


def test_a_table_a_query_and_a_query_file_give_the_result_of_the_frame(source, tmp_path):
    query = "-- Don't edit; see the plan\nSELECT * FROM cohort WHERE ward NOT LIKE '%:x;%';\n"
    (path := tmp_path / "cohort.sql").write_text(query, encoding="utf-16")
    expected = pv.validate(make_frame(), **OPTIONS, by="ward")
    for selection in ({"table": "COHORT"}, {"query": query}, {"query": path}):
        assert_same_estimates(pv.validate(source, **selection, **OPTIONS, by="ward"), expected)


def test_the_other_commands_read_a_database(source, tmp_path):
    options = {"outcome": "died", "predictors": "risk + ward", "replicates": 20, "jobs": 1}
    developed = pv.develop(source, table="cohort", **options)
    assert_same_estimates(developed, pv.develop(make_frame(), **options))
    options = {"model": developed.model, "column": "predicted"}
    assert pv.predict(source, table="cohort", **options).equals(pv.predict(make_frame(), **options))
    options = {"id": "id", "vault": tmp_path / "vault", "table": "cohort"}
    pv.broker.seal(source, outcome="died", output=tmp_path / "blinded.csv", **options)
    look = pv.broker.score(source, risk="risk", **options)
    assert look["auc"].estimate == pv.validate(make_frame(), **OPTIONS)["auc"].estimate


def test_counts_and_pool_read_a_database(database):
    groups = [("low", 1, 10, 100), ("high", 2, 40, 100)]
    database.create_table("risk_groups", '"group" TEXT, rank INT, events INT, patients INT', groups)
    assert pv.counts(database.source, table="risk_groups")["psep"].estimate == pytest.approx(0.3)
    studies = [("A", 0.8, 0.02), ("B", 0.8, 0.03)]
    database.create_table("review", "study TEXT, auc FLOAT8, auc_se FLOAT8", studies)
    assert pv.pool(database.source, table="review")["auc"].estimate == pytest.approx(0.8)


def test_a_further_table_comes_from_the_same_database(database, source):
    database.create_table("earlier", COLUMNS, make_frame(1).rows())
    expected = pv.validate(make_frame(), development=make_frame(1), **OPTIONS)
    for development in ("earlier", "SELECT * FROM earlier"):
        actual = pv.validate(source, table="cohort", development=development, **OPTIONS)
        assert_same_estimates(actual, expected)
        assert len({get_hashes(actual)[role] for role in ("data", "development")} - {None}) == 2


def test_names_are_quoted_and_never_run(database, source):
    database.create_table(
        '"a""; DROP TABLE cohort; --"',
        '"select" INTEGER, "Risk %"" :x" DOUBLE PRECISION',
        make_frame().select("died", "risk").rows(),
    )
    actual = pv.validate(
        source, table='a"; DROP TABLE cohort; --', outcome="select", risk='Risk %" :x'
    )
    assert actual["auc"].estimate == pv.validate(make_frame(), **OPTIONS)["auc"].estimate
    with pytest.raises(pv.InputError, match="There is no table or view"):
        pv.validate(source, table="cohort WHERE died = 1", **OPTIONS)
    assert database.execute("SELECT COUNT(*) FROM cohort") == [(120,)]


def test_only_the_columns_in_use_are_fetched(database, source):
    failure = {
        "sqlite": "abs(-9223372036854775807 - 1 + 0 * id)",
        "duckdb": "CAST(ward AS INTEGER)",
        "postgresql": "CAST(ward AS INTEGER)",
    }[database.dialect]
    database.execute(f"CREATE VIEW fragile AS SELECT died, risk, {failure} AS other FROM cohort")
    assert pv.validate(source, table="fragile", **OPTIONS)["auc"].n == 120
    with pytest.raises(pv.InputError, match="could not be read"):
        pv.validate(source, table="fragile", **OPTIONS, by="other")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM cohort RETURNING *",
        "SELECT * FROM cohort; COMMIT; DELETE FROM cohort",
        "WITH x AS (SELECT 1) DELETE FROM cohort RETURNING *",
        "WITH x AS (DELETE FROM cohort RETURNING *) SELECT * FROM x",
        "SELECT * INTO copied FROM cohort",
        "SELECT died, misspelt FROM cohort",
        "SELECT * FROM cohort WHERE died > 1",
    ],
)
def test_a_bad_or_writing_query_exits_with_status_2(database, source, query, tmp_path):
    output = tmp_path / "report.json"
    assert run(["validate", source, "--query", query, *ARGUMENTS, "-o", str(output)]) == 2
    assert not output.exists()
    assert database.execute("SELECT COUNT(*) FROM cohort") == [(120,)]


def test_the_hashes_identify_the_query_and_the_rows(database, source):
    query = "SELECT * FROM cohort ORDER BY id"
    hashes = get_hashes(pv.validate(source, query=query, **OPTIONS))
    assert hashes["query"] == hashlib.sha256(query.encode()).hexdigest()
    assert hashes["data"] == get_hashes(pv.validate(source, table="cohort", **OPTIONS))["data"]
    database.execute("UPDATE cohort SET risk = 0.5 WHERE id = 7")
    assert hashes["data"] != get_hashes(pv.validate(source, query=query, **OPTIONS))["data"]


@pytest.mark.parametrize("in_protocol", [False, True])
def test_a_query_that_names_a_patient_is_not_recorded(source, tmp_path, in_protocol):
    options = {"query": "SELECT * FROM cohort WHERE id <> 987654"}
    if in_protocol:
        criteria = [{"measure": "auc", "at_least": 0.5}]
        options = {"protocol": {"format": 2, "aim": "Triage", "criteria": criteria, **options}}
    pv.validate(source, **options, **OPTIONS).save(path := tmp_path / "report.json")
    assert "id <> 987654" not in path.read_text()


def test_the_reproduce_command_repeats_the_run(database, source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if database.dialect == "postgresql":
        monkeypatch.setenv("PGUSER", urlsplit(source).username)
        monkeypatch.setenv("PROGNOVAL_DB_PASSWORD", urlsplit(source).password)
    result = pv.validate(source, query="SELECT * FROM cohort WHERE risk >= 0.1", **OPTIONS)
    result.save("first.json")
    assert run([*shlex.split(result.study.provenance.command)[1:], "-o", "second.json"]) == 0
    repeated = pv.report("second.json")
    assert_same_estimates(repeated, pv.report("first.json"))
    assert get_hashes(repeated) == get_hashes(result)


def test_the_omop_query_of_the_manual(database):
    page = (Path(__file__).parents[3] / "docs/reference/databases.md").read_text()
    query = re.search(r"```sql.*?\n(.*?)```", page, re.DOTALL)[1]
    people = range(1, 8)
    tables = {
        "person": ("person_id INT, year_of_birth INT", [(i, 1940 + i) for i in people]),
        "concept_ancestor": (
            "ancestor_concept_id INT, descendant_concept_id INT",
            [(313217, 313217), (313217, 10), (381316, 20)],
        ),
        "observation_period": (
            "person_id INT, observation_period_start_date DATE, observation_period_end_date DATE",
            [(i, "2010-01-01", "2020-12-31") for i in people] + [(1, "2001-01-01", "2002-01-01")],
        ),
        "death": ("person_id INT, death_date DATE", [(2, "2016-01-01"), (3, "2017-01-01")]),
        "condition_occurrence": (
            "person_id INT, condition_concept_id INT, condition_start_date DATE",
            [(i, 10, "2012-03-01") for i in range(1, 7)]
            + [(1, 313217, "2011-01-01"), (2, 20, "2014-05-05"), (2, 20, "2015-01-01")]
            + [(4, 20, "2011-01-01"), (5, 20, "2022-01-01"), (6, 20, "2013-01-01")],
        ),
    }
    for name, (columns, rows) in tables.items():
        database.create_table(name, columns, rows)
    expected = [
        (1, 1941, "2011-01-01", 0, "2020-12-31"),
        (2, 1942, "2012-03-01", 1, "2014-05-05"),
        (3, 1943, "2012-03-01", 2, "2017-01-01"),
        (5, 1945, "2012-03-01", 0, "2020-12-31"),
        (6, 1946, "2012-03-01", 1, "2013-01-01"),
    ]
    actual = [tuple(map(str, row)) for row in database.execute(query)]
    assert actual == [tuple(map(str, row)) for row in expected]
    options = {"entry": "index_date", "exit": "exit_date", "event": "event", "cause": 1}
    result = pv.validate(
        database.source, query=query, **options, horizon=5, score="index_date - year_of_birth"
    )
    assert result["observed_risk"].estimate == pytest.approx(2 / 5)


def test_a_sqlite_column_of_mixed_types_is_parsed_like_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "_BATCH_ROWS", 7)
    frame = make_frame()
    risks = [None] * 8 + [1] * 8 + ["", "NA", "0.25", *frame["risk"][19:]]
    database = TemporaryDatabase("sqlite", str(tmp_path / "a.db"))
    database.create_table("cohort", "died, risk", zip(frame["died"], risks, strict=True))
    Path(database.source).rename(path := tmp_path / "a #%20.db")
    clean = {
        "died": frame["died"],
        "risk": [None if r in ("", "NA", None) else float(r) for r in risks],
    }
    assert_same_estimates(
        pv.validate(f"sqlite:///{path}", **OPTIONS, missing="drop"),
        pv.validate(clean, **OPTIONS, missing="drop"),
    )


def test_postgresql_types_and_schemas(postgresql):
    postgresql.create_table("cohort", COLUMNS, make_frame().rows())
    postgresql.execute("CREATE SCHEMA research")
    postgresql.execute(
        "CREATE MATERIALIZED VIEW research.typed AS SELECT gen_random_uuid() AS id, "
        "died = 1 AS died, risk::numeric(5, 4) AS risk FROM cohort"
    )
    actual = pv.validate(postgresql.source, table="research.typed", id="id", **OPTIONS)
    assert_same_estimates(actual, pv.validate(make_frame(), **OPTIONS))


def test_a_dropped_connection_gives_no_partial_result(postgresql, monkeypatch):
    monkeypatch.setattr(connections, "_BATCH_ROWS", 10)
    postgresql.create_table("cohort", COLUMNS, make_frame().rows())
    query = (
        "SELECT *, CASE WHEN id = 100 THEN pg_terminate_backend(pg_backend_pid()) END FROM cohort"
    )
    with pytest.raises(pv.InputError, match="could not be read"):
        pv.validate(postgresql.source, query=query, **OPTIONS)


def test_no_password_reaches_a_file_or_an_error(postgresql, tmp_path, capsys):
    postgresql.create_table("cohort", COLUMNS, make_frame().rows())
    url, password = postgresql.source, urlsplit(postgresql.source).password
    result = pv.validate(url, table="cohort", **OPTIONS)
    result.save(*(paths := [tmp_path / "report.json", tmp_path / "report.html"]))
    texts = [repr(result), *(path.read_text() for path in paths)]
    for suffix in ("x", "@x", "/x", "?x", "%", ":x"):
        with pytest.raises(pv.InputError) as error:
            pv.validate(url.replace(password, password + suffix), table="cohort", **OPTIONS)
        texts += traceback.format_exception(error.value)
    for arguments in (["report", url], ["validate", "a.csv", url], ["publish", url]):
        assert run(arguments) == 2
    assert password not in "".join([*texts, *capsys.readouterr()])


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgresql://user:p@ss/word@db:5432/ehr?sslmode=require", "postgresql://db:5432/ehr"),
        ("postgresql://db/ehr?password=a@b", "postgresql://HOST/DATABASE"),
        ("mssql+pyodbc:///?odbc_connect=PWD%3Dsecret", "mssql+pyodbc:///"),
    ],
)
def test_redacted_urls(url, expected):
    assert redact_url(url) == expected


def test_misplaced_options_and_absent_files_are_refused(tmp_path):
    with pytest.raises(pv.InputError, match="--table would have no effect"):
        pv.validate(make_frame(), table="cohort", **OPTIONS)
    for name in ("absent.sqlite", "absent.duckdb"):
        with pytest.raises(pv.InputError, match="There is no file"):
            pv.validate(tmp_path / name, table="cohort", **OPTIONS)
    assert not list(tmp_path.iterdir())


def test_two_matching_tables_are_ambiguous(database, source):
    database.create_table("earlier", COLUMNS, make_frame(1).rows())
    with pytest.raises(pv.InputError, match=r'--table.*"cohort" and "earlier"'):
        pv.validate(source, **OPTIONS)
