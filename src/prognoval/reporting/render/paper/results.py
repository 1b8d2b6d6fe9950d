"""The Results section. It is generated from the main tables, so the two always agree."""

import re
from collections.abc import Iterator, Sequence

from prognoval.core.elements import FLOW_TABLE, Cell, IntervalCell, Table, TableColumn
from prognoval.core.fact_lines import FactLine
from prognoval.core.formatting import format_list
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report
from prognoval.reporting.class_parts import format_class_phrase
from prognoval.reporting.render.number_format import (
    format_confidence_level,
    format_value,
    format_values,
    use_minus_sign,
)
from prognoval.reporting.render.paper.decimals import choose_column_decimals
from prognoval.reporting.render.paper.numbering import (
    NumberedElement,
    NumberedTable,
    format_reference,
    list_numbered_figures,
    list_numbered_tables,
)
from prognoval.reporting.render.paper.paragraphs import Paragraph, build_paragraphs, end_sentence
from prognoval.reporting.render.tables import format_cell
from prognoval.reporting.render.verdicts import list_panels

_RESULT_TEMPLATES = frozendict(
    {
        MetadataKey.EVENTS: "There were {text}",
        MetadataKey.ANSWER: "The conclusion on the marker{qualifier} was: {text}",
        MetadataKey.REVISION: "The revision{qualifier} was: {text}",
        MetadataKey.PATIENTS_NEEDED: "The study needs {text}",
        MetadataKey.DRIVEN_BY: 'That size is set by the criterion "{text}"',
        MetadataKey.PARAMETERS_ALLOWED: "The number of candidate parameters may be {text}",
        MetadataKey.LIMITED_BY: 'That number is set by the criterion "{text}"',
        "Patients by pmsampsize": "The formulas of pmsampsize alone give {text} patients",
        "Parameters by pmsampsize": "The formulas of pmsampsize alone allow {text} parameters",
    }
)

_MAIN_TABLES = ("summary", "main_differences")
_PATIENT_TABLES = ("landmark_patients", FLOW_TABLE, "cohort")
_LABEL_COLUMNS = ("measure", "quantity")
_RESULT_COLUMNS = ("corrected", "change", "difference", "pooled", "estimate", "value")
"""If a table has one of these columns, its other columns are intermediate values."""
_STUDY_LEVEL_TABLES = frozendict(
    meta_regression=("coefficient", "term", "the coefficient of {qualifier}, was {value}"),
    pooled_subgroups=("pooled", "level", 'the pooled estimate in "{qualifier}" was {value}'),
    moderator_tests=("statistic", "df", "F({qualifier}) was {value}"),
    subgroup_tests=("statistic", "df", "F({qualifier}) was {value}"),
)
"""The value's column, the column that qualifies it, and the clause that states both."""
_MAX_CLAUSES = 45
_MAX_SENTENCES = 3
"""The limit for one table, and for all the threshold tables together."""
_COMMON_WORD = re.compile(
    r"(Benefit|Bias|Calibration|Correlation|Downwards|Gain|Hazard|Information|Interaction"
    r"|Likelihood|Log|Lower|Marker|Mean|Median|Net|Observed|Odds|Ordinal|Ranked"
    r"|Patients|Predicted|Risk|Scaled"
    r"|Sensitivity|Separation|Specificity|The|Upper|Upwards)\b"
)
"""These lose their capital inside a sentence. Names, such as Brier, keep it."""


def is_result(line: FactLine) -> bool:
    """Return whether `line` states a result rather than a design choice."""
    return line.key in _RESULT_TEMPLATES


def build_results_paragraphs(report: Report) -> list[Paragraph]:
    """Return the paragraphs of the Results section, or none if `report` has no estimates."""
    if not report.measures:
        return []
    tables = list_numbered_tables(report)
    main_tables = [
        entry for entry in tables if entry.table.headline or entry.table.name in _MAIN_TABLES
    ]
    has_many_thresholds = (
        sum(entry.table.name == "thresholds" for entry in main_tables) > _MAX_SENTENCES
    )

    def describe(table: Table) -> str:
        # What a plan expects must not be told as if it had been found.
        if report.profile.is_hypothetical or (has_many_thresholds and table.name == "thresholds"):
            return ""
        return (
            "" if table.name == "risk_movement" else " ".join(_describe_table(table, report.level))
        )

    descriptions = [(entry, describe(entry.table)) for entry in main_tables]
    described_labels = {entry.label for entry, text in descriptions if text}
    others: list[NumberedElement] = [
        entry
        for entry in tables
        if not (entry.is_supplementary or entry.label in described_labels)
        and entry.table.name not in _PATIENT_TABLES
    ]
    others += (entry for entry in list_numbered_figures(report) if not entry.is_supplementary)
    pointers = [f"{entry.label} ({entry.title})" for entry in others]
    return [
        *build_paragraphs({"Overview": _describe_overview(report, tables)}),
        *(
            Paragraph(f"{entry.title} ({entry.label})", text)
            for entry, text in descriptions
            if text
        ),
        *build_paragraphs(
            {
                "Other results": [f"Further results are in {format_list(pointers)}."]
                if pointers
                else [],
                "Verdicts": _describe_verdicts(report),
                "Problems": (
                    entry.message for entry in report.findings if entry.level == "problem"
                ),
            }
        ),
    ]


def _describe_overview(report: Report, tables: Sequence[NumberedTable]) -> Iterator[str]:
    for line in filter(is_result, report.fact_lines):
        template = _RESULT_TEMPLATES[line.key]
        yield end_sentence(template.format(text=line.phrase, qualifier=line.qualifier))
    if patient_tables := [
        numbered for numbered in tables if numbered.table.name in _PATIENT_TABLES
    ]:
        yield f"The patients are described in {format_reference(patient_tables)}."


def _describe_table(table: Table, level: float) -> Iterator[str]:
    """Yield a sentence for each model, cohort or threshold, if each row of `table` is a metric."""
    if table.name in _STUDY_LEVEL_TABLES:
        yield from _describe_study_level_rows(table, level)
        return
    if table.columns[0].key == "outcome_class":
        yield from _describe_classes(table, level)
        return
    label_key = next((column.key for column in table.columns if column.key in _LABEL_COLUMNS), None)
    value_columns = [
        column
        for column in table.columns
        if any(isinstance(row.get(column.key), IntervalCell) for row in table.rows)
    ]
    result_columns = [column for column in value_columns if column.key in _RESULT_COLUMNS]
    is_side_by_side = not result_columns or any(
        column.key == column.label for column in value_columns
    )
    selected_columns = value_columns if is_side_by_side else result_columns[:1]
    has_names = table.columns[0].key == "name" and table.columns[0].style == "text"
    names = {row.get("name") for row in table.rows} if has_names else ()
    if label_key is None or len(table.rows) > _MAX_CLAUSES or len(names) > _MAX_SENTENCES:
        return
    if len(selected_columns) > _MAX_SENTENCES:
        yield from _describe_ranges(table, label_key, selected_columns)
        selected_columns = []
    for column in selected_columns:
        groups: dict[Cell, list[dict[str, Cell]]] = {}
        for row in table.rows:
            if isinstance(cell := row.get(column.key), IntervalCell) and cell.estimate is not None:
                groups.setdefault(row.get("name") if has_names else None, []).append(row)
        for name, rows in groups.items():
            labels = [_format_inline_label(str(row.get(label_key))) for row in rows]
            values = [_format_estimate(table, row, column, level, row is rows[0]) for row in rows]
            opening = _format_opening(table, column, name, is_side_by_side)
            yield f"{opening} {_join_clauses(labels, values, is_change=opening.endswith(' in'))}."
    if is_side_by_side and table.name == "summary" and table.note:
        yield table.note


def _describe_study_level_rows(table: Table, level: float) -> Iterator[str]:
    """Yield a sentence for each metric of a meta-regression or a subgroup analysis."""
    value_key, qualifier_key, template = _STUDY_LEVEL_TABLES[table.name]
    (column,) = (column for column in table.columns if column.key == value_key)
    clauses_by_label: dict[str, list[str]] = {}
    for row in table.rows[:_MAX_CLAUSES]:
        if _get_cell_number(row.get(value_key)) is not None and row.get("term") != "Intercept":
            value = _format_estimate(table, row, column, level, not clauses_by_label)
            clause = template.format(value=value, qualifier=row[qualifier_key])
            clauses_by_label.setdefault(_format_inline_label(str(row["measure"])), []).append(
                clause
            )
    for label, clauses in clauses_by_label.items():
        yield f"For the {label}, {'; '.join(clauses)}."


def _describe_classes(table: Table, level: float) -> Iterator[str]:
    """Yield a sentence for each row of `table`, which has a column for each metric."""
    for row in table.rows:
        columns = [c for c in table.columns if isinstance(row.get(c.key), IntervalCell)]
        labels = [_format_inline_label(column.label) for column in columns]
        values = [
            _format_estimate(table, row, c, level, row is table.rows[0] and c is columns[0])
            for c in columns
        ]
        phrase = format_class_phrase(str(row["outcome_class"]))
        yield f"For {phrase}, the {_join_clauses(labels, values, is_change=False)}."


def _describe_ranges(table: Table, label_key: str, columns: Sequence[TableColumn]) -> Iterator[str]:
    clauses = []
    for row in table.rows:
        values = [
            (cell.estimate, cell.style or column.style)
            for column in columns
            if isinstance(cell := row.get(column.key), IntervalCell) and cell.estimate is not None
        ]
        if values:
            low, high = (
                use_minus_sign(format_value(*aggregate(values))) for aggregate in (min, max)
            )
            range_text = f"was {low}" if low == high else f"ranged from {low} to {high}"
            qualifier = (
                "" if len(values) == len(columns) else f" in the {len(values)} that have one"
            )
            clauses.append(
                f"the {_format_inline_label(str(row.get(label_key)))} {range_text}{qualifier}"
            )
    if clauses:
        yield f"Over the {len(columns)} that were compared, {'; '.join(clauses)}."


def _format_opening(table: Table, column: TableColumn, name: Cell, is_side_by_side: bool) -> str:
    if is_side_by_side:
        return f"{'At' if table.name == 'thresholds' else 'For'} {column.label}, the"
    opening = "The" if name is None else f"For {name}, the"
    if column.key in ("estimate", "value"):
        return opening
    kind = column.label.lower().removesuffix(" estimate")
    return f"{opening} {kind}" + " in" * kind.endswith(("change", "difference"))


def _join_clauses(labels: Sequence[str], values: Sequence[str], *, is_change: bool) -> str:
    """Join labels and values, with semicolons if a label ends in a number or has a comma."""
    pairs = list(zip(labels, values, strict=True))
    if is_change:
        return "; in ".join([" was ".join(pairs[0]), *map(", ".join, pairs[1:])])
    if any(re.search(r"[,:]|\d%?$", label) for label in labels):
        return "; ".join(map(" was ".join, pairs))
    return format_list([" was ".join(pairs[0]), *map(" ".join, pairs[1:])])


def _format_estimate(
    table: Table, row: dict[str, Cell], column: TableColumn, level: float, is_first: bool
) -> str:
    cell = row[column.key]
    assert isinstance(cell, IntervalCell)
    formatted = format_cell(cell, column.style, decimals=choose_column_decimals(table, column))
    details = [
        f"{format_confidence_level(level)} CI " * is_first + formatted.interval[1:-1]
    ] * bool(formatted.interval)
    lower, upper = (_get_cell_number(row.get(f"prediction_{side}")) for side in ("lower", "upper"))
    if lower is not None and upper is not None:
        limits = format_values([lower, upper], cell.style or column.style)
        details.append(f"prediction interval {' to '.join(limits)}")
    if (p_value := _get_cell_number(row.get("p_value"))) is not None:
        p_text = format_value(p_value, "p_value")
        details.append(f"P {p_text[0]} {p_text[1:]}" if p_text[0] in "<>" else f"P = {p_text}")
    return use_minus_sign(f"{formatted.text} ({'; '.join(details)})" if details else formatted.text)


def _get_cell_number(cell: Cell) -> float | None:
    value = cell.estimate if isinstance(cell, IntervalCell) else cell
    return None if isinstance(value, str) else value


def _format_inline_label(label: str) -> str:
    label = re.sub(r"^Flagged", "share flagged", label)
    label = re.sub(r"^Treating all", "net benefit of treating all", label)
    label = label.replace("Observed / expected", "O/E ratio")
    return label[0].lower() + label[1:] if _COMMON_WORD.match(label) else label


def _describe_verdicts(report: Report) -> Iterator[str]:
    for panel in list_panels(report.verdicts) if report.verdicts else ():
        if (verdict := panel.verdict).verdict != "not assessed":
            yield f'The {panel.title.lower()} was "{verdict.verdict}". {verdict.why}'
