"""Rounds a look's numbers to the precision that their standard errors justify.

A measure such as the Brier score is a sum over the patients with an event. Its sixteen digits would
identify them to a reader who chose the predictions. A ratio of counts says no more than the counts,
which have been audited, so it stays exact.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal

from prognoval.core.elements import Cell, IntervalCell, Plot, Table, ThresholdSlider
from prognoval.core.estimate import Estimate
from prognoval.core.figure import Axis, Coordinates, IntervalRow, Series, round_coordinates
from prognoval.core.recorded_settings import RecordedSettings
from prognoval.core.report import Report
from prognoval.core.verdicts import CriterionResult, Verdict
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.disclosure.cell_rule import compute_search_bits
lazy from prognoval.metrics.registry import CONCORDANCE_METRICS

_COUNT_SECTIONS = ("groups", "decisions")
_COUNT_METRICS = ("observed_risk", "mean_risk")
"""They count concordant pairs, which the last digits of the predictions do not affect."""
_MIN_BITS_FOR_EXACT_RANKS = 128
"""With a smaller search space, the standard error of a rank measure is rounded too."""
_COUNT_TABLES = ("characteristics", "derived")
_STANDARD_ERRORS_PER_INTERVAL = 4
_DEFAULT_DECIMALS = 3

type IntervalValues = tuple[float | None, float | None, float | None]


def reduce_precision(report: Report) -> Report:
    """Return `report` with each number that depends on more than counts rounded.

    An estimate keeps the second significant digit of its standard error. Limits move outwards.
    """
    # No sum of a multinomial, ordinal or continuous outcome is audited as an exact count.
    is_weighted = report.settings.has_weights or report.outcome_type is not None
    estimates = tuple(_round_estimate(row, report.settings, is_weighted) for row in report.measures)
    pairs = [*zip(report.measures, estimates, strict=True)]
    values = {_get_interval_values(row): _get_interval_values(rounded) for row, rounded in pairs}
    # A table may omit the limits, and a plot has six digits.
    values |= {(old[0], None, None): (new[0], None, None) for old, new in values.items()}
    coordinates = {
        round_coordinates([row.estimate])[0]: rounded
        for row, rounded in pairs
        if row.estimate is not None
    }
    verdicts = report.verdicts
    return replace(
        report,
        measures=estimates,
        tables=tuple(_round_table(table, values, is_weighted) for table in report.tables),
        plots=tuple(_round_plot(plot, values, coordinates, is_weighted) for plot in report.plots),
        sliders=tuple(map(_round_slider, report.sliders)) if is_weighted else report.sliders,
        verdicts=verdicts
        and replace(
            verdicts,
            clinical=_round_verdict(verdicts.clinical, values, is_weighted),
            statistical=_round_verdict(verdicts.statistical, values, is_weighted),
        ),
    )


def _round_estimate(row: Estimate, settings: RecordedSettings, has_weights: bool) -> Estimate:
    if row.estimate is None:
        return row
    section = METRIC_REGISTRY[row.measure].section if row.measure in METRIC_REGISTRY else None
    is_count = section in _COUNT_SECTIONS or row.measure in _COUNT_METRICS
    is_rank = row.measure in CONCORDANCE_METRICS
    search_bits = compute_search_bits(row.n or 0, row.events or 0)
    # A pooled estimate is weighted too, by standard errors that depend on the outcomes.
    is_weighted = has_weights or "random_effects" in row.traits
    has_exact_estimate = not is_weighted and (
        is_count
        or is_rank
        or row.measure == "oe_ratio"
        or (row.measure == "calibration_intercept" and row.horizon is None)
    )
    has_exact_limits = is_count or (is_rank and search_bits >= _MIN_BITS_FOR_EXACT_RANKS)
    if has_exact_estimate and has_exact_limits and not settings.has_clusters:
        return row
    decimals = _count_decimals(row.se) if row.se else _infer_decimals(row.lower, row.upper)
    return replace(
        row,
        estimate=row.estimate if has_exact_estimate else _round_decimals(row.estimate, decimals),
        se=_round_significant(row.se, 2),
        lower=_round_decimals(row.lower, decimals, ROUND_FLOOR),
        upper=_round_decimals(row.upper, decimals, ROUND_CEILING),
        prediction_lower=_round_decimals(row.prediction_lower, decimals, ROUND_FLOOR),
        prediction_upper=_round_decimals(row.prediction_upper, decimals, ROUND_CEILING),
        p_value=_round_significant(row.p_value, 2),
    )


def _get_interval_values(
    record: Estimate | IntervalCell | CriterionResult | IntervalRow,
) -> IntervalValues:
    return record.estimate, record.lower, record.upper


def _round_record[R: (IntervalCell, CriterionResult, IntervalRow)](
    record: R, values: Mapping[IntervalValues, IntervalValues]
) -> R:
    """Round `record` as the row of results that it repeats, or else by its own interval."""
    estimate, lower, upper = values.get(_get_interval_values(record)) or _round_interval_values(
        _get_interval_values(record)
    )
    return replace(record, estimate=estimate, lower=lower, upper=upper)


def _round_interval_values(value: IntervalValues) -> IntervalValues:
    estimate, lower, upper = value
    decimals = _infer_decimals(lower, upper)
    return (
        _round_decimals(estimate, decimals),
        _round_decimals(lower, decimals, ROUND_FLOOR),
        _round_decimals(upper, decimals, ROUND_CEILING),
    )


def _round_verdict(
    verdict: Verdict, values: Mapping[IntervalValues, IntervalValues], is_weighted: bool
) -> Verdict:
    criteria = (
        judgement if judgement.group and not is_weighted else _round_record(judgement, values)
        for judgement in verdict.criteria
    )
    return replace(verdict, criteria=tuple(criteria))


def _round_table(
    table: Table, values: Mapping[IntervalValues, IntervalValues], is_weighted: bool
) -> Table:
    content = table.policy.content
    if content in _COUNT_TABLES or (content == "risk_groups" and not is_weighted):
        return table
    styles = {column.key: column.style for column in table.columns}

    def round_cell(key: str, cell: Cell) -> Cell:
        if isinstance(cell, IntervalCell):
            return _round_record(cell, values)
        if isinstance(cell, float) and styles.get(key) != "count":
            return _round_significant(cell, 2 if styles.get(key) == "p_value" else 3)
        return cell

    rows = ({key: round_cell(key, cell) for key, cell in row.items()} for row in table.rows)
    return replace(table, rows=tuple(rows))


def _round_plot(
    plot: Plot,
    values: Mapping[IntervalValues, IntervalValues],
    coordinates: Mapping[float | None, Estimate],
    is_weighted: bool,
) -> Plot:
    content = plot.policy.content

    def round_series(series: Series) -> Series:
        is_fitted = content in ("calibration", "indivisible") and series.kind == "line"
        if series.kind in ("reference", "bars"):
            return series
        if content == "estimates":
            rows = (coordinates.get(y) for y in series.y)
            return _replace_points(
                series, [_get_interval_values(r) if r else (None,) * 3 for r in rows]
            )
        if not (is_fitted or is_weighted):
            return series
        missing = (None,) * len(series.y)
        points = zip(series.y, series.lower or missing, series.upper or missing, strict=True)
        series = _replace_points(series, [*map(_round_interval_values, points)])
        if content == "cut_curve":  # Both coordinates of a ROC curve are weighted counts.
            series = replace(
                series, x=tuple(_round_decimals(x, _DEFAULT_DECIMALS) for x in series.x)
            )
        return series

    rows = tuple(
        replace(_round_record(row, values), weight=_round_significant(row.weight, 2) or 0.0)
        for row in plot.figure.rows
    )
    series = tuple(map(round_series, plot.figure.series))
    x, y = map(_round_axis, (plot.figure.x, plot.figure.y))
    return replace(plot, figure=replace(plot.figure, x=x, y=y, series=series, rows=rows))


def _round_axis(axis: Axis) -> Axis:
    """Round the limits of `axis`, since a forest plot's come from the exact intervals."""
    if axis.limits is None:
        return axis
    _, lower, upper = _round_interval_values((None, *axis.limits))
    if axis.log and not lower:
        lower = _round_significant(axis.limits[0], 1)
    return replace(axis, limits=(lower or 0.0, upper or 0.0))


def _replace_points(series: Series, points: list[IntervalValues]) -> Series:
    def select(index: int) -> Coordinates:
        return round_coordinates(math.nan if (v := p[index]) is None else v for p in points)

    lower, upper = series.lower and select(1), series.upper and select(2)
    return replace(series, y=select(0), lower=lower, upper=upper)


def _round_slider(slider: ThresholdSlider) -> ThresholdSlider:
    names = ("caught", "needless", "missed", "net_benefit", "treat_all")
    stops = (
        replace(stop, **{name: _round_decimals(getattr(stop, name), 0) for name in names})  # type: ignore[arg-type]
        for stop in slider.stops
    )
    return replace(slider, stops=tuple(stops))


def _infer_decimals(lower: float | None, upper: float | None) -> int:
    if lower is None or upper is None or upper <= lower:
        return _DEFAULT_DECIMALS
    return _count_decimals((upper - lower) / _STANDARD_ERRORS_PER_INTERVAL)


def _count_decimals(se: float) -> int:
    """Return the decimal position of the second significant digit of `se`."""
    return 1 - math.floor(math.log10(se))


def _round_decimals(
    value: float | None, decimals: int, mode: str = ROUND_HALF_EVEN
) -> float | None:
    if value is None:
        return None
    scaled = Decimal(repr(float(value))).scaleb(decimals)
    return float(scaled.to_integral_value(mode).scaleb(-decimals)) + 0.0


def _round_significant(value: float | None, digits: int) -> float | None:
    return None if value is None else float(f"{value:.{digits}g}")
