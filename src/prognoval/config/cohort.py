"""Parses the options that define a cohort."""

from collections.abc import Sequence

from prognoval.cohort.spec import CohortSpec
from prognoval.config.options.analysis import MethodOptions
from prognoval.config.options.cohort import (
    ImputingOptions,
    LandmarkOptions,
    OutcomeOptions,
    SelectionOptions,
    WeightOptions,
)
from prognoval.config.options.declaration import Options
from prognoval.config.options.validation import ValidateOptions
from prognoval.config.reading import parse_read_options
from prognoval.core.column_specs import (
    FollowUpColumns,
    ModelInputSpec,
    OutcomeColumns,
    PredictionColumn,
)
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.io.column_selection import fold_name
lazy from prognoval.terms import tree
lazy from prognoval.terms.formula import Formula, parse_formula
lazy from prognoval.terms.parse import parse_condition
lazy from prognoval.terms.tree import Node


def parse_cohort_spec(
    options: Options,
    outcome: OutcomeColumns,
    predictions: Sequence[PredictionColumn] = (),
    inputs: Sequence[ModelInputSpec] = (),
    *,
    for_training: bool = False,
) -> CohortSpec:
    """Return the cohort that `options` define. Raises `InputError` for options that conflict."""
    is_imputing = isinstance(options, ImputingOptions) and options.missing == "impute"
    _check_combinations(options, outcome, is_imputing)
    column_horizons = {column.horizon for column in predictions if column.horizon}
    spec = CohortSpec(
        outcome,
        tuple(predictions),
        tuple(inputs),
        parse_read_options(options),
        horizons=tuple({*options.get(OutcomeOptions.horizon)} | column_horizons),
        where=_parse_where(options),
        id=parse_id(options),
        detects_id=options.declares(LandmarkOptions.id) and not options.is_set(LandmarkOptions.id),
        cluster=options.get(LandmarkOptions.cluster),
        weight=options.get(WeightOptions.weight),
        by=tuple(dict.fromkeys(options.get(ValidateOptions.by))),
        centre=options.get(ValidateOptions.centre),
        period=options.get(ValidateOptions.period),
        period_unit=options.get(ValidateOptions.period_unit),
        censoring=_parse_censoring_formula(options),
        imputation=options.get(ValidateOptions.imputation),
        can_pool_imputations=options.declares(ValidateOptions.imputation),
        can_impute=isinstance(options, ImputingOptions),
        imputation_count=options.get(ImputingOptions.imputations) if is_imputing else 0,
        auxiliary=options.get(ImputingOptions.auxiliary),
        seed=options.get(MethodOptions.seed),
        visit=options.get(LandmarkOptions.visit),
        landmarks=tuple(sorted({*options.get(LandmarkOptions.landmark)})),
        is_for_training=for_training,
        time_unit=options.get(OutcomeOptions.time_unit),
    )
    _check_id_is_private(spec)
    return spec


def parse_id(options: Options) -> str | None:
    """Return the column that --id names, or None if it is unset or `none`."""
    name = options.get(LandmarkOptions.id)
    return None if name is None or name.strip().lower() == "none" else name


def _check_id_is_private(spec: CohortSpec) -> None:
    names = (*spec.by, spec.centre or "", spec.period or "")
    reported_columns = (
        column for name in names for column in (name, *spec.term_inputs.get(name, ()))
    )
    if spec.id is not None and fold_name(spec.id) in map(fold_name, reported_columns):
        raise InputError(
            f"Column {quote_text(spec.id)} holds patients' ids, which a report never shows, so it "
            "cannot make subgroups or centres. If it names hospitals, pass it with --cluster."
        )


def _check_combinations(options: Options, outcome: OutcomeColumns, is_imputing: bool) -> None:
    visit, landmark = LandmarkOptions.visit, LandmarkOptions.landmark
    if not isinstance(outcome, FollowUpColumns):
        options.reject(
            [ValidateOptions.censoring_predictors, visit, landmark],
            "--outcome has no follow-up. Use --time and --event in its place.",
        )
    if options.is_set(OutcomeOptions.delayed_entry):
        options.reject(
            [visit, landmark],
            "a landmark needs every patient's visits from time 0, which --delayed-entry rules out.",
        )
        options.reject(
            [ValidateOptions.censoring_predictors],
            "its model has no part for --delayed-entry. The default weights allow for entry and "
            "censoring that depend on the predictions.",
        )
    if not options.is_set(ValidateOptions.period):
        options.reject([ValidateOptions.period_unit], "it is for --period.")
    if not is_imputing:
        options.reject(
            [ImputingOptions.imputations, ImputingOptions.auxiliary], "it is for --missing impute."
        )
    is_stacked = options.is_set(ValidateOptions.imputation)
    if is_imputing and is_stacked:
        raise InputError(
            "--imputation is for data that have been imputed already, and --missing impute for "
            "data that have not. Give one."
        )
    if options.is_set(visit, landmark):
        if not (parse_id(options) and options.is_set(visit) and options.is_set(landmark)):
            raise InputError(
                "Serial measurements need all of --id COL for the patient, --visit COL for the "
                "time of each visit, and --landmark T for when the prediction is made."
            )
        if is_stacked:
            raise InputError(
                "--imputation cannot be used with --landmark, since later visits may have helped "
                "to impute earlier ones. Pass the original data with --missing impute."
            )


def _parse_where(options: Options) -> Node | None:
    conditions = tuple(parse_condition(text) for text in options.get(SelectionOptions.where))
    return tree.Logic("and", conditions) if conditions[1:] else next(iter(conditions), None)


def _parse_censoring_formula(options: Options) -> Formula | None:
    texts = options.get(ValidateOptions.censoring_predictors)
    return formula if texts and (formula := parse_formula(texts)).terms else None
