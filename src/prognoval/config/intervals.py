"""Parses the options that define confidence intervals."""

from prognoval.config.options.analysis import IntervalOptions, MethodOptions
from prognoval.config.options.declaration import Options
from prognoval.stats.intervals import IntervalSettings


def parse_interval_settings(options: Options) -> IntervalSettings:
    """Return the level, method and seed of intervals, with defaults for those a command lacks."""
    is_wald = options.get(IntervalOptions.interval) == "wald"
    return IntervalSettings(
        options.get(IntervalOptions.level), is_wald, options.get(MethodOptions.seed)
    )
