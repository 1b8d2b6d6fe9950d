"""Suppresses the points of plots, by the content that each plot's policy declares."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched, compress, pairwise
from statistics import fmean

from prognoval.core.disclosure import ContentKind
from prognoval.core.elements import IntervalCell, Plot
from prognoval.core.figure import Series, round_coordinates
from prognoval.core.scope import Scope
from prognoval.metrics.binning import MIN_BIN_COUNT
from prognoval.reporting.disclosure.cuts import select_calibration_points
from prognoval.reporting.disclosure.event_curves import (
    COARSENING_REMARK,
    coarsen_curve,
    suppress_at_risk,
)
from prognoval.reporting.disclosure.inference import compute_followed_fraction, is_weighted
from prognoval.reporting.disclosure.populations import SampleCounts
from prognoval.reporting.disclosure.rounding import (
    compute_proportion_step,
    round_bars,
    round_curve,
    select_points,
)
from prognoval.reporting.disclosure.state import SuppressionState

type Handler = Callable[[SuppressionState, Plot], Plot | None]

_MAX_GAP_FRACTION = 0.15
"""The widest run of suppressed thresholds that a decision curve spans, relative to its x axis."""


def suppress_plot(state: SuppressionState, plot: Plot) -> Plot | None:
    """Return what may be shown of `plot`, or None if nothing may."""
    if not state.allows_policy(plot.policy, Scope.from_element(plot)):
        return None
    handler = _HANDLERS.get(plot.policy.content)
    if plot.statistics:  # The summary prints those that are still shown.
        plot = replace(plot, figure=replace(plot.figure, annotations=()))
    suppressed = handler(state, replace(plot, headline=False)) if handler else None
    if suppressed is None:
        return None
    series = tuple(
        replace(line, cuts=(), aligned=None, event_counts=()) for line in suppressed.figure.series
    )
    return replace(suppressed, figure=replace(suppressed.figure, series=series))


def _replace_series(plot: Plot, series: Iterable[Series | None], remark: str = "") -> Plot | None:
    """Return None if only reference lines are left."""
    remaining_series = tuple(filter(None, series))
    if all(line.kind == "reference" for line in remaining_series):
        return None
    caption = f"{plot.caption} {remark}".strip()
    return replace(plot, figure=replace(plot.figure, series=remaining_series), caption=caption)


def _describe_rounding(state: SuppressionState) -> str:
    return f"Counts are rounded to the nearest {state.rule.min_rows} or so patients."


def _get_size(state: SuppressionState, plot: Plot) -> SampleCounts | None:
    if state.report.profile.has_group_counts:  # Its curves are its table, cohort by cohort.
        return None
    return state.estimates.populations.get_size(*Scope.from_element(plot))


def _count_controls(state: SuppressionState, plot: Plot, size: SampleCounts) -> float:
    followed_fraction = compute_followed_fraction(state.report, plot.cohort, plot.horizon)
    return (size.patients - size.events) * followed_fraction


def _suppress_cut_curves(state: SuppressionState, plot: Plot) -> Plot | None:
    """Keep the points of each curve that are on the shared grid, or round it if it has no cuts."""
    if (size := _get_size(state, plot)) is None:
        return None
    min_cell, lines = state.rule.min_rows, plot.figure.series
    remarks: set[str] = set()

    def suppress_curve(line: Series) -> Series | None:
        if line.kind == "reference":
            return line
        if (line := line.aligned or line).cuts:
            grid = state.estimates.get_cuts(Scope(line.model, plot.cohort, plot.horizon)).grid
            if grid is None:
                return None
            is_kept = [*map(grid.admit, line.cuts)]
            if plot.name != "decision" or all(is_kept):
                return select_points(line, is_kept)
            remarks.add("Some thresholds are hidden, and the line is broken at any wide gap.")
            low, high = plot.figure.x.limits or (0, 1)
            return _break_at_gaps(line, is_kept, _MAX_GAP_FRACTION * (high - low))
        if state.rule.is_sealed or plot.name == "precision_recall":
            return None
        if plot.name == "roc":
            counts = size.events, _count_controls(state, plot, size)
            return round_curve(
                line, *(compute_proportion_step(count, min_cell) for count in counts)
            )
        return round_curve(line, compute_proportion_step(size.patients, min_cell))

    if any(line.kind != "reference" and not line.cuts for line in lines):
        remarks.add(_describe_rounding(state))
    suppressed_lines = [suppress_curve(line) for line in lines]
    return _replace_series(plot, suppressed_lines, " ".join(sorted(remarks)))


def _break_at_gaps(line: Series, is_kept: Sequence[bool], max_gap: float) -> Series | None:
    """Return the kept points, with a null y wherever suppression leaves a gap over `max_gap`."""
    y, is_selected = list(line.y), list(is_kept)
    for first, last in pairwise(compress(range(len(y)), is_kept)):
        if last > first + 1 and (line.x[last] or 0) - (line.x[first] or 0) > max_gap:
            y[first + 1], is_selected[first + 1] = None, True
    return select_points(replace(line, y=tuple(y)), is_selected)


def _round_histograms(state: SuppressionState, plot: Plot) -> Plot | None:
    size, lines = _get_size(state, plot), plot.figure.series
    if size is None or (state.rule.is_sealed and any(s.population == "events" for s in lines)):
        return None
    if plot.figure.x.categories:  # Classes are not neighbours that could share a bar.
        return _keep_if_all_groups_shown(state, plot)
    development = state.report.cohort_summary.development
    patient_counts = {
        None: size.patients,
        "events": size.events,
        "controls": _count_controls(state, plot, size),
        "development": (development.patient_count or 0) if development else 0,
    }
    rounded = (
        round_bars(line, patient_counts[line.population], state.rule.min_rows)
        if line.kind == "bars"
        else line
        for line in lines
    )
    return _replace_series(plot, rounded, _describe_rounding(state))


def _list_group_sizes(state: SuppressionState, plot: Plot) -> list[int]:
    """Return the size of each risk group, or 0 for a suppressed one."""
    shown_flags = state.estimates.get_cuts(Scope.from_element(plot)).groups
    return [
        patients if is_shown and isinstance(patients := row["patients"], int) else 0
        for table in state.report.tables
        if table.name == "groups" and Scope.from_element(table) == Scope.from_element(plot)
        for row, is_shown in zip(table.rows, shown_flags, strict=False)
    ]


def _suppress_event_curves(state: SuppressionState, plot: Plot) -> Plot | None:
    """Remove the curves of suppressed groups. Only an explicit rule coarsens the others."""
    rule, figure = state.rule, plot.figure
    sizes = {colour: size for colour, size in enumerate(_list_group_sizes(state, plot)) if size}
    lines = [
        line
        if line.kind == "reference" or line.is_secondary or rule.is_default
        else coarsen_curve(line, sizes[line.colour], rule)
        for line in figure.series
        if line.kind == "reference" or line.colour in sizes
    ]
    exact = tuple(row for row in figure.counts if row.colour in sizes and not rule.is_sealed)
    at_risk = tuple(suppress_at_risk(row, rule) for row in exact)
    remarks = []
    if not rule.is_default:
        is_rounded = rule.min_rows > MIN_BIN_COUNT or at_risk != exact
        remarks += [COARSENING_REMARK] * any(line.kind == "step" for line in figure.series)
        remarks += [_describe_rounding(state)] * is_rounded
    elif at_risk != exact:
        remarks.append("A dash is a small number at risk, which is hidden.")
    if rule.is_sealed:
        plot = replace(plot, caption="The cumulative incidence of each group.")
    figure = replace(figure, counts=at_risk, counts_label=figure.counts_label if at_risk else "")
    return _replace_series(replace(plot, figure=figure), lines, " ".join(remarks))


def _round_risk_difference(state: SuppressionState, plot: Plot) -> Plot | None:
    sizes = _list_group_sizes(state, plot)
    if not (sizes and sizes[0] and sizes[-1]):
        return None
    step = compute_proportion_step(min(sizes[0], sizes[-1]), state.rule.min_rows)
    lines = (s if s.kind == "reference" else round_curve(s, step) for s in plot.figure.series)
    return _replace_series(plot, lines, _describe_rounding(state))


def _keep_if_all_groups_shown(state: SuppressionState, plot: Plot) -> Plot | None:
    scopes = [Scope.from_element(plot)]
    if state.report.profile.has_group_counts:
        scopes = [
            Scope.from_element(table) for table in state.report.tables if table.name == "groups"
        ]
    return plot if all(state.estimates.get_cuts(s).shows_all_groups() for s in scopes) else None


def _suppress_calibration(state: SuppressionState, plot: Plot) -> Plot | None:
    """Suppress the grouped points, which are counts, and keep the low-dimensional smooth curve."""
    figure, cuts = plot.figure, state.estimates.get_cuts(Scope.from_element(plot))
    remarks: list[str] = []

    def suppress_points(series: Series) -> Series | None:
        grid = cuts.find_grid(series.cuts[0]) if series.cuts else None
        if grid is None or (state.rule.is_sealed and grid is not cuts.grid):
            remarks.append("The points of groups are hidden.")
            return None
        series = select_calibration_points(series, grid)
        is_kept = [all(edges) for edges in pairwise([grid.admit(cut) for cut in series.cuts])]
        remarks.extend(["The points of some groups are hidden."] * (not all(is_kept)))
        return select_points(series, is_kept)

    lines = [suppress_points(line) if line.kind == "points" else line for line in figure.series]
    margin = tuple(_round_margin(state, plot))
    figure = replace(figure, margin=margin, margin_label=figure.margin_label if margin else "")
    return _replace_series(replace(plot, figure=figure), lines, " ".join(remarks))


def _round_plot_margin(state: SuppressionState, plot: Plot) -> Plot:
    return replace(plot, figure=replace(plot.figure, margin=tuple(_round_margin(state, plot))))


def _round_margin(state: SuppressionState, plot: Plot) -> Iterator[Series]:
    size = _get_size(state, plot)
    for bars in plot.figure.margin:
        total = round(sum(filter(None, bars.y)))
        if is_weighted(state.report):  # The heights are weights, and a subgroup's size is unknown.
            total = round(size.patients) if size and plot.section != "subgroups" else 0
        if rounded := round_bars(bars, total, state.rule.min_rows):
            yield rounded


def _merge_predictiveness(state: SuppressionState, plot: Plot) -> Plot | None:
    """Average adjacent points until each represents at least the minimum cell size.

    Each point is the mean of an equal slice of the patients, so merging slices is exact.
    """
    if not (size := _get_size(state, plot)):
        return None
    *references, line = plot.figure.series
    batch_size = int(-(-state.rule.min_rows * len(line.x) // size.patients))
    x, y = (
        round_coordinates(
            fmean(value or 0 for value in batch)
            for batch in batched(values, batch_size, strict=False)
            if len(batch) == batch_size
        )
        for values in (line.x, line.y)
    )
    return _replace_series(plot, [*references, replace(line, x=x, y=y)])


def _suppress_forest(state: SuppressionState, plot: Plot) -> Plot | None:
    figure = plot.figure
    rows = [
        row
        for row in figure.rows
        if row.kind == "range"
        or (row.estimate is None and not state.has_hidden_rows)
        or state.shows_value(IntervalCell(row.estimate, row.lower, row.upper))
    ]
    members = [row for row in rows if row.kind == "point"]
    if state.has_hidden_rows:  # The totals could give the counts of a hidden member.
        rows = [row if row in members else replace(row, patients=None, events=None) for row in rows]
    if len(rows) == len(figure.rows):
        return replace(plot, figure=replace(figure, rows=tuple(rows)))
    if not (members and any(row.kind == "summary" for row in rows)):
        return None
    # The axis and the weights were set by the suppressed rows too.
    max_weight = max(row.weight for row in members) or 1
    rows = [replace(row, weight=row.weight / max_weight) if row in members else row for row in rows]
    figure = replace(figure, x=replace(figure.x, limits=None), rows=tuple(rows), annotations=())
    return replace(plot, figure=figure, caption=f"{plot.caption} Hidden rows are left out.")


def _suppress_estimate_points(state: SuppressionState, plot: Plot) -> Plot | None:
    """Remove the points whose rows of results are suppressed."""
    decisions = state.estimates.decisions
    estimates = (row.estimate for row, is_shown in decisions if is_shown)
    shown_values = set(round_coordinates(value for value in estimates if value is not None))

    def suppress_line(line: Series) -> Series | None:
        y, lower, upper = (
            values
            and tuple(v if y in shown_values else None for v, y in zip(values, line.y, strict=True))
            for values in (line.y, line.lower, line.upper)
        )
        is_empty = all(value is None for value in y or ())
        return None if is_empty else replace(line, y=y or (), lower=lower, upper=upper)

    lines = (s if s.kind == "reference" else suppress_line(s) for s in plot.figure.series)
    return _replace_series(plot, lines)


_HANDLERS: Mapping[ContentKind, Handler] = frozendict(
    {
        "indivisible": lambda _, plot: plot,
        "estimates": _suppress_estimate_points,
        "forest": _suppress_forest,
        "cut_curve": _suppress_cut_curves,
        "calibration": _suppress_calibration,
        "group_means": _round_plot_margin,
        "histogram": _round_histograms,
        "predictiveness": _merge_predictiveness,
        "event_curves": _suppress_event_curves,
        "risk_difference_curve": _round_risk_difference,
        "all_risk_groups": _keep_if_all_groups_shown,
        "benefit_groups": lambda state, p: p if state.estimates.shows_benefit_groups else None,
    }
)
