"""The clusters, weights, subgroups, centres, periods and imputations of a cohort's rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int32Array, Int64Array
from prognoval.core.inputs import CategoricalArray

_MERGED_STRATUM_COUNT = 64
_MERGED_GROUP_COUNTS = (4, 16)
"""The minimum and maximum number of merged groups in each centre."""


@dataclass(frozen=True, eq=False)
class CensoringStrata:
    """The strata within which censoring is taken to be independent of the outcome."""

    group: Int32Array
    """Each row's group of the censoring index, numbered from 0 in the order of the index."""
    centre: Int32Array
    """Each row's centre, numbered from 0. All are 0 unless censoring depends on the centre."""

    @property
    def group_count(self) -> int:
        return int(self.group.max()) + 1

    @property
    def centre_count(self) -> int:
        return int(self.centre.max()) + 1

    @property
    def stratum_count(self) -> int:
        return self.centre_count * self.group_count

    @property
    def codes(self) -> Int32Array:
        """Each row's stratum, numbered by centre and then by group."""
        return self.centre * np.int32(self.group_count) + self.group

    def merge_groups(self) -> Int32Array:
        """Return each row's code among fewer strata. A Fine-Gray fit makes one pass for each."""
        count = int(np.clip(_MERGED_STRATUM_COUNT // self.centre_count, *_MERGED_GROUP_COUNTS))
        return self.centre * count + self.group * count // self.group_count

    def take(self, rows: Int64Array) -> CensoringStrata:
        """Return the strata of `rows`, with their centres numbered from 0 again."""
        centre = np.unique(self.centre[rows], return_inverse=True)[1]
        return CensoringStrata(self.group[rows], centre.astype(np.int32))


@dataclass(frozen=True, eq=False, kw_only=True)
class WeightedUnits:
    """The independent units and sampling weights of some rows, as variance estimators need them.

    `SamplingDesign` extends it for metrics, and `TrainingDesign` for regression.
    """

    unit: Int32Array
    """Each row's unit. Rows of different units are independent, and no resample splits a unit."""
    weights: FloatArray | None = None
    imputation_count: int = 1
    """The number of imputed data sets that are stacked in the rows."""

    def take(self, rows: Int64Array) -> Self:
        """Return the units and weights of `rows`. The units keep their numbers."""
        weights = None if self.weights is None else self.weights.take(rows)
        return replace(self, unit=self.unit.take(rows), weights=weights)


@dataclass(frozen=True, eq=False)
class StudyDesign:
    """The design variables of each row. Codes follow the order of their labels, not of the rows."""

    cluster: Int32Array | None = None
    """A code that is shared by dependent rows, including the copies of an imputed patient."""
    patient: Int32Array | None = None
    """A code that is shared by one patient's rows. None unless some patient has several."""
    weight: FloatArray | None = None
    """Sampling weights, above 0."""
    subgroups: Mapping[str, CategoricalArray] = field(default_factory=dict)
    """The subgroup variables, by column name."""
    centre: CategoricalArray | None = None
    period: CategoricalArray | None = None
    """Each row's calendar period, with the levels in chronological order."""
    period_years: tuple[float, ...] = ()
    """The middle of each period, in years."""
    temporal_order: FloatArray | None = None
    """For a temporal split: a value that increases with the date on which the patient was seen."""
    imputation: Int32Array | None = None
    """Which of several stacked imputed data sets a row is in, from 0."""
    censoring: FloatArray | None = None
    """The terms that censoring depends on: a row for each, and a column for each patient."""
    censoring_strata: CensoringStrata | None = None
    """Set for one horizon, where the censoring weights are conditional on the predictions."""

    @property
    def imputation_count(self) -> int:
        """The number of stacked imputed data sets, each of which has one row for each patient."""
        return 1 if self.imputation is None else int(self.imputation.max()) + 1

    @property
    def is_iid(self) -> bool:
        """Whether the rows are independent and equally weighted."""
        return self.cluster is None and self.weight is None

    def assign_units(self, row_count: int) -> Int32Array:
        """Return the independent unit of each of `row_count` rows: its cluster, or itself."""
        return np.arange(row_count, dtype=np.int32) if self.cluster is None else self.cluster

    def take(self, rows: Int64Array) -> StudyDesign:
        """Return the design of the rows at the indices `rows`."""
        return replace(
            self,
            cluster=None if self.cluster is None else self.cluster[rows],
            patient=None if self.patient is None else self.patient[rows],
            weight=None if self.weight is None else self.weight[rows],
            subgroups={name: levels[rows] for name, levels in self.subgroups.items()},
            centre=None if self.centre is None else self.centre[rows],
            period=None if self.period is None else self.period[rows],
            temporal_order=None if self.temporal_order is None else self.temporal_order[rows],
            imputation=None if self.imputation is None else self.imputation[rows],
            censoring=None if self.censoring is None else self.censoring.take(rows, axis=1),
            censoring_strata=self.censoring_strata and self.censoring_strata.take(rows),
        )


def has_multiple_patients(categories: CategoricalArray, design: StudyDesign) -> BoolArray:
    """Return, for each level of `categories`, whether it holds more than one patient."""
    codes, level_count = categories.codes, len(categories.levels)
    if design.patient is None:
        return np.bincount(codes, minlength=level_count) > design.imputation_count
    pairs = np.unique(design.patient.astype(np.int64) * level_count + codes)
    return np.bincount(pairs % level_count, minlength=level_count) > 1
