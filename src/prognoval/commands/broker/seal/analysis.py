"""Selects the patients to seal, screens the columns for leaks, and builds the released tables."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from prognoval.analysis.evaluation.model_set import ModelSet
from prognoval.analysis.evaluation.preparation import check_horizon
from prognoval.commands.broker import sealed_frame
from prognoval.commands.broker.seal.blinding import (
    apply_value_labels,
    find_leaking_columns,
)
from prognoval.commands.broker.seal.config import SealConfig
from prognoval.commands.broker.seal.intake import CohortIntake, locate_source_columns, read_intake
from prognoval.commands.broker.seal.leaks import Leak, LeakScreen
from prognoval.core.arrays import Int64Array
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_count
from prognoval.core.outcome import ClassOutcome, ContinuousOutcome, EventOutcome, Outcome
from prognoval.io.table import SourceTable
from prognoval.io.writers.frames import convert_cells
from prognoval.samples.class_views import list_class_views

_MAX_OUTCOME_CODES = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class SealAnalysis:
    """What is to be sealed and released, before anything is written."""

    intake: CohortIntake
    sealed_patients: pl.DataFrame
    released_tables: tuple[SourceTable, ...]
    """The blinded copy, followed by the training part if there is one."""
    excluded_positions: frozenset[int]
    """The columns that the blinded copy lacks."""
    withheld_leaks: Mapping[int, Leak]
    """The columns that restate the outcome, and so were withheld, by position."""
    suspected_leaks: Mapping[int, Leak]
    """The released columns that may reveal the outcome, by position."""
    is_shuffled: bool
    """The order of the rows revealed the outcome, so the blinded copy is in a random order."""


def analyze(data: object, config: SealConfig) -> SealAnalysis:
    """Read and check the cohort in `data`, and write nothing.

    Raises:
        InputError: If the cohort is invalid, if no look could evaluate its outcomes, or if a
            sealed model reads a column that restates the outcome.
    """
    intake = read_intake(data, config)
    sealed_indices, training_indices = _split_holdout(intake.ids, config.holdout, config.seed)
    outcome: Outcome = intake.cohort.outcome.take(sealed_indices)
    _check_outcome_usable(outcome, config)

    events, rows = _list_screened_outcomes(outcome), intake.rows[sealed_indices]
    screens = [LeakScreen(event) for event in events]
    date_order = config.cohort_spec.read_options.date_order
    withheld_leaks: dict[int, Leak] = {}
    for screen in (*screens, *_build_source_screens(screens[0], intake, rows, events[0])):
        withheld_leaks = find_leaking_columns(screen, intake, rows, date_order) | withheld_leaks
    withheld = intake.withheld_positions.union(withheld_leaks)
    excluded = intake.outcome_positions | withheld
    suspected_leaks = {
        position: leak
        for position, column in intake.table.columns.items()
        for screen in reversed(screens)
        if position not in excluded and (leak := screen.find_suspected_leak(column.take(rows)))
    }
    if is_shuffled := any(screen.is_order_informative() for screen in screens):
        rows = np.random.default_rng().permutation(rows)  # With a seed, it could be undone.

    coded_positions = {intake.id_position, *excluded, *_find_coded_inputs(intake, config.models)}
    table = apply_value_labels(intake.table, coded_positions)
    released_tables = [_select_released_part(table, rows, excluded)]
    if config.holdout:
        released_tables.append(
            _select_released_part(table, intake.rows[training_indices], withheld)
        )
    return SealAnalysis(
        intake=intake,
        sealed_patients=_build_sealed_frame(intake, sealed_indices, config.protocol_columns),
        released_tables=tuple(released_tables),
        excluded_positions=excluded,
        withheld_leaks=withheld_leaks,
        suspected_leaks=suspected_leaks,
        is_shuffled=is_shuffled,
    )


def _list_screened_outcomes(outcome: Outcome) -> list[EventOutcome]:
    """Return event outcomes of which a column must reveal one to reveal `outcome`.

    A measurement is screened as follow-up is, and by whether it is above its median.
    """
    if isinstance(outcome, ContinuousOutcome):
        is_high = outcome.values > np.median(outcome.values)
        return [EventOutcome(is_high.view(np.int8), outcome.values)]
    if isinstance(outcome, ClassOutcome):
        views = {*list_class_views(outcome), *list_class_views(replace(outcome, is_ordered=False))}
        return [view.to_binary_outcome(outcome) for view in sorted(views, key=lambda v: v.label)]
    assert isinstance(outcome, EventOutcome)
    return [outcome]


def _check_outcome_usable(outcome: Outcome, config: SealConfig) -> None:
    if isinstance(outcome, EventOutcome) and outcome.is_time_to_event:
        for horizon in (None, *config.horizons):
            check_horizon(outcome, horizon, config.time_column)
    elif config.horizons:
        raise InputError("The protocol names a horizon, but --outcome has no follow-up.")
    elif not np.ptp(outcome.arrays[0]):
        raise InputError(
            "Every patient to be sealed has the same outcome, so a look could show little. "
            "Check --outcome and --positive, or seal more patients."
        )


def _build_source_screens(
    screen: LeakScreen, intake: CohortIntake, rows: Int64Array, outcome: EventOutcome
) -> Iterator[LeakScreen]:
    """Yield a screen for each measurement that a yes or no outcome's term is cut from.

    A copy of `time` reveals the outcome `time < 2`, so it is screened for as follow-up is.
    """
    for position in sorted(intake.outcome_positions) if outcome.is_binary else ():
        column = intake.typed_table.columns[position]
        if column.schema and column.schema.is_numeric:
            values = screen.read_numbers(column.take(rows))
            if values is not None and np.unique(values).size > _MAX_OUTCOME_CODES:
                yield LeakScreen(
                    replace(outcome, time=np.nan_to_num(values, nan=np.nanmax(values)))
                )


def _find_coded_inputs(intake: CohortIntake, models: ModelSet) -> Iterator[int]:
    """Yield the positions of columns that a sealed model reads by their codes, not their labels."""
    for request in models.input_requests:
        for model_input in request.columns:
            if model_input.column not in intake.table:  # A term computes with the codes.
                yield from locate_source_columns(intake.table, [model_input.column])
            elif not any(isinstance(level, str) for level in model_input.levels or ()):
                yield intake.table.positions_by_name[model_input.column]


def _split_holdout(
    ids: pl.Series, holdout: float | None, seed: int
) -> tuple[Int64Array, Int64Array]:
    """Return the indices of the sealed patients and of the others, independently of row order."""
    size = len(ids)
    if holdout is None:
        return np.arange(size), np.arange(0)
    count = round(holdout * size)
    if not 0 < count < size:
        raise InputError(
            f"--holdout {holdout} of {format_count(size, 'patient')} leaves one part empty."
        )
    shuffled = np.random.default_rng(seed).permutation(ids.arg_sort().to_numpy().astype(np.intp))
    return np.sort(shuffled[:count]), np.sort(shuffled[count:])


def _select_released_part(
    table: SourceTable, rows: Int64Array, excluded: Collection[int]
) -> SourceTable:
    """Return `rows` without the `excluded` columns. No name is located, so ids stay as text."""
    columns = [column.take(rows) for p, column in table.columns.items() if p not in excluded]
    header = tuple(name for p, name in enumerate(table.header) if p not in excluded)
    return SourceTable(table.name, header, dict(enumerate(columns)), {}, separator=table.separator)


def _build_sealed_frame(
    intake: CohortIntake, sealed_indices: Int64Array, extra_columns: Sequence[str]
) -> pl.DataFrame:
    table, outcome = intake.typed_table, intake.cohort.outcome.take(sealed_indices)
    extra_cells = {
        name: convert_cells(table, table.positions_by_name[name])[intake.rows[sealed_indices]]
        for name in extra_columns
    }
    return pl.DataFrame(
        {
            sealed_frame.ID: intake.ids.gather(sealed_indices),
            **sealed_frame.build_outcome_columns(outcome),
            **extra_cells,
        }
    )
