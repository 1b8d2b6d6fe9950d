from datetime import date, datetime

import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from prognoval import InputError
from prognoval.config.evaluation.columns import parse_time_unit
from prognoval.config.options.validation import ValidateOptions

DATE_OPTIONS = {"entry": "a", "exit": "b", "event": "e", "time_unit": "days"}
ENTRIES, EXITS = [date(2020, 2, 1), date(2019, 3, 4)], [date(2020, 12, 31), date(2019, 3, 4)]
DAYS = [334, 0]


def make_data(entries, exits):
    return {"a": entries, "b": exits, "e": [1] * len(exits), "x": list(range(len(exits)))}


@pytest.mark.parametrize(
    "date_format",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%d.%m.%y", "%m/%d/%Y", "%m-%d-%y"),
        *("%d-%b-%Y", "%d%b%Y", "%d-%b-%y", "%B %d, %Y", "%b. %d %Y", "%d %B %Y", "%Y-%b-%d"),
        *("%A, %dth of %B %Y", "%d. %m. %Y.", "%Y-%m-%dT09:30:00Z", "%m/%d/%Y 1:05 PM"),
        *("%d%b%Y:13:45:00", " %Y-%m-%d 00:00:00.000 ", "%d/%m/%Y, 23:59"),
    ],
)
def test_date_formats(read_single_cohort, date_format):
    entries, exits = ([day.strftime(date_format) for day in dates] for dates in (ENTRIES, EXITS))
    assert (
        read_single_cohort(make_data(entries, exits), **DATE_OPTIONS).outcome.time.tolist() == DAYS
    )


def write_workbook(frame, path):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([frame.columns, *frame.itertuples(index=False)]):
            sheet.write_row(number, 0, row)


@pytest.mark.parametrize("has_times", [False, True])
@pytest.mark.parametrize(
    ("extension", "write"),
    [
        ("xlsx", write_workbook),
        ("parquet", lambda frame, path: pl.DataFrame(frame.to_dict("list")).write_parquet(path)),
        ("dta", pyreadstat.write_dta),
        ("sav", pyreadstat.write_sav),
        ("xpt", pyreadstat.write_xport),
    ],
)
def test_real_date_cells(read_single_cohort, tmp_path, extension, write, has_times):
    convert = (
        (lambda day: datetime(day.year, day.month, day.day, 6)) if has_times else lambda day: day
    )
    frame = pd.DataFrame(make_data([*map(convert, ENTRIES)], [*map(convert, EXITS)]))
    write(frame, path := tmp_path / f"a.{extension}")
    for data in (path, frame):
        assert read_single_cohort(data, **DATE_OPTIONS).outcome.time.tolist() == pytest.approx(DAYS)


def test_years_are_the_default_unit(read_single_cohort):
    options = {"entry": "a", "exit": "b", "event": "e"}
    assert read_single_cohort(
        make_data(["2016-01-01"], ["2020-01-01"]), **options
    ).outcome.time.tolist() == [4]
    assert parse_time_unit(ValidateOptions(**options)) == "years"


def test_times_of_day_and_time_zones(read_single_cohort):
    entries = ["2020-03-28T23:00+01:00", "2020-01-01 12:30 AM", "2020-01-01 14:00"]
    exits = ["2020-03-29T23:00+02:00", "2020-01-01 12:00 PM", "2020-01-01"]
    hours = DATE_OPTIONS | {"time_unit": "hours"}
    assert read_single_cohort(make_data(entries, exits), **hours).outcome.time.tolist() == [
        23,
        11.5,
        0,
    ]
    berlin = pl.Series([datetime(2020, 3, 28, 23), datetime(2020, 3, 29, 23)])
    berlin = berlin.dt.replace_time_zone("Europe/Berlin")
    assert read_single_cohort(make_data(berlin[:1], berlin[1:]), **hours).outcome.time.tolist() == [
        23
    ]


@pytest.mark.parametrize(("order", "days"), [("dmy", 63), ("mdy", 93)])
def test_an_ambiguous_date_order_must_be_declared(read_single_cohort, order, days):
    data = make_data(["01/02/2020"], ["04/04/2020"])
    with pytest.raises(InputError, match=r"01/02/2020.*row 1.*--date-order dmy"):
        read_single_cohort(data, **DATE_OPTIONS)
    assert read_single_cohort(data, date_order=order, **DATE_OPTIONS).outcome.time.tolist() == [
        days
    ]


def test_a_year_that_may_come_first_is_not_taken_for_a_day(read_single_cohort):
    data = make_data(["19-03-01", "19-05-28"], ["19-03-02", "19-05-30"])
    with pytest.raises(InputError, match="--date-order ymd"):
        read_single_cohort(data, **DATE_OPTIONS)
    assert read_single_cohort(data, date_order="ymd", **DATE_OPTIONS).outcome.time.tolist() == [
        1,
        2,
    ]


def test_a_row_that_is_not_selected_still_shows_the_order(read_single_cohort):
    data = make_data(["01/02/2020", "31/01/2020"], ["03/02/2020", "soon"])
    assert read_single_cohort(data, where="x == 0", **DATE_OPTIONS).outcome.time.tolist() == [2]


def test_a_missing_date_is_counted_under_its_own_column(read_single_cohort):
    cohort = read_single_cohort(
        make_data(["2020-01-01"] * 2, ["2020-01-03", "NA"]), missing="drop", **DATE_OPTIONS
    )
    assert cohort.source.missing == {"b": 1}


@pytest.mark.parametrize(
    ("exits", "options", "message"),
    [
        (["2020-05-01", "2019-12-31"], {}, "2019-12-31. at row 2.*before it starts"),
        (["2020-05-01", "2021-02-29"], {}, "2021-02-29. at row 2.*not a date"),
        (["2020-05-01", "1 Foo 2021"], {}, "not a date"),
        (["2020-05-01", "2020-05-01 25:00"], {}, "not a date"),
        (["2020-05-01", "9999-12-31"], {}, "cannot be a patient's date"),
        (["13/05/2020", "05/14/2020"], {}, "same order"),
        (["13/05/2020", "05/05/2020"], {"date_order": "mdy"}, "not a date with the month first"),
        ([22280, 22281], {}, "may count days from"),
        (["2020-05", "Dec 2020"], {}, "only to the month"),
        (["2020-05-01"] * 2, {"time": "x"}, "needs either --time"),
        (["2020-05-01"] * 2, {"exit": "a"}, "both --entry and --exit"),
    ],
)
def test_invalid_input_is_rejected(read_single_cohort, exits, options, message):
    with pytest.raises(InputError, match=message):
        read_single_cohort(make_data(["2020-01-01"] * 2, exits), **DATE_OPTIONS | options)


@pytest.mark.parametrize(
    ("dates", "unit", "levels", "midpoints"),
    [
        ([2021, 2019], None, ("2019", "2021"), (2019.5, 2021.5)),
        (["2021.0", "2019.0"], None, ("2019", "2021"), (2019.5, 2021.5)),
        (["2020-01-01", "2017-12-31"], None, ("2017", "2020"), (2017.5, 2020.5)),
        (["2020-12-31", "2020-01-01"], None, ("2020 Q1", "2020 Q4"), (2020.125, 2020.875)),
        (["2020Q2", "Q1 2020"], None, ("2020 Q1", "2020 Q2"), (2020.125, 2020.375)),
        (["Feb 2020", "2020-01"], None, ("2020-01", "2020-02"), (2020 + 1 / 24, 2020.125)),
        (["2020-02-01", "1969-02-28"], "month", ("1969-02", "2020-02"), (1969.125, 2020.125)),
    ],
)
def test_periods(read_single_cohort, dates, unit, levels, midpoints):
    data = {"y": [0, 1], "x": [1, 2], "p": dates}
    design = read_single_cohort(data, period="p", period_unit=unit).design
    assert (design.period.levels, design.period.codes.tolist()) == (levels, [1, 0])
    assert design.period_years == pytest.approx(midpoints)


def test_plain_years_have_no_months(read_single_cohort):
    with pytest.raises(InputError, match="only the year"):
        read_single_cohort(
            {"y": [0, 1], "x": [1, 2], "p": [2019, 2020]}, period="p", period_unit="month"
        )
