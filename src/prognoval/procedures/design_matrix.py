"""The design matrix: fully specified terms, evaluated for every row of the cohort."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.inputs import ModelInputs
from prognoval.terms.evaluate import evaluate_term
from prognoval.terms.tree import Node, count_columns

type TermNodes = tuple[Node, ...]
"""The expansion of one term, such as an indicator for each level of a categorical input."""


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """A design matrix whose columns are grouped by term."""

    matrix: FloatArray
    """The transposed matrix, with one row for each design column. A term's unused columns are 0."""
    starts: Int64Array
    """Term k has the columns from `starts[k]` to `starts[k + 1]`."""
    nodes: Sequence[TermNodes]

    @classmethod
    def from_nodes(
        cls, nodes: Sequence[TermNodes], widths: Sequence[int], inputs: ModelInputs
    ) -> DesignMatrix:
        """Evaluate `nodes` on `inputs`, reserving `widths` columns for the terms."""
        starts = np.cumsum([0, *widths], dtype=np.int64)
        design = cls(np.zeros((starts[-1], inputs.size)), starts, nodes)
        for term_index in range(len(nodes)):
            design._evaluate_term(term_index, inputs)
        return design

    def with_terms(self, changed: Mapping[int, TermNodes], inputs: ModelInputs) -> DesignMatrix:
        """Return a copy in which each term index in `changed` has the given nodes."""
        if not changed:
            return self
        nodes = list(self.nodes)
        design = DesignMatrix(self.matrix.copy(), self.starts, nodes)
        for term_index, term_nodes in changed.items():
            nodes[term_index] = term_nodes
            design.matrix[self.starts[term_index] : self.starts[term_index + 1]] = 0
            design._evaluate_term(term_index, inputs)
        return design

    def concatenate(self, other: DesignMatrix) -> DesignMatrix:
        """Return a design matrix with these terms, followed by those of `other`."""
        starts = np.append(self.starts, other.starts[1:] + self.starts[-1])
        return DesignMatrix(
            np.vstack([self.matrix, other.matrix]), starts, [*self.nodes, *other.nodes]
        )

    def get_columns(self, term_indices: Int64Array) -> tuple[Int64Array, Int64Array]:
        """Return the columns of `term_indices`, and the offset of each term among those columns."""
        widths = np.diff(self.starts)[term_indices]
        starts = np.cumulative_sum(widths, include_initial=True)
        return np.arange(starts[-1]) + np.repeat(
            self.starts[term_indices] - starts[:-1], widths
        ), starts

    def get_terms(self, columns: Int64Array) -> Int64Array:
        """Return the sorted indices of the terms that `columns` belong to."""
        return np.unique(np.searchsorted(self.starts, columns, side="right") - 1)

    def iter_nodes(self, term_index: int) -> Iterator[tuple[Node, slice]]:
        """Yield each node of a term, with the slice of its columns."""
        start = int(self.starts[term_index])
        for node in self.nodes[term_index]:
            yield node, slice(start, start := start + count_columns(node))

    def _evaluate_term(self, term_index: int, inputs: ModelInputs) -> None:
        for node, columns in self.iter_nodes(term_index):
            self.matrix[columns] = evaluate_term(node, inputs)
