"""Reports the gain from treating by the marker."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.analysis.evaluation.estimate_rows import (
    build_blank_row,
    build_difference_row,
    build_estimate_row,
    to_interval,
)
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.commands.marker.treatment.rule import (
    NO_FOLLOW_UP_REASON,
    RuleEvaluation,
    ThresholdRule,
)
from prognoval.core.disclosure import ESTIMATES, build_policy
from prognoval.core.elements import Cell, Table, TableColumn
from prognoval.core.finding import Finding, Severity
from prognoval.core.formatting import format_percent
from prognoval.metrics.evaluator import MetricKey
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.cells import to_interval_cell
from prognoval.reporting.sections.marker import format_percent_interval
from prognoval.stats.intervals import Interval, IntervalSettings

_TABLE_NOTE = (
    "The rule treats a patient whose predicted benefit reaches the threshold. A gain is the events "
    "prevented for each patient of the trial, less the threshold for each extra treatment. The "
    "rule was learnt again in every resample."
)


def build_rule_section(
    evaluation: RuleEvaluation, target: EvaluationTarget, settings: IntervalSettings
) -> Iterator[ReportElement]:
    """Yield the rows, findings and table of the rules at the horizon of `target`."""
    blank_row = build_blank_row(target, MetricKey(""))
    horizon = blank_row.horizon
    rows: list[dict[str, Cell]] = []
    for rule in evaluation.rules:
        template = replace(blank_row, measure="net_benefit", threshold=rule.threshold)
        treated_row = replace(template, measure="share_treated", stage="apparent")
        yield build_estimate_row(treated_row, rule.treated_proportion)
        gains = {"treat none": rule.over_treating_none, "treat all": rule.over_treating_all}
        corrected_rows = []
        for policy, gain in gains.items():
            apparent = replace(template, stage="apparent", versus=policy)
            apparent = build_estimate_row(apparent, gain.apparent)
            corrected = replace(template, stage="corrected")
            corrected = build_difference_row(corrected, policy, gain.corrected, settings)
            yield from (apparent, corrected)
            corrected_rows.append(corrected)
            rows.append(
                {
                    "threshold": format_percent(rule.threshold, 6),
                    "versus": policy,
                    "share": rule.treated_proportion.estimate,
                    "apparent": apparent.estimate,
                    "corrected": to_interval_cell(corrected),
                }
            )
        over_none, over_all = map(to_interval, corrected_rows)
        if over_none and over_all:
            yield _build_rule_finding(rule, over_none, over_all, horizon, target.horizon_label)
    if evaluation.undefined_replicate_count:
        message = (
            f"In {evaluation.undefined_replicate_count:,} of {evaluation.replicate_count:,} "
            f"resamples, {NO_FOLLOW_UP_REASON}. That counts as no gain."
        )
        yield Finding(
            "resample_rule", message, "note", horizon=horizon, policy=build_policy("measures")
        )
    yield _build_rule_table(rows, horizon, target.horizon_label)


def _build_rule_table(
    rows: list[dict[str, Cell]], horizon: float | None, horizon_label: str
) -> Table:
    return Table(
        name="rule",
        title=f"Treating by the marker{horizon_label}",
        section="benefit",
        horizon=horizon,
        columns=(
            TableColumn("threshold", "Threshold", "text"),
            TableColumn("versus", "Against", "text"),
            TableColumn("share", "Rule treats", "percent"),
            TableColumn("apparent", "Apparent gain", "percent"),
            TableColumn("corrected", "Corrected gain", "percent"),
        ),
        rows=tuple(rows),
        note=_TABLE_NOTE,
        headline=True,
        policy=ESTIMATES,
    )


def _build_rule_finding(
    rule: ThresholdRule,
    over_none: Interval,
    over_all: Interval,
    horizon: float | None,
    horizon_label: str,
) -> Finding:
    condition = "If any benefit is worth treating"
    hint = " Allow for the harms of treatment with --threshold."
    if rule.threshold:
        benefit_label = format_percent(rule.threshold, 6) + horizon_label
        condition, hint = f"If a benefit of {benefit_label} is worth treating", ""
    gains = (
        f"It gains {format_percent_interval(over_all)} over treating all, and "
        f"{format_percent_interval(over_none)} over treating none."
    )
    if (proportion := rule.treated_proportion.estimate) in (0, 1):
        code = "rule_changes_nothing"
        conclusion = (
            f"the rule treats {'everybody' if proportion else 'nobody'}, whatever the marker."
        )
    elif min(over_none.lower, over_all.lower) > 0:
        code, conclusion = "rule_gains", f"treating by the marker is the best policy. {gains}"
    else:
        code = "rule_not_shown"
        conclusion = f"treating by the marker is not shown to beat both other policies. {gains}"
    severity: Severity = "note" if code == "rule_gains" else "caution"
    message = f"{condition}, {conclusion}{hint}"
    return Finding(code, message, severity, horizon=horizon, policy=build_policy("thresholds"))
