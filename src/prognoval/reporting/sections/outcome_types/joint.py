"""The facts, tables and findings on a multinomial, ordinal or continuous outcome as a whole."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from prognoval.analysis.evaluation.horizon_result import HorizonResult
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.core.cohort import Cohort
from prognoval.core.disclosure import build_policy
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_count, format_interval, format_list, format_number
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.outcome import ClassOutcome
from prognoval.core.study_design import StudyDesign
from prognoval.core.summaries import FactRecord, Statement
from prognoval.reporting.disclosure.single_patients import build_single_patient_findings
from prognoval.reporting.sections import evidence_findings, metric_tables, model_findings
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.sampling_findings import build_cluster_and_weight_findings
from prognoval.reporting.verdicts.conventions import MAX_BIAS_PER_RMSE
from prognoval.stats.error_budget import ErrorBudget

_MIN_CONTINUOUS_PATIENTS = 235
"""The size that estimates the residual SD to within 10% (Archer et al., 2021)."""
_NEGLIGIBLE_BIAS_PER_RMSE = 0.05


def count_class_patients(cohort: Cohort[Any]) -> dict[str, int]:
    """Return the unweighted size of each class, which is empty for a continuous outcome."""
    if not isinstance(outcome := cohort.outcome, ClassOutcome):
        return {}
    sizes = outcome.class_sizes // cohort.design.imputation_count
    return dict(zip(outcome.classes, sizes.tolist(), strict=True))


def build_outcome_facts(cohort: Cohort[Any]) -> Iterator[FactRecord]:
    """Yield the header line with the size of each class, if the outcome has classes."""
    if sizes := count_class_patients(cohort):
        text = format_list([f"{size:,} in class {label}" for label, size in sizes.items()])
        yield Statement(MetadataKey.CLASSES, text, build_policy("size", counts=sizes.values()))


def build_sample_size_findings(cohort: Cohort[Any]) -> Iterator[Finding]:
    """Yield a caution for a small class or side of a split, or else for a small cohort."""
    sizes, minimum = count_class_patients(cohort), evidence_findings.MIN_EVENTS
    if not sizes:
        patient_count = cohort.outcome.row_count // cohort.design.imputation_count
        if patient_count < _MIN_CONTINUOUS_PATIENTS:
            message = (
                f"With {format_count(patient_count, 'patient')}, the size of the errors is "
                f"uncertain. A validation needs at least {_MIN_CONTINUOUS_PATIENTS}, so read the "
                "intervals, not the estimates."
            )
            policy = build_policy("size", fallback="There are too few patients to tell much.")
            yield Finding("few_patients", message, "caution", policy=policy)
        return
    counts = np.array([*sizes.values()])
    if cohort.outcome.is_ordered:  # A middle class is never alone on one side of a split.
        counts = np.minimum(counts.cumsum(), counts[::-1].cumsum()[::-1])
    small = [label for label, count in zip(sizes, counts, strict=True) if count < minimum]
    if small:
        listed = format_list([f"{label} ({sizes[label]:,})" for label in small])
        message = (
            f"There are too few patients to tell much about the class{'es' * bool(small[1:])} "
            f"{listed}. A validation needs at least {minimum} in each, so read the intervals, not "
            "the estimates."
        )
        fallback = "Some classes have too few patients to tell much."
        policy = build_policy("size", counts=sizes.values(), fallback=fallback)
        yield Finding("small_classes", message, "caution", policy=policy)


def build_design_findings(result: HorizonResult, design: StudyDesign) -> Iterator[Finding]:
    """Yield the findings on clusters, weights and single patients, which all classes share."""
    yield from build_cluster_and_weight_findings(result.targets[0])
    yield from build_single_patient_findings(design)


def build_joint_sections(result: HorizonResult) -> Iterator[ReportElement]:
    """Yield the estimates, tables and findings of the metrics of the whole outcome."""
    performances, reference = result.performances, result.targets[0]
    yield from evidence_findings.build_bootstrap_findings(result.bootstrap_failures)
    yield from metric_tables.build_metric_tables(
        performances, is_full_report=False, title="Performance"
    )
    yield from metric_tables.build_difference_tables(reference, performances, is_full_report=False)
    for performance in performances:
        yield from performance.estimates.values()
        yield from performance.differences.values()
        yield from build_bias_findings(performance, result.error_budget)
        yield from _build_accuracy_findings(performance)
        yield from model_findings.build_model_findings(performance, result.error_budget)
        yield from evidence_findings.build_difference_findings(
            performance, reference, result.error_budget
        )


def build_bias_findings(result: ModelPerformance, budget: ErrorBudget) -> Iterator[Finding]:
    """Yield a finding if the predictions of a continuous outcome are too high or too low."""
    bias, error = result.get_interval("linear_calibration_intercept"), result.get_interval("rmse")
    if not (bias and error and abs(bias.estimate) > _NEGLIGIBLE_BIAS_PER_RMSE * error.estimate):
        return
    if budget.allocate(1 / 3).rejects(bias):
        direction = "low" if bias.estimate > 0 else "high"
        message = (
            f"The predictions of {result.target.display_name} are "
            f"{format_number(abs(bias.estimate), 3)} too {direction} on average (calibration "
            f"intercept {format_interval(bias, template='{estimate}, interval {limits}')})."
        )
        is_large = abs(bias.estimate) > MAX_BIAS_PER_RMSE * error.estimate
        yield Finding(
            f"predictions_too_{direction}",
            message,
            "problem" if is_large else "caution",
            **result.target.scope,
            policy=build_policy("measures"),
        )


def _build_accuracy_findings(result: ModelPerformance) -> Iterator[Finding]:
    if (r_squared := result.get_interval("r_squared")) and r_squared.upper < 0:
        message = (
            f"The predictions of {result.target.display_name} miss by more than the cohort's mean "
            f"would (R² {format_number(r_squared.estimate, 2)}). Check that they are on the scale "
            "and in the unit of the outcome."
        )
        policy = build_policy("measures")
        yield Finding("worse_than_mean", message, "problem", **result.target.scope, policy=policy)
