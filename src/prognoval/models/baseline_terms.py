"""Baselines that are terms in time, such as Weibull, Gompertz and Royston-Parmar functions."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_number
from prognoval.core.inputs import InputValues
from prognoval.terms import tree
from prognoval.terms.evaluate import TermEvaluator
from prognoval.terms.tree import Node

TIME_NAME = "t"
HAZARD_TOLERANCE = 1e-11
"""The decrease of a cumulative hazard, relative to 1 plus its value, that rounding explains."""


class InvalidBaselineError(InputError):
    """A baseline term is undefined, negative or decreasing for the patient at `row_index`."""

    def __init__(self, message: str, row_index: int = 0) -> None:
        super().__init__(message)
        self.row_index = row_index


def to_cumulative_hazard(key: str, values: FloatArray) -> FloatArray:
    """Return the cumulative hazard from the `values` of the baseline that `key` names."""
    with np.errstate(all="ignore"):
        if key == "baseline_survival":
            return 0.0 - np.log(values)
        return 0.0 - np.log1p(-values) if key == "baseline_risk" else values


@dataclass(frozen=True, eq=False)
class BaselineTerm:
    """A baseline as a term in `t`. With inputs in it, their effects vary over time."""

    key: str
    """The file's key, which says whether it is a survival, a risk or a cumulative hazard."""
    term: Node
    constant_hazard_until: float = 0.0
    """Before this time the term is not used, and the hazard is constant."""
    shared_nodes: tuple[Node, ...] = field(default=(), repr=False)

    is_piecewise = False
    end_time = math.inf

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(name for name in tree.list_input_names(self.term) if name != TIME_NAME)

    @property
    def breakpoints(self) -> FloatArray:
        """The times at which the hazard may jump."""
        return np.unique([self.constant_hazard_until, *iter_breakpoints(self.term)])

    def evaluate(self, times: FloatArray, inputs: Mapping[str, InputValues]) -> FloatArray:
        """Return the cumulative hazard at `times`, with which `inputs` must broadcast."""
        start = self.constant_hazard_until
        evaluator = TermEvaluator(
            {**inputs, TIME_NAME: np.maximum(times, start)}, self.shared_nodes
        )
        hazards = to_cumulative_hazard(self.key, evaluator.evaluate(self.term)[0])
        with np.errstate(all="ignore"):
            hazards = hazards * np.minimum(times / start, 1) if start else hazards
        # A term in log(t) has no value at 0, where every cumulative hazard is 0.
        return np.where((times == 0) & ~np.isfinite(hazards), 0.0, hazards)

    def check(self, times: FloatArray, hazards: FloatArray, *, starts_at_zero: bool) -> None:
        """Raise InvalidBaselineError unless each row of `hazards` is a cumulative hazard."""
        with np.errstate(all="ignore"):
            changes = np.diff(hazards, prepend=hazards[:, :1]) / (1 + np.abs(hazards))
        is_survival = self.key == "baseline_survival"
        problems = {
            "is undefined or out of range": ~np.isfinite(hazards),
            "is above 1" if is_survival else "is negative": hazards < -HAZARD_TOLERANCE,
            "rises" if is_survival else "falls": changes < -HAZARD_TOLERANCE,
            f"is not {int(is_survival)}": starts_at_zero & (hazards[:, :1] > HAZARD_TOLERANCE),
        }
        for problem, mask in problems.items():
            if mask.any():
                row, column = np.argwhere(mask)[0]
                time = np.broadcast_to(times, hazards.shape)[row, column]
                raise InvalidBaselineError(
                    f"{self.key} {problem} at t = {format_number(time, 4)}. A cumulative hazard "
                    "starts at 0 and never falls. Check the term. If it holds only for some "
                    "times, set constant_hazard_until or max_horizon.",
                    int(row),
                )


def iter_breakpoints(term: Node) -> Iterator[float]:
    """Yield the numbers that `term` compares `t` with, bounds it by or subtracts from it."""
    for node in tree.iter_nodes(term):
        match node:
            case tree.Comparison() | tree.Call("min" | "max") | tree.Arithmetic("-"):
                if tree.Input(TIME_NAME) in (operands := tree.get_children(node)):
                    yield from (part.value for part in operands if isinstance(part, tree.Number))


def is_piecewise_constant(term: Node) -> bool:
    """Return whether `term` uses `t` only in inequalities with numbers, such as `t >= 50`."""
    time = tree.Input(TIME_NAME)
    if isinstance(term, tree.Comparison) and time in term.operands:
        return {"==", "!="}.isdisjoint(term.relations) and all(
            part == time or isinstance(part, tree.Number) for part in term.operands
        )
    return term != time and all(map(is_piecewise_constant, tree.get_children(term)))
