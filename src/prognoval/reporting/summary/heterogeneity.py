"""The summary item on heterogeneity between centres or studies."""

from collections.abc import Sequence

from prognoval.core.estimate import Estimate
from prognoval.core.report import SummaryItem
from prognoval.reporting.summary.frequencies import format_frequency
from prognoval.reporting.summary.lines import SummaryLine, combine_lines
from prognoval.reporting.verdicts.conventions import RATIO_BOUNDS
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates

_HETEROGENEITY_CODE = "heterogeneity"


def build_heterogeneity_item(estimate_sets: Sequence[ScopedEstimates]) -> SummaryItem | None:
    """Return the item on performance in a new centre, or None if no estimate is by centre."""
    return combine_lines("Does it hold from place to place?", "other", estimate_sets, _build_line)


def _build_line(estimates: ScopedEstimates) -> SummaryLine | None:
    if not estimates.has_centres:
        return None
    ranking, ratio = (
        _find_prediction_interval(estimates, "auc", "harrell_c"),
        _find_prediction_interval(estimates, "oe_ratio"),
    )
    if not (ranking or ratio):
        return SummaryLine("Cannot tell", "unsure", "These results give no range for a new place.")
    clauses = []
    if ranking:
        low, high = (format_frequency(limit, 100) for limit in ranking)
        clauses.append(f"it would rank {low} to {high} of 100 pairs correctly")
    if ratio:
        low, high = (format_frequency(limit, 100, is_proportion=False) for limit in ratio)
        clauses.append(f"there would be {low} to {high} events for every 100 that it expects")
    text = f"In a new place like these, the data suggest that {', and '.join(clauses)}."
    is_close = ratio and RATIO_BOUNDS[0] <= ratio[0] and ratio[1] <= RATIO_BOUNDS[1]
    if ranking and ranking[0] > 0.5 and is_close:
        return SummaryLine("Likely", "good", text)
    scope = estimates.scope
    if any(
        (finding.code, finding.model) == (_HETEROGENEITY_CODE, scope.model)
        and finding.horizon in (None, scope.horizon)
        for finding in estimates.report.findings
    ):
        advice = "Places differ by more than chance, so check it locally before using it."
        return SummaryLine("It varies", "unsure", text, advice)
    if is_close and not ranking:
        return SummaryLine("Its average risk does", "unsure", text, "Its ranking was not pooled.")
    if ranking and ranking[0] > 0.5 and not ratio:
        return SummaryLine("Its ranking does", "unsure", text, "Whether its risks do is not known.")
    return SummaryLine(
        "Cannot tell", "unsure", text, "That leaves room for it to fail in some places."
    )


def _find_prediction_interval(
    estimates: ScopedEstimates, *metric_names: str
) -> tuple[float, float] | None:
    """Return the prediction interval of the first of `metric_names` that has one."""
    rows: list[Estimate] = [row for row in estimates.rows if row.versus is row.subgroup is None]
    for metric_name in metric_names:
        for row in rows:
            low, high = row.prediction_lower, row.prediction_upper
            if row.measure == metric_name and low is not None and high is not None:
                return low, high
    return None
