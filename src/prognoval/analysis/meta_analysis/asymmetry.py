"""The regression test of funnel plot asymmetry.

The standard error of a performance measure is a function of its estimate, so Egger's test rejects
too often. The predictor is therefore the inverse square root of a size wherever sizes are known.
"""

from dataclasses import dataclass
from typing import Literal

from prognoval.analysis.meta_analysis.pooled_estimate import PooledEstimate
from prognoval.analysis.meta_analysis.regression import MetaRegression, Moderator, regress_metric
from prognoval.metrics.registry import CONCORDANCE_METRICS
from prognoval.stats.intervals import IntervalSettings

MIN_FUNNEL_STUDIES = 10
"""With fewer, the test has almost no power."""

type AsymmetryPredictor = Literal["effective_size", "patients", "standard_error"]


@dataclass(frozen=True, eq=False)
class AsymmetryTest:
    """The regression of a metric on the imprecision of its studies."""

    summary: PooledEstimate
    predictor: AsymmetryPredictor
    regression: MetaRegression | str


def compute_asymmetry_test(
    summary: PooledEstimate, settings: IntervalSettings
) -> AsymmetryTest | None:
    """Return the test, or None if `summary` has fewer than `MIN_FUNNEL_STUDIES` studies."""
    if len(summary.effect_sizes) < MIN_FUNNEL_STUDIES:
        return None
    predictor, values = _choose_predictor(summary)
    regression = regress_metric(summary, [Moderator("size", values)], settings)
    return AsymmetryTest(summary, predictor, regression)


def _choose_predictor(summary: PooledEstimate) -> tuple[AsymmetryPredictor, dict[str, float]]:
    """Prefer the size on which the metric's precision depends, if enough studies give it."""
    rows = {label: summary.study_rows[label] for label in summary.effect_sizes}
    effective_sizes = {
        label: row.events * (1 - row.events / row.n)
        for label, row in rows.items()
        if row.n and row.events and row.events < row.n
    }
    patient_counts = {label: float(row.n) for label, row in rows.items() if row.n}
    candidates: list[tuple[AsymmetryPredictor, dict[str, float]]] = [("patients", patient_counts)]
    # The estimate of another metric, such as O/E or a slope, rises with the number of events.
    if summary.row.measure in CONCORDANCE_METRICS:
        candidates.insert(0, ("effective_size", effective_sizes))
    for predictor, sizes in candidates:
        if len(sizes) >= MIN_FUNNEL_STUDIES:
            return predictor, {label: size**-0.5 for label, size in sizes.items()}
    return "standard_error", {label: effect.se for label, effect in summary.effect_sizes.items()}
