"""An equation as a sum of effects, each of one input at fixed levels of any others."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.formatting import format_argument, format_exact, format_list, quote_text
from prognoval.core.inputs import CategoricalArray, InputValues
from prognoval.models.equation import Equation, EquationTerm
from prognoval.models.metadata import InputDefinition
from prognoval.publishing.nomogram.geometry import InputLevel, NomogramError
from prognoval.terms.evaluate import evaluate_unchecked
from prognoval.terms.tree import Node, find_text_inputs, list_input_names

MAX_AXES = 60
_MAX_TERMS = 500


@dataclass(frozen=True)
class PartialEffect:
    """The contribution of some terms to the prognostic index as one input varies.

    The input is passed as its value or, if its levels are text, as the index of its level.
    """

    input_name: str
    conditions: frozendict[str, InputLevel]
    terms: tuple[EquationTerm, ...]
    inputs: Mapping[str, InputDefinition]

    @property
    def model_input(self) -> InputDefinition:
        return self.inputs[self.input_name]

    def evaluate_node(self, node: Node, x: FloatArray) -> list[FloatArray]:
        """Return the columns of `node` with the input at `x` and the others at `conditions`."""
        values = {self.input_name: self._to_input_values(self.input_name, x)}
        for name, level in self.conditions.items():
            code = self.inputs[name].levels.index(level) if isinstance(level, str) else level
            values[name] = self._to_input_values(name, np.full(x.shape, float(code)))
        return [np.broadcast_to(column, x.shape) for column in evaluate_unchecked(node, values)]

    def __call__(self, x: FloatArray) -> FloatArray:
        total = np.zeros(x.shape)
        for term in self.terms:
            with np.errstate(all="ignore"):
                total += np.array(term.coefficients) @ np.array(self.evaluate_node(term.node, x))
            if not (finite := np.abs(total) < 1e100).all():
                raise NomogramError(
                    f"The term {quote_text(term.text)} has no finite value where "
                    f"{quote_text(self.input_name)} is "
                    f"{self._format_input_value(x[finite.argmin()])}. "
                    "Leave that value out of the input's range or levels."
                )
        return total

    def compute_missing_effect(self) -> float | None:
        """Return the effect where the input is missing, or None if it cannot be missing."""
        if not self.model_input.optional:
            return None
        try:
            return float(self(np.full(1, np.nan))[0])
        except NomogramError:
            return None

    def _to_input_values(self, name: str, x: FloatArray) -> InputValues:
        compared = find_text_inputs(*(term.node for term in self.terms)).get(name, ())
        return to_input_values(self.inputs[name], x, compared)

    def _format_input_value(self, x: float) -> str:
        model_input = self.model_input
        if np.isnan(x):
            return "missing"
        return (
            quote_text(str(model_input.levels[int(x)])) if model_input.is_text else format_exact(x)
        )


def to_input_values(
    definition: InputDefinition, x: FloatArray, other_levels: Iterable[str] = ()
) -> InputValues:
    """Return `x` as numbers, or as indices of text levels, where NaN is missing.

    `other_levels` are those that a term names, but that no patient of the stratum has.
    """
    if not definition.is_text:
        return x
    levels = tuple(dict.fromkeys([*map(str, definition.levels), *other_levels]))
    return CategoricalArray(np.nan_to_num(x, nan=-1).astype(np.intp), levels)


@dataclass
class _TermBlock:
    """The terms that share an axis input, and the categorical inputs that modify it."""

    input_name: str
    modifiers: dict[str, None] = field(default_factory=dict)
    terms: list[EquationTerm] = field(default_factory=list)


def split_into_effects(
    equation: Equation, inputs: Mapping[str, InputDefinition]
) -> list[list[PartialEffect]]:
    """Return lists of effects, of which exactly one in each list applies to a patient.

    Those effects and the constant sum to the prognostic index.
    """
    if len(equation.terms) > _MAX_TERMS:
        raise NomogramError(f"It has more than {_MAX_TERMS} terms, too many to add by hand.")
    blocks = _group_terms(equation, inputs)
    axis_count = sum(
        math.prod(len(inputs[name].levels) for name in block.modifiers) for block in blocks
    )
    if axis_count > MAX_AXES:
        raise NomogramError(
            f"It would need {axis_count:,} axes, and the limit is {MAX_AXES}. Publish a model with "
            "fewer inputs or interactions."
        )
    for name in (name for block in blocks for name in block.modifiers if inputs[name].optional):
        raise NomogramError(
            f"The optional input {quote_text(name)} modifies the effect of another. Give the "
            "patients without it a stratum of their own."
        )
    _check_finite_ranges(blocks, inputs)
    order = equation.input_names
    return [
        [*_list_effects(b, inputs)] for b in sorted(blocks, key=lambda b: order.index(b.input_name))
    ]


def _group_terms(equation: Equation, inputs: Mapping[str, InputDefinition]) -> list[_TermBlock]:
    blocks_by_numeric_input: dict[str, _TermBlock] = {}
    categorical_terms: list[EquationTerm] = []
    for term in equation.terms:
        names = list_input_names(term.node)
        match [name for name in names if not inputs[name].levels]:
            case []:
                categorical_terms.append(term)
            case [numeric_input]:
                block = blocks_by_numeric_input.setdefault(numeric_input, _TermBlock(numeric_input))
                block.modifiers |= dict.fromkeys(name for name in names if name != numeric_input)
                block.terms.append(term)
            case numeric_inputs:
                raise NomogramError(
                    f"The term {quote_text(term.text)} joins "
                    f"{format_list([*map(quote_text, numeric_inputs)])}, and an "
                    "axis can show only one input without levels. Make that quantity an input of "
                    "its own, or list the levels of all but one."
                )
    blocks = list(blocks_by_numeric_input.values())
    # Interactions come first, so that their main effects can join them.
    for term in sorted(categorical_terms, key=lambda term: -len(list_input_names(term.node))):
        names = list_input_names(term.node)
        target_block = next(
            (b for b in blocks if {b.input_name, *b.modifiers}.issuperset(names)), None
        )
        if target_block is None:
            main_input = max(names, key=lambda name: len(inputs[name].levels))
            blocks.append(
                target_block := _TermBlock(
                    main_input, dict.fromkeys(n for n in names if n != main_input)
                )
            )
        target_block.terms.append(term)
    return blocks


def _check_finite_ranges(blocks: list[_TermBlock], inputs: Mapping[str, InputDefinition]) -> None:
    numeric_inputs = [block.input_name for block in blocks if not inputs[block.input_name].levels]
    if unbounded := [
        name for name in numeric_inputs if not np.isfinite(inputs[name].range or np.inf).all()
    ]:
        names = format_list([quote_text(name) for name in unbounded])
        raise NomogramError(
            f"An axis needs two finite ends, and there are none for {names}. Write range = "
            f"[lowest, highest], or levels = [...], under [inputs.{format_argument(unbounded[0])}]"
            f"{' and so on' if unbounded[1:] else ''}."
        )


def _list_effects(
    block: _TermBlock, inputs: Mapping[str, InputDefinition]
) -> Iterator[PartialEffect]:
    for levels in product(*(inputs[name].levels for name in block.modifiers)):
        conditions = frozendict(zip(block.modifiers, levels, strict=True))
        yield PartialEffect(block.input_name, conditions, tuple(block.terms), inputs)
