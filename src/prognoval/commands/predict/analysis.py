"""Computes the columns that a model adds to a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from prognoval.cohort.loader import load_inputs
from prognoval.commands.predict.config import PredictConfig
from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, quote_text
from prognoval.core.inputs import ModelInputs
from prognoval.core.notices import CohortNotice
from prognoval.io.column_selection import fold_name
from prognoval.io.table import SourceTable
lazy from prognoval.models.risks import assign_groups


@dataclass(frozen=True)
class PredictionTable:
    """A table as it was read, and the columns to append to it."""

    source: SourceTable
    predictions: pl.DataFrame
    """It has a row for every row of `source`, which is null where an input is missing."""
    notices: tuple[CohortNotice, ...]


def compute_predictions(
    data: object, config: PredictConfig, *, reads_all_columns: bool
) -> PredictionTable:
    """Read `data` and predict. Raises `InputError` if a new column's name is already in use."""
    loaded = load_inputs(
        data, config.input_spec, config.read_options, keeps_all_columns=reads_all_columns
    )
    predictions = pl.DataFrame(list(_compute_columns(config, loaded.inputs)))
    _check_name_collisions(predictions.columns, loaded.table)
    predictions = _expand_to_all_rows(predictions, loaded.inputs, loaded.table)
    return PredictionTable(loaded.table, predictions, loaded.notices)


def _compute_columns(config: PredictConfig, inputs: ModelInputs) -> Iterator[pl.Series]:
    predictor, horizons, time_unit = config.predictor, config.horizons, config.time_unit
    name = config.column_name
    model, stem = predictor.model_file, name or "risk"
    if model and model.class_labels:
        for label, risks in zip(model.class_labels, model.compute_class_risks(inputs), strict=True):
            yield pl.Series(f"{stem}_{label}", risks)
    elif model and model.outcome_type == "continuous":
        stem = name or "prediction"
        yield pl.Series(stem, model.compute_linear_predictor(inputs))
    elif model and model.kind == "points":
        points_name = f"{name}_points" if predictor.has_risks else name
        totals = _to_integer_series(model.compute_linear_predictor(inputs))
        yield pl.Series(points_name if name else "points", totals)
    elif not predictor.has_risks:
        yield pl.Series(
            name or "score", predictor.build_predictions(inputs, horizons, time_unit)[0].values
        )
    for horizon in horizons if predictor.has_risks else ():
        suffix = f"_{format_exact(horizon)}" if horizon and len(horizons) > 1 else ""
        yield pl.Series(stem + suffix, predictor.predict_risks(inputs, horizon, time_unit))
    if model and model.groups:
        group_codes = assign_groups(model, model.groups, inputs)
        yield pl.Series(f"{stem}_group", model.groups.labels).gather(group_codes)


def _to_integer_series(points: FloatArray) -> pl.Series:
    """Return `points` as integers if all are integral, and as floats otherwise."""
    series = pl.Series(points)
    integers = series.cast(pl.Int64, strict=False)
    return integers if (integers == series).all(ignore_nulls=False) else series


def _check_name_collisions(names: Sequence[str], table: SourceTable) -> None:
    existing_names = {fold_name(name): name for name in table.header}
    for name in names:
        if (existing := existing_names.get(fold_name(name))) is not None:
            raise InputError(
                f"The table already has a column {quote_text(existing)}, which is never "
                "overwritten. Name the new one with --column, such as --column new_risk."
            )


def _expand_to_all_rows(
    predictions: pl.DataFrame, inputs: ModelInputs, table: SourceTable
) -> pl.DataFrame:
    """Return `predictions` with a null row wherever `table` lacks an input."""
    if inputs.source_indices is None:
        return predictions
    source_rows = pl.repeat(None, table.height, dtype=pl.Int64, eager=True)
    return predictions.select(
        pl.all().gather(source_rows.scatter(inputs.source_indices, np.arange(inputs.size)))
    )
