"""PPV, NPV and PSEP from a sensitivity, a specificity and a prevalence, by Bayes's rule."""

from dataclasses import dataclass, replace

from prognoval.analysis.evaluation.estimate_rows import build_estimate_row
from prognoval.core.estimate import Estimate
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings

NO_INTERVAL_HINT = "Pass --cases and --controls, the sizes behind the two shares, for an interval."


@dataclass(frozen=True)
class AccuracySpec:
    """The accuracy of a test, and the prevalence at which it is applied."""

    sensitivity: float
    specificity: float
    prevalence: float
    sample_sizes: tuple[int, int] | None
    """The cases behind `sensitivity` and the controls behind `specificity`, if they are known."""
    settings: IntervalSettings


@dataclass(frozen=True)
class PredictiveValues:
    """The metrics that follow from `spec`. They have intervals only if it has sample sizes."""

    spec: AccuracySpec
    rows: tuple[Estimate, ...]


def estimate_predictive_values(spec: AccuracySpec) -> PredictiveValues:
    """Apply Bayes's rule, and propagate the Wilson limits of the sensitivity and specificity."""
    if spec.sample_sizes is None:
        sensitivity = _create_point_interval(spec.sensitivity)
        specificity = _create_point_interval(spec.specificity)
    else:
        case_count, control_count = spec.sample_sizes
        sensitivity = intervals.compute_wilson_interval(spec.sensitivity, case_count, spec.settings)
        specificity = intervals.compute_wilson_interval(
            spec.specificity, control_count, spec.settings
        )
    rows = (
        _estimate_metric(
            name,
            sensitivity,
            specificity,
            spec.prevalence,
            has_sample_sizes=bool(spec.sample_sizes),
        )
        for name in _FORMULAS
    )
    return PredictiveValues(spec, tuple(rows))


def _create_point_interval(proportion: float) -> Interval:
    return Interval(proportion, 0.0, proportion, proportion, "")


def _compute_flagged_proportion(sensitivity: float, specificity: float, prevalence: float) -> float:
    return sensitivity * prevalence + (1 - specificity) * (1 - prevalence)


def _compute_ppv(sensitivity: float, specificity: float, prevalence: float) -> float:
    return (
        sensitivity * prevalence / _compute_flagged_proportion(sensitivity, specificity, prevalence)
    )


def _compute_npv(sensitivity: float, specificity: float, prevalence: float) -> float:
    return _compute_ppv(specificity, sensitivity, 1 - prevalence)


_FORMULAS = frozendict(
    share_flagged=_compute_flagged_proportion,
    ppv=_compute_ppv,
    npv=_compute_npv,
    p_worst=_compute_ppv,
    p_best=lambda *inputs: 1 - _compute_npv(*inputs),
    psep=lambda *inputs: _compute_ppv(*inputs) + _compute_npv(*inputs) - 1,
)


def _estimate_metric(
    name: str,
    sensitivity: Interval,
    specificity: Interval,
    prevalence: float,
    *,
    has_sample_sizes: bool,
) -> Estimate:
    formula, row = _FORMULAS[name], Estimate(measure=name)
    try:
        value = formula(sensitivity.estimate, specificity.estimate, prevalence)
    except ZeroDivisionError:
        return build_estimate_row(
            row, "everybody is flagged" if sensitivity.estimate else "nobody is flagged"
        )
    if not has_sample_sizes:
        return replace(row, estimate=value, method="Bayes's rule", note=NO_INTERVAL_HINT)
    error_sources = [
        (sensitivity, lambda proportion: formula(proportion, specificity.estimate, prevalence)),
        (specificity, lambda proportion: formula(sensitivity.estimate, proportion, prevalence)),
    ]
    interval = intervals.propagate_uncertainty(
        Interval(value, 0.0, value, value, "Bayes's rule, from Wilson limits"), error_sources
    )
    return build_estimate_row(row, interval.clip_to(METRIC_REGISTRY[name].bounds))
