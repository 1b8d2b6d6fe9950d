"""Labels report elements with their class of the outcome, and selects the part for one class."""

from dataclasses import replace

from prognoval.core.elements import Plot, Table, ThresholdSlider
from prognoval.core.estimate import Estimate
from prognoval.core.finding import Finding
from prognoval.core.report import Report


def format_class_label(label: str) -> str:
    """Return an `outcome_class` for display, such as `≥ 2`."""
    return f"≥{label.removeprefix('>=')}" if label.startswith(">= ") else label


def format_class_phrase(label: str) -> str:
    """Return an `outcome_class` for a sentence, such as `class ≥ 2`."""
    return f"class {format_class_label(label)}"


def label_element[E: Estimate | Finding | Table | Plot | ThresholdSlider](
    element: E, label: str | None
) -> E:
    """Return `element` with `label` as its `outcome_class`, and named in its title or message."""
    if label is None:
        return element
    phrase = format_class_phrase(label)
    if isinstance(element, Finding):
        return replace(element.add_prefix(f"For {phrase}: "), outcome_class=label)  # type: ignore[return-value]
    if isinstance(element, Estimate):
        return replace(element, outcome_class=label)
    return replace(element, outcome_class=label, title=f"{element.title}, {phrase}")


def list_class_labels(report: Report) -> list[str | None]:
    """Return None, for the outcome as a whole, and then each `outcome_class` of the estimates."""
    return [*dict.fromkeys((None, *(row.outcome_class for row in report.measures)))]


def select_class_part(report: Report, label: str | None) -> Report:
    """Return `report` with only the elements whose `outcome_class` is `label`."""
    return replace(
        report,
        measures=tuple(row for row in report.measures if row.outcome_class == label),
        findings=tuple(finding for finding in report.findings if finding.outcome_class == label),
        tables=tuple(table for table in report.tables if table.outcome_class == label),
        plots=tuple(plot for plot in report.plots if plot.outcome_class == label),
        sliders=tuple(slider for slider in report.sliders if slider.outcome_class == label),
    )
