"""Encodes a column of data as rows of the design matrix of an imputation model."""

from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import FloatArray


@dataclass(frozen=True)
class ColumnEncoder:
    """Encodes a column as design rows: standardized, or an indicator for each category but one."""

    mean: float = 0.0
    scale: float = 1.0
    categories: tuple[float, ...] = ()
    """The category codes, in descending order of frequency."""

    @classmethod
    def from_values(
        cls, values: FloatArray, counts: FloatArray, is_category: bool
    ) -> ColumnEncoder:
        is_observed = ~np.isnan(values)
        values, counts = values[is_observed], counts[is_observed]
        if is_category:
            codes, value_index = np.unique(values, return_inverse=True)
            order = np.argsort(-np.bincount(value_index, counts), kind="stable")
            if codes.size > 1:
                return cls(categories=tuple(codes[order].tolist()))
        mean = float(np.average(values, weights=counts))
        sd = float(np.average((values - mean) ** 2, weights=counts)) ** 0.5
        return cls(mean, sd if values.min() < values.max() else 1.0)

    @property
    def width(self) -> int:
        return max(1, len(self.categories) - 1)

    def encode(self, values: FloatArray) -> FloatArray:
        if self.categories:
            return np.equal.outer(self.categories[1:], values).astype(float)
        return ((values - self.mean) / self.scale)[None]
