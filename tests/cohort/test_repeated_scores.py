"""`validate` points to `alerts` for scores that are repeated within hours."""

import numpy as np
import polars as pl
import pytest

import prognoval


@pytest.mark.parametrize(("gap_hours", "expected"), [(2, True), (0, False), (24 * 30, False)])
@pytest.mark.parametrize("is_file", [False, True])
def test_only_short_gaps_point_to_alerts(gap_hours, expected, is_file, tmp_path):
    rows = np.arange(200)
    table = pl.DataFrame(
        {
            "encounter_id": rows // 5,
            "scored_at": np.datetime64("2020-01-01", "ms") + rows * np.timedelta64(gap_hours, "h"),
            "score": np.random.default_rng(0).normal(size=rows.size),
            "sepsis": rows // 5 % 2,
        }
    )
    table.write_csv(path := tmp_path / "scores.csv")
    result = prognoval.validate(path if is_file else table, outcome="sepsis", score="score")
    assert any("prognoval alerts" in finding.message for finding in result.findings) == expected
