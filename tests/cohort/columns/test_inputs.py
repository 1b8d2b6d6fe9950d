import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from prognoval.cohort.loader import load_cohorts
from prognoval.cohort.spec import CohortSpec
from prognoval.core.column_specs import BinaryColumns, InputColumn, ModelInputSpec, ReadOptions
from prognoval.core.errors import InputError
from prognoval.reporting.sections.cohort_notices import build_notice_findings


def load_cohort(data, missing="refuse", is_passthrough=False, **declaration):
    request = ModelInputSpec("m", (InputColumn("input", "x", **declaration),), is_passthrough)
    if isinstance(data, list):
        data = {"y": [row % 2 for row in range(len(data))], "x": data}
    spec = CohortSpec(
        BinaryColumns("y"), inputs=(request,), read_options=ReadOptions(missing=missing)
    )
    return load_cohorts(data, spec)[0]


def load_values(data, **options):
    return load_cohort(data, **options).inputs["m"]["input"]


def test_levels_match_in_any_spelling():
    for cells in (["no", "yes"], [" NO", "Yes"], [0, 1], [False, True]):
        assert load_values(cells, levels=("yes", "no")).codes.tolist() == [1, 0]
        assert load_values(cells, levels=(1.0, 0.0)).tolist() == [0, 1]


def test_an_unknown_level_is_rejected_even_on_a_dropped_row(write_file):
    with pytest.raises(InputError, match=r'"femal" at row 3, which is not a level .* "female"\?'):
        load_cohort(write_file("y,x\n1,male\n,femal\n"), "drop", levels=("female", "male"))
    with pytest.raises(InputError, match=r"holds 2 at row 2 .* Its levels are 0 and 1"):
        load_cohort([1, 2], levels=(0.0, 1.0))


def test_value_labels_outrank_codes_or_are_rejected(tmp_path):
    frame, path = pl.DataFrame({"y": [0, 1], "x": [1, 2]}), tmp_path / "a.sav"
    pyreadstat.write_sav(frame, str(path), variable_value_labels={"x": {1: "No", 2: "Yes"}})
    assert load_values(path, levels=("no", "yes")).codes.tolist() == [0, 1]
    with pytest.raises(InputError, match="different levels"):
        load_cohort(path, levels=(0.0, 1.0))


def test_one_rule_for_missing_values_and_rows_keep_their_names(write_file):
    path = write_file("Title\ny,x\n,1\n1,NA\n0,3\n\n1,4\n")
    with pytest.raises(InputError, match='"x" has 1 missing value, at row 4'):
        load_cohort(path)
    cohort = load_cohort(path, "drop")
    inputs = cohort.inputs["m"]
    assert (cohort.outcome.status.tolist(), inputs["input"].tolist()) == ([0, 1], [3, 4])
    assert inputs.take(np.array([1, 0])).format_location(0) == "row 7"


@pytest.mark.parametrize(
    ("cells", "code", "expected_text"),
    [
        ([0.5, 20, 15], "outside_range", "0.5 to 15 mg/dl in 1 of 3 rows, which lie above it"),
        ([0.1, 20, 1, 2], "outside_range", "in 2 of 4 rows, which lie above and below it"),
        ([887, 10, 1200], "unit_error", "median is about 890, so it may be in another unit"),
    ],
)
def test_values_outside_the_range_are_counted(cells, code, expected_text):
    (finding,) = build_notice_findings(load_cohort(cells, range=(0.5, 15), unit="mg/dl").notices)
    assert (finding.code, finding.model) == (code, "m")
    assert expected_text in finding.message


def test_percent_signs_need_the_unit():
    assert load_values(["29%", "57%"], unit="%").tolist() == [29, 57]
    assert load_values(["29%", "57%"], unit="fraction").tolist() == [0.29, 0.57]
    with pytest.raises(InputError, match=r"as 50 or as 0\.5"):
        load_cohort(["29%", "57%"])


def test_another_library_is_given_numbers_as_numbers_and_text_as_text(write_file):
    assert load_values(write_file("y;x\n0;1,5\n1;2\n"), is_passthrough=True).tolist() == [1.5, 2]
    assert load_values(["1", "2"], is_passthrough=True).levels == ("1", "2")
    with pytest.raises(InputError, match='"<5" at row 3'):
        load_cohort(write_file("y,x\n0,6\n1,<5\n1,7\n"), is_passthrough=True)


@pytest.mark.parametrize("make_array", [np.array, pd.Series, pl.Series])
@pytest.mark.parametrize(("outlier", "code"), [("a", 1), (" C", 2), ("c", 2), ("NA", None)])
def test_one_differently_spelled_cell_in_a_long_text_column(make_array, outlier, code):
    data = {"y": np.arange(3000) % 2, "x": make_array(["b", outlier, *["a", "b"] * 1499])}
    actual = load_values(data, missing="drop", levels=("b", "a", "c")).codes.tolist()
    assert actual == [0, *([code] if code else []), *[1, 0] * 1499]


def test_a_missing_value_in_a_long_pandas_column():
    data = pd.DataFrame({"y": np.arange(3000) % 2, "x": ["a", "b", None] * 1000})
    assert load_values(data, missing="drop", levels=("b", "a")).codes.tolist() == [1, 0] * 1000
