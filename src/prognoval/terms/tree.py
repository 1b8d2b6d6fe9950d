"""The nodes of a parsed term.

A node has one column, except a spline, a polynomial and a product that holds one. A condition is 1
where it is true and 0 where it is false.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

type Operator = Literal["+", "-", "*", "/", "^"]
type Relation = Literal["==", "!=", "<", "<=", ">", ">="]
type Function = Literal[
    "log", "log2", "log10", "exp", "sqrt", "abs", "min", "max",
    "coalesce", "is_missing", "if_else", "round", "floor",
]  # fmt: skip
type ColumnFunction = Literal["days_between", "years_between"]
"""Available where a term selects rows or replaces a column, but not in a model's terms."""
type LogicOperator = Literal["and", "or"]


@dataclass(frozen=True)
class Number:
    value: float
    date: str | None = None
    """The date literal that `value` is the start of, in years."""
    is_boolean: bool = field(default=False, compare=False)
    """It was written as TRUE or FALSE."""


@dataclass(frozen=True)
class Input:
    """An input that is used as a number."""

    name: str


@dataclass(frozen=True)
class Negative:
    operand: Node


@dataclass(frozen=True)
class Arithmetic:
    """A product has a column for each pair of its sides' columns, the left changing fastest."""

    operator: Operator
    left: Node
    right: Node


@dataclass(frozen=True)
class Call:
    function: Function | ColumnFunction
    arguments: tuple[Node, ...]


@dataclass(frozen=True)
class Comparison:
    """Such as `40 <= age < 60`, with one relation between each pair of operands."""

    operands: tuple[Node, ...]
    relations: tuple[Relation, ...]


@dataclass(frozen=True)
class InNumbers:
    """Such as `grade in (2, 3)`."""

    operand: Node
    numbers: tuple[float, ...]


@dataclass(frozen=True)
class InLevels:
    """A text input has one of these levels: `sex == 'F'`, or `stage in ('III', 'IV')`."""

    name: str
    levels: tuple[str, ...]


@dataclass(frozen=True)
class Logic:
    operator: LogicOperator
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Not:
    operand: Node


@dataclass(frozen=True)
class Spline:
    """The operand, then Harrell's k - 2 cubic columns (`rcs`) or its excess over each knot."""

    kind: Literal["rcs", "lsp"]
    operand: Node
    knots: tuple[float, ...] | int
    """Rising, or a count of knots that are still to be placed."""
    rms_knots: bool = False
    """The knots are to be placed by the rules of R's rms, not at plain centiles."""


@dataclass(frozen=True)
class Polynomial:
    """The powers of the operand from 1 to `degree`. Only a formula has one."""

    operand: Node
    degree: int

    @property
    def powers(self) -> tuple[Node, ...]:
        exponents = map(float, range(2, self.degree + 1))
        return self.operand, *(Arithmetic("^", self.operand, Number(k)) for k in exponents)


type Node = (
    Number
    | Input
    | Negative
    | Arithmetic
    | Call
    | Comparison
    | InNumbers
    | InLevels
    | Logic
    | Not
    | Spline
    | Polynomial
)


def get_children(node: Node) -> tuple[Node, ...]:
    """Return the direct children of `node`."""
    match node:
        case Number() | Input() | InLevels():
            return ()
        case Negative() | InNumbers() | Not() | Spline() | Polynomial():
            return (node.operand,)
        case Arithmetic():
            return node.left, node.right
        case Call():
            return node.arguments
        case Comparison() | Logic():
            return node.operands


def map_children(node: Node, transform: Callable[[Node], Node]) -> Node:
    """Return `node` with `transform` applied to each of its direct children."""
    match node:
        case Number() | Input() | InLevels():
            return node
        case Negative() | InNumbers() | Not() | Spline() | Polynomial():
            return replace(node, operand=transform(node.operand))
        case Arithmetic():
            return replace(node, left=transform(node.left), right=transform(node.right))
        case Call():
            return replace(node, arguments=tuple(map(transform, node.arguments)))
        case Comparison() | Logic():
            return replace(node, operands=tuple(map(transform, node.operands)))


def iter_nodes(node: Node) -> Iterator[Node]:
    """Yield `node` and all of its descendants, from left to right."""
    yield node
    for child in get_children(node):
        yield from iter_nodes(child)


def count_columns(node: Node) -> int:
    """Return the number of design-matrix columns of `node`."""
    match node:
        case Spline(kind, _, knots):
            count = knots if isinstance(knots, int) else len(knots)
            return count - 1 if kind == "rcs" else count + 1
        case Polynomial(_, degree):
            return degree
        case Arithmetic("*", left, right):
            return count_columns(left) * count_columns(right)
    return 1


def is_condition(node: Node) -> bool:
    """Return whether `node` is true or false for each patient."""
    if isinstance(node, Call):
        return node.function == "is_missing"
    return isinstance(node, Comparison | InNumbers | InLevels | Logic | Not)


def list_input_names(*terms: Node) -> tuple[str, ...]:
    """Return the names of the inputs that `terms` read, in order of first use."""
    nodes = (node for term in terms for node in iter_nodes(term))
    return tuple(dict.fromkeys(node.name for node in nodes if isinstance(node, Input | InLevels)))


def find_compared_inputs(term: Node) -> tuple[str, ...]:
    """Return the inputs on the right of == or !=, which may be text that lacks its quotes."""
    return tuple(
        node.operands[-1].name
        for node in iter_nodes(term)
        if isinstance(node, Comparison)
        and node.relations[-1] in ("==", "!=")
        and isinstance(node.operands[-1], Input)
    )


def find_text_inputs(*terms: Node) -> dict[str, tuple[str, ...]]:
    """Return the inputs that are compared with text, and the levels that they are compared with."""
    levels: dict[str, dict[str, None]] = {}
    for node in (node for term in terms for node in iter_nodes(term)):
        if isinstance(node, InLevels):
            levels.setdefault(node.name, {}).update(dict.fromkeys(node.levels))
    return {name: tuple(input_levels) for name, input_levels in levels.items()}


def list_functions(*terms: Node) -> set[str]:
    """Return the names of the functions that `terms` call."""
    return {node.function for term in terms for node in iter_nodes(term) if isinstance(node, Call)}


def has_unplaced_knots(term: Node) -> bool:
    """Return whether a spline in `term` has a knot count but no knot values yet."""
    return any(
        isinstance(node, Spline) and isinstance(node.knots, int) for node in iter_nodes(term)
    )
