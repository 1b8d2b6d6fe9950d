"""A table during cohort construction, with the record of the rows that were excluded."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from prognoval.core.arrays import BoolArray, Int32Array
from prognoval.core.notices import CohortNotice
from prognoval.core.summaries import FactRecord
from prognoval.io.table import SourceTable


@dataclass(frozen=True, eq=False)
class FilteredTable:
    """A table after row filters, with the facts and notices that they produced."""

    table: SourceTable
    facts: tuple[FactRecord, ...] = ()
    notices: tuple[CohortNotice, ...] = ()
    imputation_indices: Int32Array | None = None
    """The index of the imputed data set that each row belongs to."""
    indices_in_set: Int32Array | None = None
    """Each row's index within its data set, before any row was excluded."""
    undecided_masks: Mapping[str, BoolArray] = field(default_factory=dict)
    """For each column, the rows whose missing value makes the --where condition undecidable."""

    def filter_rows(self, mask: BoolArray) -> FilteredTable:
        """Return the table with only the rows that `mask` marks."""
        if mask.all():
            return self
        return replace(
            self,
            table=self.table.take(np.flatnonzero(mask)),
            imputation_indices=None
            if self.imputation_indices is None
            else self.imputation_indices[mask],
            indices_in_set=None if self.indices_in_set is None else self.indices_in_set[mask],
            undecided_masks={
                name: undecided[mask] for name, undecided in self.undecided_masks.items()
            },
        )

    def count_patients(self, mask: BoolArray) -> int:
        """Return the number of rows in `mask`, counting a patient once across imputed data sets."""
        if self.imputation_indices is not None:
            mask = mask[self.imputation_indices == self.imputation_indices.min()]
        return int(np.count_nonzero(mask))

    def add_fact(self, fact: FactRecord) -> FilteredTable:
        return replace(self, facts=(*self.facts, fact))
