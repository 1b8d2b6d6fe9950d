"""The ratios, tests and partial-effect plots of the final regression's predictors."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from prognoval.analysis.development.effects import PredictorEffect, WaldTest
from prognoval.analysis.development.model_description import ModelDescription
from prognoval.analysis.development.predictor_values import PredictorValue
from prognoval.core.arrays import FloatArray
from prognoval.core.disclosure import build_policy
from prognoval.core.elements import Cell, IntervalCell, Plot, Table, TableColumn
from prognoval.core.figure import Axis, Figure, IntervalRow, Series, round_coordinates
from prognoval.core.formatting import format_exact, format_truncated_list
from prognoval.procedures.fitted_regression import CAUSES, FittedRegression
from prognoval.reporting.sections import series
from prognoval.reporting.sections.builder import ReportElement

EFFECT_LABELS = frozendict(
    logistic="Odds ratio",
    multinomial="Odds ratio",
    ordinal="Odds ratio",
    linear="Difference in means",
    cox="Hazard ratio",
    weibull="Hazard ratio",
    cause_specific="Hazard ratio",
    fine_gray="Subdistribution hazard ratio",
)
_MAX_PLOT_COUNT = 12
_MAX_PLOTTED_LEVELS = 20
_MAX_FOREST_ROWS = 60
MAX_LOG_RATIO = 700
"""A larger one would overflow when exponentiated."""
_MAX_PLOTTED_RATIO = 1000.0
_POLICY = build_policy("measures", "refits")
_SELECTION_CAVEAT = (
    "The terms or their forms were selected from these data, which the intervals and tests ignore. "
    "Effects tend to be exaggerated, intervals too narrow and P values too small."
)
_SHRINKAGE_CAVEAT = (
    "The coefficients were penalised or shrunk, which biases effects towards none. The intervals "
    "and tests ignore that bias and the choice of its amount, so they are only descriptive."
)
_NO_VARIANCE_NOTE = (
    "There is no interval or test for a coefficient that was not estimated on its own, or that has "
    "a prior."
)


@dataclass(frozen=True)
class _EffectScale:
    """How differences in the linear predictor are shown."""

    label: str
    is_ratio: bool

    def transform(self, values: FloatArray) -> FloatArray:
        if not self.is_ratio:
            return values
        return np.exp(np.where(np.abs(values) < MAX_LOG_RATIO, values, np.nan))

    def build_axis(self, values: FloatArray) -> Axis:
        """Return an axis that holds the transformed `values`, and the value of no effect."""
        low, high = (float(f(values, initial=float(self.is_ratio))) for f in (np.nanmin, np.nanmax))
        if self.is_ratio:
            low, high = max(low, 1 / _MAX_PLOTTED_RATIO), min(high, _MAX_PLOTTED_RATIO)
        limits = round_coordinates([low, high])
        return Axis(self.label, (limits[0] or 0.0, limits[1] or 0.0), log=self.is_ratio)


def build_effect_section(
    model: FittedRegression, description: ModelDescription, model_name: str
) -> Iterator[ReportElement]:
    """Yield the tables of ratios and of tests, the forest plot and the partial-effect plots."""
    context = model.context
    scale = _EffectScale(EFFECT_LABELS[context.kind], is_ratio=context.kind != "linear")
    slope_labels = [f"{label} vs {context.classes[0]}" for label in context.classes[1:]]
    slope_labels = slope_labels if context.kind == "multinomial" else [""]
    causes = CAUSES if description.effects[1:] else ("",)
    effects = [
        (cause, effect)
        for cause, cause_effects in zip(causes, description.effects, strict=True)
        for effect in cause_effects
    ]
    caveats = [_SELECTION_CAVEAT] * any(e.is_selected for e in model.equations)
    caveats += [_SHRINKAGE_CAVEAT] * any(e.is_shrunk for e in model.equations)
    rows = [
        row
        for cause, effect in effects
        for row in _iter_ratio_rows(effect, scale, [cause or label for label in slope_labels])
    ]
    if not rows:
        return
    has_gaps = any(np.isnan(effect.comparisons).any() for _, effect in effects)
    notes = [
        "A measurement is compared between its quartiles, and each level with the reference.",
        *_describe_interactions(effects),
        *caveats,
        *[_NO_VARIANCE_NOTE] * has_gaps,
    ]
    columns = (
        TableColumn("equation", "Equation", "text"),
        TableColumn("predictor", "Predictor", "text"),
        TableColumn("comparison", "Comparison", "text"),
        TableColumn("effect", scale.label),
    )
    title, note = f"{scale.label} of each predictor", " ".join(notes)
    yield _build_table("effects", title, columns, rows, note, model_name)
    if 1 < len(rows) <= _MAX_FOREST_ROWS:
        yield _build_forest_plot(rows, scale, note, model_name)
    yield from _build_test_table(effects, caveats, model_name)
    plotted = [
        effect
        for effect in description.effects[0]
        if effect.predictor.is_continuous or 1 < len(effect.predictor.grid) <= _MAX_PLOTTED_LEVELS
    ]
    strongest = sorted(plotted, key=lambda e: -np.abs(np.nan_to_num(e.comparisons[:, 0])).max())
    for effect in (effect for effect in plotted if effect in strongest[:_MAX_PLOT_COUNT]):
        caption = [*_describe_interactions([("", effect)], effects), *caveats]
        yield _build_effect_plot(effect, scale, slope_labels, caption, model_name)


def _format_predictor_value(value: PredictorValue) -> str:
    return value if isinstance(value, str) else format_exact(value)


def _iter_ratio_rows(
    effect: PredictorEffect, scale: _EffectScale, labels: Sequence[str]
) -> Iterator[dict[str, Cell]]:
    for label, values in zip(labels, scale.transform(effect.comparisons), strict=True):
        for pair, numbers in zip(effect.predictor.comparisons, values.T.tolist(), strict=True):
            estimate, lower, upper = (n if math.isfinite(n) else None for n in numbers)
            reason = "a term is undefined or extreme at these values" if estimate is None else None
            yield {
                "equation": label or None,
                "predictor": effect.predictor.name,
                "comparison": " vs ".join(map(_format_predictor_value, pair)),
                "effect": IntervalCell(estimate, lower, upper, reason),
            }


def _describe_interactions(
    effects: Sequence[tuple[str, PredictorEffect]],
    all_effects: Sequence[tuple[str, PredictorEffect]] = (),
) -> Iterator[str]:
    names = {name for _, effect in effects for name in effect.interacts_with}
    settings = dict.fromkeys(
        f"{effect.predictor.name} = {_format_predictor_value(effect.predictor.typical)}"
        for _, effect in all_effects or effects
        if effect.predictor.name in names
    )
    if settings:
        values = format_truncated_list([*settings], 20)
        yield f"Where predictors interact, the others are held at {values}."


def _build_table(
    name: str,
    title: str,
    columns: Sequence[TableColumn],
    rows: Sequence[dict[str, Cell]],
    note: str,
    model_name: str,
) -> Table:
    """Return the table without its empty columns and cells."""
    cells: list[dict[str, Cell]] = [
        {key: cell for key, cell in row.items() if cell is not None} for row in rows
    ]
    return Table(
        name=name,
        title=title,
        section="model",
        model=model_name,
        columns=tuple(column for column in columns if any(column.key in row for row in cells)),
        rows=tuple(cells),
        note=note,
        policy=_POLICY,
    )


def _build_test_table(
    effects: Sequence[tuple[str, PredictorEffect]], caveats: Sequence[str], model_name: str
) -> Iterator[Table]:
    def build_cells(prefix: str, test: WaldTest | None) -> dict[str, Cell]:
        values = (test.statistic, test.df, test.p_value) if test else ()
        return dict(
            zip((f"{prefix}{k}" for k in ("chi_square", "df", "p_value")), values, strict=False)
        )

    rows: list[dict[str, Cell]] = [
        {"equation": cause or None, "predictor": effect.predictor.name}
        | build_cells("", effect.overall_test)
        | build_cells("nonlinear_", effect.nonlinearity_test)
        for cause, effect in effects
        if effect.overall_test
    ]
    columns = (
        TableColumn("equation", "Equation", "text"),
        TableColumn("predictor", "Predictor", "text"),
        TableColumn("chi_square", "Chi-square"),
        TableColumn("df", "df"),
        TableColumn("p_value", "P", "p_value"),
        TableColumn("nonlinear_chi_square", "Non-linearity: chi-square"),
        TableColumn("nonlinear_df", "Non-linearity: df"),
        TableColumn("nonlinear_p_value", "Non-linearity: P", "p_value"),
    )
    notes = ["Each test covers every term that uses the predictor, interactions included."]
    tests = (effect.overall_test for _, effect in effects)
    if any(test and math.isfinite(test.denominator_df) for test in tests):
        notes.append("P values refer chi-square / df to the F distribution.")
    if rows:
        note = " ".join([*notes, *caveats])
        yield _build_table("tests", "Wald test of each predictor", columns, rows, note, model_name)


def _build_forest_plot(
    rows: Sequence[dict[str, Cell]], scale: _EffectScale, caption: str, model_name: str
) -> Plot:
    intervals = []
    for row in rows:
        cell, label = row["effect"], f"{row['predictor']}: {row['comparison']}"
        assert isinstance(cell, IntervalCell)
        label += f" ({row['equation']})" if row["equation"] else ""
        # A forest plot draws a missing limit as an open interval.
        lower, upper = (cell.estimate if v is None else v for v in (cell.lower, cell.upper))
        intervals.append(IntervalRow(label, cell.estimate, lower, upper))
    limits = np.array([(row.lower, row.upper) for row in intervals], np.float64)
    return Plot(
        name="effects",
        title=f"{scale.label} of each predictor",
        section="model",
        model=model_name,
        figure=Figure(
            x=scale.build_axis(limits),
            y=Axis(""),
            series=(),
            rows=tuple(intervals),
            rows_reference=float(scale.is_ratio),
        ),
        caption=caption,
        policy=_POLICY,
    )


def _build_effect_plot(
    effect: PredictorEffect,
    scale: _EffectScale,
    slope_labels: Sequence[str],
    notes: Sequence[str],
    model_name: str,
) -> Plot:
    predictor, curves = effect.predictor, scale.transform(effect.curve)
    is_continuous = predictor.is_continuous
    x = np.array(predictor.grid if is_continuous else range(len(predictor.grid)), np.float64)
    labels = () if is_continuous else tuple(map(_format_predictor_value, predictor.grid))
    ends = x[[0, -1]] + (0 if is_continuous else np.array([-0.5, 0.5]))
    lines = [series.build_reference_line(ends, [float(scale.is_ratio)] * 2)]
    for colour, (label, curve) in enumerate(zip(slope_labels, curves, strict=True)):
        y, lower, upper = map(round_coordinates, curve)
        has_band = bool(np.isfinite(curve[1]).sum() > 1)
        lines.append(
            Series(
                kind="line" if is_continuous else "points",
                label=label,
                x=round_coordinates(x),
                y=y,
                lower=lower if has_band else None,
                upper=upper if has_band else None,
                colour=colour,
            )
        )
    reference = f"{predictor.name} = {_format_predictor_value(predictor.typical)}"
    band = ", with its pointwise confidence interval" * any(line.lower for line in lines)
    return Plot(
        name=f"partial_effect_{predictor.name}",
        title=f"Partial effect of {predictor.name}",
        section="model",
        model=model_name,
        figure=Figure(
            x=Axis(predictor.name, categories=labels),
            y=scale.build_axis(curves),
            series=tuple(lines),
        ),
        caption=" ".join(
            [
                f"{scale.label} against {reference}{band}, with the other predictors fixed.",
                *notes,
            ]
        ),
        policy=_POLICY,
    )
