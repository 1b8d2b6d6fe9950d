"""Stata and SAS count from 1 January 1960, and SPSS from 14 October 1582."""

from datetime import date, datetime, time, timedelta

import polars as pl
import pyreadstat
import pytest

from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.sources import open_table

DAY, TIMESTAMP = date(2020, 3, 15), datetime(2020, 3, 15, 13, 45, 30)
DAYS = (DAY - date(1960, 1, 1)).days
SECONDS = (TIMESTAMP - datetime(1960, 1, 1)).total_seconds()
SPSS_SECONDS = (TIMESTAMP - datetime(1582, 10, 14)).total_seconds()
WRITERS = {"dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport, "sav": pyreadstat.write_sav}
CASES = [
    *(("dta", f, DAYS, DAY) for f in ("%td", "%tdDD/NN/CCYY", "%-tdMon_dd,_CCYY", "%dD_m_Y")),
    *(("dta", f, SECONDS * 1000, TIMESTAMP) for f in ("%tc", "%tcCCYY-NN-DD_HH:MM", "%tcHH:MM")),
    ("dta", "%tC", (SECONDS + 27) * 1000, TIMESTAMP),  # 27 leap seconds from 1972 to 2016.
    ("dta", "%tcHH:MM", 49_500_000, time(13, 45)),
    ("dta", "%tw", 60 * 52 + 2, date(2020, 1, 15)),
    ("dta", "%tm", 60 * 12 + 2, date(2020, 3, 1)),
    ("dta", "%tmCCYY-NN", -1, date(1959, 12, 1)),
    ("dta", "%tq", 60 * 4 + 3, date(2020, 10, 1)),
    ("dta", "%th", 60 * 2 + 1, date(2020, 7, 1)),
    ("dta", "%ty", 2020, date(2020, 1, 1)),
    *(("dta", f, 5, 5) for f in ("%10.0g", "%tg")),
    *(
        ("xpt", f, DAYS, DAY)
        for f in ("DATE9.", "YYMMDD10.", "E8601DA.", "MONYY7.", "WORDDATE18.", "YYQ6.", "NLDATE20.")
    ),
    *(
        ("xpt", f, SECONDS, TIMESTAMP)
        for f in ("DATETIME22.3", "E8601DT19.", "DTDATE9.", "E8601DZ.")
    ),
    ("xpt", "TIME8.", 49_500, time(13, 45)),
    ("xpt", "TIME8.", 90_000, timedelta(hours=25)),
    *(("xpt", f, 5, 5) for f in ("BEST12.", "DAYSFMT.")),
    *(("sav", f, SPSS_SECONDS, DAY) for f in ("DATE11", "EDATE10", "MOYR8", "QYR8", "WKYR10")),
    *(("sav", f, SPSS_SECONDS, TIMESTAMP) for f in ("DATETIME20", "YMDHMS19")),
    *(("sav", f, 5, 5) for f in ("F8.2", "MONTH9")),
]


def read_formatted(directory, extension, display_format, number):
    path = directory / f"a.{extension}"
    frame = pl.DataFrame({"x": [None, float(number)]})
    WRITERS[extension](frame, path, variable_format={"x": display_format})
    return open_table(path, ColumnSelection(("x",)), ReadOptions())["x"].cells.to_list()


@pytest.mark.parametrize(("extension", "display_format", "number", "expected"), CASES)
def test_display_formats(tmp_path, extension, display_format, number, expected):
    assert read_formatted(tmp_path, extension, display_format, number) == [None, expected]


def test_a_business_calendar_is_refused(tmp_path):
    with pytest.raises(InputError, match="dofb"):
        read_formatted(tmp_path, "dta", "%tbnyse", 100)


def test_spss_value_labels_reach_the_column(tmp_path):
    pyreadstat.write_sav(
        pl.DataFrame({"x": [1.0, 2.0]}),
        tmp_path / "a.sav",
        variable_value_labels={"x": {1: "Mild", 2: "Severe"}},
    )
    column = open_table(tmp_path / "a.sav", ColumnSelection(("x",)), ReadOptions())["x"]
    assert column.value_labels == {1: "Mild", 2: "Severe"}
