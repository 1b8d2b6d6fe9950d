"""A verdict's criteria as a table of the report."""

from collections.abc import Iterator

from prognoval.core.disclosure import DisclosurePolicy
from prognoval.core.elements import Cell, IntervalCell, Table, TableColumn
from prognoval.core.scope import Scope
from prognoval.core.verdicts import CriterionResult, Verdict
from prognoval.metrics.alert_measures import get_definition


def build_criteria_table(kind: str, verdict: Verdict, note: str) -> Iterator[Table]:
    """Yield the table of any criteria of `verdict`, whose `kind` is clinical or statistical."""
    names = {
        (Scope.from_element(scope_verdict), scope_verdict.outcome_class): scope_verdict.name
        + " (development)" * scope_verdict.development
        for scope_verdict in verdict.cases
    }
    rows = tuple(
        _build_row(judgement, names[Scope.from_element(judgement), judgement.outcome_class])
        for judgement in verdict.criteria
    )
    columns = (
        TableColumn("for", "For", "text"),
        TableColumn("criterion", "Criterion", "text"),
        TableColumn("value", "Found"),
        TableColumn("verdict", "Verdict", "text"),
        TableColumn("comment", "Comment", "text", detail=True),
    )
    if rows:
        yield Table(
            name=f"{kind}_criteria",
            title=f"{kind.capitalize()} criteria",
            section="verdicts",
            columns=tuple(column for column in columns if any(row[column.key] for row in rows)),
            rows=rows,
            note=note,
            policy=DisclosurePolicy(content="criteria"),
        )


def _build_row(judgement: CriterionResult, scope_name: str) -> dict[str, Cell]:
    in_percent = get_definition(judgement.measure).is_percentage
    return {
        "for": scope_name.strip(),
        "criterion": judgement.criterion,
        "value": IntervalCell(
            judgement.estimate,
            judgement.lower,
            judgement.upper,
            None,
            "percent" if in_percent else None,
        ),
        "verdict": judgement.verdict,
        "comment": judgement.comment,
    }
