"""The table and finding on the proportional-odds assumption."""

from collections.abc import Iterator

from prognoval.analysis.development.proportional_odds import ProportionalOddsCheck
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.elements import Table, TableColumn
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_p_value, format_truncated_list, quote_text
from prognoval.reporting.sections.builder import ReportElement

_MAX_TABLE_ROWS = 200
_ALPHA = 0.01
"""The score test rejects too often where classes are sparse, so the level is strict."""


def build_proportional_odds_section(
    check: ProportionalOddsCheck | str | None, model: str
) -> Iterator[ReportElement]:
    """Yield the tests of `check`, and a finding if the assumption fails or cannot be tested."""
    if isinstance(check, str):
        message = f"Proportional odds could not be tested: {check}."
        yield Finding("proportional_odds_untested", message, "note", model, policy=NO_COUNTS)
    if not isinstance(check, ProportionalOddsCheck):
        return
    policy = build_policy("measures", "refits")
    yield Table(
        name="proportional_odds",
        title="Are the odds proportional?",
        section="model",
        model=model,
        columns=(
            TableColumn("term", "Term", "text"),
            TableColumn("chi_square", "Chi-square"),
            TableColumn("df", "df", "count"),
            TableColumn("p_value", "P", "p_value"),
        ),
        rows=tuple(
            {"term": term, "chi_square": test.statistic, "df": test.df, "p_value": test.p_value}
            for term, test in (("All terms", check.overall), *check.by_term[:_MAX_TABLE_ROWS])
        ),
        note="Score tests against a separate odds ratio at each split of the outcome. The "
        "calibration of each split shows how much a departure matters.",
        policy=policy,
    )
    if check.overall.p_value < _ALPHA:
        ranked = sorted(check.by_term, key=lambda pair: pair[1].p_value)
        terms = [quote_text(term) for term, test in ranked if test.p_value < _ALPHA]
        message = (
            f"The odds are not proportional ({format_p_value(check.overall.p_value)}): the effect "
            f"of {format_truncated_list(terms, 3) if terms else 'the predictors'} differs between "
            "splits of the outcome. If a split is poorly calibrated, develop a model with "
            "--regression multinomial."
        )
        yield Finding("odds_not_proportional", message, "caution", model, policy=policy)
