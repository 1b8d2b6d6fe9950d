import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from support.reports import make_report

from prognoval.api.result import Result
from prognoval.core.errors import InputError

RESULT = Result(make_report())


def test_a_difference_matches_only_when_asked_for():
    assert RESULT.get("auc", model="new").estimate == 0.7 + 1 / 30
    assert RESULT.get("auc", versus="old").estimate == -1 / 30
    assert RESULT["brier"].horizon == 5
    assert "auc" in RESULT
    assert "psep" not in RESULT


def test_a_threshold_matches_despite_rounding_error():
    assert RESULT.get("ppv", threshold=0.1 + 0.2).reason == "Nobody is flagged."


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: RESULT["auc"], "\"auc\" has 2 matches. Ask for one of: model='old'; model='new'."),
        (lambda: RESULT["AUC"], 'This result has no measure "AUC". Did you mean "auc"?'),
        (lambda: RESULT.table("x"), 'This result has no table "x". It has: performance, groups.'),
        (
            lambda: RESULT.get("brier", horizon=3),
            "There is no \"brier\" with horizon=3. Ask for one of: model='old', horizon=5.",
        ),
        (
            lambda: RESULT.plot("calibration"),
            "\"calibration\" has 2 matches. Ask for one of: model='old'; model='new'.",
        ),
    ],
)
def test_a_failed_lookup_lists_the_valid_choices(ask, message):
    with pytest.raises(KeyError) as raised:
        ask()
    assert isinstance(raised.value, InputError)
    assert str(raised.value) == message


def test_measures_have_the_same_schema_even_when_there_are_none():
    schema = RESULT.measures.schema
    assert schema == Result(replace(make_report(), measures=())).measures.schema
    assert (schema["cohort"], schema["horizon"], schema["n"]) == (pl.String, pl.Float64, pl.Int64)
    assert RESULT.measures["estimate"].to_list() == [m.estimate for m in make_report().measures]


def test_tables_that_share_a_name_are_stacked():
    groups = RESULT.table("groups")
    assert groups["model"].to_list() == ["old", "old", "new", "new"]
    assert groups["patients"].dtype == pl.Int64
    assert RESULT.table("groups", model="new").row(0, named=True) == {
        "model": "new",
        "horizon": 5,
        "group": "Low",
        "patients": 1200,
        "observed": 0.2,
        "observed_lower": 0.2 - 0.05,
        "observed_upper": 0.25,
        "p": None,
    }


@pytest.mark.parametrize(
    ("use", "unwanted"),
    [
        ("", {"matplotlib", "jinja2", "rich", "polars", "numpy"}),
        ("str(result); result.save('a.json', 'a.csv')", {"matplotlib", "jinja2", "polars"}),
        ("result.save('a.html')", {"matplotlib.pyplot", "polars", "rich"}),
    ],
)
def test_libraries_load_only_when_used(use, unwanted, tmp_path):
    script = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from prognoval.api.result import Result
from support.reports import make_report
result = Result(make_report(["a"]))
{use}
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert not unwanted & set(loaded.split())
