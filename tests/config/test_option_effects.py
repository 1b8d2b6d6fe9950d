"""Every option takes effect or is rejected."""

import numpy as np
import pytest
from support.assertions import collect_numbers
from support.cohorts import make_outcome_options, make_tied_cohort

import prognoval as pv

BINARY = {"outcome": "event", "risk": "new"}
SCORE = {"outcome": "event", "score": "new"}
SURVIVAL = make_outcome_options("survival") | {"risk": "new"}


def run_validate(options):
    cohort = make_tied_cohort("survival")
    return pv.validate(cohort | {"class": np.digitize(cohort["new"], [0.3, 0.5])}, **options)


@pytest.mark.parametrize(
    ("base_options", "extra_options"),
    [
        (BINARY, {"positive": 0}),
        (BINARY, {"level": 0.9}),
        (BINARY, {"interval": "wald"}),
        (BINARY, {"threshold": 0.33}),
        (BINARY, {"groups": 4}),
        (BINARY, {"cuts": 0.5}),
        (BINARY, {"knots": 3}),
        (BINARY, {"measures": "all"}),
        (BINARY, {"bootstrap": 20}),
        (BINARY | {"bootstrap": 20}, {"seed": 1}),
        (BINARY | {"groups": 5}, {"min_group_size": 40}),
        (SCORE, {"harm_threshold": 0.3}),
        (SCORE, {"lower_is_riskier": "new"}),
        ({"outcome": "event", "group": "class"}, {"order": "2,1,0"}),
        (SURVIVAL, {"horizon": 4}),
        (SURVIVAL, {"censored": 1}),
    ],
    ids=lambda options: "-".join(options),
)
def test_an_option_changes_the_numbers(base_options, extra_options):
    assert collect_numbers(run_validate(base_options | extra_options)) != collect_numbers(
        run_validate(base_options)
    )


def test_the_setting_and_the_unit_are_reported():
    facts = dict(run_validate(SURVIVAL | {"setting": "external", "time_unit": "years"}).study.facts)
    assert facts["Setting"].startswith("external")
    assert "Events by 6 years" in facts
    assert dict(run_validate(SURVIVAL).study.facts)["Setting"] == "not stated"


@pytest.mark.parametrize(
    ("base_options", "extra_options"),
    [
        (BINARY, {"horizon": 5}),
        (BINARY, {"cause": 1}),
        (BINARY, {"censored": 0}),
        (BINARY, {"time_unit": "years"}),
        (BINARY, {"harm_threshold": 0.2}),
        (BINARY, {"order": "a,b"}),
        (BINARY, {"lower_is_riskier": "new"}),
        (BINARY, {"measures": "uno_c"}),
        (BINARY, {"sheet": "First"}),
        (BINARY, {"encoding": "latin-1"}),
        (BINARY, {"level": 95}),
        (BINARY, {"knots": 2}),
        (BINARY, {"groups": 1}),
        (BINARY, {"groups": 2.5}),
        (BINARY, {"bootstrap": 0}),
        (BINARY, {"threshold": float("nan")}),
        (BINARY, {"cuts": 20}),
        (BINARY, {"setting": "externel"}),
        (BINARY, {"missing": "guess"}),
        (BINARY | {"cuts": 0.3}, {"groups": 3}),
        (BINARY | {"bootstrap": 20}, {"interval": "wald"}),
        (BINARY | {"measures": "auc"}, {"threshold": 0.2}),
        (BINARY | {"measures": "auc"}, {"groups": 4}),
        (BINARY | {"measures": "auc"}, {"interval": "wald"}),
        (BINARY | {"measures": "auc"}, {"min_group_size": 5}),
        (BINARY | {"measures": "auc"}, {"seed": 3}),
        (SCORE, {"percent": True}),
        (SCORE, {"knots": 3}),
        (SCORE, {"measures": "brier"}),
        ({"outcome": "event", "group": "class"}, {"cuts": 1}),
        ({"outcome": "event", "group": "class"}, {"threshold": 0.3}),
        (SURVIVAL, {"positive": 1}),
        (SURVIVAL, {"horizon": 0}),
        (SURVIVAL, {"horizon": None}),
        ({"time": "time", "event": "event", "score": "new"}, {"threshold": 0.3}),
    ],
    ids=lambda options: "-".join(options),
)
def test_an_option_that_cannot_take_effect_is_rejected(base_options, extra_options):
    [option] = extra_options
    with pytest.raises(pv.InputError, match="--" + option.replace("_", "-")):
        run_validate(base_options | extra_options)


def test_dropped_rows_are_counted_and_do_not_affect_other_rows():
    cohort = make_tied_cohort("binary")
    complete = pv.validate({name: values[2:] for name, values in cohort.items()}, **BINARY)
    cohort["new"][:2] = np.nan
    with pytest.raises(pv.InputError, match="--missing drop"):
        pv.validate(cohort, **BINARY)
    result = pv.validate(cohort, **BINARY, missing="drop")
    assert result.study.source.dropped == 2
    assert collect_numbers(result) == collect_numbers(complete)


@pytest.mark.parametrize(
    ("scores", "options", "expected_sizes"),
    [
        ([1, 2, 3, 4, 5, 6, 7], {}, [3, 2, 2]),  # The cuts, 3 and 5, go below.
        ([1, 2, 3, 4, 5, 6, 7], {"cuts": [3, 5]}, [2, 2, 3]),  # Given cuts go above.
        ([1, 2, 3, 3, 3, 3, 3], {}, [2, 5]),  # The largest forms the top group.
        ([1, 1, 1, 1, 1, 2, 3], {}, [5, 2]),
        (list(range(101)), {"groups": 10}, [11] + [10] * 9),
    ],
)
def test_risk_group_boundaries(scores, options, expected_sizes):
    cohort = {"score": scores, "event": np.arange(len(scores)) % 2}
    options = {"measures": "psep", "min_group_size": 1} | options
    result = pv.validate(cohort, outcome="event", score="score", **options)
    assert result.table("groups")["patients"].to_list() == expected_sizes
