"""One row of the long table of results."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import TYPE_CHECKING, Any

from prognoval.core.disclosure import INTERNAL, CutCounts
from prognoval.core.formatting import format_interval
from prognoval.core.traits import EstimateTrait

DEVELOPMENT = "development"
"""The `versus` of a change from the cohort that the model was built on."""
POOLED = "pooled"
"""The `centre` of the random-effects summary of the centres."""
SUPPRESSED_REASON = "hidden, to protect a small count"
"""The `reason` of an estimate that --min-cell suppressed."""

_SCOPE_FIELDS = (
    *("model", "versus", "cohort", "horizon"),
    *("threshold", "subgroup", "centre", "stage", "outcome_class", "snooze"),
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Estimate:
    """One metric's estimate and confidence interval, which is one row of the table of results.

    It prints in one line. `float`, a numeric format, `round` and comparisons with numbers use the
    point estimate, and so does ordering two estimates. Two estimates are equal only if all of their
    fields are.

        result["auc"] > 0.7
        f"{result['auc']:.2f}"

    Those operations raise `ValueError`, with the `reason`, if `estimate` is None.
    """

    measure: str
    model: str | None = None
    versus: str | None = None
    """When set, the row is `model` (or `cohort`) minus `versus`."""
    cohort: str | None = None
    horizon: float | None = None
    threshold: float | None = None
    subgroup: str | None = None
    centre: str | None = None
    """A centre, or one of the studies that were pooled."""
    stage: str | None = None
    """apparent, optimism or corrected. Every design's honest estimate is `corrected`."""
    estimate: float | None = None
    se: float | None = None
    lower: float | None = None
    upper: float | None = None
    prediction_lower: float | None = None
    prediction_upper: float | None = None
    """The prediction interval of a pooled row, for the true value in a new centre."""
    p_value: float | None = None
    method: str | None = None
    n: int | None = None
    events: int | None = None
    reason: str | None = None
    """Why `estimate` is None."""
    note: str | None = None
    """What a reader must know about this row, such as why a limit is open."""
    outcome_class: str | None = None
    """One class's label, `>= LABEL` for an ordinal split, or `A vs B` for a pair of classes."""
    snooze: float | None = None
    """For a measure of fired alerts: the hours after an alert in which no other fires."""
    threshold_rule: str | None = None
    """The rule that `threshold` was estimated by, such as `top:10%`."""
    cuts: tuple[CutCounts, ...] = field(default=(), compare=False, repr=False, metadata=INTERNAL)
    """The counts at its threshold or at its risk groups' edges, followed by the totals."""
    traits: tuple[EstimateTrait, ...] = field(
        default=(), compare=False, repr=False, metadata=INTERNAL
    )
    """Typed facts about how the estimate was computed. No code parses `method` or `note`."""

    def __str__(self) -> str:
        return f"{self._format_name()}: {self._format_value()}"

    def __repr__(self) -> str:
        return f"<Estimate {self}>"

    def __format__(self, format_spec: str) -> str:
        return format(float(self), format_spec) if format_spec else str(self)

    def __float__(self) -> float:
        if self.estimate is None:
            raise ValueError(
                f"{self._format_name()} has no value: {self.reason or 'none was given'}."
            )
        return float(self.estimate)

    def __round__(self, ndigits: int = 0) -> float:
        return round(float(self), ndigits)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Estimate):
            return bool(_get_column_values(self) == _get_column_values(other))
        return self._compare(operator.eq, other)

    def __lt__(self, other: float | Estimate) -> bool:
        return self._compare(operator.lt, other)

    def __le__(self, other: float | Estimate) -> bool:
        return self._compare(operator.le, other)

    def __gt__(self, other: float | Estimate) -> bool:
        return self._compare(operator.gt, other)

    def __ge__(self, other: float | Estimate) -> bool:
        return self._compare(operator.ge, other)

    def _compare(self, relation: Callable[[float, float], bool], other: object) -> bool:
        if not isinstance(other, Real | Estimate):
            return NotImplemented  # type: ignore[no-any-return]
        return relation(float(self), float(other))

    def _format_name(self) -> str:
        values = {name: getattr(self, name) for name in _SCOPE_FIELDS}
        scope = ", ".join(
            f"{name}={value!r}" for name, value in values.items() if value is not None
        )
        return f"{self.measure} [{scope}]" if scope else self.measure

    def _format_value(self) -> str:
        if self.estimate is None and self.reason:
            return f"no value ({' '.join(self.reason.split())})"
        return format_interval(self)


ESTIMATE_COLUMNS = tuple(column.name for column in fields(Estimate) if not column.metadata)
"""The columns of the long table of results."""
_get_column_values = operator.attrgetter(*ESTIMATE_COLUMNS)

if TYPE_CHECKING:

    class ResultEstimate(Estimate):
        """The static type of an `Estimate` that `Result` returns.

        Type checkers accept `result["auc"].estimate > 0.7` with no test for None, as they do for
        `re.Match.group`. A value of None still raises `TypeError` in that comparison.
        """

        estimate: float | Any
        se: float | Any
        lower: float | Any
        upper: float | Any
        prediction_lower: float | Any
        prediction_upper: float | Any
        p_value: float | Any
        n: int | Any
        events: int | Any

else:
    ResultEstimate = Estimate


def to_finite(value: float) -> float | None:
    """Return `value` as a float, or None if it is infinite or NaN."""
    return float(value) + 0.0 if math.isfinite(value) else None
