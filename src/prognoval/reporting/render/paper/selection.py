"""Selects the main tables and figures of a paper. All the others go in its supplement."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from prognoval.core.elements import Plot, Table

MAX_MAIN_TABLES, MAX_MAIN_FIGURES = 6, 5
_MAX_PER_NAME = 2
"""Of the elements that match one pattern, such as the calibration plots of several models."""
_TABLE_NAMES = (
    *("cohort", "studies", "summary", "main_differences"),
    *("closed_test", "effects", "equation", "baseline"),
)
"""In the order of a paper. Any other headline table follows them."""
_FIGURE_PATTERNS = (
    *("benefit", "risk_by_arm", "limits_of_agreement", "assay_lines", "risk_movement"),
    *("calibration", "decision", "effects", "*_by_horizon", "event_curves", "residuals", "roc"),
    *("forest_auc", "forest_harrell_c", "forest_oe_ratio", "forest_calibration_slope", "bubble_*"),
)
"""In order of priority."""


def select_main_tables(tables: Sequence[Table]) -> list[Table]:
    """Return the main tables in their order. Each name gets one table before any gets two."""
    # An equation states the coefficients, with everything else that a prediction needs.
    has_equation = any(table.name == "equation" for table in tables)
    headline_names = (
        table.name
        for table in tables
        if table.headline and not (has_equation and table.name == "coefficients")
    )
    groups = [
        [table for table in tables if table.name == name][:_MAX_PER_NAME]
        for name in dict.fromkeys((*_TABLE_NAMES, *headline_names))
    ]
    return _select_evenly(groups, MAX_MAIN_TABLES) or list(tables[:1])


def select_main_plots(plots: Sequence[Plot]) -> list[Plot]:
    """Return the main plots in their order, or the first plot if none is of a main kind."""
    groups = [
        [plot for plot in plots if fnmatchcase(plot.name, pattern)][:_MAX_PER_NAME]
        for pattern in _FIGURE_PATTERNS
    ]
    distinct = {id(plot): plot for group in groups for plot in group}
    return list(distinct.values())[:MAX_MAIN_FIGURES] or list(plots[:1])


def _select_evenly(groups: Sequence[Sequence[Table]], max_count: int) -> list[Table]:
    ranked = [(rank, table) for group in groups for rank, table in enumerate(group)]
    indices = sorted(range(len(ranked)), key=lambda index: ranked[index][0])[:max_count]
    return [ranked[index][1] for index in sorted(indices)]
