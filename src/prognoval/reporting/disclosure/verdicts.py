"""Removes suppressed values from the verdicts, whose statuses do not change."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from prognoval.core.elements import Cell, Table
from prognoval.core.estimate import SUPPRESSED_REASON
from prognoval.core.scope import Scope
from prognoval.core.verdicts import CriterionResult, Verdict, Verdicts, format_required_sample_size
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.disclosure.cell_rule import HIDDEN_CELL
from prognoval.reporting.disclosure.state import SuppressionState

_SUPPRESSED_COMMENT = f"Its value is {SUPPRESSED_REASON}."


def suppress_verdicts(state: SuppressionState) -> Verdicts | None:
    """Return the report's verdicts without the values that `state` suppresses."""
    return hide_judgements(state.report.verdicts, partial(_shows_judgement, state))


def hide_judgements(
    verdicts: Verdicts | None, is_shown: Callable[[CriterionResult], bool]
) -> Verdicts | None:
    """Return `verdicts` without the values of each judgement for which `is_shown` is false."""
    return verdicts and replace(
        verdicts,
        clinical=_suppress_verdict(verdicts.clinical, is_shown),
        statistical=_suppress_verdict(verdicts.statistical, is_shown),
    )


def suppress_criteria_table(table: Table, verdicts: Verdicts) -> Table:
    """Return `table` in agreement with `verdicts`, which have already been suppressed."""
    verdict = verdicts.clinical if table.name == "clinical_criteria" else verdicts.statistical
    rows: tuple[dict[str, Cell], ...] = tuple(
        row | {"criterion": judgement.criterion, "value": HIDDEN_CELL, "comment": ""}
        if judgement.is_suppressed
        else row
        for row, judgement in zip(table.rows, verdict.criteria, strict=False)
    )
    return replace(table, rows=rows)


def _suppress_verdict(verdict: Verdict, is_shown: Callable[[CriterionResult], bool]) -> Verdict:
    criteria, reason = [], verdict.why
    for judgement in verdict.criteria:
        if is_shown(judgement):
            criteria.append(judgement)
            continue
        hidden = replace(
            judgement,
            estimate=None,
            lower=None,
            upper=None,
            patients_needed=None,
            comment=_SUPPRESSED_COMMENT,
            is_suppressed=True,
        )
        if judgement.measure == "ici":  # By convention, its bound is a share of the observed risk.
            text = f"{METRIC_REGISTRY['ici'].label} is within its bound"
            hidden = replace(hidden, criterion=text, at_least=None, at_most=None)
        reason = reason.replace(format_required_sample_size(judgement.patients_needed or 0), "")
        reason = reason.replace(judgement.criterion, hidden.criterion)
        criteria.append(hidden)
    return replace(verdict, criteria=tuple(criteria), why=reason)


def _shows_judgement(state: SuppressionState, judgement: CriterionResult) -> bool:
    scope = Scope.from_element(judgement)
    if judgement.outcome_class is not None and judgement.estimate is None:
        return not state.has_hidden_rows
    if judgement.group is None:
        if judgement.estimate is None:  # Its comment may say that an outcome never occurred.
            topics = ("measures", "subgroups", "centres", "thresholds", "groups")
            return state.shows_topics(scope, *topics)  # type: ignore[arg-type]
        return not state.has_hidden_rows or state.shows_value(judgement)
    cuts = state.estimates.get_cuts(scope)
    return not cuts.is_solvable and any(
        is_shown and row["group"] == judgement.group
        for table in state.report.tables
        if table.name == "groups" and Scope.from_element(table) == scope
        for row, is_shown in zip(table.rows, cuts.groups, strict=False)
    )
