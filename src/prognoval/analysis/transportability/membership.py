"""The membership model, whose AUC measures how well the inputs separate two cohorts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from prognoval.analysis.evaluation.cohort_evaluation import build_samples
from prognoval.analysis.transportability.joined_inputs import JoinedColumn
from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.cohort import Cohort, Prediction
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import EventOutcome
from prognoval.core.study_design import StudyDesign
from prognoval.core.summaries import SourceSummary
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.stats.intervals import UNIT_BOUNDS, Interval, IntervalSettings
from prognoval.stats.likelihoods import BinaryLikelihood
from prognoval.stats.regression import Regression

FOLD_COUNT = 5
MAX_ROWS_PER_COHORT = 20_000
"""With this many rows from each cohort, the standard error is under 0.005."""
MAX_LEVELS = 20
MAX_COLUMNS = 100
_MIN_SAMPLING_UNITS = 2 * FOLD_COUNT
_MAX_Z_SCORE = 4


def estimate_membership_auc(
    index: JoinedColumn,
    inputs: Sequence[JoinedColumn],
    development: Cohort,
    validation: Cohort,
    settings: IntervalSettings,
) -> Interval:
    """Return the AUC for predicting a patient's cohort from `index` and `inputs`.

    It is cross-validated, since a fit to all the rows separates any two cohorts.
    """
    rng, sizes = np.random.default_rng(settings.seed), _count_rows(development, validation)
    predictors = [variable for variable in inputs if variable.level_count <= MAX_LEVELS]
    predictors = [index, *predictors] if _count_columns(predictors) <= MAX_COLUMNS else [index]
    subsamples = [
        _CohortSubsample(cohort, start, index.values[start : start + size], rng)
        for cohort, start, size in zip((development, validation), (0, sizes[0]), sizes, strict=True)
    ]
    rows, unit, fold, weights = (
        np.concatenate([getattr(subsample, name) for subsample in subsamples])
        for name in ("rows", "unit", "fold", "weights")
    )
    is_validation = rows >= sizes[0]
    matrix = np.array(
        [column for variable in predictors for column in _encode_columns(variable, rows)]
    )
    if not matrix.size:
        raise NotEstimableError("every patient is alike")
    scores = np.empty(rows.size)
    for held_out in (fold == number for number in range(FOLD_COUNT)):
        scores[held_out] = (
            _fit_ridge_slopes(matrix, is_validation, weights, ~held_out) @ matrix[:, held_out]
        )
    method = f"{FOLD_COUNT}-fold cross-validation of a logistic model on " + (
        "the inputs and the index" if len(predictors) > 1 else "the index alone"
    )
    return _estimate_auc_interval(scores, is_validation, unit, weights, settings, method)


def _count_rows(*cohorts: Cohort) -> list[int]:
    return [cohort.outcome.status.size for cohort in cohorts]


def _count_columns(inputs: Sequence[JoinedColumn]) -> int:
    return sum(variable.level_count or 2 for variable in inputs)


class _CohortSubsample:
    """The rows sampled from one cohort. The rows of a cluster are in the same fold."""

    def __init__(
        self, cohort: Cohort, start: int, index: FloatArray, rng: np.random.Generator
    ) -> None:
        # Drawn from the order of the index, so that the order of the file hardly matters.
        sampled_rows = np.argsort(index)[
            rng.choice(index.size, min(index.size, MAX_ROWS_PER_COHORT), False)
        ]
        design = cohort.design
        clusters = (
            np.arange(sampled_rows.size) if design.cluster is None else design.cluster[sampled_rows]
        )
        distinct_clusters, unit = np.unique(clusters, return_inverse=True)
        if distinct_clusters.size < _MIN_SAMPLING_UNITS:
            raise NotEstimableError(
                f"a cohort has under {_MIN_SAMPLING_UNITS} patients or clusters"
            )
        weights = (
            np.ones(sampled_rows.size) if design.weight is None else design.weight[sampled_rows]
        )
        self.rows, self.unit = start + sampled_rows, start + unit
        self.fold = rng.permutation(distinct_clusters.size)[unit] % FOLD_COUNT
        self.weights = weights / weights.mean()


def _encode_columns(variable: JoinedColumn, rows: Int64Array) -> Iterator[FloatArray]:
    """Return standardised columns. A number also gives its square, so that a change in variance
    counts.
    """
    values = variable.values[rows]
    if variable.level_count:
        columns = [(values == level).astype(np.float64) for level in range(variable.level_count)]
    else:
        z = np.clip(_standardize_values(values), -_MAX_Z_SCORE, _MAX_Z_SCORE)
        columns = [z, z * z]
    return (_standardize_values(column) for column in columns if np.ptp(column) > 1e-9)


def _standardize_values(values: FloatArray) -> FloatArray:
    scaled = values / (np.abs(values).max() or 1)
    standardised: FloatArray = (scaled - scaled.mean()) / (scaled.std() or 1)
    return standardised


def _fit_ridge_slopes(
    matrix: FloatArray, is_validation: BoolArray, weights: FloatArray, is_training: BoolArray
) -> FloatArray:
    """Return the logistic slopes. A ridge penalty keeps them finite if an input separates the
    cohorts.
    """
    rows, columns = np.flatnonzero(is_training), np.arange(len(matrix))
    unpenalized = Regression.from_matrix(
        BinaryLikelihood(rows, weights[rows], is_validation[rows]), matrix, columns
    )
    ridge = replace(unpenalized, precision=np.ones(columns.size))
    return ridge.maximize(columns, None).slopes


def _estimate_auc_interval(
    scores: FloatArray,
    is_validation: BoolArray,
    unit: Int64Array,
    weights: FloatArray,
    settings: IntervalSettings,
    method: str,
) -> Interval:
    distinct_units, cluster = np.unique(unit, return_inverse=True)
    design = StudyDesign(
        cluster=cluster.astype(np.int32) if distinct_units.size < unit.size else None,
        weight=weights if np.ptp(weights) else None,
    )
    outcome, prediction = (
        EventOutcome(is_validation.astype(np.int8)),
        Prediction("", "score", scores),
    )
    [sample] = build_samples(
        Cohort(outcome, (prediction,), SourceSummary("", 0), design=design), None
    )
    metric = METRIC_REGISTRY["auc"]
    estimate = metric.estimate(sample)
    # The folds share training rows, which doubles the variance when the cohorts are alike.
    widened = metric.compute_interval(
        sample, estimate.apply_delta_method(estimate.value, math.sqrt(2)), settings
    )
    return replace(widened, method=method).clip_to(UNIT_BOUNDS)
