"""The table of patient characteristics: follow-up, predictions and every column that was read."""

from collections.abc import Iterator

from prognoval.analysis.evaluation.characteristics import CohortCharacteristics, Quartiles, Variable
from prognoval.core.disclosure import DisclosurePolicy
from prognoval.core.elements import Cell, IntervalCell, Table, TableColumn
from prognoval.core.formatting import format_exact

type TableRow = dict[str, Cell]

_MAX_LEVELS = 12
_QUARTILES = ("lower_quartile", "median", "upper_quartile")
_COLUMNS = (
    TableColumn("characteristic", "Characteristic", "text"),
    TableColumn("patients", "Patients", "count"),
    TableColumn("share", "Share", "percent"),
    TableColumn("median", "Median"),
    TableColumn("lower_quartile", "Lower quartile"),
    TableColumn("upper_quartile", "Upper quartile"),
)


def build_cohort_table(characteristics: CohortCharacteristics) -> Iterator[Table]:
    """Yield the table of `characteristics`, unless it would have no rows."""
    notes = ["These are the columns that the analysis used."]
    if characteristics.is_first_imputation:
        notes.append("Values are those of the first imputed data set.")
    if characteristics.ignores_weights:
        notes.append("They are not weighted.")
    shown_count, total_count = characteristics.examined_count, characteristics.variable_count
    if shown_count < total_count:
        notes.append(f"Only the first {shown_count} of {total_count:,} are shown.")
    named_rows = [
        (_format_variable(variable), row)
        for variable, summary in characteristics.summaries
        for row in _build_rows(variable, summary)
    ]
    names, rows = tuple(name for name, _ in named_rows), tuple(row for _, row in named_rows)
    if rows:
        yield Table(
            name="cohort",
            title="Characteristics of the patients",
            section="patients",
            columns=tuple(header for header in _COLUMNS if any(header.key in row for row in rows)),
            rows=rows,
            note=" ".join(notes),
            policy=DisclosurePolicy(content="characteristics", row_groups=names),
        )


def _format_variable(variable: Variable) -> str:
    horizon_suffix = "" if variable.horizon is None else f" at {format_exact(variable.horizon)}"
    return {
        "column": variable.name,
        "risk": f"Predicted risk{horizon_suffix}: {variable.name}",
        "score": f"Score: {variable.name}",
        "follow_up": "Time to the event or last follow-up",
    }[variable.role]


def _build_rows(variable: Variable, summary: Quartiles | dict[str, int]) -> list[TableRow]:
    name = _format_variable(variable)
    if not isinstance(summary, Quartiles):
        return _build_level_rows(name, summary)
    row: TableRow = {"characteristic": name, "patients": summary.count}
    for key, value in zip(_QUARTILES, summary.values, strict=True):
        is_risk = variable.role == "risk"
        row[key] = IntervalCell(value, style="percent") if is_risk else _to_int_if_integral(value)
    return [row]


def _to_int_if_integral(value: float) -> float:
    return int(value) if value == int(value) and abs(value) < 1e15 else value


def _build_level_rows(name: str, counts: dict[str, int]) -> list[TableRow]:
    total = sum(counts.values())
    if len(counts) > _MAX_LEVELS:
        return [{"characteristic": f"{name}: {len(counts):,} categories", "patients": total}]
    return [
        {"characteristic": f"{name}: {level}", "patients": count, "share": count / total}
        for level, count in counts.items()
    ]
