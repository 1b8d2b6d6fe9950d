"""Bubble plots, funnel plots, and forest plots by subgroup."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from prognoval.analysis.meta_analysis.pooled_estimate import STUDIES, PooledEstimate
from prognoval.analysis.meta_analysis.regression import MetaRegression, ModeratorEffect
from prognoval.analysis.meta_analysis.subgroups import SubgroupComparison
from prognoval.core.disclosure import build_policy
from prognoval.core.elements import Plot
from prognoval.core.figure import Axis, Coordinates, Figure, IntervalRow, Series, round_coordinates
from prognoval.core.formatting import format_exact
from prognoval.core.study_level import StudyLevelStatistic, name_statistic
from prognoval.reporting.render.number_format import format_confidence_level
from prognoval.reporting.sections.meta_analysis.forest_plot import build_forest_plots
from prognoval.reporting.sections.meta_analysis.tables import format_pooled_label, get_scope
from prognoval.stats.intervals import IntervalSettings

_FUNNEL_POINT_COUNT = 25
_FUNNEL_HEIGHT = 1.05
"""In multiples of the largest standard error."""


def build_bubble_plots(regression: MetaRegression) -> Iterator[Plot]:
    """Yield a plot of the studies and the fitted mean against each moderator."""
    summary = regression.summary
    for effect in regression.effects:
        name = effect.columns.moderator.name
        caption = (
            "Each circle is a study, with an area in proportion to its weight. The fitted mean is "
            "shown with its confidence interval"
        ) + (", at the mean of the other moderators." if len(regression.effects) > 1 else ".")
        yield _build_plot(
            summary,
            "moderator_test",
            f"bubble_{_format_key(summary)}_{name}",
            f"{format_pooled_label(summary)} against {name}",
            _build_bubble_figure(regression, effect),
            caption,
        )


def _build_bubble_figure(regression: MetaRegression, effect: ModeratorEffect) -> Figure:
    summary, columns, weights = regression.summary, effect.columns, regression.fit.weights
    categories = tuple(columns.moderator.levels[code] for code in columns.codes)

    def locate(values: Iterable[float]) -> Coordinates:
        return round_coordinates(columns.codes.index(int(x)) if categories else x for x in values)

    contrasts = effect.curve.values()
    studies = Series(
        kind="points",
        x=locate(columns.values),
        y=_invert(summary, (summary.effect_sizes[label].value for label in regression.labels)),
        weights=tuple((weights / weights.max()).round(4).tolist()),
    )
    fitted = Series(
        kind="points" if categories else "line",
        x=locate(effect.curve),
        y=_invert(summary, (contrast.estimate for contrast in contrasts)),
        lower=_invert(summary, (contrast.lower for contrast in contrasts)),
        upper=_invert(summary, (contrast.upper for contrast in contrasts)),
        colour=1 if categories else 0,
    )
    return Figure(
        x=Axis(columns.moderator.name, categories=categories),
        y=_build_metric_axis(summary, studies.y, fitted.lower or (), fitted.upper or ()),
        series=(studies, fitted),
    )


def build_funnel_plot(summary: PooledEstimate, settings: IntervalSettings) -> Plot:
    """Return each study's standard error against its estimate, with pseudo-confidence limits."""
    assert summary.fit
    effects, mean = summary.effect_sizes.values(), summary.fit.mean
    max_se = _FUNNEL_HEIGHT * max(effect.se for effect in effects)
    grid = np.linspace(0, max_se, _FUNNEL_POINT_COUNT)
    lines = [
        Series(
            kind="reference",
            x=_invert(summary, mean + sign * settings.z * grid),
            y=round_coordinates(grid),
            colour=abs(sign),
        )
        for sign in (-1, 0, 1)
    ]
    studies = Series(
        kind="points",
        x=_invert(summary, (effect.value for effect in effects)),
        y=round_coordinates(effect.se for effect in effects),
    )
    scale_text = "" if summary.scale.name == "linear" else f", {summary.scale.name} scale"
    figure = Figure(
        x=_build_metric_axis(summary, studies.x, *(line.x for line in lines)),
        y=Axis(f"Standard error{scale_text}", (max_se, 0.0)),
        series=(*lines, studies),
    )
    caption = (
        "Each point is a study. The vertical line is the pooled estimate. Without heterogeneity, "
        f"{format_confidence_level(settings.level)} of studies would lie between the outer lines."
    )
    name, title = f"funnel_{_format_key(summary)}", f"Funnel plot: {format_pooled_label(summary)}"
    return _build_plot(summary, "funnel_asymmetry", name, title, figure, caption)


def build_subgroup_forest_plot(comparison: SubgroupComparison) -> Iterator[Plot]:
    """Yield the metric's forest plot sorted by subgroup, with a diamond for each subgroup."""
    summary, name = comparison.summary, comparison.moderator.name
    for plot in build_forest_plots([summary], STUDIES):
        study_rows = {row.label: row for row in plot.figure.rows if row.kind == "point"}
        rows: list[IntervalRow] = []
        for level, pooled in comparison.summaries_by_level.items():
            members = [study_rows[label] for label in pooled.study_rows if label in study_rows]
            label = f"{name}: {level}"
            diamonds = [
                replace(row, label=label)
                for level_plot in build_forest_plots([pooled], STUDIES)
                for row in level_plot.figure.rows
                if row.kind == "summary"
            ]
            suffix = "" if diamonds else f" ({label})"
            rows += (*(replace(row, label=row.label + suffix) for row in members), *diamonds)
        yield replace(
            plot,
            name=f"{plot.name}_by_{name}",
            title=f"{plot.title}, by {name}",
            figure=replace(plot.figure, rows=tuple(rows), annotations=()),
            caption="Each diamond is the pooled estimate of the subgroup of studies above it.",
        )


def _format_key(summary: PooledEstimate) -> str:
    row = summary.row
    threshold = None if row.threshold is None else format_exact(row.threshold)
    return "_".join(filter(None, (row.measure, threshold, row.versus and f"versus_{row.versus}")))


def _invert(summary: PooledEstimate, values: Iterable[float]) -> Coordinates:
    return round_coordinates(map(summary.scale.inverse_transform, values))


def _build_metric_axis(summary: PooledEstimate, *coordinates: Coordinates) -> Axis:
    """A log axis needs limits, from which its ticks are chosen."""
    is_log = summary.scale.name == "log"
    values = [value for series in coordinates for value in series if value] if is_log else []
    limits = (min(values) / 1.1, max(values) * 1.1) if values else None
    return Axis(format_pooled_label(summary), limits, summary.is_percentage, log=is_log)


def _build_plot(
    summary: PooledEstimate,
    statistic: StudyLevelStatistic,
    name: str,
    title: str,
    figure: Figure,
    caption: str,
) -> Plot:
    """The plot is suppressed with `statistic`, which is suppressed if any study's estimate is."""
    key = name_statistic(statistic, summary.row.measure), summary.row.threshold
    return Plot(
        name=name,
        title=title,
        section="pooling",
        figure=figure,
        caption=caption,
        **get_scope(summary),
        policy=build_policy(estimates=[key]),
    )
