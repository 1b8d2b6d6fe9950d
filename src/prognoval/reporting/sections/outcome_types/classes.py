"""The tables and plots that show every class, split or pair of classes together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.outcome_types.class_curves import (
    MAX_ROWS_PER_CLASS,
    MIN_ROWS_FOR_QUARTILES,
    ClassFigures,
)
from prognoval.core.disclosure import ESTIMATES, DisclosurePolicy
from prognoval.core.elements import Cell, Plot, Table, TableColumn
from prognoval.core.figure import Axis, Figure, Series
from prognoval.core.outcome import ClassOutcome
from prognoval.core.round_numbers import choose_round_edges
from prognoval.reporting.class_parts import format_class_label
from prognoval.reporting.sections import series
from prognoval.reporting.sections.metric_tables import to_metric_cell

_HEADLINE_METRICS = ("auc", "oe_ratio", "calibration_intercept", "calibration_slope")
_MAX_HEADLINE_COLUMNS = 3
_DODGE_WIDTH = 0.4


def build_class_tables(
    name: str, results: Mapping[str, Sequence[ModelPerformance]], outcome: ClassOutcome
) -> Iterator[Table]:
    """Yield a table called `name` for each model, with a row for each label in `results`."""
    if not results:
        return
    is_pairs = name == "class_pairs"
    heading = "Classes" if is_pairs else "Split" if outcome.is_ordered else "Class"
    title = "Each pair of classes" if is_pairs else f"Each {heading.lower()}"
    note = "Each class is set against the rest."
    if is_pairs or outcome.is_ordered:
        note = (
            "Among the patients of those two classes."
            if is_pairs
            else "Each split is on the summed risk."
        )
    for performances in zip(*results.values(), strict=True):
        keys = [
            key
            for key in performances[0].estimates
            if key.threshold is None and all(key in other.estimates for other in performances)
        ]
        target = performances[0].target
        is_abridged = len(keys) > _MAX_HEADLINE_COLUMNS
        rows: tuple[dict[str, Cell], ...] = tuple(
            {
                "outcome_class": label,
                **{key.name: to_metric_cell(performance.estimates[key]) for key in keys},
            }
            for label, performance in zip(results, performances, strict=True)
        )
        main_keys = [key for key in keys if key.name in _HEADLINE_METRICS] if is_abridged else keys
        sections = {name: ("discrimination" if is_pairs else "summary", main_keys or keys)}
        if main_keys and is_abridged:
            other_keys = [key for key in keys if key not in main_keys]
            sections["class_details"] = ("calibration", other_keys)
        for table_name, (section, table_keys) in sections.items() if keys else ():
            columns = (
                TableColumn("outcome_class", heading, "text"),
                *(TableColumn(key.name, key.metric.label) for key in table_keys),
            )
            yield Table(
                name=table_name,
                title=f"{title}{' in detail' * (table_name != name)}, for {target.title}",
                section=section,
                columns=columns,
                rows=tuple({column.key: row[column.key] for column in columns} for row in rows),
                note=note,
                headline=section == "summary",
                model=target.model,
                policy=ESTIMATES,
            )


def build_class_plots(model: str, outcome: ClassOutcome, figures: ClassFigures) -> Iterator[Plot]:
    """Yield the calibration curves of all classes, and the predictions by observed class."""
    remark = f" It uses {MAX_ROWS_PER_CLASS:,} patients of each larger class, reweighted."
    remark *= figures.is_subsampled
    policy = DisclosurePolicy(topics=("measures",), counts=tuple(outcome.class_sizes.tolist()))
    if figures.curves:
        highest = max(max(c.predicted.max(), c.observed.max()) for c in figures.curves)
        limits = (0.0, min(float(choose_round_edges(0, highest, 10)[-1]), 1.0))
        curves = (
            series.build_line(
                curve.predicted, curve.observed, format_class_label(curve.label), index
            )
            for index, curve in enumerate(figures.curves)
        )
        yield Plot(
            name="calibration",
            title=f"Calibration of {model}, for each {'split' if outcome.is_ordered else 'class'}",
            section="calibration",
            model=model,
            figure=Figure(
                x=Axis("Predicted risk", limits, percent=True),
                y=Axis("Observed risk", limits, percent=True),
                series=(series.build_reference_line(limits, limits, "Ideal"), *curves),
                square=True,
            ),
            caption="Below the diagonal the model's risks are too high, and above it too low. The "
            f"curves come from one multinomial fit on the log ratios of the risks.{remark}",
            policy=policy,
        )
    if not np.isnan(figures.quartiles).all():
        y = Axis("Predicted risk", percent=True)
        if outcome.is_ordered:
            y = Axis("Expected class, from 1 for the lowest")
        yield Plot(
            name="risks_by_outcome",
            title=f"Predictions of {model}, by observed class",
            section="discrimination",
            model=model,
            figure=Figure(
                x=Axis("Observed class", categories=outcome.classes),
                y=y,
                series=tuple(_build_quartile_points(outcome, figures)),
            ),
            caption="Points are medians, and whiskers reach the quartiles. A class of under "
            f"{MIN_ROWS_FOR_QUARTILES} patients is left out.{remark}",
            policy=replace(policy, counts=()),
        )


def _build_quartile_points(outcome: ClassOutcome, figures: ClassFigures) -> Iterator[Series]:
    count = len(figures.quartiles)
    for index, quartiles in enumerate(figures.quartiles + outcome.is_ordered):
        lower, median, upper = map(series.to_coordinates, quartiles.T)
        offset = _DODGE_WIDTH * ((index + 0.5) / count - 0.5)
        yield Series(
            kind="points",
            label="" if outcome.is_ordered else f"Risk of {outcome.classes[index]}",
            x=series.to_coordinates(np.arange(outcome.class_count) + offset),
            y=median,
            lower=lower,
            upper=upper,
            colour=index,
        )
