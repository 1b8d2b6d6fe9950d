"""Markdown tables of the cells that `simulation.run_scenario` returns."""

import re

import polars as pl

from coverage_study.simulation import ANY_PROBLEM

MIN_EVENT_COUNT = 100
_DISTANCES = "^(ici|e50|e90|cox_ici)"
"""Noise always adds to these, so they are left out of the largest bias."""


def format_markdown(frame: pl.DataFrame) -> str:
    def format_value(value: object) -> str:
        return f"{value:.1%}" if isinstance(value, float) else "" if value is None else str(value)

    rows = [frame.columns, ["---"] * frame.width, *frame.iter_rows()]
    return "".join(f"| {' | '.join(map(format_value, row))} |\n" for row in rows)


def format_coverage(cells: pl.DataFrame) -> str:
    """Return a row for each family, and a second one for its scenarios with few events."""
    has_few_events = (pl.col("events") < MIN_EVENT_COUNT).fill_null(False)
    cells = cells.with_columns(
        pl.when(has_few_events).then(pl.col("family") + ", few events").otherwise("family")
    )
    families = cells.sort(has_few_events, maintain_order=True).partition_by("family")
    rows = [_summarize_family(family) for family in families if family["coverage"].count()]
    return format_markdown(pl.DataFrame(rows)) if rows else ""


def _summarize_family(cells: pl.DataFrame) -> dict[str, object]:
    intervals = cells.drop_nulls("coverage")
    coverage, margin = intervals["coverage"], 2 * (0.95 * 0.05 / intervals["studies"]).sqrt()
    bias = pl.when(~pl.col("quantity").str.contains(_DISTANCES)).then("bias").abs()
    biases = intervals.select(bias).to_series()
    row = {
        "Scenario": cells["family"][0],
        "Studies": cells["studies"].max(),
        "Intervals": intervals.height,
        "Mean": coverage.mean(),
        "Lowest": f"{coverage.min():.1%} ({intervals['quantity'][coverage.arg_min()]})",
        "Under 93%": (coverage < 0.93 - margin).sum(),
        "Over 97%": (coverage > 0.97 + margin).sum(),
    }
    if biases.count():
        row["Median bias"] = f"{biases.median():.2f}"
        row["Largest bias"] = f"{biases.max():.2f} ({intervals['quantity'][biases.arg_max()]})"
    if (problems := cells.filter(quantity=ANY_PROBLEM)).height:
        row["Problem"] = problems["rate"].max()
    return row


def format_rates(cells: pl.DataFrame) -> str:
    """Return a row for each scenario, with the rate of each sentence and each number's centre."""

    def format_cell(cell: dict) -> str:
        if cell["rate"] is not None:
            return f"{cell['quantity']} {cell['rate']:.1%}"
        return f"{cell['quantity']} {cell['mean']:.3f} (median {cell['median']:.3f})"

    rows = [
        (label, group["studies"].max(), "; ".join(map(format_cell, group.iter_rows(named=True))))
        for (label,), group in cells.filter(pl.col("coverage").is_null()).group_by(
            "scenario", maintain_order=True
        )
    ]
    return format_markdown(pl.DataFrame(rows, ["Scenario", "Studies", "Results"], orient="row"))


def replace_table(page: str, part: str, table: str) -> str:
    """Return `page` with `table` in place of the one after `<!-- part -->`, if it has one."""
    return re.sub(rf"(?<=<!-- {part} -->\n\n)(\|.*\n)+", lambda _: table, page)
