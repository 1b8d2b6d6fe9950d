"""Pooling the results of multinomial, ordinal and continuous outcomes."""

import polars as pl
import pytest
from support.outcome_types import CONTINUOUS, MULTINOMIAL, ORDINAL, simulate_outcomes

import prognoval as pv

COHORTS = [simulate_outcomes(400, seed) for seed in range(3)]


@pytest.mark.parametrize(
    ("options", "keys"),
    [
        (MULTINOMIAL, [("pdi", None), ("brier", None), ("brier", "b"), ("oe_ratio", "c")]),
        (ORDINAL, [("ordinal_c", None), ("log_loss", None), ("auc", ">= 2")]),
        (CONTINUOUS, [("rmse", None), ("r_squared", None), ("calibration_intercept", None)]),
    ],
)
def test_pooling_saved_results_equals_pooling_centres(options, keys, tmp_path):
    paths = [tmp_path / f"{index}.json" for index in range(len(COHORTS))]
    for cohort, path in zip(COHORTS, paths, strict=True):
        pv.validate(cohort, **options).save(path)
    pooled = pv.pool(*paths)
    stacked = pl.concat(cohort.with_columns(study=index) for index, cohort in enumerate(COHORTS))
    by_centre = pv.validate(stacked, centre="study", **options)
    for name, label in keys:
        actual = pooled.get(name, outcome_class=label, centre=None)
        expected = by_centre.get(name, outcome_class=label, centre="pooled")
        assert (actual.estimate, actual.upper) == pytest.approx((expected.estimate, expected.upper))
    assert pooled.study.verdicts.statistical.criteria
    pooled.save(tmp_path / "pooled.json")
    reopened = pv.report(tmp_path / "pooled.json")
    assert reopened.study.measures == pooled.study.measures


def test_a_class_is_pooled_as_its_binary_outcome_is():
    classes = pv.pool(*(pv.validate(cohort, **MULTINOMIAL) for cohort in COHORTS), measures="auc")
    binary = pv.pool(*(pv.validate(c, outcome="kind == 'b'", risk="p_b") for c in COHORTS))
    actual, expected = classes.get("auc", outcome_class="b"), binary["auc"]
    assert (actual.estimate, actual.lower) == pytest.approx((expected.estimate, expected.lower))


def test_pairs_are_matched_whatever_the_order_of_the_classes():
    first, second = (pv.validate(cohort, **MULTINOMIAL) for cohort in COHORTS[:2])
    reordered = pv.validate(COHORTS[1], order="c,b,a", **MULTINOMIAL)
    actual, expected = (
        pv.pool(first, other).get("pairwise_auc", outcome_class="a vs c")
        for other in (reordered, second)
    )
    assert actual.estimate == pytest.approx(expected.estimate)


def test_different_outcomes_are_refused():
    first = pv.validate(COHORTS[0], **MULTINOMIAL)
    with pytest.raises(pv.InputError, match="multinomial and binary"):
        pv.pool(first, pv.validate(COHORTS[1], outcome="kind == 'b'", risk="p_b"))
    renamed = COHORTS[1].with_columns(pl.col("kind").replace("c", "d"))
    options = MULTINOMIAL | {"class_risk": ["a=p_a", "b=p_b", "d=p_c"]}
    with pytest.raises(pv.InputError, match="a, b, c against a, b, d"):
        pv.pool(first, pv.validate(renamed, **options))
