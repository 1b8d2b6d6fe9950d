"""Looks up the estimates of an `alerts` report by rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from prognoval.core.estimate import Estimate
from prognoval.core.formatting import format_number


class AlertRule(NamedTuple):
    """One point of the grid, in one population. A field that does not apply is None."""

    model: str | None = None
    horizon: float | None = None
    threshold: float | None = None
    snooze: float | None = None
    subgroup: str | None = None
    centre: str | None = None

    @classmethod
    def from_row(cls, row: Estimate) -> AlertRule:
        return cls(row.model, row.horizon, row.threshold, row.snooze, row.subgroup, row.centre)

    @property
    def is_overall(self) -> bool:
        return self.subgroup is None and self.centre is None


@dataclass(frozen=True, eq=False)
class EstimateGrid:
    """The rows of a report, indexed by measure and rule."""

    rows: Sequence[Estimate]

    @cached_property
    def _rows_by_key(self) -> dict[tuple[str, AlertRule], Estimate]:
        return {(row.measure, AlertRule.from_row(row)): row for row in self.rows}

    def get_row(self, measure: str, rule: AlertRule) -> Estimate | None:
        """Return the row of `measure` at `rule`, which may be the same for every window."""
        rows = self._rows_by_key
        return rows.get((measure, rule)) or rows.get((measure, rule._replace(horizon=None)))

    def list_rules(self, measure: str) -> list[AlertRule]:
        """Return the rules at which `measure` has a row, in the order of the rows."""
        return [rule for name, rule in self._rows_by_key if name == measure]


def format_hours(hours: float | None) -> str:
    """Return a duration such as `8 h`."""
    return f"{format_number(hours or 0)} h"


def format_snooze(hours: float | None) -> str:
    """Return `no snooze`, or text such as `snooze 8 h`."""
    return f"snooze {format_hours(hours)}" if hours else "no snooze"
