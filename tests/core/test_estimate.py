import operator
from dataclasses import replace

import numpy as np
import pytest

from prognoval import Estimate

AUC = Estimate(measure="auc", model="new", horizon=5.0, estimate=0.75126, lower=0.7, upper=0.8049)
UNDEFINED = Estimate(measure="auc", reason="nobody had the event")
ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)


@pytest.mark.parametrize(
    ("estimate", "expected"),
    [
        (AUC, "auc [model='new', horizon=5.0]: 0.751 (0.7 to 0.805)"),
        (Estimate(measure="oe_ratio", estimate=0.0, upper=1.25), "oe_ratio: 0 (1.25 or less)"),
        (Estimate(measure="oe_ratio", estimate=2.0, lower=1.5), "oe_ratio: 2 (1.5 or more)"),
        (Estimate(measure="ppv", centre="a\nb", estimate=0.5), r"ppv [centre='a\nb']: 0.5"),
        (UNDEFINED, "auc: no value (nobody had the event)"),
    ],
)
def test_an_estimate_prints_in_one_line(estimate, expected):
    assert str(estimate) == f"{estimate}" == expected
    assert repr(estimate) == f"<Estimate {expected}>"


def test_conversions_use_the_point_estimate():
    assert (float(AUC), round(AUC, 2), f"{AUC:.1%}") == (0.75126, 0.75, "75.1%")
    assert np.array([AUC], float).tolist() == [0.75126]


@pytest.mark.parametrize("relation", [*ORDERINGS, operator.eq, operator.ne])
@pytest.mark.parametrize("number", [0, 0.7, 0.75126, np.float64(0.8), np.int64(1)])
def test_comparisons_with_numbers_use_the_point_estimate(relation, number):
    assert relation(AUC, number) == relation(0.75126, number)
    assert relation(number, AUC) == relation(number, 0.75126)
    for operands in ((UNDEFINED, number), (number, UNDEFINED)):
        with pytest.raises(ValueError, match="auc has no value: nobody had the event"):
            relation(*operands)


def test_estimates_sort_by_value_and_are_equal_by_all_fields():
    lower, renamed = replace(AUC, estimate=0.72), replace(AUC, model="old")
    assert sorted([AUC, lower]) == [lower, AUC]
    assert renamed <= AUC <= renamed
    assert renamed != AUC
    assert len({AUC, replace(AUC, traits=("simulated",)), UNDEFINED, replace(UNDEFINED)}) == 2


@pytest.mark.parametrize("convert", [float, round, "{:.2f}".format, lambda row: max(row, AUC)])
def test_an_undefined_estimate_has_no_numeric_value(convert):
    with pytest.raises(ValueError, match="nobody had the event"):
        convert(UNDEFINED)


@pytest.mark.parametrize("relation", ORDERINGS)
def test_text_is_not_compared_as_a_number(relation):
    with pytest.raises(TypeError):
        relation(AUC, "0.7")
