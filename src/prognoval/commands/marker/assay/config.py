"""Parses the options of `marker assay` into a comparison of two assays, or a stress test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from prognoval.analysis.development.predictors import check_no_outcome_predictor
from prognoval.commands.marker.assay.comparison import ComparisonSpec
from prognoval.commands.marker.assay.drift_verdicts import DriftCriteria
from prognoval.commands.marker.assay.options import AssayOptions
from prognoval.commands.marker.assay.paired_analysis import (
    ASSAY_NAMES,
    ConversionSpec,
    PairedAssaySpec,
)
from prognoval.commands.marker.assay.performance import PerformanceSpec
from prognoval.commands.marker.assay.risk_changes import RiskChangeSpec
from prognoval.commands.marker.assay.samples import SampleSpec
from prognoval.commands.marker.assay.stress_test import StressTestSpec
from prognoval.config.cohort import parse_cohort_spec, parse_id
from prognoval.config.evaluation.columns import parse_horizons, parse_time_unit
from prognoval.config.evaluation.metrics import parse_dependent_options
from prognoval.config.evaluation.spec import parse_evaluation_spec
from prognoval.config.intervals import parse_interval_settings
from prognoval.config.options.analysis import MethodOptions, VerdictOptions
from prognoval.config.options.cohort import OutcomeOptions
from prognoval.config.options.declaration import AnyOption
from prognoval.config.options.value_types import NamedModel
from prognoval.config.reading import parse_read_options
from prognoval.config.recording import record_options
from prognoval.config.requirements import RunContext
from prognoval.core.column_specs import InputColumn, ModelInputSpec
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_truncated_list, quote_text
from prognoval.core.parsing import parse_probability
from prognoval.core.quantities import fold_unit
from prognoval.core.verdicts import ValidationSetting
from prognoval.io.column_selection import ColumnSelection, fold_name
from prognoval.io.sources import open_table
from prognoval.models.dispatch import open_model
from prognoval.models.file_predictor import ModelFilePredictor
from prognoval.models.kinds import collect_inputs
from prognoval.models.predictor import build_input_requests
from prognoval.stats.intervals import IntervalSettings

_ANALYSIS_OPTIONS = (
    *OutcomeOptions.declarations.values(),
    *MethodOptions.declarations.values(),
    *VerdictOptions.declarations.values(),
    AssayOptions.where,
)
"""Most of these apply only if the samples have outcomes."""


@dataclass(frozen=True)
class AssayConfig:
    """The analysis of a change of assay."""

    spec: PairedAssaySpec | StressTestSpec
    settings: IntervalSettings
    setting: ValidationSetting | None
    implied_options: Mapping[str, object]
    """The horizon and time unit, if they are taken from the model."""


def parse_config(options: AssayOptions, context: RunContext) -> AssayConfig:
    """Return the analysis that `options` describe. Raises InputError if they are inconsistent."""
    if (marker := options.marker) is None:
        raise InputError("Say which input the assay measures: pass --marker, such as --marker pgr.")
    settings = parse_interval_settings(options)
    implied_options: dict[str, object] = {}
    spec: PairedAssaySpec | StressTestSpec
    if options.new is None:
        spec = _parse_stress_test(options, context, marker)
    else:
        comparison = ComparisonSpec(marker, options.new, options.log, options.error_ratio, settings)
        if options.model is None:
            spec = _parse_agreement(options, comparison)
        else:
            spec, implied_options = _parse_model_comparison(options, context, comparison)
    return AssayConfig(spec, settings, options.setting, implied_options)


def _has_outcome(options: AssayOptions) -> bool:
    return options.is_set(AssayOptions.outcome, AssayOptions.time, AssayOptions.event)


def _reject_analysis_options(
    options: AssayOptions, reason: str, allowed: Sequence[AnyOption] = ()
) -> None:
    allowed_names = {option.name for option in (AssayOptions.level, *allowed)}
    options.reject((item for item in _ANALYSIS_OPTIONS if item.name not in allowed_names), reason)


def _parse_agreement(options: AssayOptions, comparison: ComparisonSpec) -> PairedAssaySpec:
    reason = "without --model, the assays are only compared with each other."
    _reject_analysis_options(options, reason)
    options.reject([AssayOptions.map, AssayOptions.conversion, AssayOptions.save_model], reason)
    inputs = ModelInputSpec("samples", (InputColumn(comparison.old_name, comparison.old_name),))
    samples = _parse_samples(options, _add_new_column(inputs, comparison.new_name))
    return PairedAssaySpec(comparison, samples)


def _parse_model_comparison(
    options: AssayOptions, context: RunContext, comparison: ComparisonSpec
) -> tuple[PairedAssaySpec, dict[str, object]]:
    """Return the comparison of the assays in a model, and the options that the model implies."""
    predictor = _open_model_file(options.model, comparison.old_name)
    (inputs,) = build_input_requests([predictor], options.map)
    _check_assay_unit(inputs, comparison.old_name)
    inputs = _add_new_column(inputs, comparison.new_name)
    conversion = ConversionSpec(predictor, options.conversion, options.save_model is not None)
    if assay_inputs := _find_bare_assay_inputs(context.data, options, inputs, comparison):
        _reject_analysis_options(options, "the table has none of the model's other inputs.")
        return PairedAssaySpec(comparison, _parse_samples(options, assay_inputs), conversion), {}
    context.check_models(ASSAY_NAMES)
    implied_options = _infer_horizon(options, predictor)
    options = options.from_mapping({**options.raw_values, **implied_options})
    horizons, time_unit = tuple(parse_horizons(options)), parse_time_unit(options)
    predictor.check_horizons(horizons, time_unit)
    thresholds = {parse_probability("threshold", text) for text in options.threshold}
    risk_changes = RiskChangeSpec(horizons, time_unit, tuple(sorted(thresholds)))
    samples: SampleSpec | PerformanceSpec
    if _has_outcome(options):
        # Patients cross a threshold whichever metrics are selected.
        models = [NamedModel(name, predictor.model_file) for name in ASSAY_NAMES]
        samples = _parse_performance(options, context, models, inputs, AssayOptions.threshold)
    else:
        allowed: list[AnyOption] = [AssayOptions.threshold]
        if predictor.is_time_dependent:
            allowed += [AssayOptions.horizon, AssayOptions.time_unit]
        reason = "it needs outcomes: --outcome, or --time and --event."
        _reject_analysis_options(options, reason, allowed)
        samples = _parse_samples(options, inputs)
    return PairedAssaySpec(comparison, samples, conversion, risk_changes), implied_options


def _parse_stress_test(options: AssayOptions, context: RunContext, marker: str) -> StressTestSpec:
    if options.model is None or not _has_outcome(options):
        raise InputError(
            "Pass --new COL for samples that were measured by both assays. Without them, a stress "
            "test needs --model FILE and outcomes."
        )
    options.reject(
        [AssayOptions.conversion, AssayOptions.error_ratio, AssayOptions.save_model],
        "it needs paired samples (--new).",
    )
    predictor = _open_model_file(options.model, marker)
    context.check_models([predictor.name])
    (inputs,) = build_input_requests([predictor], options.map)
    _infer_horizon(options, predictor)  # With outcomes, it only checks that there is a horizon.
    models = [NamedModel(predictor.name, predictor.model_file)]
    # The seed determines the added noise whichever metrics are selected.
    performance = _parse_performance(options, context, models, inputs, AssayOptions.seed)
    criteria = DriftCriteria(context.protocol, record_options(options))
    return StressTestSpec(marker, predictor, options.log, performance, criteria)


def _open_model_file(source: object, marker: str) -> ModelFilePredictor:
    predictor = open_model(source)
    if not (isinstance(predictor, ModelFilePredictor) and predictor.has_risks):
        raise InputError(
            "--model must be a model file that gives risks, since its terms are changed."
        )
    inputs = collect_inputs(predictor.model_file)
    if marker not in inputs:
        input_names = format_truncated_list([quote_text(name) for name in inputs], 20)
        raise InputError(
            f"--marker {quote_text(marker)} is not an input of the model."
            f"{format_suggestion(marker, inputs)} Its inputs are {input_names}. If the old "
            "assay's column has another name, add --map INPUT=COL."
        )
    if inputs[marker].levels:
        raise InputError(
            f"The input {quote_text(marker)} has levels. --marker must be a measurement."
        )
    return predictor


def _infer_horizon(options: AssayOptions, predictor: ModelFilePredictor) -> dict[str, object]:
    """Return the horizon options that a single-time model implies if there are no outcomes."""
    model_horizons = predictor.model_file.horizons
    if model_horizons is None or predictor.has_fixed_horizon or options.horizon:
        return {}
    if not model_horizons.sole_time or _has_outcome(options):
        raise InputError("A risk needs a time. Pass --horizon T and --time-unit.")
    options.reject([AssayOptions.time_unit], "it is the unit of --horizon, which was not given.")
    return {"horizon": model_horizons.sole_time, "time_unit": model_horizons.unit}


def _check_assay_unit(inputs: ModelInputSpec, marker: str) -> None:
    column = next(column for column in inputs.columns if column.name == marker)
    if column.column_unit and fold_unit(column.column_unit) != fold_unit(column.unit or ""):
        raise InputError(
            f"--map cannot convert the unit of --marker {quote_text(marker)}, since that of --new "
            f"would be unclear. Give both assays in {column.unit}."
        )


def _add_new_column(inputs: ModelInputSpec, name: str) -> ModelInputSpec:
    used_names = {fold_name(n) for column in inputs.columns for n in (column.name, column.column)}
    if fold_name(name) in used_names:
        raise InputError(
            f"--new {quote_text(name)} is already in use, as the old assay or another input. Name "
            "the column of the new assay's values."
        )
    return replace(inputs, columns=(*inputs.columns, InputColumn(name, name)))


def _find_bare_assay_inputs(
    data: object, options: AssayOptions, inputs: ModelInputSpec, comparison: ComparisonSpec
) -> ModelInputSpec | None:
    """Return the two assays, if the table has no other input and only a model is requested."""
    assay_columns = tuple(column for column in inputs.columns if column.name in comparison.names)
    other_names = tuple(column.column for column in inputs.columns if column not in assay_columns)
    if not (other_names and options.save_model) or options.threshold or _has_outcome(options):
        return None
    selection = ColumnSelection(tuple(column.column for column in assay_columns), other_names)
    table = open_table(data, selection, parse_read_options(options))
    has_other_inputs = any(name in table for name in other_names)
    return None if has_other_inputs else replace(inputs, columns=assay_columns)


def _parse_samples(options: AssayOptions, inputs: ModelInputSpec) -> SampleSpec:
    id_column = parse_id(options)
    checks_ids = bool(id_column) or options.id is None
    return SampleSpec(inputs, parse_read_options(options), id_column, checks_ids)


def _parse_performance(
    options: AssayOptions,
    context: RunContext,
    models: Sequence[NamedModel],
    inputs: ModelInputSpec,
    always_used: AnyOption,
) -> PerformanceSpec:
    """`inputs` are mapped already. The option `always_used` needs no metric to take effect."""
    evaluation = parse_evaluation_spec(
        options.without(AssayOptions.map), context.required_thresholds, models
    )
    dependent_options = parse_dependent_options(options.without(always_used))
    check_no_outcome_predictor((column.column for column in inputs.columns), evaluation.outcome)
    return PerformanceSpec(
        parse_cohort_spec(options, evaluation.outcome, inputs=[inputs]),
        replace(evaluation, dependent_options=dependent_options),
    )
