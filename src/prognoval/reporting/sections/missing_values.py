"""The tables and the finding that describe a cohort's missing values."""

from collections.abc import Iterable, Iterator

from prognoval.core.cohort import Cohort
from prognoval.core.disclosure import DisclosurePolicy, build_policy
from prognoval.core.elements import Cell, CellStyle, IntervalCell, Table, TableColumn
from prognoval.core.finding import Finding
from prognoval.core.formatting import (
    format_count,
    format_number,
    format_percent,
    format_truncated_list,
)
from prognoval.core.missing_summary import (
    MIN_CONTRAST_GROUP_SIZE,
    NOTABLE_STANDARDIZED_DIFFERENCE,
    MissingContrast,
    MissingSummary,
)
from prognoval.reporting.sections.columns import build_columns_table

_MAX_ROWS = 60


def build_cohort_tables(cohort: Cohort) -> Iterator[Table]:
    """Yield the tables of the missing values of `cohort`, if any, and of how it was read."""
    if summary := cohort.missing_summary:
        yield _build_missing_table(summary)
        if summary.contrasts:
            yield _build_contrast_table(summary)
    yield build_columns_table(cohort.columns)


def build_contrast_finding(summary: MissingSummary) -> Finding:
    """Return the finding that lists the notable contrasts of `summary`."""
    descriptions = [
        _format_contrast(contrast)
        for contrast in _sort_by_significance(summary.contrasts)
        if contrast.is_notable
    ]
    consequence = (
        "Imputation allows for this, if nothing unrecorded decides who lacks values."
        if summary.has_imputed_values
        else "So the results may not hold for all the patients."
    )
    return Finding(
        "incomplete_patients_differ",
        f"The {summary.incomplete_count:,} patients with missing values differ from the rest "
        f"in {format_truncated_list(descriptions, 4)}. {consequence}",
        "note" if summary.has_imputed_values else "caution",
        policy=_build_contrast_policy(summary.contrasts, summary),
    )


def _build_missing_table(summary: MissingSummary) -> Table:
    columns = sorted(summary.columns, key=lambda column: -column.missing_count)[:_MAX_ROWS]
    has_imputed_values = summary.has_imputed_values
    rows: list[dict[str, Cell]] = [
        {
            "column": column.column,
            "missing": column.missing_count,
            "share": column.missing_count / summary.row_count,
            **({"imputed": column.imputed_count} if has_imputed_values else {}),
        }
        for column in columns
    ]
    counts = [
        count
        for column in columns
        for count in (column.missing_count, column.dropped_count, column.imputed_count)
    ]
    notes = [f"Of {format_count(summary.row_count, 'row')}, {summary.dropped_count:,} left out."]
    if (column_count := len(summary.columns)) > len(rows):
        notes.append(f"These are the {len(rows)} of {column_count:,} columns that lack the most.")
    if not summary.contrasts:
        notes.append(f"Groups of fewer than {MIN_CONTRAST_GROUP_SIZE} patients are not described.")
    return Table(
        name="missing_values",
        title="Missing values",
        section="patients",
        columns=(
            TableColumn("column", "Column", "text"),
            TableColumn("missing", "Missing", "count"),
            TableColumn("share", "Share", "percent"),
            *([TableColumn("imputed", "Imputed", "count")] if has_imputed_values else []),
        ),
        rows=tuple(rows),
        note=" ".join(notes),
        policy=build_policy("cohort", "exclusions", counts=counts),
    )


def _build_contrast_table(summary: MissingSummary) -> Table:
    contrasts, incomplete_count = summary.contrasts, summary.incomplete_count
    # The first contrast is the outcome's, which is always included.
    included = {contrasts[0], *_sort_by_significance(contrasts)[:_MAX_ROWS]}
    omitted_count = len(contrasts) - len(included)
    incomplete_label, complete_label = (
        ("Incomplete", "Complete") if summary.has_imputed_values else ("Left out", "Kept")
    )
    note = (
        "Unweighted, among those whose value is known, if they are at least "
        f"{MIN_CONTRAST_GROUP_SIZE}. The difference is in standard deviations, and beyond "
        f"{NOTABLE_STANDARDIZED_DIFFERENCE} it may matter."
    )
    if omitted_count > 0:
        note += f" {omitted_count:,} less clear differences are not shown."
    return Table(
        name="incomplete_patients",
        title="How the patients with missing values differ",
        section="patients",
        columns=(
            TableColumn("variable", "Mean or share", "text"),
            TableColumn("complete", f"{complete_label} ({summary.row_count - incomplete_count:,})"),
            TableColumn("incomplete", f"{incomplete_label} ({incomplete_count:,})"),
            TableColumn("standardised_difference", "Standardised difference"),
        ),
        rows=tuple(_build_contrast_row(contrast) for contrast in contrasts if contrast in included),
        note=note,
        policy=_build_contrast_policy(included, summary),
    )


def _build_contrast_row(contrast: MissingContrast) -> dict[str, Cell]:
    style: CellStyle = "percent" if contrast.is_proportion else "number"
    return {
        "variable": contrast.label,
        "complete": IntervalCell(contrast.complete_mean, style=style),
        "incomplete": IntervalCell(contrast.incomplete_mean, style=style),
        "standardised_difference": contrast.standardised_difference,
    }


def _sort_by_significance(contrasts: Iterable[MissingContrast]) -> list[MissingContrast]:
    return sorted(contrasts, key=lambda contrast: -contrast.z)


def _format_contrast(contrast: MissingContrast) -> str:
    format_mean = format_percent if contrast.is_proportion else format_number
    incomplete, complete = map(format_mean, (contrast.incomplete_mean, contrast.complete_mean))
    return f"{contrast.label} ({incomplete} against {complete})"


def _build_contrast_policy(
    contrasts: Iterable[MissingContrast], summary: MissingSummary
) -> DisclosurePolicy:
    sizes = summary.row_count - summary.incomplete_count, summary.incomplete_count
    implied_counts = (
        round(size * proportion)
        for contrast in contrasts
        if contrast.is_proportion
        for size, mean in zip(
            sizes, (contrast.complete_mean, contrast.incomplete_mean), strict=True
        )
        for proportion in (mean, 1 - mean)
    )
    return build_policy(
        "cohort",
        "exclusions",
        "columns",
        counts=sorted({*sizes, *implied_counts}),
        fallback="The patients with missing values differ from the rest.",
    )
