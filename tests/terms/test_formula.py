"""The expansion of formulas. Expected terms are in the order of R's `terms()`."""

import re

import pytest

from prognoval.core.errors import InputError
from prognoval.terms.formatting import format_term
from prognoval.terms.formula import parse_formula


def expand_formula(text, **options):
    return ", ".join(map(format_term, parse_formula([text], **options).terms))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a*b + c", "a, b, c, a * b"),
        ("a + b:a + a:b + a:a", "a, a * b"),
        ("a*b*c", "a, b, c, a * b, a * c, b * c, a * b * c"),
        ("(a + b + c)^2 - b", "a, c, a * b, a * c, b * c"),
        ("(a + b):(c + d)", "a * c, a * d, b * c, b * d"),
        ("a*b:c", "a, b * c, a * b * c"),
        ("a %in% (b + c)", "a * b * c"),
        ("a + b - a + a", "b, a"),
        ("a*b - (a + b)", "a * b"),
        ("~ 1 + a - 0", "a"),
        ("(a + b)", "a, b"),
        ("(a + b)^99", "a, b, a * b"),
        ("I(a + b) + I(a*a) + a + log(I(b + 1))", "a + b, a * a, a, log(b + 1)"),
        ("I + `a:b` + `c*d`*x.1", "I, `a:b`, `c*d`, x.1, `c*d` * x.1"),
        ("age/10 + (age - 60)/10 + (age/10)^2", "age / 10, (age - 60) / 10, (age / 10)^2"),
        ("age^-2 + age^0.5 + age - 60 + 2*age", "age^-2, age^0.5, age - 60, 2 * age"),
        ("(age/10)*sex", "age / 10, sex, age / 10 * sex"),
        ("er == '+' + a*b > 3 + 40 <= age < 60", "er == '+', a * b > 3, 40 <= age < 60"),
        ("(g %in% c(2, 3)) + g in (1, 2) + s in ('.')", "g in (2, 3), g in (1, 2), s == '.'"),
        ("a*(b > 1 & c > 1)", "a, b > 1 and c > 1, a * (b > 1 and c > 1)"),
        ("rcs(x, knots=4) + rcs(z) + lsp(x, 4)", "rcs(x, knots=4), rcs(z, 5), lsp(x, knots=[4])"),
        ("rcs(x, parms = c(-1, 0, 1)) + poly(z, degree=2)", "rcs(x, knots=[-1, 0, 1]), pol(z, 2)"),
    ],
)
def test_expansion(text, expected):
    assert expand_formula(text) == expected


def test_a_left_hand_side_repeats_the_response():
    assert expand_formula("Surv(time, `Event`) ~ a", response=["time", "event"]) == "a"


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("age + age^2", "write I(age^2)"),
        ("log(age)^2", "write I(log(age)^2)"),
        ("weight/height^2", "write I(weight/height^2)"),
        ("a/b", "write a + a:b"),
        ("a + sbp - dbp", "write I(sbp - dbp)"),
        ("-a", "write I(-a)"),
        ("(a + b)/2", "I((a + b)/2)"),
        ("(a + b)^0.5", "I((a + b)^0.5)"),
        ("a - 1", "removes the intercept"),
        ("0 + a", "removes the intercept"),
        ("a + 5", "uses no column"),
        ("a + strata(site)", "factor(site)"),
        ("a + offset(lp)", "I(lp)"),
        ("a + cluster(id)", "--cluster id"),
        ("a + (1 | site)", "--empirical-bayes site"),
        ("ns(age, 3)", "rcs(age, 4)"),
        ("factor(g, labels = c('a', 'b'))", "relevel(factor(COLUMN)"),
        ("factor(g) + g:a", "in two ways"),
        ("a:(b > 1)", 'needs the term "a"'),
        ("poly(a, 2):g", 'needs the term "g"'),
        ("pol(a, 0)", "degree from 1 to 10"),
        ("rcs(a, 2)", "a count from 3 to 7"),
        ("Surv(time, event == 2) ~ a", "Remove the text before ~"),
        (". + a", "List the terms"),
        ("a + survival::strata(g)", "remove the package's name"),
        ("a + ", "empty"),
        ("a * ", "empty"),
        ("(a + b", "brackets do not match"),
        ("*".join(f"x{index}" for index in range(30)), "more than 50,000 terms"),
    ],
)
def test_rejection_shows_what_to_write(text, hint):
    with pytest.raises(InputError, match=re.escape(hint)):
        expand_formula(text)
