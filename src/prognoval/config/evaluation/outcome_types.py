"""Parses the evaluation of predictions of a multinomial, ordinal or continuous outcome."""

import re
from collections.abc import Sequence
from dataclasses import replace

from prognoval.analysis.evaluation.metric_selection import MetricSelection
from prognoval.analysis.evaluation.spec import EvaluationSpec
from prognoval.analysis.outcome_types.views import CLASS_METRICS, OutcomeTypeSpec
from prognoval.config.evaluation.columns import parse_prediction_column
from prognoval.config.evaluation.metrics import parse_dependent_options, parse_target_factory
from prognoval.config.evaluation.models import parse_model_set
from prognoval.config.evaluation.spec import collect_prediction_kinds, parse_bootstrap
from prognoval.config.intervals import parse_interval_settings
from prognoval.config.options.analysis import (
    MethodOptions,
    ModelListOptions,
    PredictionOptions,
    TypedPredictionOptions,
)
from prognoval.config.options.declaration import Options
from prognoval.config.options.validation import ValidateOptions
from prognoval.core.column_specs import ClassColumns, ContinuousColumns, PredictionColumn
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.core.outcome import OutcomeKind
from prognoval.metrics.multiclass import PAIRWISE_AUC
from prognoval.metrics.registry import (
    METRIC_REGISTRY,
    SELECTION_KEYWORDS,
    list_joint_metrics,
    select_metrics,
)

DEFAULT_MODEL_NAME = "model"

_QUOTED_CLASS_PATTERN = re.compile(
    r"(?:(?P<model>[^:=`]+):)?\s*`(?P<label>[^`]+)`\s*=\s*(?P<column>.*?)\s*", re.DOTALL
)
_EVENT_PREDICTION_OPTIONS = (
    *(PredictionOptions.risk, PredictionOptions.score),
    *(PredictionOptions.group, PredictionOptions.lower_is_riskier),
)
_GROUP_OPTIONS = (MethodOptions.groups, MethodOptions.cuts, MethodOptions.min_group_size)


def parse_outcome_type_spec(
    options: Options,
    outcome: ClassColumns | ContinuousColumns,
    protocol_thresholds: Sequence[tuple[str | None, float]] = (),
) -> OutcomeTypeSpec:
    """Return the evaluation of `outcome` that `options` define, with its models opened.

    Raises:
        InputError: If an option does not apply to the outcome's type, or a model cannot predict it.
    """
    _reject_inapplicable_options(options, outcome)
    columns = parse_typed_predictions(options)
    models = parse_model_set(options, options.get(ModelListOptions.model), (None,), None, outcome)
    if not (columns or models.predictors):
        flag = "--prediction COL" if outcome.kind == "continuous" else "--class-risk CLASS=COL"
        raise InputError(f"No predictions are specified. Pass {flag}, or --model FILE.")
    kinds = collect_prediction_kinds(columns, models)
    if isinstance(outcome, ClassColumns):
        names = [column.outcome_class or "" for column in columns]
        names += (name for model in models.predictors for name in model.outcome_classes)
        outcome = replace(outcome, predicted_classes=tuple(dict.fromkeys(names)))
        orders = {
            model.outcome_classes for model in models.predictors if model.outcome_type == "ordinal"
        }
        if outcome.is_ordered and len(orders) == 1:
            outcome = replace(outcome, model_order=orders.pop())
    names = [*options.get(MethodOptions.measures)]
    _check_metric_names(names, outcome.kind)
    selection, other_selection = _select_class_metrics(options, outcome, bool(protocol_thresholds))
    settings = parse_interval_settings(options)
    evaluation = EvaluationSpec(
        outcome=outcome,
        prediction_columns=tuple(columns),
        models=models,
        model_names=tuple(kinds),
        horizons=(None,),
        time_unit=None,
        target_factory=parse_target_factory(
            options, selection, dict.fromkeys(kinds, "risk"), protocol_thresholds
        ),
        interval_settings=settings,
        bootstrap=parse_bootstrap(options, settings),
        prevalence=None,
        censoring_rule="auto",
        dependent_options=parse_dependent_options(options),
    )
    is_full_report = not names or not set(names).isdisjoint(SELECTION_KEYWORDS)
    joint_metrics = list_joint_metrics(outcome.kind, names)
    explicit_names = tuple(metric.name for metric in joint_metrics if metric.reported_name in names)
    has_pairs = outcome.kind == "multinomial" and (is_full_report or PAIRWISE_AUC.name in names)
    if not is_full_report and outcome.kind == "continuous":
        options.reject([MethodOptions.knots, *_GROUP_OPTIONS], "--measures leaves out the figures.")
    return OutcomeTypeSpec(
        evaluation,
        MetricSelection(joint_metrics, explicit_names, is_full_report),
        MetricSelection(
            (METRIC_REGISTRY[PAIRWISE_AUC.name],) * has_pairs,
            (PAIRWISE_AUC.name,) * (PAIRWISE_AUC.name in names),
            is_full_report=False,
            checks_requirements=False,
        ),
        options.get(TypedPredictionOptions.outcome_class),
        other_selection,
    )


def _reject_inapplicable_options(
    options: Options, outcome: ClassColumns | ContinuousColumns
) -> None:
    subject = f"--outcome-type {outcome.kind}"
    options.reject(
        [ValidateOptions.prevalence], f"{subject} has no single event. Use --weight instead."
    )
    options.reject([MethodOptions.censoring_model], f"{subject} has no follow-up.")
    options.reject(
        [ValidateOptions.smoother, ValidateOptions.risk_range],
        f"it is for a binary or time-to-event outcome, not {subject}.",
    )
    if options.is_set(ValidateOptions.development):
        raise InputError(f"--development is for a binary or time-to-event outcome, not {subject}.")
    if isinstance(outcome, ClassColumns):
        options.reject(
            [*_EVENT_PREDICTION_OPTIONS, TypedPredictionOptions.prediction],
            f"{subject} takes a risk for each class, as --class-risk CLASS=COL.",
        )
        if not options.is_set(TypedPredictionOptions.class_risk):
            options.reject([PredictionOptions.percent], "it is for --class-risk columns.")
        return
    options.reject(
        [*_EVENT_PREDICTION_OPTIONS, PredictionOptions.percent, TypedPredictionOptions.class_risk],
        f"{subject} takes predicted values, as --prediction COL.",
    )
    options.reject(
        [
            MethodOptions.threshold,
            MethodOptions.harm_threshold,
            MethodOptions.specificity_range,
            TypedPredictionOptions.outcome_class,
        ],
        f'{subject} has no event. To flag patients, define one: --outcome "COL > 10" --score COL.',
    )
    if options.get(MethodOptions.interval) == "wald":
        options.reject([MethodOptions.interval], f"{subject} has no O/E or PSEP.")
    if not (
        options.is_set(MethodOptions.bootstrap) or options.get(ValidateOptions.missing) == "impute"
    ):
        options.reject([MethodOptions.seed], "nothing is random without --bootstrap.")


def parse_typed_predictions(options: Options) -> list[PredictionColumn]:
    values = [
        parse_prediction_column(text, "value")
        for text in options.get(TypedPredictionOptions.prediction)
    ]
    for index, column in enumerate(values):
        if column.horizon is not None:
            raise InputError("COL@HORIZON is for follow-up, which a continuous outcome lacks.")
        if any(other.model == column.model for other in values[:index]):
            raise InputError(
                f"Two predictions are called {quote_text(column.model)}. Name each with NAME=COL."
            )
    is_percent = options.get(PredictionOptions.percent)
    risks = [
        _parse_class_risk(text, is_percent)
        for text in options.get(TypedPredictionOptions.class_risk)
    ]
    if len({column.model for column in risks}) == len(risks):
        # Every model needs two columns, so each colon is part of a class's label.
        risks = [
            _parse_class_risk(f"{DEFAULT_MODEL_NAME}:{text}", is_percent)
            for text in options.get(TypedPredictionOptions.class_risk)
        ]
    return [*values, *risks]


def _parse_class_risk(text: str, is_percent: bool) -> PredictionColumn:
    """Parse `CLASS=COL` or `MODEL:CLASS=COL`. A class may begin with `>=`, or be in backticks."""
    if quoted := _QUOTED_CLASS_PATTERN.fullmatch(text):
        model, label, column = quoted.group("model", "label", "column")
        model = model or DEFAULT_MODEL_NAME
    else:
        positions = (
            index
            for index, character in enumerate(text)
            if character == "=" and index and text[index - 1] not in "<>"
        )
        position = next(positions, 0)
        name, column = text[:position].strip(), text[position + 1 :].strip()
        model, separator, label = name.partition(":")
        if not separator:
            model, label = DEFAULT_MODEL_NAME, name
        _check_single_separator(label.strip(), column)
    if not (model.strip() and label.strip() and column):
        raise InputError(
            f"--class-risk {quote_text(text.removeprefix(f'{DEFAULT_MODEL_NAME}:'))} must be "
            "CLASS=COL, or MODEL:CLASS=COL if there are several models."
        )
    return PredictionColumn(
        model.strip(), column, "class_risks", is_percent=is_percent, outcome_class=label.strip()
    )


def _check_single_separator(label: str, column: str) -> None:
    """Raise `InputError` if an `=` in `column` could equally be the one that ends the label."""
    # R's predict.lrm names the column of class 1 "y=1".
    if not (label and column) or column.endswith(f"={label}"):
        return
    remainder = parse_prediction_column(column, "class_risks").column
    if column.endswith(f"={remainder}"):
        full_label = f"{label}={column.removesuffix(f'={remainder}')}"
        raise InputError(
            f"--class-risk {quote_text(f'{label}={column}')} has more than one =. Put the class "
            f"in backticks: '`{full_label}`={remainder}', or '`{label}`={column}'."
        )


def _check_metric_names(names: Sequence[str], kind: OutcomeKind) -> None:
    select_metrics(names)
    kinds = {kind} if kind is OutcomeKind.CONTINUOUS else {kind, OutcomeKind.BINARY}
    valid_names = {
        metric.reported_name for metric in METRIC_REGISTRY.values() if kinds & metric.outcome_kinds
    }
    for name in names:
        if name not in (*valid_names, *SELECTION_KEYWORDS):
            raise InputError(f"--measures {name} is not defined for --outcome-type {kind}.")


def _select_class_metrics(
    options: Options, outcome: ClassColumns | ContinuousColumns, has_protocol_thresholds: bool
) -> tuple[MetricSelection, MetricSelection | None]:
    """Return the metrics of the classes and, with --outcome-class, those of the others."""
    if isinstance(outcome, ContinuousColumns):
        return MetricSelection((), (), is_full_report=False), None
    names = options.get(MethodOptions.measures) or ("default",)
    has_thresholds = has_protocol_thresholds or options.is_set(MethodOptions.threshold)
    requested = MetricSelection.from_names(names)
    metrics = tuple(m for m in requested.metrics if OutcomeKind.BINARY in m.outcome_kinds)
    explicit_names = tuple(metric.name for metric in metrics if metric.name in names)
    compact = MetricSelection(
        tuple(
            metric
            for metric in metrics
            if "all" in names
            or metric.name in (*explicit_names, *CLASS_METRICS)
            or (metric.is_per_threshold and has_thresholds)
            or (metric.section == "groups" and options.is_set(*_GROUP_OPTIONS))
        ),
        explicit_names,
        is_full_report=False,
    )
    if not options.is_set(TypedPredictionOptions.outcome_class):
        return compact, None
    if not metrics:
        options.reject(
            [TypedPredictionOptions.outcome_class], "--measures selects no measure of one class."
        )
    others = tuple(m for m in compact.metrics if m.section not in ("groups", "decisions"))
    return (
        MetricSelection(metrics, explicit_names, requested.is_full_report),
        MetricSelection(others, tuple(m.name for m in others if m.name in names), False),
    )
