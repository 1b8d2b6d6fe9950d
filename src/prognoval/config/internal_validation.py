"""Parses the options of an internal validation, and of the model that it is about."""

from functools import partial

from prognoval.analysis.development.design import DesignSpec
from prognoval.analysis.development.predictors import check_no_outcome_predictor
from prognoval.analysis.development.spec import InternalValidationSpec
from prognoval.analysis.development.workflow import DevelopmentSpec, ProcedurePlan
from prognoval.config.censoring import parse_censoring_rule
from prognoval.config.cohort import parse_cohort_spec
from prognoval.config.evaluation.columns import (
    parse_horizons,
    parse_outcome_columns,
    parse_time_unit,
)
from prognoval.config.evaluation.metrics import (
    parse_dependent_options,
    parse_metric_selection,
    parse_target_factory,
)
from prognoval.config.intervals import parse_interval_settings
from prognoval.config.options.analysis import DisclosureOptions
from prognoval.config.options.cohort import LandmarkOptions
from prognoval.config.options.declaration import AnyOption, Options
from prognoval.config.options.procedure import (
    DEFAULT_REPLICATES,
    DEFAULT_TRAINING_PROPORTIONS,
    DesignOptions,
)
from prognoval.config.outcome_types import parse_typed_outcome_columns
from prognoval.config.requirements import RunContext
from prognoval.core.disclosure import DEFAULT_MIN_CELL
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.core.option_types import DesignKind
from prognoval.io.column_selection import fold_name
from prognoval.procedures.protocols import Procedure

_OPTIONS_BY_DESIGN: frozendict[DesignKind, tuple[AnyOption, ...]] = frozendict(
    {
        "bootstrap": (DesignOptions.replicates, DesignOptions.bootstrap),
        "632plus": (DesignOptions.replicates, DesignOptions.bootstrap),
        "kfold": (DesignOptions.replicates, DesignOptions.folds),
        "loo": (DesignOptions.replicates,),
        "random": (DesignOptions.replicates, DesignOptions.train_size),
        "split": (DesignOptions.train_size,),
        "temporal": (DesignOptions.period, DesignOptions.train_size),
        "centres": (DesignOptions.centre,),
    }
)
_IMPLIED_DESIGNS: frozendict[AnyOption, DesignKind] = frozendict(
    {
        DesignOptions.bootstrap: "bootstrap",
        DesignOptions.period: "temporal",
        DesignOptions.centre: "centres",
        DesignOptions.folds: "kfold",
        DesignOptions.train_size: "random",
    }
)
"""Without --design, the first of these options that is set decides."""


def parse_internal_validation(
    options: Options, context: RunContext, design: DesignSpec | None = None
) -> InternalValidationSpec:
    """Return the internal validation that `options` specify, without reading any data.

    A command that has no options for the design passes its own `design`.

    Raises:
        InputError: If options conflict, or would have no effect.
    """
    if len(options.get(LandmarkOptions.landmark)) > 1 and options.is_set(DesignOptions.save_model):
        raise InputError("Each landmark has its own model, so --save-model takes one --landmark.")
    if options.is_set(DesignOptions.scheduler):
        options.reject([DesignOptions.jobs], "with --scheduler, the cluster's workers do the work.")
    outcome = parse_typed_outcome_columns(options) or parse_outcome_columns(options)
    horizons = tuple(parse_horizons(options, []))
    return InternalValidationSpec(
        outcome=outcome,
        horizons=horizons,
        time_unit=parse_time_unit(options),
        selection=parse_metric_selection(options),
        # The seed always takes effect, in the resamples.
        dependent_options=tuple(
            option
            for option in parse_dependent_options(options)
            if option.flag != DesignOptions.seed.flag
        ),
        build_target_factory=partial(
            parse_target_factory, options, protocol_thresholds=context.required_thresholds
        ),
        settings=parse_interval_settings(options),
        design=design or _parse_design(options),
        censoring_rule=parse_censoring_rule(options, horizons),
        worker_count=options.get(DesignOptions.jobs),
        scheduler=options.get(DesignOptions.scheduler),
    )


def parse_development_spec[P: Procedure](
    options: DesignOptions,
    context: RunContext,
    validation: InternalValidationSpec,
    plan: ProcedurePlan[P],
) -> DevelopmentSpec[P]:
    """Return `validation` and `plan`, with the cohort and model file that `options` specify.

    Raises:
        InputError: If `plan` uses the outcome or the patients' ids as a predictor.
    """
    input_spec = plan.input_spec
    columns = [column.column for column in input_spec.columns]
    check_no_outcome_predictor(columns, validation.outcome)
    id_column = options.get(LandmarkOptions.id)
    if id_column and fold_name(id_column) in map(fold_name, columns):
        raise InputError(
            f"Column {quote_text(id_column)} holds patients' ids, so it cannot be a predictor. "
            "If it names hospitals, pass it with --cluster."
        )
    return DevelopmentSpec(
        cohort=parse_cohort_spec(options, validation.outcome, (), [input_spec], for_training=True),
        plan=plan,
        validation=validation,
        saved_model_name=options.save_model.stem if options.save_model else None,
        min_cell=options.get(DisclosureOptions.min_cell) or DEFAULT_MIN_CELL,
        check_model_names=context.check_models,
    )


def _parse_design(options: Options) -> DesignSpec:
    source = next(
        (option for option in (DesignOptions.design, *_IMPLIED_DESIGNS) if options.is_set(option)),
        None,
    )
    kind = options.get(DesignOptions.design) or (_IMPLIED_DESIGNS[source] if source else None)
    if kind:
        _check_design_options(options, kind)
    train_size = options.get(DesignOptions.train_size)
    return DesignSpec(
        kind=kind,
        source_flag=source.flag if source else None,
        is_implied=source in _IMPLIED_DESIGNS,
        replicate_count=options.get(DesignOptions.bootstrap)
        or options.get(DesignOptions.replicates),
        default_replicate_counts=DEFAULT_REPLICATES,
        fold_count=options.get_if_set(DesignOptions.folds),
        max_default_fold_count=DesignOptions.folds.default,
        train_size=train_size or DEFAULT_TRAINING_PROPORTIONS.get(kind or "", 0),
    )


def _check_design_options(options: Options, kind: DesignKind) -> None:
    """Raise InputError if an option is for another design, or if `kind` lacks one that it needs."""
    if kind != "centres":
        hint = "To keep each centre's rows together, pass it with --cluster."
        options.reject([DesignOptions.centre], f"it is not for --design {kind}. {hint}")
    design_options = {option for group in _OPTIONS_BY_DESIGN.values() for option in group}
    inapplicable = design_options.difference(_OPTIONS_BY_DESIGN[kind])
    options.reject(
        sorted(inapplicable, key=lambda option: option.name), f"it is not for --design {kind}."
    )
    if options.is_set(DesignOptions.bootstrap):
        options.reject([DesignOptions.replicates], "--bootstrap already gives their number.")
    if kind == "temporal" and not options.is_set(DesignOptions.period):
        raise InputError("--design temporal needs --period COL: each patient's year or date.")
    if kind == "centres" and not options.is_set(DesignOptions.centre):
        raise InputError("--design centres needs --centre COL: each patient's hospital or study.")
