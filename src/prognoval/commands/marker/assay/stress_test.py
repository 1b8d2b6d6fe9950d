"""Finds how much drift in one input a model tolerates before it fails its criteria."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from prognoval.analysis.marker.cohort import load_independent_cohort
from prognoval.commands.marker.assay.comparison import get_marker_values
from prognoval.commands.marker.assay.conversion import find_marker_floor
from prognoval.commands.marker.assay.drift_verdicts import DriftCriteria, list_violated_criteria
from prognoval.commands.marker.assay.performance import (
    CohortPerformance,
    PerformanceSpec,
    estimate_cohort_performance,
)
from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Cohort
from prognoval.core.inputs import CategoricalArray
from prognoval.core.progress import ProgressCallback
from prognoval.core.verdicts import Verdict
from prognoval.models.file_predictor import ModelFilePredictor
from prognoval.resampling.splits import SamplingUnits

_MAGNITUDES = (0.05, 0.1, 0.2, 0.35, 0.5, 1.0, 2.0)
_SCALE_DOWN_MAGNITUDES = (*_MAGNITUDES[:-2], 0.7, 0.9)
"""Scaling down by 100% would make the marker constant."""
_BISECTION_STEPS = 3


@dataclass(frozen=True)
class StressTestSpec:
    """A model, its input that drifts, and the cohort and criteria by which it is judged."""

    marker: str
    predictor: ModelFilePredictor
    has_multiplicative_noise: bool
    performance: PerformanceSpec
    criteria: DriftCriteria


@dataclass(frozen=True)
class Drift:
    """One kind of measurement error."""

    name: str
    unit: float | None
    """The value of a magnitude of 1 in the marker's units, or None for a proportion."""
    apply: Callable[[float], FloatArray]
    """Returns the marker's values under drift of a given magnitude."""
    magnitudes: tuple[float, ...] = _MAGNITUDES

    def to_amount(self, magnitude: float) -> float:
        """Return `magnitude` in the marker's units, or as a proportion."""
        return magnitude * (self.unit or 1)


@dataclass(frozen=True)
class DriftTolerance:
    """The magnitudes at which the verdict changes. Each is None if that did not happen."""

    drift: Drift
    last_met: float | None
    tipping_point: float | None
    """The smallest magnitude at which a point estimate is out of bounds."""
    first_not_met: float | None
    first_violated_criterion: str


@dataclass(frozen=True, eq=False)
class StressTestAnalysis:
    """The result of a stress test."""

    spec: StressTestSpec
    performance: CohortPerformance
    baseline: Verdict
    """The verdict without drift."""
    drifts: tuple[Drift, ...]
    tolerances: tuple[DriftTolerance, ...]
    """One for each drift. It is empty if the estimates violate the criteria without drift."""


def run_stress_test(
    data: object, spec: StressTestSpec, progress: ProgressCallback
) -> StressTestAnalysis:
    """Evaluate the model, and then search for the largest tolerated drift of each kind."""
    cohort, name = load_independent_cohort(data, spec.performance.cohort), spec.predictor.name
    evaluation, inputs = spec.performance.evaluation, cohort.inputs[name]
    performance = estimate_cohort_performance(cohort, cohort.inputs, evaluation, progress)
    floor = find_marker_floor(spec.predictor.model_file, inputs, spec.marker)
    restricted_evaluation = spec.criteria.restrict_metrics(evaluation)

    def evaluate_verdict(values: FloatArray) -> Verdict:
        values = values if floor is None else np.maximum(values, floor)
        drifted = replace(inputs, arrays={**inputs, spec.marker: values})
        return spec.criteria.evaluate(
            replace(cohort, inputs={name: drifted}), restricted_evaluation
        )

    baseline = evaluate_verdict(get_marker_values(inputs, spec.marker))
    drifts, tolerances = tuple(_create_drifts(cohort, spec)), []
    if baseline.verdict != "not assessed" and not list_violated_criteria(baseline):
        for drift in drifts:
            tolerances.append(_find_tolerance(drift, baseline, evaluate_verdict))
            progress("Adding drift", len(tolerances), len(drifts))
    return StressTestAnalysis(spec, performance, baseline, drifts, tuple(tolerances))


def _create_drifts(cohort: Cohort, spec: StressTestSpec) -> Iterator[Drift]:
    inputs, evaluation = cohort.inputs[spec.predictor.name], spec.performance.evaluation
    values = get_marker_values(inputs, spec.marker)
    sd = float(values.std(ddof=1))
    # Each patient's noise must not depend on the order of the file.
    sort_keys = [
        column.codes * 1.0 if isinstance(column, CategoricalArray) else column
        for column in inputs.values()
    ]
    ranks = SamplingUnits.from_outcome(cohort.outcome, evaluation.horizons, sort_keys).row_units
    generator = np.random.default_rng(evaluation.interval_settings.seed)
    noise = generator.standard_normal(ranks.size)[ranks]
    yield Drift("shift_up", sd, lambda magnitude: values + magnitude * sd)
    yield Drift("shift_down", sd, lambda magnitude: values - magnitude * sd)
    yield Drift("scale_up", None, lambda magnitude: values * (1 + magnitude))
    yield Drift(
        "scale_down", None, lambda magnitude: values * (1 - magnitude), _SCALE_DOWN_MAGNITUDES
    )
    if spec.has_multiplicative_noise:
        yield Drift("noise", 1.0, lambda magnitude: values * np.exp(magnitude * noise))
    else:
        yield Drift("noise", sd, lambda magnitude: values + magnitude * sd * noise)


def _is_unmet(verdict: Verdict) -> bool:
    return verdict.verdict != "met"


def _find_tolerance(
    drift: Drift, baseline: Verdict, evaluate_verdict: Callable[[FloatArray], Verdict]
) -> DriftTolerance:
    """Increase the magnitude until the verdict fails, and then bisect around each change."""
    verdicts = {0.0: baseline}

    def find_first(predicate: Callable[[Verdict], object]) -> float | None:
        return min((key for key, verdict in verdicts.items() if predicate(verdict)), default=None)

    def find_previous(limit: float | None) -> float | None:
        return max((key for key in verdicts if limit is None or key < limit), default=None)

    for magnitude in drift.magnitudes:
        verdicts[magnitude] = evaluate_verdict(drift.apply(magnitude))
        if verdicts[magnitude].verdict == "not met":
            break
    for predicate in [list_violated_criteria] * _BISECTION_STEPS + [_is_unmet] * _BISECTION_STEPS:
        if upper := find_first(predicate):
            midpoint = (upper + (find_previous(upper) or 0)) / 2
            verdicts[midpoint] = evaluate_verdict(drift.apply(midpoint))
    tipping_point = find_first(list_violated_criteria)
    criterion = list_violated_criteria(verdicts[tipping_point])[0] if tipping_point else ""
    return DriftTolerance(
        drift=drift,
        last_met=find_previous(find_first(_is_unmet)),
        tipping_point=tipping_point,
        first_not_met=find_first(lambda verdict: verdict.verdict == "not met"),
        first_violated_criterion=criterion,
    )
