import pytest

from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.elements import IntervalCell, Table, TableColumn
from prognoval.reporting.render.tables import format_table


def format_single_cell(cell, style):
    columns = (TableColumn("a", "A", style),)
    table = Table(
        name="t", title="T", section="s", columns=columns, rows=({"a": cell},), policy=NO_COUNTS
    )
    (text,) = format_table(table, detail=True).columns[0].cells
    return f"{text.text} {text.interval}".strip()


@pytest.mark.parametrize(
    ("cell", "style", "expected"),
    [
        (IntervalCell(0.70341, 0.6521, 0.7512), "number", "0.703 (0.652 to 0.751)"),
        (IntervalCell(1.0612, 0.8234, 1.299), "number", "1.06 (0.82 to 1.30)"),
        (IntervalCell(0.0012, -0.15, 0.16), "number", "0.001 (-0.150 to 0.160)"),
        (IntervalCell(0.0002, -0.15, 0.16), "number", "0.0002 (-0.1500 to 0.1600)"),
        (IntervalCell(1e-9, -0.15, 0.16), "number", "<0.001 (-0.150 to 0.160)"),
        (IntervalCell(-1e-9, -0.15, 0.16), "number", ">-0.001 (-0.150 to 0.160)"),
        (IntervalCell(-1e-17, -0.15, 0.16), "number", "0.000 (-0.150 to 0.160)"),
        (IntervalCell(0.7031, 0.7029, 0.7033), "number", "0.7031 (0.7029 to 0.7033)"),
        (IntervalCell(2.5, 1.2, None), "number", "2.50 (1.20 or more)"),
        (IntervalCell(0.0, None, 0.3), "percent", "0.0% (30.0% or less)"),
        (IntervalCell(None, 3.21, None), "number", "not estimable (3.21 or more)"),
        (IntervalCell(0.4154, 0.378, 0.453), "percent", "41.5% (37.8 to 45.3)"),
        (IntervalCell(0.001, 0.00062, 0.0016), "percent", "0.10% (0.06 to 0.16)"),
        (IntervalCell(0.9996, 0.9991, 1.0), "percent", "99.96% (99.91 to 100.00)"),
        (0.99999999, "percent", ">99.9%"),
        (1 - 1e-16, "percent", "100.0%"),
        (0.99996, "number", "0.99996"),
        (12345.678, "number", "12,346"),
        (1.234e-9, "number", "1.23e-09"),
        (1e300, "number", "1e+300"),
        (-0.0, "number", "0"),
        (3, "number", "3"),
        (1234567, "count", "1,234,567"),
        (0.4, "count", "0.400"),
        (0.0, "p_value", "<0.001"),
        (0.0494, "p_value", "0.049"),
        (0.314, "p_value", "0.31"),
        (0.999, "p_value", ">0.99"),
        (None, "number", ""),
    ],
)
def test_cell_formatting(cell, style, expected):
    assert format_single_cell(cell, style) == expected
