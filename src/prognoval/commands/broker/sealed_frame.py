"""The frame that a vault stores, with one row for each patient, and the options that it fixes."""

import io
from collections.abc import Mapping

import numpy as np
import polars as pl

from prognoval.config.options.analysis import PredictionOptions, TypedPredictionOptions
from prognoval.config.options.cohort import ColumnOptions, OutcomeOptions
from prognoval.config.options.validation import ValidateOptions
from prognoval.core.outcome import ClassOutcome, EventOutcome, Outcome
from prognoval.core.summaries import OutcomeCoding

ID, STATUS, TIME, ENTRY = "sealed id", "sealed status", "sealed time", "sealed entry"
"""The status is coded as in `EventOutcome`, or is a class's label or a measurement. Other columns
keep the names that the protocol uses."""

SEAL_TIME_OPTIONS = frozenset(
    {*OutcomeOptions.declarations, *ColumnOptions.declarations, "id", "missing", "where", "model"}
) - {"horizon", "time_unit"} | {"outcome_type"}
"""The options that were applied when the cohort was sealed."""


def list_protocol_columns(options: Mapping[str, object]) -> list[str]:
    """Return the cohort's columns that a protocol's analysis needs, such as its subgroups."""
    names = ValidateOptions.declarations
    excluded = SEAL_TIME_OPTIONS | {
        *PredictionOptions.declarations,
        *TypedPredictionOptions.declarations,
    }
    values = (
        v for key, v in options.items() if key not in excluded and names[key].metavar == "COL"
    )
    flat = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return list(dict.fromkeys(map(str, flat)))


def build_outcome_columns(outcome: Outcome) -> dict[str, np.ndarray]:
    """Return the columns in which the frame stores `outcome`."""
    if isinstance(outcome, ClassOutcome):
        return {STATUS: np.take(outcome.classes, outcome.codes)}
    return dict(zip((STATUS, TIME, ENTRY), outcome.arrays, strict=False))


def build_outcome_options(frame: pl.DataFrame, coding: OutcomeCoding) -> dict[str, object]:
    """Return the options with which `validate` reads the outcome from `frame`."""
    if coding.kind:
        order = {"order": [*coding.classes]} if coding.classes else {}
        return {"outcome": STATUS, "outcome_type": coding.kind, **order}
    if TIME not in frame:
        return {"outcome": STATUS}
    causes = {"cause": 1, "censored": 0} if (frame[STATUS] == 2).any() else {}
    entry = {"delayed_entry": ENTRY} if ENTRY in frame else {}
    return {"time": TIME, "event": STATUS, **entry, **causes}


def read_outcome(frame: pl.DataFrame) -> EventOutcome:
    time, entry = (frame[name].to_numpy() if name in frame else None for name in (TIME, ENTRY))
    return EventOutcome(frame[STATUS].to_numpy(), time, entry=entry)


def serialize_frame(frame: pl.DataFrame) -> bytes:
    content = io.BytesIO()
    frame.write_parquet(content)
    return content.getvalue()


def deserialize_frame(content: bytes) -> pl.DataFrame:
    return pl.read_parquet(io.BytesIO(content))
