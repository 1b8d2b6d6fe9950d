import contextlib
import math
import random
import re

import numpy as np
import pytest

from prognoval import InputError
from prognoval.core.inputs import CategoricalArray, ModelInputs
from prognoval.terms import tree
from prognoval.terms.evaluate import evaluate_column_term, evaluate_term, evaluate_unchecked
from prognoval.terms.formatting import format_column_names, format_term
from prognoval.terms.parse import parse_column_term, parse_condition, parse_term, parse_terms

SEX = CategoricalArray(np.array([0, 1, 0]), ("F", "M"))
X = np.array([1.0, 4.0, 10.0])
PATIENTS = ModelInputs({"x": X, "heart rate": X, "lambda": X, "\u00b5.1": X, "sex": SEX}, 3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 * x^2 + 1", [3, 33, 201]),
        ("-x^2", [-1, -16, -100]),
        ("(-x)^2", [1, 16, 100]),
        ("x^-1", [1, 0.25, 0.1]),
        ("x^2^0", [1, 4, 10]),
        ("x**2 / 2 / 2", [0.25, 4, 25]),
        ("x - (1 - x)", [1, 7, 19]),
        ("x \u00d7 2 \u2212 1e+1", [-8, -2, 10]),
        ("log(x)", [0, math.log(4), math.log(10)]),
        ("exp(ln(x))", [1, 4, 10]),
        ("log2(x) * (x < 5) + log10(x) * (x \u2265 5)", [0, 2, 1]),
        ("sqrt(abs(-x * x))", [1, 4, 10]),
        ("max(min(x, 5), 2, x - 3)", [2, 4, 7]),
        ("1 < x <= 4", [0, 1, 0]),
        ("x in (1, 10)", [1, 0, 1]),
        ("x not in [4]", [1, 0, 1]),
        ("not x > 1 or x > 5 and sex == 'F'", [1, 0, 1]),
        ("'F' != sex", [0, 1, 0]),
        ("x * (sex in (\"F\", 'M'))", [1, 4, 10]),
        ("(x > 1) + (x > 2)", [0, 2, 2]),
        ("`heart rate` + lambda + \u00b5.1", [3, 12, 30]),
        ("lsp(x, knots=[2, 5])", [[1, 4, 10], [0, 2, 8], [0, 0, 5]]),
        # (x^3 - (x - 1)^3 * 9 / 8 + (x - 9)^3 / 8) / 81, each cube only past its knot.
        ("rcs(x, knots=[0, 1, 9])", [[1, 4, 10], [1 / 81, 33.625 / 81, 180 / 81]]),
        ("(sex == 'F') * lsp(x, knots=[2])", [[1, 0, 10], [0, 0, 8]]),
        (
            "lsp(x, knots=[2]) * lsp(x + 1, knots=[6])",
            [[2, 20, 110], [0, 10, 88], [0, 0, 50], [0, 0, 40]],
        ),
    ],
)
def test_values_worked_by_hand(text, expected):
    term = parse_term(text)
    np.testing.assert_allclose(evaluate_term(term, PATIENTS), np.atleast_2d(expected), rtol=1e-14)
    assert parse_term(format_term(term)) == term


@pytest.mark.parametrize(
    "text",
    [
        *["x > 1", "x != 1", "0 < 1 < x", "x in (1, 2)", "not x > 1", "min(x, 3)", "x^0", "1^x"],
        *["sex == 'F'", "sex != 'F'", "x > 1 or 1 > 2", "x > 1 and 1 < 2", "log(y) > 0"],
    ],
)
def test_an_unknown_never_becomes_false(text):
    unknown = {"x": np.array([np.nan]), "y": np.array([-1.0])}
    inputs = ModelInputs({**unknown, "sex": CategoricalArray(np.array([-1]), ("F", "M"))}, 1)
    assert np.isnan(evaluate_unchecked(parse_term(text), inputs)[0]).all()
    with pytest.raises(InputError, match="no finite value at row 1"):
        evaluate_term(parse_term(text), inputs)


@pytest.mark.parametrize(("text", "expected"), [("x > 1 or 1 < 2", 1), ("x > 1 and 1 > 2", 0)])
def test_one_operand_decides_a_condition_whatever_the_other_is(text, expected):
    inputs = ModelInputs({"x": np.array([np.nan])}, 1)
    assert evaluate_term(parse_term(text), inputs).tolist() == [[expected]]


def test_a_term_that_is_not_finite_names_the_row_it_had_before_any_were_left_out():
    with pytest.raises(InputError, match=r'"log\(10 - x\)" .* at row 3, where x is 10'):
        evaluate_term(parse_term("log(10-x)"), PATIENTS.take(np.array([2, 0])))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x + lgo(x)", 'term "x + lgo(x)", at character 5: there is no function "lgo". Did you'),
        ("heart rate", "character 7: a sign such as * is missing"),
        ("2(x + 1)", "a * is missing"),
        ("log(x", "brackets do not match"),
        ("sex = 'F'", "compare with =="),
        ("x +", "missing or out of place"),
        ("x\u00b2", "Write a power with ^"),
        ("sex == \u2018F\u2019", "curly quotes"),
        ("sex < 'F'", "text can only be compared"),
        ("x in (1, 'F')", "a plain number is needed"),
        ("x and x > 1", "a comparison is needed"),
        ("x > 0,5", "decimal points"),
        ("max(x, 0,5)", "decimal points"),
        ("log(x, 2)", "takes one value"),
        ("1e999 * x", "too large"),
        ("rcs(x)", "write a spline as"),
        ("rcs(x, knots=[1, 2])", "3 to 20 knots"),
        ("rcs(x, knots=[1, 3, 3])", "above the one before"),
        ("rcs(x, knots=3.5)", "a count from 3 to 7"),
        ("log(rcs(x, knots=3))", "several columns"),
        ("rcs(x, knots=3) + x", "several columns"),
        ("*".join(["rcs(x, knots=7)"] * 3), "more than 100 columns"),
        ("(" * 41 + "x" + ")" * 41, "nested"),
        ("-" * 300 + "x", "nested"),
        ("x + " * 300 + "x", "too long"),
        (" ", "empty"),
        ("__import__('os')", "no function"),
        ("x.real()", "no function"),
        ("x[0]", "not part of the term language"),
        ("lambda: 1", "cannot be used"),
        ("y", 'no input "y"'),
        ("sex == 'f'", 'no level "f". Did you mean "F"?'),
        ("sex * 2", "holds text"),
        ("x == 'F'", "holds numbers"),
        ("rcs(x, knots=4)", "have not been placed"),
    ],
)
def test_invalid_terms_are_rejected(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        evaluate_term(parse_term(text), PATIENTS)


def test_a_list_splits_only_outside_brackets():
    terms = parse_terms("age + log(pgr + 1e+0) + rcs(nodes, knots=4) + er == '+' + (a + b)")
    printed = ["age", "log(pgr + 1)", "rcs(nodes, knots=4)", "er == '+'", "a + b"]
    assert list(map(format_term, terms)) == printed
    assert tree.list_input_names(*terms) == ("age", "pgr", "nodes", "er", "a", "b")
    assert tree.find_text_inputs(*terms) == {"er": ("+",)}
    assert [tree.has_unplaced_knots(term) for term in terms] == [False, False, True, False, False]
    assert format_column_names(terms[2]) == ("nodes", "nodes'", "nodes''")


def test_a_condition_must_be_boolean():
    assert evaluate_term(parse_condition("x > 1 and sex == 'F'"), PATIENTS).tolist() == [[0, 0, 1]]
    with pytest.raises(InputError, match="a comparison is needed"):
        parse_condition("x + 1")


FRAGMENTS = (
    *["x", "sex", "`heart rate`", "0", "2", "1e308", "'F'", "(", ")", "[", "]", ",", "=", "knots"],
    *["+", "-", "*", "/", "^", "<", "==", "!=", " in ", " not ", " and ", "log(", "min(", "rcs("],
    *["'", "`", "\0", "\n", "\\", ".", "#", "\ud800", " if ", "knots=[1,2,3])"],
)
TEMPLATES = (
    *["{} + {}", "{} - {}", "{} * {}", "{} / {}", "{}^{}", "-{}", "({})", "({})", "exp({})"],
    *["min({}, {})", "{} < {}", "({} >= {})", "not {}", "{} and {}", "{} or {}", "{} in (1, -2)"],
    "rcs({}, knots=[-1, 2, 5])",
)


def draw_random_term(draw, depth):
    if depth == 0 or draw.random() < 0.2:
        return draw.choice(["x", "x", "2", "-0.5", "(sex == 'F')", "(x > 2)"])
    return draw.choice(TEMPLATES).format(
        draw_random_term(draw, depth - 1), draw_random_term(draw, depth - 1)
    )


def test_any_text_is_refused_or_parses_and_prints_back():
    draw, parsed = random.Random(1), 0
    for _ in range(6000):
        text = draw_random_term(draw, draw.randrange(5))
        for _ in range(draw.choice([0, 0, 1, 2, 10])):
            index = draw.randrange(len(text) + 1)
            text = text[:index] + draw.choice(FRAGMENTS) + text[index + draw.randrange(2) :]
        try:
            term = parse_term(text)
        except InputError:
            continue
        parsed += 1
        assert parse_term(format_term(term)) == term, text
        with contextlib.suppress(InputError):
            assert evaluate_term(term, PATIENTS).shape == (tree.count_columns(term), 3)
    assert parsed > 1500


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x > 1 & !(x %in% c(10))", [0, 1, math.nan]),
        ("x > 1 | sex == 'F'", [1, 1, 1]),
        ("x > 1 && sex == 'M'", [0, 1, 0]),
        ("is.na(x) == TRUE", [0, 0, 1]),
        ("is_missing(sex)", [0, 0, 0]),
        ("coalesce(x, 7)", [1, 4, 7]),
        ("ifelse(x > 1, x, 0)", [0, 4, math.nan]),
        ("if_else(sex == 'F', 2, x)", [2, 4, 2]),
        ("floor(x / 3) + round(x / 5)", [0, 2, math.nan]),
        ("plogis(log(x))", [0.5, 0.8, math.nan]),
    ],
)
def test_column_terms_treat_missing_values_as_r_does(text, expected):
    term = parse_column_term(text)
    inputs = {"x": np.array([1.0, 4.0, np.nan]), "sex": SEX}
    np.testing.assert_allclose(evaluate_column_term(term, inputs), expected, rtol=1e-14)
    assert parse_column_term(format_term(term)) == term


def test_a_date_is_not_a_subtraction():
    assert evaluate_term(parse_term("x * 2020-07-02"), PATIENTS)[0, 0] == 2020.5
    for text in ("x > 01/03/2014", "x > 1-3-2014", "x > 2014-02-30", "x > '1 March 2014'"):
        with pytest.raises(InputError, match="year first"):
            parse_condition(text)
