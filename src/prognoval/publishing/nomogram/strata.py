"""The values that a model's inputs can take within one stratum."""

from collections.abc import Mapping

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.models.metadata import InputDefinition
from prognoval.publishing.nomogram.effects import to_input_values
from prognoval.terms import tree
from prognoval.terms.evaluate import evaluate_column_term
from prognoval.terms.tree import Node


def restrict_inputs(
    inputs: Mapping[str, InputDefinition], condition: Node
) -> dict[str, InputDefinition]:
    """Return `inputs` without the levels, and the ends of ranges, that `condition` excludes."""
    restricted = dict(inputs)
    is_conjunction = isinstance(condition, tree.Logic) and condition.operator == "and"
    for part in tree.get_children(condition) if is_conjunction else (condition,):
        if len(names := tree.list_input_names(part)) == 1:
            restricted[names[0]] = _restrict_input(names[0], restricted[names[0]], inputs, part)
    return restricted


def _restrict_input(
    name: str, definition: InputDefinition, inputs: Mapping[str, InputDefinition], condition: Node
) -> InputDefinition:
    def is_included(x: FloatArray) -> BoolArray:
        values = {name: to_input_values(inputs[name], x)}
        return np.asarray(evaluate_column_term(condition, values) == 1)

    is_optional = definition.optional and bool(is_included(np.full(1, np.nan))[0])
    update: dict[str, object] = {"optional": is_optional}
    if levels := definition.levels:
        codes = [inputs[name].levels.index(v) if isinstance(v, str) else v for v in levels]
        mask = is_included(np.array(codes, np.float64))
        update["levels"] = tuple(v for v, keep in zip(levels, mask, strict=True) if keep) or levels
    elif definition.range and _is_threshold(condition):
        cuts = [node.value for node in tree.iter_nodes(condition) if isinstance(node, tree.Number)]
        edges = np.unique(np.clip([*definition.range, *cuts], *definition.range))
        if (kept := np.flatnonzero(is_included((edges[:-1] + edges[1:]) / 2))).size:
            update["range"] = float(edges[kept[0]]), float(edges[kept[-1] + 1])
    return definition.model_copy(update=update)


def _is_threshold(condition: Node) -> bool:
    return isinstance(condition, tree.Comparison) and all(
        isinstance(operand, tree.Input | tree.Number) for operand in condition.operands
    )
