"""Synthetic reports with the structure of real ones."""

from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.elements import IntervalCell, Plot, Section, Table, TableColumn
from prognoval.core.estimate import Estimate
from prognoval.core.figure import Axis, CountsRow, Figure, Series
from prognoval.core.finding import Finding
from prognoval.core.report import Report
from prognoval.core.summaries import SourceSummary

GRID = tuple(i / 20 for i in range(21))
RISK_AXIS = Axis("Predicted risk", (0, 1), percent=True)
DIAGONAL = Series(kind="reference", label="Perfect calibration", x=(0, 1), y=(0, 1))


def make_interval_cell(value, half_width=0.05):
    return IntervalCell(value, value - half_width, value + half_width)


def make_banded_series(kind, label, x, y, colour=0):
    lower, upper = tuple(v - 0.05 for v in y), tuple(v + 0.05 for v in y)
    return Series(kind=kind, label=label, x=x, y=y, lower=lower, upper=upper, colour=colour)


def make_bars(label, peak, colour=0):
    heights = tuple(max(0, 0.2 - abs(x - peak) / 2) for x in GRID[1:])
    return Series(kind="bars", label=label, x=GRID, y=heights, colour=colour)


def make_calibration_figure():
    return Figure(
        x=RISK_AXIS,
        y=Axis("Observed risk", (0, 1), percent=True),
        series=(
            DIAGONAL,
            make_banded_series("line", "Smoothed", GRID, tuple(x**1.3 for x in GRID)),
            make_banded_series("points", "Groups", (0.2, 0.4, 0.7), (0.15, 0.28, 0.66), 1),
        ),
        square=True,
        margin=(make_bars("", 0.4),),
        margin_label="Spread of risks",
    )


def make_roc_figure(models):
    lines = (
        Series(kind="line", label=name, x=GRID, y=tuple(x ** (1 / (2 + i)) for x in GRID), colour=i)
        for i, name in enumerate(models)
    )
    return Figure(
        x=RISK_AXIS, y=Axis("Sensitivity", (0, 1), True), series=tuple(lines), square=True
    )


def make_event_curves_figure(groups, patient_count=300):
    years = (0, 1, 2, 3, 4, 5)
    steps = (
        Series(kind="step", label=name, x=years, y=tuple(t * (i + 1) / 60 for t in years), colour=i)
        for i, name in enumerate(groups)
    )
    at_risk = tuple(patient_count // (t + 1) for t in years)
    return Figure(
        x=Axis("Years", (0, 5)),
        y=Axis("Risk of the event", percent=True),
        series=tuple(steps),
        counts=tuple(CountsRow(name, years, at_risk, i) for i, name in enumerate(groups)),
        counts_label="Number at risk",
    )


def make_category_figure(categories, names):
    x = tuple(range(len(categories)))
    y = tuple(0.1 + 0.7 * i / len(x) for i in x)
    return Figure(
        x=Axis("Group", categories=tuple(categories)),
        y=Axis("Observed risk", (0, 1), percent=True),
        series=tuple(make_banded_series("points", name, x, y, i) for i, name in enumerate(names)),
    )


def make_headline_table(models):
    keys = [f"m{i}" for i in range(len(models))]
    cells = {
        "AUC": make_interval_cell(0.7034),
        "Calibration intercept": make_interval_cell(-0.1234, 0.2),
        "Calibration slope": IntervalCell(None, reason="Every patient has the same risk."),
        "Observed to expected ratio": IntervalCell(2.5, 1.2, None),
    }
    reading = "How often a patient with the event is ranked above one without. 0.5 is chance."
    return Table(
        name="performance",
        title="Performance",
        section="summary",
        headline=True,
        columns=(
            TableColumn("measure", "Measure", "text"),
            *(TableColumn(key, name) for key, name in zip(keys, models, strict=True)),
            TableColumn("reading", "How to read it", "text", detail=True),
        ),
        rows=tuple(
            {"measure": label, "reading": reading} | dict.fromkeys(keys, cell)
            for label, cell in cells.items()
        ),
        policy=NO_COUNTS,
    )


def make_groups_table(model):
    return Table(
        name="groups",
        title="Risk groups",
        section="groups",
        model=model,
        horizon=5.0,
        columns=(
            TableColumn("group", "Group", "text"),
            TableColumn("patients", "Patients", "count"),
            TableColumn("observed", "Observed risk", "percent"),
            TableColumn("p", "P value", "p_value"),
        ),
        rows=(
            {"group": "Low", "patients": 1200, "observed": make_interval_cell(0.2)},
            {"group": "High", "patients": 86, "observed": make_interval_cell(0.6), "p": 0.00001},
        ),
        note="Groups were cut at the median.",
        policy=NO_COUNTS,
    )


def make_estimates(models):
    first, *other_models = models
    return (
        *(Estimate(measure="auc", model=m, estimate=0.7 + i / 30) for i, m in enumerate(models)),
        *(Estimate(measure="auc", model=m, versus=first, estimate=-1 / 30) for m in other_models),
        Estimate(measure="brier", model=first, horizon=5, estimate=0.2, n=686, events=285),
        Estimate(measure="ppv", model=first, threshold=0.1, estimate=0.4),
        Estimate(measure="ppv", model=first, threshold=0.3, reason="Nobody is flagged."),
    )


def make_plot(name, figure, section="summary", **scope):
    title = name.capitalize()
    return Plot(
        name=name,
        title=title,
        section=section,
        figure=figure,
        caption="Read me.",
        **scope,
        policy=NO_COUNTS,
    )


def make_report(models=("old", "new")):
    return Report(
        command="validate",
        title=f"Validation of {models[0]}",
        facts=(("Patients", "686"), ("Models", ", ".join(models))),
        level=0.9,
        measures=make_estimates(models),
        findings=(
            Finding("method", "Intervals are analytic.", "note", policy=NO_COUNTS),
            Finding("few_events", "There are too few events to tell.", policy=NO_COUNTS),
            Finding(
                "too_high", f"Risks from {models[0]} run 20% too high.", "problem", policy=NO_COUNTS
            ),
        ),
        sections=(
            Section("summary", "Summary", "The main measures."),
            Section("unused", "Nothing here"),
            Section("groups", "Groups"),
        ),
        tables=(make_headline_table(models), *map(make_groups_table, models)),
        plots=(
            *(make_plot("calibration", make_calibration_figure(), model=name) for name in models),
            make_plot("roc", make_roc_figure(models)),
        ),
        source=SourceSummary("cohort.csv", 700, 14, {"age": 14}, "ab" * 32),
        options={"horizon": [5], "risk": list(models)},
    )
