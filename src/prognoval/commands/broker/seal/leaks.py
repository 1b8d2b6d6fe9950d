"""Detects columns that appear to reveal the outcome."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import betaln, logsumexp

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.cohort import Prediction
from prognoval.core.errors import InputError
from prognoval.core.outcome import EventOutcome
from prognoval.io.column_selection import fold_name
from prognoval.io.table import SourceColumn
from prognoval.io.text import read_text
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.time_grid import build_time_grid

MAX_SCREENED_ROWS = 20_000
"""A column that reveals the outcome does so in a random sample too."""

MIN_CORRELATED_ROWS = 10

_NEAR_PERFECT = 0.95
_LOG_FALSE_ALARM_RATE = math.log(1e-5)
_LOG_FALSE_ALARM_RATE_OF_DATES = math.log(2e-3)
"""A table has few columns of dates, so weaker evidence suffices."""
_MIN_Z_SCORE = 4
"""A threshold in standard errors, so that a small cohort's many columns raise no false alarm."""
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_DECIMAL_COMMA = r"\b0,[0-9]|[0-9],(?:[0-9]{1,2}|[0-9]{4,})(?:[^0-9]|$)"
_ANNOTATED_NUMBER = rf"^[<>≤≥=~\s]*(-?{_NUMBER})[\pL\s+*.()]*$"
_DAYS_PER_UNIT = {
    "y|yrs?|years?": 365.25,
    "m|mos?|mths?|months?": 365.25 / 12,
    "w|wks?|weeks?": 7.0,
    "d|days?": 1.0,
}
_OUTCOME_NAME_PATTERN = re.compile(
    r"\b(?:death|died|dead|deceased|alive|mortality|surviv\w*|outcome|censor\w*|follow ?up|"
    r"relapse|recurrence|last (?:seen|contact))\b"
)


type LeakKind = Literal["follow_up", "missingness", "value", "separation", "name", "pair"]


@dataclass(frozen=True)
class Leak:
    """The evidence that a column reveals the outcome."""

    kind: LeakKind
    detail: str = ""
    """The suspicious word of a `name`, or the name of the other column of a `pair`."""


def correlate_ranks(values: FloatArray, time: FloatArray) -> tuple[float, int]:
    """Return Spearman's correlation and its row count, with 0 if the rows cannot give one."""
    is_known = ~np.isnan(values)
    first, second = (pl.Series(array[is_known]).rank().to_numpy() for array in (values, time))
    if first.size < MIN_CORRELATED_ROWS or not (np.ptp(first) and np.ptp(second)):
        return 0.0, first.size
    return float(np.corrcoef(first, second)[0, 1]), first.size


def _compute_log_overlap_p_value(is_marked: BoolArray, is_affected: BoolArray) -> float:
    """Return the log of the hypergeometric probability that the two overlap this much or more."""
    size, marked_count, affected_count = (
        is_marked.size,
        int(is_marked.sum()),
        int(is_affected.sum()),
    )
    overlaps = np.arange(is_affected[is_marked].sum(), min(marked_count, affected_count) + 1)

    def log_choose(n: int, k: int | Int64Array) -> FloatArray:
        return np.asarray(-math.log(n + 1) - betaln(n - k + 1, k + 1))

    others = log_choose(size - affected_count, marked_count - overlaps)
    log_combinations = logsumexp(log_choose(affected_count, overlaps) + others)
    return float(log_combinations - log_choose(size, marked_count))


class LeakScreen:
    """Tests columns for leakage of one outcome, on a fixed sample of its rows."""

    def __init__(self, outcome: EventOutcome) -> None:
        size = outcome.status.size
        self.rows = np.sort(np.random.default_rng(0).permutation(size)[:MAX_SCREENED_ROWS])
        self.event = outcome.status[self.rows] == 1
        self.status = outcome.status[self.rows]
        self.time = None if outcome.is_binary else pl.Series(outcome.follow_up_time[self.rows])
        self.time_grid = build_time_grid(EventOutcome(self.event.astype(np.int8)), None)

    def is_order_informative(self) -> bool:
        """Return whether the rows appear to be sorted, even approximately, by event or by
        follow-up.
        """
        order = pl.Series(self.rows, dtype=pl.Float64)
        return self._discriminates_event(order.to_numpy(), 0.75) or self._correlates_with_time(
            order
        )

    def read_numbers(self, column: SourceColumn) -> FloatArray | None:
        """Return the cells as numbers with NaN for the rest, or None unless most are numbers."""
        numbers: pl.Series | None
        if column.cells.dtype.is_numeric() or column.cells.dtype == pl.Duration:
            numbers = column.cells.cast(pl.Float64)
        elif (text := self._read_text(column)) is None or (numbers := _parse_numbers(text)) is None:
            return None
        values = numbers.to_numpy()
        return np.where(np.isfinite(values), values, np.nan)

    def find_restatement(
        self, column: SourceColumn, values: FloatArray | None, *, is_date: bool
    ) -> Leak | None:
        """Return how `column` restates the outcome, or None. It holds only the screen's `rows`.

        `values` are its numbers or dates. A column that merely predicts well is no restatement.
        """
        if values is not None and self.time is not None:
            correlation, row_count = correlate_ranks(values, self.time.to_numpy())
            if correlation >= (_NEAR_PERFECT if row_count > _MIN_Z_SCORE**2 else 0.99):
                return Leak("follow_up")
        is_numeric = column.cells.dtype.is_numeric()
        cells = pl.Series(values, nan_to_null=True) if is_numeric else self._read_text(column)
        if cells is None or not cells.count():
            return None
        # A placeholder, such as 0 or 1900-01-01, may stand for an empty cell.
        is_filled = cells.is_not_null().to_numpy()
        is_unusual = cells.ne_missing(cells.mode().sort()[0]).to_numpy()
        for is_marked, min_proportion in (
            (is_filled, 0),
            (is_unusual, 0 if is_date else _NEAR_PERFECT),
        ):
            if any(
                self._identifies_event_type(mask, min_proportion, is_date)
                for mask in (is_marked, ~is_marked)
            ):
                return Leak("missingness" if is_marked is is_filled else "value")
        if 2 < cells.n_unique() <= len(cells) // 10 and self._identifies_event_type(
            self._compute_event_rates(cells) == 1, _NEAR_PERFECT, is_date
        ):
            return Leak("value")
        return None

    def separates_events(self, values: FloatArray) -> bool:
        """Return whether `values` rank those with the event almost perfectly, either way."""
        is_known = ~np.isnan(values)
        median = np.median(values[is_known]) if is_known.any() else 0
        return self._discriminates_event(np.where(is_known, values, median))

    def _identifies_event_type(
        self, is_marked: BoolArray, min_proportion: float, is_date: bool
    ) -> bool:
        """Return whether nearly all marked rows have one type of event, beyond chance.

        They must also be at least `min_proportion` of the rows with that type.
        """
        limit = _LOG_FALSE_ALARM_RATE_OF_DATES if is_date else _LOG_FALSE_ALARM_RATE
        for is_affected in (self.event, self.status > 0, self.status > 1):
            # Where nearly all have the event, a strong predictor also marks few without it.
            purity = 1 - (1 - _NEAR_PERFECT) * (1 - is_affected.mean())
            min_count = max(purity * is_marked.sum(), min_proportion * is_affected.sum(), 1)
            if (
                is_affected[is_marked].sum() >= min_count
                and _compute_log_overlap_p_value(is_marked, is_affected) < limit
            ):
                return True
        return False

    def find_suspected_leak(self, column: SourceColumn) -> Leak | None:
        """Return the first evidence that `column` (all sealed rows) may reveal the outcome."""
        return next(self._iter_evidence(column), None)

    def _iter_evidence(self, column: SourceColumn) -> Iterator[Leak]:
        if (text := self._read_text(column.take(self.rows))) is not None and text.count():
            yield from self._iter_value_evidence(text)
        if match := _OUTCOME_NAME_PATTERN.search(fold_name(re.sub(r"\W", " ", column.name))):
            yield Leak("name", match[0])

    def _read_text(self, column: SourceColumn) -> pl.Series | None:
        try:
            return read_text(column)
        except InputError:
            return column.cells if column.cells.dtype == pl.String else None

    def _iter_value_evidence(self, text: pl.Series) -> Iterator[Leak]:
        is_missing = text.is_null().to_numpy()
        if is_missing.any() and (self._marks_events(is_missing) or self._marks_events(~is_missing)):
            yield Leak("missingness")
        numbers = _parse_numbers(text)
        ranks = (text if numbers is None else numbers).rank().cast(pl.Float64)
        if self._discriminates_event(ranks.fill_null(0).to_numpy()) or self._levels_predict_event(
            text
        ):
            yield Leak("separation")
        if self._correlates_with_time(ranks):
            yield Leak("follow_up")

    def _levels_predict_event(self, text: pl.Series) -> bool:
        if not 1 < text.n_unique() <= len(text) // 10:
            return False
        event_rates = self._compute_event_rates(text)
        return self._marks_events(event_rates == 1) or self._discriminates_event(event_rates)

    def _compute_event_rates(self, text: pl.Series) -> FloatArray:
        frame = pl.DataFrame({"level": text, "event": self.event})
        return frame.select(pl.col("event").mean().over("level")).to_series().to_numpy()

    def _marks_events(self, is_marked: BoolArray) -> bool:
        """Return whether `is_marked` covers at least half of the events and almost no other
        patient.
        """
        true_positive_count = int(self.event[is_marked].sum())
        is_precise = true_positive_count >= max(
            self.event.sum() / 2, _NEAR_PERFECT * is_marked.sum(), 1
        )
        null_rate = self.event.mean() / _NEAR_PERFECT
        return bool(
            is_precise and min(null_rate, 1) ** true_positive_count < 1e-5
        ) or self._discriminates_event(is_marked.astype(np.float64))

    def _discriminates_event(self, values: FloatArray, min_auc: float = _NEAR_PERFECT) -> bool:
        case_count, size = int(self.event.sum()), self.event.size
        if not 0 < case_count < size:
            return False
        sample = RankedSample.from_ranking(
            Ranking.from_prediction(Prediction("", "score", values)), *self.time_grid
        )
        excess_auc = abs(METRIC_REGISTRY["auc"].estimate(sample).value - 0.5)
        null_se = math.sqrt((size + 1) / (12 * case_count * (size - case_count)))
        return excess_auc >= max(min_auc - 0.5, _MIN_Z_SCORE * null_se)

    def _correlates_with_time(self, ranks: pl.Series) -> bool:
        if self.time is None:
            return False
        correlation, row_count = correlate_ranks(ranks.to_numpy(), self.time.to_numpy())
        return row_count > _MIN_Z_SCORE**2 and abs(correlation) >= _NEAR_PERFECT


def _parse_numbers(text: pl.Series) -> pl.Series | None:
    """Return the number in each cell of `text`, or None unless most cells hold one.

    A unit or a censoring mark may accompany it, as in R's `412 days` and `412+`.
    """
    has_decimal_comma = text.str.contains(_DECIMAL_COMMA).any()
    text = text.str.replace_all(",", "." if has_decimal_comma else "", literal=True)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.count() < text.count():
        lowercase = text.str.to_lowercase()
        annotated = lowercase.str.extract(_ANNOTATED_NUMBER).cast(pl.Float64, strict=False)
        numbers = numbers.fill_null(_parse_days(lowercase)).fill_null(annotated)
    return numbers if 2 * numbers.count() > text.count() else None


def _parse_days(text: pl.Series) -> pl.Series:
    """Return lowercase durations such as `3y 2m` or `5 weeks` in days, and null for other cells."""
    terms = (
        pl.first().str.extract(rf"({_NUMBER})\s*(?:{unit})(?:[^\pL]|$)").cast(pl.Float64) * days
        for unit, days in _DAYS_PER_UNIT.items()
    )
    days = pl.sum_horizontal(terms)
    return text.to_frame().select(pl.when(days > 0).then(days)).to_series()
