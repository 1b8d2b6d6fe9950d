"""The table that compares the models' inputs between development and validation."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from prognoval.analysis.transportability.case_mix import (
    MAX_INPUTS,
    CaseMixComparison,
    InputComparison,
    NumericComparison,
)
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.elements import Cell, IntervalCell, Table, TableColumn

_COLUMNS = (
    TableColumn("input", "Input", "text"),
    TableColumn("development", "Development"),
    TableColumn("development_sd", "SD"),
    TableColumn("here", "Here"),
    TableColumn("here_sd", "SD"),
    TableColumn("difference", "Standardised difference"),
)
_NOTE = (
    "Means, or shares of patients. The standardised difference is here less development, in "
    "pooled standard deviations: 0.1 is slight, and 0.5 large."
)


def build_case_mix_tables(case_mix: CaseMixComparison) -> Iterator[Table]:
    """Yield one table for all models, or one for each if they disagree about an input."""
    comparisons = [comparison for group in case_mix.by_model.values() for comparison in group]
    merged = {comparison.label: comparison for comparison in comparisons}
    if any(merged[comparison.label] != comparison for comparison in comparisons):
        for model, model_comparisons in case_mix.by_model.items():
            if model_comparisons:
                yield _build_table(case_mix, model, model_comparisons)
    elif merged:
        yield _build_table(case_mix, None, merged.values())


def _build_table(
    case_mix: CaseMixComparison, model: str | None, comparisons: Iterable[InputComparison]
) -> Table:
    table = Table(
        name="case_mix",
        title="The inputs in both cohorts",
        section="case_mix",
        model=model,
        columns=_COLUMNS,
        rows=tuple(map(_build_row, comparisons)),
        note=_NOTE + f" Only the first {MAX_INPUTS} inputs are shown." * case_mix.is_truncated,
        policy=NO_COUNTS,
    )
    counts = {*table.compute_implied_counts("here", case_mix.validation_row_count)}
    if case_mix.development_row_count is not None:
        counts.update(table.compute_implied_counts("development", case_mix.development_row_count))
    return replace(table, policy=build_policy("size", "columns", counts=sorted(counts)))


def _build_row(comparison: InputComparison) -> dict[str, Cell]:
    if isinstance(comparison, NumericComparison):
        return {
            "input": comparison.label,
            "development": comparison.development_mean,
            "development_sd": comparison.development_sd,
            "here": comparison.validation_mean,
            "here_sd": comparison.validation_sd,
            "difference": comparison.standardised_difference,
        }
    development = comparison.development_proportion
    return {
        "input": comparison.label,
        "development": None if development is None else IntervalCell(development, style="percent"),
        "here": IntervalCell(comparison.validation_proportion, style="percent"),
        "difference": comparison.standardised_difference,
    }
