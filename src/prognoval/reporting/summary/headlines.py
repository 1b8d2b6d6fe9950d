"""Selects the key figure and the findings that the first screen shows."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from prognoval.core.disclosure import DERIVED
from prognoval.core.elements import Plot
from prognoval.core.finding import Finding, sort_by_severity
from prognoval.core.report import Report
from prognoval.reporting.sections.model_plots import overlay_calibration_curves

_MAX_FINDINGS = 3
_MAX_BANDS = 2
_MAX_FOREST_ROWS = 30
_KEY_FIGURE_PRIORITY = (
    "benefit",
    "risk_movement",
    "limits_of_agreement",
    "landmark_auc",
    "calibration",
    "event_curves",
    "groups",
    "roc",
    "forest_auc",
)


def mark_headline_findings(
    findings: Sequence[Finding], summarized_codes: Collection[str], cohorts: Collection[str | None]
) -> tuple[Finding, ...]:
    """Mark the most serious findings for `cohorts` as headlines.

    At most one is marked for each code, and none for `summarized_codes`.
    """
    first_by_code: dict[str, Finding] = {}
    for finding in sort_by_severity(findings):
        is_relevant = finding.cohort is None or finding.cohort in cohorts
        if is_relevant and finding.level != "note" and finding.code not in summarized_codes:
            first_by_code.setdefault(finding.code, finding)
    headlines = list(first_by_code.values())[:_MAX_FINDINGS]
    return tuple(
        replace(finding, headline=finding.headline or finding in headlines) for finding in findings
    )


def mark_key_figure(report: Report) -> tuple[Plot, ...]:
    """Return the plots of `report` with one marked as the key figure."""
    plots = report.plots
    candidates = [
        plot for plot in plots if len(plot.figure.rows) <= _MAX_FOREST_ROWS and not plot.is_detail
    ]
    if not candidates or any(plot.headline for plot in plots):
        return plots
    key_plot = next(
        (plot for name in _KEY_FIGURE_PRIORITY for plot in candidates if plot.name == name),
        candidates[0],
    )
    if key_plot.name == "calibration" and report.outcome_type is None:
        peers = [
            plot
            for plot in plots
            if (plot.name, plot.cohort, plot.horizon)
            == (key_plot.name, key_plot.cohort, key_plot.horizon)
        ]
        if overlay := _build_calibration_overlay(peers):
            return (*plots, overlay)
    return tuple(replace(plot, headline=plot is key_plot) for plot in plots)


def _build_calibration_overlay(plots: Sequence[Plot]) -> Plot | None:
    """Return the models' calibration curves on shared axes, or None if there are fewer than two."""
    has_bands = len(plots) <= _MAX_BANDS
    plots_by_model = {plot.model or "": plot for plot in plots}
    if (figure := overlay_calibration_curves(plots_by_model, has_bands=has_bands)) is None:
        return None
    caption = "Below the diagonal a model's risks are too high, and above it too low. "
    if has_bands:
        caption += "The bands are confidence intervals."
    else:
        caption += "Each model's own figure has its confidence band."
    return Plot(
        name="calibration_together",
        title="Predicted against observed risk",
        section="summary",
        horizon=plots[0].horizon,
        cohort=plots[0].cohort,
        figure=figure,
        caption=caption,
        headline=True,
        policy=DERIVED,
    )
