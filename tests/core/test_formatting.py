import pytest

from prognoval.core.elements import IntervalCell
from prognoval.core.formatting import format_interval, format_percent


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ((0.12345, -0.5, 1234.5678), "0.123 (-0.5 to 1,235)"),
        ((0.0, 0.0, None), "0 (0 or more)"),
        ((-1.0, None, 0.0), "-1 (0 or less)"),
        ((2.0, None, None), "2"),
        ((None, None, None), "not estimable"),
    ],
)
def test_format_interval_handles_open_and_missing_limits(numbers, expected):
    assert format_interval(IntervalCell(*numbers)) == expected


def test_format_interval_takes_a_number_format_and_a_template():
    text = format_interval(
        IntervalCell(0.25, 0.2, 0.3), format_percent, template="{estimate}, interval {limits}"
    )
    assert text == "25%, interval 20% to 30%"
