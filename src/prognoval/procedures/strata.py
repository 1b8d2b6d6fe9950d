"""The strata of a hazard model: the combinations of the levels of its `strata()` variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import Int64Array
from prognoval.core.inputs import ModelInputs
from prognoval.procedures.categories import CategoricalInput
from prognoval.terms import tree
from prognoval.terms.evaluate import evaluate_column_term, evaluate_term
from prognoval.terms.tree import Node


@dataclass(frozen=True, eq=False)
class Strata:
    """The strata that occur in a cohort."""

    conditions: tuple[Node, ...]
    """Exactly one holds for each row."""
    codes: Int64Array
    """Each row's index into `conditions`."""

    @classmethod
    def from_partition(cls, conditions: Sequence[Node], inputs: ModelInputs) -> Strata:
        """Return the strata of a published model's `conditions`, exactly one of which holds."""
        masks = [evaluate_column_term(condition, inputs) == 1 for condition in conditions]
        occupied, codes = np.unique(np.argmax(masks, axis=0), return_inverse=True)
        return cls(tuple(conditions[index] for index in occupied), codes)

    @classmethod
    def from_variables(
        cls,
        variables: Sequence[Node],
        inputs: ModelInputs,
        categories: Mapping[str, CategoricalInput],
    ) -> Strata:
        """Cross `variables`, each of which is one of `categories` or a condition."""
        levels: list[tuple[Node, ...]] = []
        level_codes = np.empty((len(variables), inputs.size), np.int64)
        for variable, row in zip(variables, level_codes, strict=True):
            if isinstance(variable, tree.Input):
                levels.append(categories[variable.name].indicators)
                row[:] = categories[variable.name].codes
            else:
                levels.append((tree.Not(variable), variable))
                row[:] = evaluate_term(variable, inputs)[0]
        combinations, codes = np.unique(level_codes, axis=1, return_inverse=True)
        operands = (
            tuple(nodes[code] for nodes, code in zip(levels, combination, strict=True))
            for combination in combinations.T.tolist()
        )
        return cls(tuple(tree.Logic("and", o) if o[1:] else o[0] for o in operands), codes)
