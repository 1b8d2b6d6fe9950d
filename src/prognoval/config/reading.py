"""Parses the options that define how a table is read."""

from prognoval.config.options.cohort import CohortOptions, ColumnOptions, FileOptions
from prognoval.config.options.declaration import Options
from prognoval.config.options.validation import ValidateOptions
from prognoval.core.column_specs import ReadOptions


def parse_read_options(options: Options) -> ReadOptions:
    """Return how to read a table, with defaults for the options that a command lacks."""
    return ReadOptions(
        sheet=options.get(FileOptions.sheet),
        encoding=options.get(FileOptions.encoding),
        missing="refuse" if options.get(CohortOptions.missing) == "refuse" else "drop",
        hidden_rows=options.get(FileOptions.hidden_rows),
        date_order=options.get(ColumnOptions.date_order),
        na=options.get(ColumnOptions.na),
        not_na=options.get(ColumnOptions.not_na),
        is_shared=options.is_set(ValidateOptions.development),
    )
