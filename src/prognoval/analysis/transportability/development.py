"""Loads the development cohort, and estimates the models' performance in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from prognoval.analysis.evaluation.cohort_evaluation import CohortEvaluation
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.preparation import prepare_cohort
from prognoval.analysis.evaluation.spec import EvaluationSpec
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.cohort.loader import load_cohorts
from prognoval.cohort.spec import CohortSpec
from prognoval.cohort.tables import open_source
from prognoval.cohort.term_columns import find_term_inputs
from prognoval.core.cohort import Cohort
from prognoval.core.column_specs import FollowUpColumns
from prognoval.core.errors import InputError
from prognoval.io.column_selection import ColumnSelection, fold_name
from prognoval.metrics.definition import AnyMetric
from prognoval.samples.ranked_sample import RankedSample

MESSAGE_PREFIX = "In the --development cohort: "

_DEFAULT_METRICS = (
    *("auc", "harrell_c", "uno_c", "royston_d"),
    *("observed_risk", "mean_risk", "oe_ratio", "calibration_slope", "cox_slope"),
    *("brier", "scaled_brier", "p_worst", "p_best", "psep"),
)


@dataclass(frozen=True, eq=False)
class DevelopmentSpec:
    """The source of the development cohort, which is read like the validation cohort."""

    data: object
    validation_spec: CohortSpec


@dataclass(frozen=True, eq=False)
class DevelopmentCohort:
    """The development cohort with its predictions, and the rules that did not apply to it."""

    cohort: Cohort
    absent_roles: tuple[str, ...]
    """The design options, such as id or weight, whose column only the validation cohort has."""
    ignores_row_filter: bool


def load_development_cohort(
    spec: DevelopmentSpec, evaluation_spec: EvaluationSpec
) -> DevelopmentCohort:
    """Load every row of `spec.data`: only the validation cohort is filtered or stratified.

    Raises `InputError`, with a prefix that names the cohort, for invalid or ambiguous data.
    """
    try:
        cohort_spec, absent_roles = _derive_cohort_spec(spec)
        (cohort,) = load_cohorts(spec.data, cohort_spec)
        cohort = prepare_cohort(cohort, evaluation_spec)
    except InputError as error:
        raise InputError(f"{MESSAGE_PREFIX}{error}") from None
    return DevelopmentCohort(cohort, absent_roles, spec.validation_spec.where is not None)


def _derive_cohort_spec(spec: DevelopmentSpec) -> tuple[CohortSpec, tuple[str, ...]]:
    """Return the spec of the development cohort, and the design roles whose column it lacks."""
    validation, outcome = spec.validation_spec, spec.validation_spec.outcome
    read_options = replace(validation.read_options, sheet=None, encoding=None)
    roles = {
        "id": validation.id,
        "cluster": validation.cluster,
        "weight": validation.weight,
        "imputation": validation.imputation,
        "delayed_entry": outcome.entry if isinstance(outcome, FollowUpColumns) else None,
    }
    declared = {role: name for role, name in roles.items() if name}
    header: set[str] = set()
    if isinstance(outcome, FollowUpColumns):
        outcome = replace(outcome, entry=None)
    if declared or read_options.na or read_options.not_na:
        selection = ColumnSelection(CohortSpec(outcome).outcome_columns)
        header = set(map(fold_name, open_source(spec.data, selection, read_options).header))

    def select_codes(codes: Sequence[str]) -> tuple[str, ...]:
        return tuple(code for code in codes if fold_name(code.rpartition("=")[0]) in {*header, ""})

    present = {role: name for role, name in declared.items() if _is_available(name, header)}
    absent_roles = tuple(role for role in declared if role not in present)
    cohort_spec = CohortSpec(
        validation.outcome if "delayed_entry" in present else outcome,
        validation.predictions,
        validation.inputs,
        replace(
            read_options, na=select_codes(read_options.na), not_na=select_codes(read_options.not_na)
        ),
        horizons=validation.horizons,
        id=present.get("id"),
        detects_id=validation.detects_id or "id" in absent_roles,
        cluster=present.get("cluster"),
        weight=present.get("weight"),
        imputation=present.get("imputation"),
        can_pool_imputations=validation.can_pool_imputations,
        can_impute=validation.can_impute,
        imputation_count=validation.imputation_count,
        seed=validation.seed,
    )
    return cohort_spec, absent_roles


def _is_available(name: str, header: set[str]) -> bool:
    """Return whether `name` is in the folded `header`, or is a term of columns that are."""
    inputs = find_term_inputs([name]).get(name, (name,))
    return fold_name(name) in header or header.issuperset(map(fold_name, inputs))


def estimate_development_performance(
    validation: CohortEvaluation, cohort: Cohort, samples: Sequence[RankedSample]
) -> list[ModelPerformance]:
    """Return each model's performance in `samples`, at the cuts and thresholds of `validation`."""
    spec, performances = validation.spec, []
    for validation_target, sample in zip(validation.targets, samples, strict=True):
        target = spec.target_factory.build_target(sample, validation_target.horizon_label, sample)
        thresholds = validation_target.sample.parameters.thresholds
        parameters = replace(
            target.sample.parameters, thresholds=thresholds, threshold_rules=frozendict()
        )
        target = replace(
            target,
            sample=replace(target.sample, parameters=parameters),
            metrics=tuple(
                metric for metric in target.metrics if _is_compared(metric, validation_target, spec)
            ),
        )
        # Each model is evaluated alone, which skips the paired differences between models.
        evaluation = CohortEvaluation(
            spec, cohort, validation.horizon, (target,), progress=validation.progress
        )
        performances.append(evaluation.performances[0])
    return performances


def _is_compared(metric: AnyMetric, target: EvaluationTarget, spec: EvaluationSpec) -> bool:
    if metric not in target.metrics or not (
        metric.is_comparable or metric.name in _DEFAULT_METRICS
    ):
        return False
    if metric.name in (*_DEFAULT_METRICS, *spec.selection.explicit_names):
        return True
    return metric.is_per_threshold and bool(
        target.has_explicit_thresholds or spec.protocol_thresholds
    )
