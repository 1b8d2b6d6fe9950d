"""Converts one study's published numbers to estimates, and derives missing standard errors."""

import math
from collections.abc import Mapping
from dataclasses import replace

from prognoval.commands.pool.column_roles import UNCERTAINTY_SUFFIXES
from prognoval.commands.pool.oe_ratios import RatioSource
from prognoval.core.estimate import Estimate
from prognoval.core.traits import EstimateTrait
from prognoval.metrics.registry import CONCORDANCE_METRICS, get_pooling_scale
from prognoval.stats import intervals
from prognoval.stats.intervals import IntervalSettings

PUBLISHED_SETTINGS = IntervalSettings(0.95)
SE_SOURCES: frozendict[EstimateTrait, str] = frozendict(
    {"se_from_interval": "from its interval", "se_from_counts": "from its counts"}
)
MAX_PUBLISHED_VALUE = 1e12
type StudyValues = Mapping[str, float]
"""One study's non-missing numbers, by role."""


def build_published_estimate(
    metric_name: str, cells: StudyValues, ratio: RatioSource | str | None
) -> Estimate:
    """Return one metric of a study. `ratio` is the source of its O/E, or why that is unusable."""
    patient_count, event_count = cells.get("patients"), cells.get("events")
    se, lower, upper = (cells.get(f"{metric_name}_{suffix}") for suffix in UNCERTAINTY_SUFFIXES)
    estimate, reason = cells.get(metric_name), "the table does not give it"
    source = ratio if metric_name == "oe_ratio" and isinstance(ratio, RatioSource) else None
    if estimate is None and source:
        estimate = source.observed / source.expected
    elif metric_name == "oe_ratio" and isinstance(ratio, str):
        reason = ratio
    if event_count is None and isinstance(ratio, RatioSource) and patient_count:
        event_count = round(ratio.observed)
    row = Estimate(
        measure=metric_name,
        n=None if patient_count is None else int(patient_count),
        events=None if event_count is None else int(event_count),
    )
    if estimate is None:
        return replace(row, reason=reason)
    row = replace(row, estimate=estimate, se=se, lower=lower, upper=upper, method="published")
    if lower is not None and upper is not None and lower < upper:
        return row if se else _record_se_source(row, "se_from_interval")
    if source and source.log_se and not se:
        return replace(row, se=estimate * source.log_se)
    return row if se else _derive_uncertainty_from_counts(row, source)


def _record_se_source(row: Estimate, trait: EstimateTrait) -> Estimate:
    return replace(row, method=f"published, standard error {SE_SOURCES[trait]}", traits=(trait,))


def _derive_uncertainty_from_counts(row: Estimate, source: RatioSource | None) -> Estimate:
    """Add a standard error or, for an estimate at a bound of its range, a score interval."""
    estimate, event_count, patient_count = (
        row.estimate,
        source.observed if source else row.events,
        row.n,
    )
    assert estimate is not None
    derived_row = _record_se_source(row, "se_from_counts")
    if (
        row.measure in CONCORDANCE_METRICS
        and event_count
        and patient_count
        and event_count < patient_count
    ):
        if 0 < estimate < 1:
            variance = intervals.compute_hanley_mcneil_variance(
                estimate, event_count, patient_count - event_count
            )
            return replace(derived_row, se=math.sqrt(variance))
        score = intervals.compute_auc_score_interval(
            estimate, event_count, patient_count - event_count, PUBLISHED_SETTINGS
        )
        return replace(derived_row, se=0.0, lower=score.lower, upper=score.upper)
    if row.measure == "oe_ratio" and event_count is not None:
        # Without a sample size, the count is Poisson.
        sample_size = patient_count or MAX_PUBLISHED_VALUE
        if 0 < event_count < sample_size and math.isfinite(
            get_pooling_scale(row.measure).transform(estimate)
        ):
            return replace(
                derived_row, se=estimate * math.sqrt((1 - event_count / sample_size) / event_count)
            )
        if source:
            score = intervals.compute_wilson_interval(
                event_count / sample_size, sample_size, PUBLISHED_SETTINGS
            ).transform_linearly(sample_size / source.expected)
            return replace(derived_row, se=0.0, lower=score.lower, upper=score.upper)
    return row
