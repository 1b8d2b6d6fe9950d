"""Estimates metrics in each of many strata, such as centres or periods."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from prognoval.analysis.evaluation.calibration_diagram import RiskAxis
from prognoval.analysis.evaluation.centre_curves import (
    MAX_CURVE_COUNT,
    CentreCurves,
    fit_centre_curve,
)
from prognoval.analysis.evaluation.cohort_evaluation import CohortEvaluation, group_row_indices
from prognoval.analysis.meta_analysis.pooling import MetaAnalysis, pool_estimates
from prognoval.core.estimate import POOLED, Estimate
from prognoval.core.inputs import CategoricalArray
from prognoval.core.study_design import has_multiple_patients
from prognoval.metrics.definition import AnyMetric


@dataclass(frozen=True, eq=False)
class CentreAnalysis:
    """The estimates of each centre, and their random-effects summary."""

    estimates: tuple[Estimate, ...]
    meta_analysis: MetaAnalysis
    curves: tuple[CentreCurves, ...]


def is_stratum_metric(
    metric: AnyMetric, explicit_names: Collection[str], has_thresholds: bool
) -> bool:
    """Return whether `metric` is estimated in each stratum: it is poolable or was requested."""
    is_default = has_thresholds if metric.is_per_threshold else not metric.unpoolable_reason
    return is_default or metric.name in explicit_names


def _evaluate_strata(
    overall: CohortEvaluation, strata: CategoricalArray, progress_label: str
) -> Iterator[tuple[str, CohortEvaluation]]:
    has_thresholds = any(target.has_explicit_thresholds for target in overall.targets)
    metric_filter = partial(
        is_stratum_metric,
        explicit_names=overall.spec.selection.explicit_names,
        has_thresholds=has_thresholds or bool(overall.spec.protocol_thresholds),
    )
    row_indices = group_row_indices(strata.codes, len(strata.levels))
    is_reportable = has_multiple_patients(strata, overall.cohort.design)
    for index, (label, rows) in enumerate(zip(strata.levels, row_indices, strict=True)):
        if is_reportable[index]:
            yield label, overall.evaluate_subset(rows, metric_filter)
        overall.progress(progress_label, index + 1, len(row_indices))


def _label_rows(label: str, evaluation: CohortEvaluation) -> Iterator[tuple[str, Estimate]]:
    for performance in evaluation.performances:
        for row in (*performance.estimates.values(), *performance.differences.values()):
            yield label, row


def estimate_by_stratum(
    overall: CohortEvaluation, strata: CategoricalArray, progress_label: str
) -> Iterator[tuple[str, Estimate]]:
    """Yield each estimate of each stratum with its label, except in single-patient strata."""
    for label, evaluation in _evaluate_strata(overall, strata, progress_label):
        yield from _label_rows(label, evaluation)


def analyze_centres(
    overall: CohortEvaluation,
    centres: CategoricalArray,
    axes: Mapping[int, RiskAxis] = frozendict(),
) -> CentreAnalysis:
    """Return the estimates in each of `centres`, and their meta-analysis.

    Each target whose index is in `axes` gets the calibration curves of the largest centres.
    """
    sizes = np.bincount(centres.codes, minlength=len(centres.levels))
    largest = {centres.levels[i] for i in np.argsort(-sizes, kind="stable")[:MAX_CURVE_COUNT]}
    curves = [CentreCurves(overall.targets[index], axis, {}) for index, axis in axes.items()]
    labelled_rows: list[tuple[str, Estimate]] = []
    for label, evaluation in _evaluate_strata(overall, centres, "Measuring each centre"):
        labelled_rows += _label_rows(label, evaluation)
        for index, model in zip(axes, curves, strict=True) if label in largest else ():
            if curve := fit_centre_curve(evaluation.targets[index].sample, model.axis):
                model.by_centre[label] = curve
    return CentreAnalysis(
        tuple(replace(row, centre=label) for label, row in labelled_rows),
        pool_estimates(labelled_rows, overall.spec.interval_settings, centre=POOLED),
        tuple(model for model in curves if len(model.by_centre) > 1),
    )
