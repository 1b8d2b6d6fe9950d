"""Parses the options of `pool`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from prognoval.analysis.evaluation.metric_selection import MetricSelection
from prognoval.commands.pool.column_roles import parse_role_map
from prognoval.commands.pool.moderators import ModeratorSpec
from prognoval.commands.pool.options import PoolOptions
from prognoval.commands.pool.saved_results import is_saved_result
from prognoval.config.evaluation.metrics import parse_metric_selection
from prognoval.config.intervals import parse_interval_settings
from prognoval.config.options.declaration import AnyOption
from prognoval.config.reading import parse_read_options
from prognoval.config.recording import record_options
from prognoval.config.requirements import RunContext
from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_argument
from prognoval.stats.intervals import IntervalSettings


@dataclass(frozen=True)
class PoolConfig:
    """How to read the studies, and which of their metrics to pool."""

    interval_settings: IntervalSettings
    selection: MetricSelection | None
    """None pools every metric that the studies give."""
    columns_by_role: Mapping[str, str]
    """The columns of a published table that --map names."""
    read_options: ReadOptions
    recorded_options: Mapping[str, object]
    moderator_spec: ModeratorSpec | None


def parse_config(options: PoolOptions, context: RunContext) -> PoolConfig:
    """Return the configuration. Raises InputError for an option that applies to no source."""
    assert isinstance(context.data, Sequence)
    if all(map(is_saved_result, context.data)):
        table_options: list[AnyOption] = [PoolOptions.map, PoolOptions.sheet]
        if not options.is_set(PoolOptions.characteristics):
            table_options += PoolOptions.encoding, PoolOptions.hidden_rows
        options.reject(table_options, "it is for a table of published results.")
    return PoolConfig(
        parse_interval_settings(options),
        parse_metric_selection(options) if options.measures else None,
        parse_role_map(options.map),
        parse_read_options(options),
        record_options(options),
        _parse_moderator_spec(options, context.data),
    )


def _parse_moderator_spec(options: PoolOptions, sources: Sequence[object]) -> ModeratorSpec | None:
    for name in options.categories:
        if name not in options.moderator:
            raise InputError(f"--categories {format_argument(name)} must be a --moderator too.")
    if not (options.moderator or options.by):
        options.reject(
            [
                PoolOptions.characteristics,
                PoolOptions.na,
                PoolOptions.not_na,
                PoolOptions.date_order,
            ],
            "it is for the columns of --moderator and --by.",
        )
        return None
    is_one_table = len(sources) == 1 and not is_saved_result(sources[0])
    if not (is_one_table or options.is_set(PoolOptions.characteristics)):
        raise InputError(
            "--moderator and --by name columns of one table. Pass --characteristics FILE, with a "
            'row for each study and a column "study" that names it, as its results file is named.'
        )
    return ModeratorSpec(
        tuple(dict.fromkeys(options.moderator)),
        tuple(dict.fromkeys(options.by)),
        options.categories,
        options.characteristics,
    )
