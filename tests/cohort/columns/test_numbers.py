from decimal import Decimal

import numpy as np
import pytest

from prognoval.cohort.columns.decimals import from_percent, upcast_to_float64
from prognoval.cohort.columns.numbers import read_numbers
from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.sources import open_table


def parse_cells(cells, other_cells=None):
    data = {"x": cells, "other": other_cells or ["1"] * len(cells)}
    return read_numbers(open_table(data, ColumnSelection(("x", "other")), ReadOptions()), "x")


@pytest.mark.parametrize(
    ("cells", "other_cells", "expected"),
    [
        (["1,234", "0,5"], None, [1.234, 0.5]),
        (["1,234", "2"], ["0,5", "1"], [1.234, 2]),
        (["0,5", "1.234,5", "2.000"], None, [0.5, 1234.5, 2000]),
        (["1.234", "2"], None, [1.234, 2]),
        (["1,234.5", "2,000", "3"], None, [1234.5, 2000, 3]),
        (["1.234,5", "2.000", "3"], None, [1234.5, 2000, 3]),
        (["850", "975", "990", "1,234"], ["0.5"] * 4, [850, 975, 990, 1234]),
        (["850", "975", "990", "1.234"], ["0,5"] * 4, [850, 975, 990, 1234]),
        (["1,234,567", "2,000"], None, [1234567, 2000]),
        (["1\u00a0234,5", "1'000"], None, [1234.5, 1000]),
        (["\u22121,5", "2,5E-1"], None, [-1.5, 0.25]),
        (["\uff11\uff12"], None, [12]),
        (["2,9 %", "0"], None, [0.029, 0]),
    ],
)
def test_spellings(cells, other_cells, expected):
    assert parse_cells(cells, other_cells).values.tolist() == expected


@pytest.mark.parametrize(
    ("cells", "other_cells", "message"),
    [
        (["5", "1,234"], None, '"1,234" at row 2 .* decimals or thousands'),
        (["5.5", "1,234"], None, "decimals or thousands"),
        (["850", "1.234"], ["0,5", "1"], '"1.234" at row 2 .* decimals or thousands'),
        (["0,5", "1.234"], None, "decimals or thousands"),
        (["0,5", "0.5"], None, "mixes decimal points"),
        (["12%", "12"], None, '"12" at row 2 .* but also "12%"'),
        (["1", "inf"], None, "infinite"),
        ([1.0, np.nan, -np.inf], None, "row 3 .* infinite"),
        (["2020-01-31"], None, "date"),
        (["31.01.2020"], None, "date"),
        (["10²"], None, "not a number"),
        (["1 2"], None, "not a number"),
        (["1,2,3"], None, "not a number"),
        (["%"], None, "not a number"),
        ([1, "<5"], None, '"<5" at row 2'),
    ],
)
def test_invalid_input_is_rejected(cells, other_cells, message):
    with pytest.raises(InputError, match=message):
        parse_cells(cells, other_cells)


def test_a_point_between_semicolons_needs_other_evidence(load_survival_cohort, write_file):
    with pytest.raises(InputError, match="decimals or thousands"):
        load_survival_cohort(write_file("t;e\n850;1\n1.234;0\n"))
    assert load_survival_cohort(write_file("t;e\n8.5;1\n1.234;0\n")).outcome.time.tolist() == [
        8.5,
        1.234,
    ]


def test_spellings_of_missing():
    parsed = parse_cells(["NA", "n/a", " . ", "", None, "NaN", "#N/A", "2"])
    assert parsed.missing.tolist() == [True] * 7 + [False]
    assert (parsed.minimum, parsed.maximum) == (2, 2)


def test_percentages_become_the_decimal_that_was_meant():
    decimals = [Decimal(n) / 1000 for n in range(100_001)] + [Decimal("36.8277920274104")]
    expected = [float(value / 100) for value in decimals]
    assert from_percent(np.array(decimals, float)).tolist() == expected


def test_upcasting_restores_short_decimals_and_keeps_order():
    decimals = np.concatenate([np.arange(100_001) / 100_000, [365.3, -1826.25, 1.5e-7]])
    assert upcast_to_float64(decimals.astype(np.float32)).tolist() == decimals.tolist()
    neighbours = (np.float32(0.7).view(np.int32) + np.arange(-500, 500, dtype=np.int32)).view("f4")
    assert (np.diff(upcast_to_float64(neighbours)) > 0).all()
