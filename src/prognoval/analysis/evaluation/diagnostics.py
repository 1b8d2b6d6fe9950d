"""Facts about a model's predictions that are not metrics, but on which findings rest."""

from contextlib import suppress
from dataclasses import dataclass

from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.errors import NotEstimableError
from prognoval.metrics.calibration_splines import fit_logistic_curve
from prognoval.metrics.registry import SMOOTHER_METRICS
from prognoval.metrics.rounded_risks import EndRisks, count_end_risks, excludes_end_risks
from prognoval.samples.ranked_sample import RankedSample


@dataclass(frozen=True)
class RiskDiagnostics:
    """The diagnostics that apply only to predicted risks."""

    observed_risk: float
    mean_risk: float
    end_risks: EndRisks
    """The patients with a risk of exactly 0 or 1."""
    excludes_end_risks: bool
    """Whether the calibration slopes leave those patients out."""


@dataclass(frozen=True)
class ModelDiagnostics:
    """The diagnostics of one target."""

    risks: RiskDiagnostics | None
    """None for a score or classes."""
    flagged_counts: dict[float, float]
    """The weighted number of patients flagged at each explicit threshold."""
    knot_count: int | None
    """The knots of the fitted calibration curve: 0 for a line, and None if there is no curve."""


def diagnose_model(target: EvaluationTarget) -> ModelDiagnostics:
    """Return the diagnostics of `target`."""
    sample, ranking = target.sample, target.sample.ranking
    risks = knot_count = None
    if ranking.prediction.kind == "risk":
        end_risks = count_end_risks(sample)
        is_excluded = bool(end_risks.patient_count) and excludes_end_risks(sample)
        mean_risk = sample.estimate_mean(ranking.values).value
        risks = RiskDiagnostics(sample.event_table.risk, mean_risk, end_risks, is_excluded)
    if (
        target.has_metric(*SMOOTHER_METRICS)
        and sample.parameters.smoother == "spline"
        and not target.cohort
    ):
        with suppress(NotEstimableError):
            knot_count = fit_logistic_curve(sample).knot_count
    flagged_counts = {
        threshold: float(sample.counts[ranking.find_first_at_least(threshold) :].sum())
        for threshold in sample.parameters.thresholds
        if target.has_explicit_thresholds
    }
    return ModelDiagnostics(risks, flagged_counts, knot_count)


def compute_weight_variation(sample: RankedSample) -> float:
    """Return the coefficient of variation of the nonzero weights of `sample`."""
    weights = sample.counts[sample.counts > 1e-6]
    return float(weights.std() / weights.mean())
