"""Missing predictors that are left for each training set to impute."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array


@dataclass(frozen=True, eq=False)
class IncompletePredictors:
    """The matrix of the imputation model, before imputation."""

    values: FloatArray
    """A row for each column of the imputation model, with NaN where it is missing."""
    is_category: tuple[bool, ...]
    predictor_count: int
    """The number of leading columns that are predictors. The others may reveal the outcome, so they
    are used only in training.
    """
    input_indices: Mapping[str, int]
    """The column index of each input that has missing values."""
    imputation_count: int

    @property
    def is_incomplete(self) -> BoolArray:
        """A mask of the patients with at least one missing predictor."""
        return np.asarray(np.isnan(self.values[: self.predictor_count]).any(axis=0))

    def take(self, rows: Int64Array) -> IncompletePredictors:
        """Return the patients at the indices `rows`."""
        return replace(self, values=self.values.take(rows, axis=1))
