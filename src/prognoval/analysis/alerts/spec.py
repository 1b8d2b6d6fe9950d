"""The grid of alert rules to evaluate."""

from collections.abc import Mapping
from dataclasses import dataclass

from prognoval.stats.intervals import IntervalSettings


@dataclass(frozen=True, kw_only=True)
class AlertSpec:
    """The thresholds, windows and snoozes. Durations are in hours, and ascending."""

    thresholds: Mapping[str, tuple[float, ...]]
    """The thresholds of each score, on the user's scale."""
    windows: tuple[float, ...]
    snoozes: tuple[float, ...]
    settings: IntervalSettings
    metric_names: tuple[str, ...] = ()
    """Registered metrics to estimate over scores, beside the default ones."""
