"""How `alerts` reads, joins and accounts for its tables."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from support.wards import (
    WORKED_EXAMPLE,
    build_tables,
    draw_stays,
    list_encounters,
    run_stays,
    run_tables,
)

from prognoval import InputError

SCORES, EVENTS, STAYS = build_tables(WORKED_EXAMPLE)
BEFORE_CLOCK_CHANGE = datetime(2024, 3, 30, 22, tzinfo=UTC)


def convert_times(table, zone, *, is_zoned=True):
    def convert(name):
        times = pl.Series([BEFORE_CLOCK_CHANGE + timedelta(hours=hour) for hour in table[name]])
        local = times.dt.convert_time_zone(zone).alias(name)
        return local if is_zoned else local.dt.replace_time_zone(None)

    return table.with_columns(map(convert, {"t", "onset", "start", "end"} & {*table.columns}))


def assert_worked_example(result):
    assert result["alerts_per_100_days"].estimate == pytest.approx(600)
    assert result["lead_time"].estimate == 5


def test_every_row_has_one_status():
    stays = draw_stays(0, 200)
    scores, events, table = build_tables(stays)
    table = table.filter(pl.col("id") >= 10)
    account = run_tables(scores, events, table).table("rows")
    counts = {(name, status): rows for name, status, rows, _ in account.rows()}
    for name, frame in (("Scores", scores), ("Events", events), ("Stays", table)):
        assert counts[name, "Read"] == frame.height
    encounters = list_encounters(stays[10:])
    assert counts["Stays", "Analysed"] == len(encounters)
    assert counts["Events", "Analysed"] == sum(onset is not None for _, onset, _ in encounters)
    assert counts["Scores", "Analysed"] == sum(len(rows) for _, _, rows in encounters)
    assert counts["Events", "Unmatched id"] == sum(len(stay.onsets) for stay in stays[:10])
    duplicates = counts["Scores", "Duplicate"] + counts["Scores", "Same time as a different score"]
    assert duplicates == scores.height - scores.n_unique(["id", "t"])


def test_ids_of_different_types_are_matched(tmp_path):
    STAYS.with_columns(pl.col("id").cast(pl.Float64)).write_csv(tmp_path / "stays.csv")
    events = EVENTS.with_columns(pl.format(" {}", "id").alias("id"))
    assert_worked_example(run_tables(SCORES, events, tmp_path / "stays.csv"))


def test_zoned_times_are_compared_in_utc():
    zones = ("Europe/London", "Asia/Tokyo", "UTC")
    tables = map(convert_times, (SCORES, EVENTS, STAYS), zones, strict=True)
    assert_worked_example(run_tables(*tables, time_unit=None))


def test_mixed_times_need_a_time_zone_that_spans_the_clock_change():
    scores = convert_times(SCORES, "Europe/London", is_zoned=False)
    tables = (scores, convert_times(EVENTS, "UTC"), convert_times(STAYS, "UTC"))
    with pytest.raises(InputError, match="Pass --time-zone"):
        run_tables(*tables, time_unit=None)
    assert_worked_example(run_tables(*tables, time_unit=None, time_zone="Europe/London"))


def test_skipped_local_time_is_refused():
    tables = (convert_times(table, "UTC", is_zoned=False) for table in (SCORES, EVENTS))
    with pytest.raises(InputError, match="clocks of Europe/London skipped"):
        run_tables(*tables, time_unit=None, time_zone="Europe/London")


def test_onset_without_time_of_day_is_refused():
    scores, events = (convert_times(table, "UTC", is_zoned=False) for table in (SCORES, EVENTS))
    with pytest.raises(InputError, match="no time of day"):
        run_tables(scores, events.with_columns(pl.col("onset").dt.date()), time_unit=None)


def test_empty_onset_is_no_event_if_every_encounter_is_listed():
    assert_worked_example(
        run_tables(SCORES, pl.DataFrame({"id": [1, 2], "onset": [5, None]}), STAYS)
    )


def test_missing_drop_does_not_remove_most_controls():
    scores, events, stays = build_tables(draw_stays(0))
    listed = stays.select("id").join(events, on="id", how="left")
    control_id = listed.filter(
        pl.col("onset").is_null(), pl.col("id").is_in(scores["id"].implode())
    )
    control_id = control_id["id"][0]
    with pytest.raises(InputError, match="holds only events"):
        run_tables(scores, listed.filter(pl.col("id") != control_id), stays, missing="drop")
    events = listed.filter(pl.col("onset").is_not_null() | (pl.col("id") == control_id))
    result = run_tables(scores, events, stays, missing="drop")
    assert "unknown_onsets" in [finding.code for finding in result.findings]


def test_two_spellings_of_an_id_need_a_stay_each():
    padded = pl.when(pl.col("t") > 2).then(pl.format("00{}", "id")).otherwise(pl.format("{}", "id"))
    with pytest.raises(InputError, match="write them alike"):
        run_tables(SCORES.with_columns(id=padded), EVENTS)
    renamed = pl.col("id").replace_strict({1: "7", 2: "007"})
    assert_worked_example(run_tables(*(t.with_columns(renamed) for t in (SCORES, EVENTS, STAYS))))


def test_onsets_that_partly_lack_a_time_of_day_are_refused():
    onsets = [f"2024-03-{day}" + f" {day}:30" * (day % 2) for day in range(10, 22)]
    events = pl.DataFrame({"id": range(12), "onset": onsets})
    with pytest.raises(InputError, match="some are dates with no time of day"):
        run_tables(convert_times(SCORES, "UTC", is_zoned=False), events, time_unit=None)


@pytest.mark.parametrize("database", ["sqlite", "duckdb"], indirect=True)
def test_infinite_exit_can_be_declared_missing(database):
    scores, events, stays = (
        convert_times(table, "UTC", is_zoned=False) for table in (SCORES, EVENTS, STAYS)
    )
    rows = stays.select("id", pl.col("start", "end").cast(pl.String)).rows()
    rows[0] = (*rows[0][:2], "infinity")
    database.create_table("stays", 'id INTEGER, "start" TIMESTAMP, "end" TIMESTAMP', rows)
    with pytest.raises(InputError, match="--na end=infinity"):
        run_tables(scores, events, database.source, time_unit=None)
    assert_worked_example(
        run_tables(scores, events, database.source, time_unit=None, na="end=infinity")
    )


@pytest.mark.parametrize(
    "source",
    [
        "jdbc:postgresql://127.0.0.1/ehr?user=analyst&password=secret",
        "postgresql:/analyst:secret@127.0.0.1/ehr",
        "analyst:secret@127.0.0.1/ehr",
        "host=127.0.0.1 password=secret",
        "DSN=ehr;PWD=secret",
    ],
)
def test_connection_string_is_not_shown(source):
    for tables in ((source, EVENTS), (SCORES, source)):
        with pytest.raises(InputError, match="connection string") as error:
            run_tables(*tables)
        assert "secret" not in str(error.value)


def test_missing_score_is_dropped_only_for_its_own_column():
    scores = SCORES.with_columns(y=pl.when(pl.col("t") > 0).then("x"))
    with pytest.raises(InputError, match="--missing drop"):
        run_tables(scores, EVENTS, STAYS, score=["x", "y"])
    result = run_tables(scores, EVENTS, STAYS, score=["x", "y"], missing="drop")
    assert [result.get("lead_time", model=name).estimate for name in "xy"] == [5, 4]


def test_tables_and_queries_of_the_scores_database(database):
    database.create_table("scores", "id INTEGER, t INTEGER, x INTEGER", SCORES.rows())
    database.create_table("events", "id TEXT, onset INTEGER", [("1", 5)])
    database.create_table("stays", "id INTEGER, a INTEGER, b INTEGER", [(1, 0, 6), (2, 0, 7)])
    query = "SELECT id, a, b FROM stays"
    result = run_tables(database.source, "events", query, table="scores", entry="a", exit="b")
    assert_worked_example(result)


def test_periods_and_terms_define_subgroups():
    scores, events, stays = build_tables(draw_stays(0))
    stays = stays.with_columns(day=pl.date(2020 + pl.col("id") % 2, 6, 15))
    result = run_tables(
        scores, events, stays, period="day", period_unit="year", by=["unit", "id >= 40"]
    )
    labels = ("period=2020", "unit=a", "id >= 40=yes")
    period, unit, term = (result.get("alert_ppv", subgroup=label).estimate for label in labels)
    assert period == unit
    assert term == run_stays(draw_stays(0)[40:])["alert_ppv"].estimate


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ({"events": EVENTS.with_columns(id=pl.lit("01"))}, {}, "write them alike"),
        ({"events": EVENTS.with_columns(id=pl.lit("\uff11"))}, {}, "write them alike"),
        ({"events": EVENTS.with_columns(id=9)}, {}, "No id of --events"),
        ({"events": EVENTS.with_columns(onset=0)}, {}, "No event is left"),
        ({"events": EVENTS.with_columns(onset=pl.lit(None, pl.Int64))}, {}, "Remove such rows"),
        ({"stays": STAYS.with_columns(id=1)}, {}, "other times"),
        ({"stays": STAYS.with_columns(start=8)}, {}, "before the stay's --entry"),
        ({"scores": SCORES.with_columns(p="t")}, {"cluster": "p"}, "another patient"),
        ({"events": EVENTS.with_columns(onset=1e308)}, {}, "too large for a time"),
        ({}, {"extract_end": 1e30}, "--extract-end must be a time"),
        ({}, {"time_unit": None}, "Pass --time-unit"),
        ({}, {"window": 8}, "duration with its unit"),
        ({}, {"window": None}, "needs --window"),
        ({}, {"min_lead": "4h"}, "shorter than every --window"),
        ({}, {"threshold": "top:10%"}, "is a rule"),
        ({}, {"threshold": "z=1"}, "no score"),
        ({}, {"measures": "brier"}, "--risk"),
        ({}, {"measures": "psep"}, "not available"),
        ({}, {"by": "sex"}, "neither the scores nor --stays"),
        ({}, {"where": "x > 1"}, "where"),
    ],
)
def test_unusable_input_is_refused(tables, options, message):
    with pytest.raises(InputError, match=message):
        run_tables(**{"scores": SCORES, "events": EVENTS, "stays": STAYS} | tables, **options)


def test_protocol_is_recorded_without_the_directory_of_its_events(tmp_path):
    EVENTS.write_csv(path := tmp_path / "events.csv")
    result = run_tables(SCORES, None, STAYS, protocol={"aim": "Warn", "events": str(path)})
    assert_worked_example(result)
    assert tmp_path.name not in str(result.to_dict())
