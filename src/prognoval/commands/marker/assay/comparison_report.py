"""The table, findings and plots of the agreement of two assays."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from prognoval.analysis.evaluation.estimate_rows import build_estimate_row
from prognoval.commands.marker.assay.comparison import (
    MIN_BIN_SIZE,
    RECOMMENDED_PAIR_COUNT,
    AssayComparison,
    ComparisonSpec,
)
from prognoval.commands.marker.assay.conversion import REGRESSION_LABELS
from prognoval.core.arrays import FloatArray
from prognoval.core.disclosure import build_policy
from prognoval.core.elements import Plot
from prognoval.core.estimate import Estimate
from prognoval.core.figure import Axis, Figure, Series
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_exact, format_interval, format_number
from prognoval.reporting.sections import series
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.marker import LabeledEstimate, build_estimate_table
from prognoval.stats.agreement import RegressionLine
from prognoval.stats.intervals import Interval, is_zero_se

_REPORTED_METHODS = ("passing_bablok", "deming")
_MIN_CORRELATION = 0.9
_ZERO_WIDTH_NOTE = "Too many samples lie exactly on one line for the interval to have any width."
_BIN_POLICY = build_policy("measures", counts=(MIN_BIN_SIZE,))


def build_agreement_section(comparison: AssayComparison) -> Iterator[ReportElement]:
    """Yield the rows, table, findings and plots of `comparison`."""
    entries = [
        LabeledEstimate(label, _build_row(name, interval, comparison.pair_count))
        for name, label, interval in _list_estimates(comparison)
    ]
    old_label, new_label = _format_axis_labels(comparison.spec)
    note = (
        f"Differences are {new_label} less {old_label}, and 95% of them should lie "
        "within the limits. Each line gives the new value from the old: agreement is an "
        "intercept of 0 and a slope of 1. Deming's takes the ratio of the error variances as "
        f"{format_exact(comparison.spec.error_ratio)}."
    )
    yield from (entry.row for entry in entries)
    yield build_estimate_table("agreement", "Agreement of the assays", "agreement", entries, note)
    yield from _build_findings(comparison)
    yield _build_bland_altman_plot(comparison)
    yield _build_regression_plot(comparison)


def _format_axis_labels(spec: ComparisonSpec) -> list[str]:
    return [f"log({name})" if spec.is_log_scale else name for name in spec.names]


def _list_estimates(comparison: AssayComparison) -> Iterator[tuple[str, str, Interval | str]]:
    lower, upper = comparison.limits_of_agreement
    yield "bias", "Bias, of logs" if comparison.spec.is_log_scale else "Bias", comparison.bias
    yield "lower_limit_of_agreement", "Lower limit of agreement", lower
    yield "upper_limit_of_agreement", "Upper limit of agreement", upper
    yield "concordance_correlation", "Lin's concordance", comparison.concordance
    yield "correlation", "Correlation", comparison.correlation
    for method in _REPORTED_METHODS:
        line, label = comparison.lines[method], REGRESSION_LABELS[method]
        intercept, slope = (line, line) if isinstance(line, str) else (line.intercept, line.slope)
        yield f"{method}_intercept", f"{label} intercept", intercept
        yield f"{method}_slope", f"{label} slope", slope


def _build_row(name: str, interval: Interval | str, pair_count: int) -> Estimate:
    if isinstance(interval, Interval) and is_zero_se(interval.upper - interval.lower):
        interval = replace(interval, note=_ZERO_WIDTH_NOTE)
    return build_estimate_row(Estimate(measure=name, n=pair_count), interval)


def _build_findings(comparison: AssayComparison) -> Iterator[Finding]:
    if comparison.pair_count < RECOMMENDED_PAIR_COUNT:
        message = (
            f"There are only {comparison.pair_count} paired samples. A comparison of assays "
            f"usually has at least {RECOMMENDED_PAIR_COUNT}, spread over the whole range."
        )
        yield Finding("few_pairs", message, policy=build_policy("cohort"))
    differences = []
    if comparison.significant_slope:
        differences.append(f"a slope of {format_interval(comparison.significant_slope)}")
    if comparison.is_bias_significant:
        differences.append(f"a mean difference of {format_interval(comparison.bias)}")
    if differences:
        message = f"The assays differ systematically, with {' and '.join(differences)}."
        yield Finding("assays_differ", message, policy=build_policy("measures"))
    correlation = comparison.correlation
    if isinstance(correlation, Interval) and correlation.estimate < _MIN_CORRELATION:
        message = (
            f"The assays' correlation is only {format_interval(correlation)}. Converting "
            "removes a systematic difference, but not this scatter, so a model is likely to "
            "do worse even if the new assay is the more accurate."
        )
        yield Finding("weak_correlation", message, policy=build_policy("measures"))
    if comparison.scatter_ratio:
        hint = " Pass --log." if comparison.is_positive else ""
        message = (
            f"The scatter is {format_number(comparison.scatter_ratio, 2)} times as wide for high "
            f"values as for low ones, so one pair of limits suits neither.{hint}"
        )
        yield Finding("uneven_scatter", message, policy=build_policy("measures"))


def _build_bland_altman_plot(comparison: AssayComparison) -> Plot:
    midpoints = [sample_bin.midpoint for sample_bin in comparison.bins]
    differences = [sample_bin.difference for sample_bin in comparison.bins]
    overall, x_range = comparison.overall.difference, _pad_range(midpoints)
    old_label, new_label = _format_axis_labels(comparison.spec)
    lines = (
        series.build_reference_line(x_range, [overall.estimate] * 2, "Bias"),
        series.build_reference_line(x_range, [overall.lower] * 2, "Limits of agreement", dashes=1),
        series.build_reference_line(x_range, [overall.upper] * 2, dashes=1),
        series.build_error_bars(midpoints, differences, "Samples"),
    )
    return Plot(
        name="limits_of_agreement",
        title="Limits of agreement",
        section="agreement",
        figure=Figure(
            x=Axis("Mean of the two assays"), y=Axis(f"{new_label} less {old_label}"), series=lines
        ),
        caption=f"Each point is the mean of at least {MIN_BIN_SIZE} samples, and its whiskers "
        "are their own limits of agreement. They should be level, and equally long.",
        policy=_BIN_POLICY,
    )


def _build_regression_plot(comparison: AssayComparison) -> Plot:
    old_means = [sample_bin.old_mean for sample_bin in comparison.bins]
    new_means = [sample_bin.new_mean for sample_bin in comparison.bins]
    x_range = _pad_range(old_means)
    lines = [series.build_reference_line(x_range, x_range, "Agreement")]
    for colour, method in enumerate(_REPORTED_METHODS, 1):
        if isinstance(line := comparison.lines[method], RegressionLine):
            label = REGRESSION_LABELS[method]
            lines.append(series.build_line(x_range, line.predict(x_range), label, colour))
    x, y = series.to_coordinates(old_means), series.to_coordinates(new_means)
    lines.append(Series(kind="points", label="Samples", x=x, y=y))
    old_label, new_label = _format_axis_labels(comparison.spec)
    return Plot(
        name="assay_lines",
        title="The new assay against the old",
        section="agreement",
        figure=Figure(x=Axis(old_label), y=Axis(new_label), series=tuple(lines)),
        caption=f"Each point is the mean of at least {MIN_BIN_SIZE} samples. If the points "
        "curve, no straight line converts the values.",
        policy=_BIN_POLICY,
    )


def _pad_range(values: list[float]) -> FloatArray:
    margin = 0.03 * ((max(values) - min(values)) or abs(values[0]) or 1)
    return np.array([min(values) - margin, max(values) + margin])
