"""Reads the columns of the study design: ids, clusters, weights, subgroups, centres and periods."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from prognoval.cohort.columns.categories import drop_unused_levels
from prognoval.cohort.columns.identifiers import (
    compute_dense_ranks,
    find_first_rows,
    read_identifiers,
)
from prognoval.cohort.columns.missing_codes import check_numeric_codes
from prognoval.cohort.columns.numbers import check_magnitude, read_numbers
from prognoval.cohort.spec import CohortSpec
from prognoval.cohort.variables import Variable
from prognoval.core.arrays import FloatArray, Int32Array, Int64Array
from prognoval.core.disclosure import build_policy
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_number, quote_text
from prognoval.core.inputs import CategoricalArray, InputValues
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.study_design import StudyDesign
from prognoval.core.summaries import ClusterCounts, FactRecord, RepeatedRows, Statement
from prognoval.io.table import SourceColumn, SourceTable, find_first_true
lazy from prognoval.cohort.censoring import build_censoring_matrix, read_censoring_terms
lazy from prognoval.cohort.columns.dates import DateColumn, read_dates
lazy from prognoval.cohort.periods import read_time_order, to_periods
lazy from prognoval.cohort.subgroups import read_centres, read_subgroups


@dataclass(eq=False)
class DesignColumns:
    """The design columns on every row of a table, including incomplete rows."""

    ids: Int32Array | None = None
    cluster: Int32Array | None = None
    weight: FloatArray | None = None
    subgroups: dict[str, CategoricalArray] = field(default_factory=dict)
    centre: CategoricalArray | None = None
    dates: DateColumn | None = None
    time_order: FloatArray | None = None
    censoring: dict[str, InputValues] = field(default_factory=dict)
    non_imputable: list[Variable] = field(default_factory=list)
    """The columns that describe the design of the study, which cannot be imputed."""
    subgroup_columns: list[Variable] = field(default_factory=list)
    censoring_columns: list[Variable] = field(default_factory=list)

    @property
    def covariates(self) -> list[Variable]:
        return self.subgroup_columns + self.censoring_columns

    @property
    def sort_keys(self) -> list[NDArray[np.number] | None]:
        """The arrays that distinguish rows but are not in the imputation model."""
        return [self.cluster, None if self.centre is None else self.centre.codes, self.time_order]

    def build_design(
        self, rows: Int64Array | slice, patient_codes: Int32Array | None, spec: CohortSpec
    ) -> StudyDesign:
        """Return the design of the complete `rows`, with dense codes. Repeated patients are
        clusters.
        """
        period, years = None, tuple[float, ...]()
        if self.dates is not None:
            period, years = to_periods(self.dates, rows, spec.period_unit)
        centre = self.centre
        return StudyDesign(
            cluster=_choose_clusters(
                None if self.cluster is None else self.cluster[rows], patient_codes, spec
            ),
            weight=None if self.weight is None else self.weight[rows],
            subgroups={
                name: _require_several_groups("--by", name, groups[rows])
                for name, groups in self.subgroups.items()
            },
            centre=None
            if centre is None
            else _require_several_groups("--centre", spec.centre or "", centre[rows]),
            period=period,
            period_years=years,
            temporal_order=None if self.time_order is None else self.time_order[rows],
            censoring=build_censoring_matrix(self.censoring, rows) if self.censoring else None,
        )


def read_design_columns(table: SourceTable, spec: CohortSpec) -> DesignColumns:
    """Parse the design columns that `spec` names."""
    design = DesignColumns()

    def read_codes(column: SourceColumn | None) -> Int32Array | None:
        if column is None:
            return None
        identifiers = read_identifiers(column)
        design.non_imputable.append(Variable(identifiers.column, None, identifiers.missing))
        return identifiers.codes

    design.ids = read_codes(spec.get_id_column(table))
    design.cluster = read_codes(None if spec.cluster is None else table[spec.cluster])
    if design.ids is not None and design.cluster is not None:
        _check_ids_nested(table, spec, design.ids, design.cluster)
    if spec.weight is not None:
        weights = read_numbers(table, spec.weight)
        check_magnitude(weights)
        check_numeric_codes(weights)
        design.weight = weights.values
        design.non_imputable.append(Variable(weights.column, weights.values, weights.missing))
    for subgroup_name in spec.by:
        design.subgroup_columns.append(groups := read_subgroups(table, subgroup_name))
        assert isinstance(groups.values, CategoricalArray)
        design.subgroups[subgroup_name] = groups.values
    if spec.centre is not None:
        design.non_imputable.append(centres := read_centres(table, spec.centre))
        assert isinstance(centres.values, CategoricalArray)
        design.centre = centres.values
    if spec.period is not None and spec.is_for_training:
        design.time_order = read_time_order(table, spec.period)
        is_missing = np.isnan(design.time_order)
        design.non_imputable.append(
            Variable(table[spec.period], None, is_missing if is_missing.any() else None)
        )
    elif spec.period is not None:
        design.dates = read_dates(table[spec.period])
        design.non_imputable.append(Variable(design.dates.column, None, design.dates.missing))
    if spec.censoring:
        design.censoring, design.censoring_columns = read_censoring_terms(table, spec.censoring)
    return design


def _check_ids_nested(
    table: SourceTable, spec: CohortSpec, ids: Int32Array, clusters: Int32Array
) -> None:
    rows = np.flatnonzero((ids >= 0) & (clusters >= 0))
    if not rows.size:
        return
    first_row_indices = rows[find_first_rows(ids[rows])[ids[rows]]]
    if (is_different := clusters[rows] != clusters[first_row_indices]).any():
        column, row = table[spec.cluster or ""], find_first_true(is_different)
        raise InputError(
            f"{column.title} differs between "
            f"{column.format_location(int(first_row_indices[row]))} and "
            f"{column.format_location(int(rows[row]))}, which have the same {spec.id_name}, but a "
            "patient can be in only one cluster. Leave out --cluster to cluster by patient, or "
            "pass --id none if ids are only unique within a cluster."
        )


def _choose_clusters(
    declared: Int32Array | None, patient_codes: Int32Array | None, spec: CohortSpec
) -> Int32Array | None:
    if (cluster := patient_codes if declared is None else declared) is None:
        return None
    cluster = compute_dense_ranks(cluster)
    if declared is None and cluster.max() + 1 == cluster.size:
        return None
    if cluster.max() == 0 and not (spec.cluster or spec.id_name):
        raise InputError("There is only one patient, which gives no interval.")
    if cluster.max() == 0:
        raise InputError(
            f"Column {quote_text(spec.cluster or spec.id_name or '')} has the same value in every "
            "row, and one cluster gives no interval. Name another column."
        )
    return cluster


def _require_several_groups(option: str, name: str, groups: CategoricalArray) -> CategoricalArray:
    groups = drop_unused_levels(groups)
    if len(groups.levels) < 2:
        raise InputError(
            f"{option} {quote_text(name)} is {quote_text(groups.levels[0])} for every patient, so "
            f"there is nothing to compare. Leave out {option}, or name another column."
        )
    return groups


def build_design_facts(
    design: StudyDesign, ids: Int32Array | None, spec: CohortSpec
) -> Iterator[FactRecord]:
    """Yield the facts about repeated rows, clusters and weights. `design` covers one data set."""
    if ids is not None and (patient_count := np.count_nonzero(np.bincount(ids))) < ids.size:
        yield RepeatedRows(ids.size, int(patient_count), int(np.bincount(ids).max()))
    if spec.cluster is not None and design.cluster is not None:
        cluster_count = np.count_nonzero(np.bincount(design.cluster))
        yield ClusterCounts(design.cluster.size, int(cluster_count), spec.cluster)
    if (weight := design.weight) is not None:
        mean, sd, total = map(format_number, (weight.mean(), weight.std(), weight.sum()))
        text = f"{spec.weight}, with a mean of {mean} and an SD of {sd}, summing to {total}"
        yield Statement(MetadataKey.WEIGHTS, text, build_policy("size"))
