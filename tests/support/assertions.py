"""Assertions about whole results."""

import json
import math

import pytest

PROPORTION_METRICS = frozenset(
    {"auc", "average_precision", "harrell_c", "uno_c", "brier", "ici", "e50", "e90", "cox_ici"}
    | {"observed_risk", "mean_risk", "p_worst", "p_best", "predicted_psep", "share_flagged"}
    | {"sensitivity", "specificity", "ppv", "npv"}
)
_OTHER_RANGES = {
    "psep": (-1, 1),
    "oe_ratio": (0, math.inf),
    "log_loss": (0, math.inf),
    "scaled_brier": (-math.inf, 1),
    "information": (-math.inf, math.log(2)),
    "net_benefit": (-math.inf, 1),
    "net_benefit_treat_all": (-math.inf, 1),
}


def get_finding_codes(result):
    return {finding.code for finding in result.findings}


def get_finding(result, code):
    [match] = [finding for finding in result.findings if finding.code == code]
    return match


def assert_matches_reference(row, expected):
    """Estimates agree to 1e-6, and standard errors to 1%."""
    assert row.estimate == pytest.approx(expected["estimate"], abs=1e-6), row
    if "se" in expected:
        assert row.se == pytest.approx(expected["se"], rel=0.01), row


def collect_numbers(result):
    """Return every number of the long table, keyed by its metric, scope and field."""
    return {
        (row.measure, row.model, row.versus, row.horizon, row.threshold, field): value
        for row in result.study.measures
        for field in ("estimate", "se", "lower", "upper", "p_value")
        if (value := getattr(row, field)) is not None
    }


def assert_same_numbers(actual, expected):
    assert expected
    assert actual == pytest.approx(expected, rel=1e-6, abs=1e-9)


def assert_valid_result(result):
    """Check that each row is null with a reason, or lies inside a valid, non-empty interval."""
    assert result.study.measures
    for row in result.study.measures:
        if row.estimate is None:
            assert row.reason, row
            assert row.se is row.lower is row.upper is row.p_value is None, row
            continue
        assert row.reason is None, row
        if row.measure == "evpi":
            assert row.estimate >= 0, row
            assert row.se is row.lower is row.upper is None, row
            continue
        assert row.se >= 0, row
        assert row.note or None not in (row.lower, row.upper), row
        lower = -math.inf if row.lower is None else row.lower
        upper = math.inf if row.upper is None else row.upper
        assert lower <= row.estimate <= upper, row
        assert lower < upper, row
        minimum, maximum = _OTHER_RANGES.get(row.measure, (-math.inf, math.inf))
        minimum, maximum = (0, 1) if row.measure in PROPORTION_METRICS else (minimum, maximum)
        if row.versus is not None:
            minimum, maximum = minimum - maximum, maximum - minimum
            assert 0 <= row.p_value <= 1, row
        assert minimum <= lower, row
        assert upper <= maximum, row
    json.dumps(result.to_dict(), allow_nan=False)
