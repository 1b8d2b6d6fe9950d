"""Builds a cohort from a filtered table, applying the missing-value rule."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from prognoval.cohort.columns.identifiers import compute_dense_ranks
from prognoval.cohort.design_columns import build_design_facts
from prognoval.cohort.filtered_table import FilteredTable
from prognoval.cohort.missing import CompleteRows, check_has_values, find_complete_rows
from prognoval.cohort.outcome_columns import to_cohort
from prognoval.cohort.parsed_columns import ParsedColumns
from prognoval.cohort.similar_labels import find_similar_labels
from prognoval.cohort.spec import CohortSpec
from prognoval.cohort.variables import Variable
from prognoval.core.arrays import BoolArray, Int64Array
from prognoval.core.cohort import Cohort
from prognoval.core.column_specs import FollowUpColumns
from prognoval.core.disclosure import build_policy
from prognoval.core.formatting import format_count
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.notices import IncompletePatientsDiffer, NothingToImpute, RepeatedIdsDetected
from prognoval.core.summaries import Statement
lazy from prognoval.cohort.imputation import defer_imputation, impute_table
lazy from prognoval.cohort.imputed_sets import match_patients_across_sets
lazy from prognoval.cohort.missing_summary import summarize_missing


def assemble_cohort(data: object, filtered: FilteredTable, spec: CohortSpec) -> Cohort:
    """Return the cohort of `filtered`, with missing values rejected, dropped or imputed as `spec`
    says.
    """
    parsed = ParsedColumns.from_table(filtered.table, spec, filtered.undecided_masks)
    parsed.check_missing_patterns()
    if spec.imputation is not None:
        cohort = _assemble_from_stack(data, filtered, parsed, spec)
    elif spec.imputation_count:
        cohort = _assemble_imputed(data, parsed, spec)
    else:
        cohort = _assemble_complete_cases(data, parsed, spec)
    id_notices = [RepeatedIdsDetected(spec.detected_id.name)] if spec.detected_id else []
    return replace(
        cohort,
        facts=(*filtered.facts, *cohort.facts, *_build_entry_facts(cohort, spec)),
        notices=(
            *filtered.notices,
            *cohort.notices,
            *find_similar_labels(cohort, spec.inputs),
            *id_notices,
        ),
    )


def _build_entry_facts(cohort: Cohort, spec: CohortSpec) -> Iterator[Statement]:
    if not (isinstance(spec.outcome, FollowUpColumns) and spec.outcome.entry):
        return
    entry, copy_count = cohort.outcome.entry, cohort.design.imputation_count
    late_count = 0 if entry is None else int(np.count_nonzero(entry)) // copy_count
    row_count = cohort.outcome.row_count // copy_count
    text = f"{late_count:,} of {row_count:,} entered after time 0, by {spec.outcome.entry}"
    policy = build_policy("size", counts=(late_count, row_count - late_count))
    yield Statement(MetadataKey.DELAYED_ENTRY, text, policy)


def _assemble_complete_cases(data: object, parsed: ParsedColumns, spec: CohortSpec) -> Cohort:
    can_impute = spec.can_impute and any(
        variable.missing is not None for variable in parsed.imputable
    )
    complete = find_complete_rows(
        parsed.core.table, parsed.variables, spec.read_options, can_impute=can_impute
    )
    return _build_from_complete_rows(data, parsed, complete, spec)


def _build_from_complete_rows(
    data: object, parsed: ParsedColumns, complete: CompleteRows, spec: CohortSpec
) -> Cohort:
    design_columns = parsed.design
    cohort = to_cohort(data, parsed.core, complete)
    ids = None if design_columns.ids is None else complete.select(design_columns.ids)
    rows = slice(None) if complete.mask is None else np.flatnonzero(complete.mask)
    design = design_columns.build_design(rows, ids, spec)
    if ids is not None and (patient_codes := compute_dense_ranks(ids)).max() + 1 < ids.size:
        design = replace(design, patient=patient_codes)
    cohort = replace(cohort, design=design, facts=(*build_design_facts(design, ids, spec),))
    if complete.mask is None:
        return cohort
    return _add_missing_summary(
        cohort, parsed.variables, parsed.comparison_variables, ~complete.mask
    )


def _assemble_imputed(data: object, parsed: ParsedColumns, spec: CohortSpec) -> Cohort:
    table = parsed.core.table
    complete = find_complete_rows(table, parsed.non_imputable, spec.read_options)
    for variable in parsed.imputable:
        check_has_values(variable.column, variable.missing)
    kept_rows = complete.select(np.arange(table.height))
    has_missing = (
        variable.missing is not None and variable.missing[kept_rows].any()
        for variable in parsed.imputable
    )
    if not (parsed.get_missing_masks(kept_rows) if spec.is_for_training else any(has_missing)):
        cohort = _build_from_complete_rows(data, parsed, complete, spec)
        return replace(cohort, notices=(*cohort.notices, NothingToImpute()))
    imputed = (defer_imputation if spec.is_for_training else impute_table)(parsed, kept_rows, spec)
    if spec.detected_id:
        spec = replace(spec, detected_id=spec.detected_id.take(imputed.rows))
    imputed_columns = ParsedColumns.from_table(imputed.table, spec, {})
    description = f"{spec.imputation_count} by chained equations, seed {spec.seed}"
    if spec.is_for_training:
        cohort = _build_from_complete_rows(
            data, imputed_columns, replace(complete, mask=None), spec
        )
        description += ", made afresh in each training set"
    else:
        copy_rows = np.arange(imputed.table.height).reshape(spec.imputation_count, -1)
        cohort = _build_stacked_cohort(data, imputed_columns, copy_rows, complete, spec)
    missing_counts = {
        variable.name: int(variable.missing.sum())
        for variable in parsed.variables
        if variable.missing is not None
    }
    cohort = replace(
        cohort,
        source=replace(cohort.source, missing=missing_counts),
        notices=(*cohort.notices, *imputed.notices),
        imputed_masks=parsed.get_missing_masks(imputed.rows),
        incomplete_predictors=imputed.incomplete_predictors,
        facts=(*cohort.facts, Statement(MetadataKey.IMPUTATIONS, description)),
    )
    is_dropped = np.zeros(table.height, np.bool_) if complete.mask is None else ~complete.mask
    return _add_missing_summary(cohort, parsed.variables, parsed.comparison_variables, is_dropped)


def _assemble_from_stack(
    data: object, filtered: FilteredTable, parsed: ParsedColumns, spec: CohortSpec
) -> Cohort:
    """Return the cohort of stacked imputed data sets, without patients who are incomplete in any
    set.
    """
    find_complete_rows(filtered.table, parsed.variables, spec.read_options)
    copy_rows = match_patients_across_sets(
        filtered, spec.imputation or "", parsed.core, parsed.design.ids
    )
    variables = [_collapse_copies(variable, copy_rows) for variable in parsed.variables]
    complete = find_complete_rows(filtered.table.take(copy_rows[0]), variables, spec.read_options)
    kept_rows = copy_rows if complete.mask is None else copy_rows[:, complete.mask]
    cohort = _build_stacked_cohort(data, parsed, kept_rows, complete, spec)
    description = f"{format_count(len(copy_rows), 'data set')}, numbered by {spec.imputation}"
    cohort = replace(cohort, facts=(*cohort.facts, Statement(MetadataKey.IMPUTATIONS, description)))
    if complete.mask is None:
        return cohort
    comparison_variables = [
        _collapse_copies(variable, copy_rows) for variable in parsed.comparison_variables
    ]
    return _add_missing_summary(cohort, variables, comparison_variables, ~complete.mask)


def _collapse_copies(variable: Variable, copy_rows: Int64Array) -> Variable:
    return replace(
        variable,
        values=None if variable.values is None else variable.values[copy_rows[0]],
        missing=None if variable.missing is None else variable.missing[copy_rows].any(axis=0),
    )


def _build_stacked_cohort(
    data: object,
    parsed: ParsedColumns,
    copy_rows: Int64Array,
    complete: CompleteRows,
    spec: CohortSpec,
) -> Cohort:
    """Return the stacked cohort. `copy_rows[i, j]` is the row of patient `j` in data set `i`."""

    def build_cohort(rows: Int64Array) -> Cohort:
        is_kept = np.zeros(parsed.core.table.height, np.bool_)
        is_kept[rows] = True
        return to_cohort(data, parsed.core, replace(complete, mask=is_kept))

    imputation_count, patient_count = copy_rows.shape
    rows, design_columns = copy_rows.ravel(), parsed.design
    ids = (
        np.arange(patient_count, dtype=np.int32)
        if design_columns.ids is None
        else design_columns.ids[copy_rows[0]]
    )
    design = design_columns.build_design(rows, np.tile(ids, imputation_count), spec)
    return replace(
        build_cohort(rows).take(compute_dense_ranks(rows).astype(np.int64)),
        design=replace(
            design,
            imputation=np.repeat(np.arange(imputation_count, dtype=np.int32), patient_count),
        ),
        # Notices come from one data set, so that they count each patient once.
        notices=build_cohort(copy_rows[0]).notices,
        facts=(*build_design_facts(design.take(np.arange(patient_count)), ids, spec),),
    )


def _add_missing_summary(
    cohort: Cohort,
    variables: Sequence[Variable],
    comparison_variables: Sequence[Variable],
    is_dropped: BoolArray,
) -> Cohort:
    summary = summarize_missing(variables, comparison_variables, is_dropped)
    has_notable_contrast = any(contrast.is_notable for contrast in summary.contrasts)
    notices = [IncompletePatientsDiffer(summary)] if has_notable_contrast else []
    return replace(cohort, missing_summary=summary, notices=(*cohort.notices, *notices))
