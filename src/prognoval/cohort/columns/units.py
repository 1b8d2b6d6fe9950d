"""Converts a model's inputs to its units, and refuses columns that are in another unit."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from prognoval.cohort.columns.levels import Level
from prognoval.cohort.columns.missing_codes import format_code_hint
from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.core.column_specs import InputColumn
from prognoval.core.errors import InputError
from prognoval.core.formatting import (
    format_count,
    format_exact,
    format_list,
    format_number,
    quote_text,
)
from prognoval.core.input_mapping import format_map_option
from prognoval.core.quantities import QUANTITIES, Quantity, fold_unit
from prognoval.io.table import SourceColumn

_MAX_VALUES_IN_HINT = 4
_MIN_ROWS_FOR_MEDIAN = 10
_MAX_ROWS_FOR_MEDIAN = 20_000
_MIN_UNIT_LENGTH_IN_NAME = 4


@dataclass(frozen=True, eq=False)
class Measurements:
    """The values of an input that states its quantity, before any conversion."""

    input_column: InputColumn
    column: SourceColumn
    values: FloatArray
    quantity: Quantity
    model_unit: str

    @classmethod
    def from_input(
        cls, input_column: InputColumn, column: SourceColumn, values: FloatArray
    ) -> Measurements:
        quantity = QUANTITIES[input_column.quantity or ""]
        return cls(
            input_column, column, values, quantity, quantity.parse_unit(input_column.unit or "")
        )

    @property
    def unit(self) -> str:
        """The unit that the values are taken to be in."""
        return self.input_column.column_unit or self.model_unit

    def convert_to_model_unit(self) -> FloatArray:
        return self.quantity.convert(self.values, self.unit, self.model_unit)

    def find_impossible(self) -> BoolArray:
        """Return the mask of the values that no patient can have in `unit`, except --not-na's."""
        minimum, maximum = self._convert_range(self.quantity.possible_range, self.unit)
        is_impossible: BoolArray = (self.values < minimum) | (self.values > maximum)
        if self.column.schema and (real_values := self.column.schema.real_values):
            levels = map(Level.from_value, real_values)
            is_impossible &= ~np.isin(self.values, [each.key for each in levels if each.is_number])
        return is_impossible

    def compute_median(self) -> float | None:
        """Return the median of evenly spaced rows, or None if all of those are missing."""
        sample = self.values[:: 1 + self.values.size // _MAX_ROWS_FOR_MEDIAN]
        sample = sample[~np.isnan(sample)]
        return float(np.median(sample)) if sample.size else None

    def is_likely(self, median: float, unit: str) -> bool:
        """Return whether a cohort is likely to have `median` in `unit`."""
        ranges = self.quantity.possible_range, self.quantity.median_range
        limits = (self._convert_range(bounds, unit) for bounds in ranges)
        return all(minimum <= median <= maximum for minimum, maximum in limits)

    def list_likely_units(self, median: float) -> list[str]:
        """Return the other units in which `median` is likely, and within the model's range."""
        minimum, maximum = self.input_column.range or (-np.inf, np.inf)
        return [
            unit
            for unit in self.quantity.factors
            if unit != self.unit
            and self.is_likely(median, unit)
            and minimum <= self.quantity.convert(np.array(median), unit, self.model_unit) <= maximum
        ]

    def find_named_unit(self) -> str | None:
        """Return the unit with which the column's name ends, if it differs in size from `unit`."""
        name, factors = self.column.name, self.quantity.factors
        units = [
            unit
            for unit in factors
            if len(key := fold_unit(unit)) >= _MIN_UNIT_LENGTH_IN_NAME
            and fold_unit(name).endswith(key)
        ]
        # A product such as 38.67 * chol_mmol_l has been converted already.
        is_other = units and "*" not in name and factors[units[0]] != factors[self.unit]
        return units[0] if is_other else None

    def format_option(self, unit: str) -> str:
        return format_map_option(self.input_column.name, self.input_column.column, unit)

    def _convert_range(self, bounds: tuple[float, float], unit: str) -> FloatArray:
        return self.quantity.convert(np.array(bounds, float), self.quantity.base_unit, unit)


def check_units(inputs: Iterable[Measurements]) -> None:
    """Raise one InputError for all `inputs` that seem to be in another unit, with its remedy."""
    if problems := [problem for item in inputs if (problem := _describe_unit_error(item))]:
        raise InputError(" ".join(problems))


def _describe_unit_error(item: Measurements) -> str | None:
    if (median := item.compute_median()) is None:
        return None
    is_unit_stated = item.input_column.column_unit is not None
    known_count = item.values.size - int(np.count_nonzero(np.isnan(item.values)))
    is_impossible = item.find_impossible()
    impossible_proportion = np.count_nonzero(is_impossible) / known_count
    title, role = item.column.title, f"{quote_text(item.input_column.name)} in {item.unit}"
    opening = f"{title} has a median of about {format_number(float(f'{median:.2g}'))}, which is"
    confirmation = f" If it is in {item.unit}, pass {item.format_option(item.unit)}."
    if impossible_proportion > 0.5:
        remedy = _format_remedy(item, item.list_likely_units(median))
        return f"{opening} impossible for {role}. {remedy or 'Check the column and its unit.'}"
    if not is_unit_stated and (named_unit := item.find_named_unit()):
        remedy = _format_remedy(item, [named_unit])
        return f"{title} names another unit than that of {role}. {remedy}{confirmation}"
    is_median_checked = not is_unit_stated and known_count >= _MIN_ROWS_FOR_MEDIAN
    is_unlikely = is_median_checked and not item.is_likely(median, item.unit)
    if is_unlikely and (remedy := _format_remedy(item, item.list_likely_units(median))):
        return f"{opening} unlikely for {role}. {remedy}{confirmation}"
    if impossible_proportion:
        values = np.unique(item.values[is_impossible])
        hint = (
            format_code_hint(item.column, *map(format_exact, values))
            if values.size <= _MAX_VALUES_IN_HINT
            else "The column may mix units. Convert those rows, or leave their cells empty."
        )
        row_count = format_count(int(np.count_nonzero(is_impossible)), "row")
        item.column.reject_cells(
            is_impossible, f"which is impossible for {role} ({row_count} in all). {hint}"
        )
    return None


def _format_remedy(item: Measurements, units: list[str]) -> str:
    options = format_list([item.format_option(unit) for unit in units], "or") if units else ""
    return options and f"If it is in {format_list(units, 'or')}, pass {options} to convert it."
