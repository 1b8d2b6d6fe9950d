"""The operands of a formula: columns, conditions, and calls of R's and rms's model functions."""

from dataclasses import dataclass, replace
from itertools import pairwise

from prognoval.terms import limits, tree
from prognoval.terms.parse import parse_term
from prognoval.terms.spans import TokenSpan
from prognoval.terms.tree import Node

type ReferenceLevel = str | int | None
"""A reference level, as its label or as its 1-based index. None is the default."""

_RMS_KNOT_COUNT = "5"
_FACTOR_FUNCTIONS = ("factor", "as.factor", "as.character", "catg", "C")
_FRACTIONAL_DEGREES = frozendict({"1": 0, "2": 1, "4": 2})
"""By mfp's degrees of freedom."""
_SPECIAL_ALTERNATIVES = frozendict(
    strata="Write factor({0}) for one ratio for each level.",
    strat="Write factor({0}) for one ratio for each level.",
    offset="Write I({0}) to estimate its coefficient.",
    fp="Write a restricted cubic spline, such as rcs({0}, 4).",
)
_UNSUPPORTED_FUNCTIONS = {
    ("cluster",): "remove this term, and pass --cluster {0}.",
    ("frailty",): "remove this term, and pass --empirical-bayes {0}.",
    ("ns", "bs", "s", "pspline"): "write a restricted cubic spline, such as rcs({0}, 4).",
    ("ordered", "as.ordered", "scored"): "write factor({0}), which gives the same fitted risks.",
    ("scale",): "write {0} alone, or with constants, as in I(({0} - 60) / 10).",
    ("as.numeric", "as.integer"): "write {0} alone. A column of text must be recoded as numbers.",
    ("cut",): "write a condition for each band but the first, as in (40 <= {0} < 60).",
    ("interaction",): "write an interaction as a:b, or with its main effects as a*b.",
}


@dataclass(frozen=True)
class FractionalSpec:
    """The largest degree of a fractional polynomial, and the level of its closed test."""

    degree: int
    alpha: float


@dataclass(frozen=True)
class FormulaVariable:
    """One operand of a formula's operators."""

    node: Node
    is_factor: bool = False
    """`node` is an input whose values are levels, even if they are numbers."""
    reference: ReferenceLevel = None
    needs_margin: bool = False
    """R codes it differently in an interaction whose lower-order term is absent."""
    is_offset: bool = False
    strata: tuple[Node, ...] = ()
    """For `strata(a, b)`, its inputs and conditions. `node` is the first."""
    fractional: FractionalSpec | None = None


def parse_special(span: TokenSpan) -> FormulaVariable:
    """Parse a span as `parse_variable` does, but accept `strata()`, `offset()` and `fp()`."""
    match span.function_name:
        case "strata" | "strat":
            return _parse_strata(span)
        case "offset":
            usage = "write offset(x), where x is one column of numbers or arithmetic on columns."
            operand = _bind_arguments(span, ("x",), usage)["x"]
            return FormulaVariable(_parse_numeric_operand(operand, span, usage), is_offset=True)
        case "fp":
            return _parse_fractional(span)
    return parse_variable(span)


def parse_variable(span: TokenSpan) -> FormulaVariable:
    """Parse a span that the formula's operators do not split. Raises InputError."""
    if span.is_name:
        return FormulaVariable(tree.Input(span.first.value))
    name = span.function_name
    if name in _FACTOR_FUNCTIONS:
        return _parse_factor(span)
    match name:
        case "relevel":
            return _parse_relevel(span)
        case "rcs" | "lsp":
            return FormulaVariable(_parse_spline(span, name))
        case "pol" | "poly":
            return _parse_polynomial(span)
    if name in _SPECIAL_ALTERNATIVES:
        alternative = _SPECIAL_ALTERNATIVES[name].format(span.trim(2, 1).split(",")[0][1].text)
        raise span.build_error(
            f"{name}() is only for a regression in develop's --predictors. {alternative}"
        )
    for names, problem in _UNSUPPORTED_FUNCTIONS.items():
        if name in names:
            raise span.build_error(problem.format(span.trim(2, 1).split(",")[0][1].text))
    node = parse_term(_strip_identity_calls(span))
    return FormulaVariable(node, needs_margin=tree.is_condition(node))


def _strip_identity_calls(span: TokenSpan) -> str:
    """Return the text of `span` with each `I(...)` as plain brackets."""
    text = span.text
    for token, following in pairwise(span.tokens):
        offset = token.start - span.first.start
        if text[offset] == token.value == "I" and following.value == "(":
            text = f"{text[:offset]} {text[offset + 1 :]}"
    return text


def _bind_arguments(
    span: TokenSpan, parameters: tuple[str, ...], usage: str
) -> dict[str, TokenSpan]:
    """Match a call's arguments to `parameters`, by keyword and then by position."""
    arguments: dict[str, TokenSpan] = {}
    positional = []
    for _, argument in span.trim(2, 1).split(","):
        match argument.split("="):
            case [(_, value)] if value:
                positional.append(value)
            case [(_, key), (_, value)] if value and key.text in {*parameters} - {*arguments}:
                arguments[key.text] = value
            case _:
                raise span.build_error(usage)
    unbound = [parameter for parameter in parameters if parameter not in arguments]
    arguments |= dict(zip(unbound, positional, strict=False))
    if len(positional) > len(unbound) or parameters[0] not in arguments:
        raise span.build_error(usage)
    return arguments


def _parse_strata(span: TokenSpan) -> FormulaVariable:
    usage = "write strata(a) or strata(a, b), with columns of levels or conditions."
    operands = [operand for _, operand in span.trim(2, 1).split(",")]
    if not all(operands) or any(operand.has_sign("=") for operand in operands):
        raise span.build_error(usage)
    nodes = tuple(dict.fromkeys(parse_variable(operand).node for operand in operands))
    if not all(isinstance(node, tree.Input) or tree.is_condition(node) for node in nodes):
        raise span.build_error(usage)
    return FormulaVariable(nodes[0], is_factor=isinstance(nodes[0], tree.Input), strata=nodes)


def _parse_numeric_operand(operand: TokenSpan, call: TokenSpan, usage: str) -> Node:
    node = parse_term(_strip_identity_calls(operand))
    if any(isinstance(part, tree.Spline) for part in tree.iter_nodes(node)):
        raise call.build_error(usage)
    return node


def _parse_fractional(span: TokenSpan) -> FormulaVariable:
    usage = (
        "write fp(age) or fp(age, df=2, alpha=0.01), with a df of 1, 2 or 4. To exclude terms as "
        "mfp's select does, pass --select backward --p-value P."
    )
    arguments = _bind_arguments(span, ("x", "df", "select", "alpha"), usage)
    df = arguments["df"].text if "df" in arguments else "4"
    alpha = parse_term(arguments["alpha"].text if "alpha" in arguments else "0.05")
    has_valid_alpha = isinstance(alpha, tree.Number) and 0 < alpha.value <= 1
    if "select" in arguments or df not in _FRACTIONAL_DEGREES or not has_valid_alpha:
        raise span.build_error(usage)
    assert isinstance(alpha, tree.Number)
    spec = FractionalSpec(_FRACTIONAL_DEGREES[df], alpha.value)
    node = _parse_numeric_operand(arguments["x"], span, usage)
    return FormulaVariable(node, fractional=spec if spec.degree else None)


def _parse_factor(span: TokenSpan) -> FormulaVariable:
    usage = 'write factor(COLUMN), or relevel(factor(COLUMN), ref="LEVEL") to set the reference.'
    variable = parse_variable(_bind_arguments(span, ("x",), usage)["x"])
    if tree.is_condition(variable.node):
        return variable
    if not isinstance(variable.node, tree.Input):
        raise span.build_error(usage)
    return replace(variable, is_factor=True)


def _parse_relevel(span: TokenSpan) -> FormulaVariable:
    usage = 'write relevel(factor(COLUMN), ref="LEVEL"), with the level in quotes.'
    arguments = _bind_arguments(span, ("x", "ref"), usage)
    node, level = parse_variable(arguments["x"]).node, arguments.get("ref")
    if isinstance(node, tree.Input) and level and len(level) == 1:
        if level.first.kind == "text":
            return FormulaVariable(node, is_factor=True, reference=level.first.value)
        if level.text.isdecimal() and len(level.text) < 10:
            return FormulaVariable(node, is_factor=True, reference=int(level.text))
    raise span.build_error(usage)


def _parse_spline(span: TokenSpan, kind: str) -> Node:
    count_example = "rcs(age, 4) or " if kind == "rcs" else ""
    usage = f"write a spline as {count_example}{kind}(age, c(40, 55, 70))."
    arguments = _bind_arguments(span, ("x", "parms", "knots"), usage)
    value = arguments.get("parms") or arguments.get("knots")
    if len(arguments) > 2 or (value is None and kind == "lsp"):
        raise span.build_error(usage)
    knots = value.text if value else _RMS_KNOT_COUNT
    if value and value.function_name == "c":
        knots = f"[{value.trim(2, 1).text}]"
    elif kind == "lsp" and "parms" in arguments and not knots.startswith("["):
        knots = f"[{knots}]"  # In rms, lsp(x, 5) has one knot, at 5.
    spline = parse_term(f"{kind}({_strip_identity_calls(arguments['x'])}, knots={knots})")
    assert isinstance(spline, tree.Spline)
    return replace(spline, rms_knots="knots" not in arguments and isinstance(spline.knots, int))


def _parse_polynomial(span: TokenSpan) -> FormulaVariable:
    usage = f"write a polynomial as pol(age, 3), with a degree from 1 to {limits.MAX_DEGREE}."
    arguments = _bind_arguments(span, ("x", "degree", "raw"), usage)
    is_rms = span.function_name == "pol"
    degree = arguments["degree"].text if "degree" in arguments else "2" if is_rms else "1"
    operand = parse_term(_strip_identity_calls(arguments["x"]))
    if degree not in map(str, range(1, limits.MAX_DEGREE + 1)) or tree.count_columns(operand) > 1:
        raise span.build_error(usage)
    is_raw = is_rms or ("raw" in arguments and arguments["raw"].text in ("TRUE", "T", "True"))
    node = operand if degree == "1" else tree.Polynomial(operand, int(degree))
    return FormulaVariable(node, needs_margin=not is_raw)
