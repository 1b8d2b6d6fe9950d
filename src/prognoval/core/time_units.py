"""Units of follow-up. A year is 365.25 days, and a month is a twelfth of it."""

from prognoval.core.formatting import format_exact

HOURS_PER_UNIT = frozendict(hours=1.0, days=24.0, weeks=168.0, months=730.5, years=8766.0)
TIME_UNITS = tuple(HOURS_PER_UNIT)


def convert_time(time: float, unit: str, target_unit: str) -> float:
    """Return `time`, which is in `unit`, in `target_unit`."""
    return (
        time if unit == target_unit else time * HOURS_PER_UNIT[unit] / HOURS_PER_UNIT[target_unit]
    )


def format_duration(length: float, unit: str) -> str:
    """Return `length` with its unit, such as `1 year` or `5 years`."""
    return f"{format_exact(length)} {unit.removesuffix('s') if length == 1 else unit}"


def format_horizon(horizon: float | None, unit: str | None) -> str:
    """Return a phrase such as ` by 5 years`, or an empty string if `horizon` is None."""
    if horizon is None:
        return ""
    if unit is None:
        return f" by time {format_exact(horizon)}"
    return f" by {format_duration(horizon, unit)}"
