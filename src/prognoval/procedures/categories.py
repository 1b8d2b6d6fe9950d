"""Indicator coding of categorical inputs."""

from dataclasses import dataclass, replace

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, format_truncated_list, quote_text
from prognoval.core.inputs import CategoricalArray, InputValues
from prognoval.procedures.design_matrix import TermNodes
from prognoval.stats.likelihoods import Likelihood
from prognoval.terms import tree


@dataclass(frozen=True, eq=False)
class CategoricalInput:
    """A categorical input, with each row's level as an index into `levels`."""

    name: str
    levels: tuple[str, ...] | tuple[float, ...]
    """The levels that occur in the cohort."""
    codes: Int64Array
    reference: str | float | None = None
    """The level that the user chose as the reference."""

    @classmethod
    def from_values(cls, name: str, values: InputValues) -> CategoricalInput:
        """Return the categorical input whose levels are the distinct `values`."""
        if isinstance(values, CategoricalArray):
            present_codes, codes = np.unique(values.codes, return_inverse=True)
            return cls(name, tuple(values.levels[code] for code in present_codes), codes)
        numbers, codes = np.unique(values, return_inverse=True)
        return cls(name, tuple(numbers.tolist()), codes)

    def with_reference(self, reference: str | int | None) -> CategoricalInput:
        """Return the category with a reference level, given by its label or its 1-based index."""
        if reference is None:
            return self
        labels = [level if isinstance(level, str) else format_exact(level) for level in self.levels]
        index = labels.index(reference) + 1 if reference in labels else reference
        if isinstance(index, str) or not 1 <= index <= len(labels):
            levels = format_truncated_list([*map(quote_text, labels)], 20)
            raise InputError(
                f"In relevel(), {quote_text(self.name)} has no level {quote_text(str(reference))}. "
                f"Its levels are {levels}. Give one, in quotes."
            )
        return replace(self, reference=self.levels[index - 1])

    @property
    def indicators(self) -> TermNodes:
        """An indicator term for every level."""
        return tuple(self._build_indicator([code]) for code in range(len(self.levels)))

    def build_contrasts(
        self, likelihood: Likelihood, *, keep_reference: bool = False
    ) -> tuple[TermNodes, tuple[str, ...]]:
        """Return an indicator for each level but the reference, and any fit warnings.

        The default reference is the first level whose training outcomes vary. Levels that are
        absent from the training rows are merged with the most frequent level.
        """
        patient_counts = self._count_by_level(likelihood, 1.0)
        event_counts = self._count_by_level(likelihood, likelihood.is_case)
        has_varied_outcome = (event_counts > 0) & (
            (event_counts < patient_counts) | (not likelihood.intercept_count)
        )
        reference = int(
            np.argmax(has_varied_outcome if has_varied_outcome.any() else patient_counts > 0)
        )
        if self.reference in self.levels and patient_counts[self.levels.index(self.reference)]:
            reference = self.levels.index(self.reference)
        modal_code = int(patient_counts.argmax())
        absent_codes = np.flatnonzero(patient_counts == 0).tolist()
        nodes = tuple(
            self._build_indicator([code, *absent_codes] if code == modal_code else [code])
            for code in np.flatnonzero(patient_counts).tolist()
            if keep_reference or code != reference
        )
        return nodes, self.warn_of_absent_levels(likelihood, "the commonest level")

    def warn_of_absent_levels(self, likelihood: Likelihood, substitute: str) -> tuple[str, ...]:
        """Return a fit warning that names `substitute` if a level has no training rows."""
        if self._count_by_level(likelihood, 1.0).all():
            return ()
        return (
            f"a level of {quote_text(self.name)} was absent from the training rows, so it was "
            f"predicted as {substitute}",
        )

    def _count_by_level(self, likelihood: Likelihood, multipliers: BoolArray | float) -> FloatArray:
        codes = self.codes.take(likelihood.rows)
        return np.asarray(
            np.bincount(codes, likelihood.counts * multipliers, len(self.levels)), float
        )

    def _build_indicator(self, codes: list[int]) -> tree.Node:
        levels = [self.levels[code] for code in codes]
        if isinstance(levels[0], str):
            return tree.InLevels(self.name, tuple(map(str, levels)))
        operand, numbers = tree.Input(self.name), tuple(map(float, levels))
        if len(numbers) > 1:
            return tree.InNumbers(operand, numbers)
        return tree.Comparison((operand, tree.Number(numbers[0])), ("==",))
