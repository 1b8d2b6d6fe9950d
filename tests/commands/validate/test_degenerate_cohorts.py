"""Tiny cohorts with ties, one outcome, certain risks and constant predictions."""

import json

import numpy as np
import pytest
from support.assertions import assert_valid_result
from support.cohorts import make_edge_case_study

import prognoval as pv


def make_degenerate_table(seed):
    rng = np.random.default_rng(seed)
    groups = int(rng.integers(2, 5))
    patients = rng.choice([0, 1, 2, 10, 10, 300, 10**7], (2, groups))
    patients[:, rng.integers(groups)] += 1
    events = rng.binomial(patients, rng.choice([0, 0.1, 0.5, 0.5, 1], (2, groups)))
    ranks = np.tile(np.arange(1, groups + 1), 2)
    table = {"cohort": ["first"] * groups + ["second"] * groups, "group": ranks, "rank": ranks}
    table |= {"events": events.ravel(), "patients": patients.ravel()}
    choices = [{}, {"harm_threshold": 0.2}, {"min_group_size": 5}, {"interval": "wald"}]
    if rng.random() < 0.4:
        table["predicted"] = rng.choice([0, 0.1, 0.3, 0.6, 1], 2 * groups)
        choices.append({"threshold": 0.3})
    elif rng.random() < 0.2:
        table["case_control"] = np.repeat(rng.permutation(2), groups)
    return table, {"measures": "all"} | choices[rng.integers(len(choices))]


@pytest.mark.parametrize("seed", [*range(60), 82])
def test_every_estimate_of_a_cohort_is_valid(seed):
    cohort, options = make_edge_case_study(seed)
    assert_valid_result(pv.validate(cohort, **options))


@pytest.mark.parametrize("seed", [*range(30), 128, 181])
def test_every_estimate_of_a_table_is_valid(seed):
    table, options = make_degenerate_table(seed)
    assert_valid_result(pv.counts(table, **options))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_reports_can_be_written(seed, tmp_path):
    cohort, options = make_edge_case_study(seed)
    result = pv.validate(cohort, **options)
    result.save(tmp_path / "report.html", tmp_path / "report.json")
    pv.validate(cohort, **options, min_cell=1).save(tmp_path / "exact.html")
    assert "<svg" in (tmp_path / "exact.html").read_text()
    saved = json.loads((tmp_path / "report.json").read_text())
    assert len(saved["measures"]) == len(result.study.measures)


@pytest.mark.parametrize("sensitivity", [0, 0.3, 1])
@pytest.mark.parametrize("specificity", [0, 0.3, 1])
def test_predictive_values_at_the_limits(sensitivity, specificity):
    proportions = {"sensitivity": sensitivity, "specificity": specificity, "prevalence": 0.1}
    assert_valid_result(pv.counts(**proportions, cases=10, controls=20))
