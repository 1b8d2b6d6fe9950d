"""The table and facts of the closed test that selects a revision."""

from collections.abc import Iterator, Sequence

from prognoval.core.disclosure import build_policy
from prognoval.core.elements import Cell, Table, TableColumn
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.summaries import FactRecord, Statement
from prognoval.procedures.fitted_regression import CAUSES, ClosedTestStep


def build_revision_facts(steps: Sequence[ClosedTestStep]) -> list[FactRecord]:
    """Return a fact for the selected revision of each cause."""
    return [
        Statement(
            MetadataKey.REVISION,
            step.revision,
            qualifier=", competing events" * (step.cause == CAUSES[1]),
        )
        for step in steps
        if step.is_selected
    ]


def build_closed_test_table(steps: Sequence[ClosedTestStep], model: str) -> Iterator[Table]:
    """Yield the table of likelihood ratio tests, if there was more than one revision."""
    if not any(step.test for step in steps):
        return
    yield Table(
        name="closed_test",
        title="Closed test of the revisions",
        section="model",
        model=model,
        columns=(
            *([TableColumn("cause", "Cause", "text")] if steps[0].cause else []),
            TableColumn("revision", "Revision", "text"),
            TableColumn("log_likelihood", "Log likelihood", detail=True),
            TableColumn("chi_square", "Chi-square"),
            TableColumn("df", "df", "count"),
            TableColumn("p_value", "P", "p_value"),
            TableColumn("chosen", "Chosen", "text"),
        ),
        rows=tuple(map(_build_row, steps)),
        note="Each revision is tested against the largest. The first that is not significantly "
        "worse is chosen.",
        headline=True,
        policy=build_policy("measures"),
    )


def _build_row(step: ClosedTestStep) -> dict[str, Cell]:
    row: dict[str, Cell] = {"cause": step.cause} if step.cause else {}
    row |= {"revision": step.revision, "log_likelihood": float(step.log_likelihood)}
    if test := step.test:
        row |= {"chi_square": float(test.statistic), "df": int(test.df), "p_value": test.p_value}
    return row | {"chosen": "yes" if step.is_selected else "no"}
