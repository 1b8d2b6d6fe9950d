"""Named terms. A variable is replaced by its tree as a term is parsed, within limits on size."""

from collections.abc import Mapping

from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, quote_text
from prognoval.terms import limits, tree
from prognoval.terms.parse import parse_term, parse_term_with_variables
from prognoval.terms.tree import Node

MODEL_TOO_LARGE_MESSAGE = "The model is too large to check. Use fewer terms or worked patients."


class VariableScope:
    """The variables of a model, and the terms that have been parsed with them.

    Raises InputError if a definition is not a term, or uses itself or a later variable.
    """

    def __init__(self, definitions: Mapping[str, float | str] = frozendict()) -> None:
        self.nodes: dict[str, Node] = {}
        self.node_count = 0
        """The number of nodes in every distinct term parsed so far, after substitution."""
        self._terms: dict[str, Node] = {}
        for name, definition in definitions.items():
            try:
                self.nodes[name] = self._parse_definition(name, definition, definitions)
            except InputError as error:
                raise InputError(f"In the variable {quote_text(name)}: {error}") from None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, VariableScope) and self.nodes == other.nodes

    def __hash__(self) -> int:
        return hash(tuple(self.nodes))

    def parse(self, text: str) -> Node:
        """Return the tree of `text` in terms of inputs alone. Raises InputError."""
        if text not in self._terms:
            node = parse_term_with_variables(text, self.nodes) if self.nodes else parse_term(text)
            self.node_count += _count_expanded_nodes(node, text)
            if self.node_count > limits.MAX_MODEL_NODES:
                raise InputError(MODEL_TOO_LARGE_MESSAGE)
            self._terms[text] = node
        return self._terms[text]

    def _parse_definition(
        self, name: str, definition: float | str, definitions: Mapping[str, float | str]
    ) -> Node:
        node = self.parse(definition if isinstance(definition, str) else format_exact(definition))
        for used_name in tree.list_input_names(node):
            if used_name == name:
                raise InputError(
                    "It uses itself, which is circular. If an input has that name, give the "
                    "variable another."
                )
            if used_name in definitions:
                raise InputError(
                    f"It uses {quote_text(used_name)}, which is defined after it. A variable may "
                    "use only earlier ones, so that none is circular."
                )
        return node


def _count_expanded_nodes(term: Node, text: str) -> int:
    """Return the size of `term`. It stops at the limits, since subtrees may be shared."""
    level, node_count = [term], 0
    for _ in range(limits.MAX_EXPANDED_DEPTH):
        if (node_count := node_count + len(level)) > limits.MAX_EXPANDED_NODES:
            break
        if not (level := [child for node in level for child in tree.get_children(node)]):
            return node_count
    raise InputError(
        f"With its variables written out, {quote_text(text)} has more than "
        f"{limits.MAX_EXPANDED_NODES:,} nodes or a depth above {limits.MAX_EXPANDED_DEPTH}, which "
        "are the limits."
    )
