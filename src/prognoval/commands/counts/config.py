"""Parses the options of `counts`, which takes either a table or the accuracy of a test."""

from dataclasses import dataclass

from prognoval.analysis.evaluation.metric_selection import DependentOption
from prognoval.analysis.grouped.performance import GroupedAnalysisSpec
from prognoval.commands.counts.options import CountsOptions
from prognoval.commands.counts.predictive_values import AccuracySpec
from prognoval.config.evaluation.metrics import parse_dependent_options, parse_metric_selection
from prognoval.config.intervals import parse_interval_settings
from prognoval.config.reading import parse_read_options
from prognoval.config.requirements import RunContext
from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_list

_ACCURACY_OPTIONS = (CountsOptions.sensitivity, CountsOptions.specificity, CountsOptions.prevalence)
_SAMPLE_SIZE_OPTIONS = (CountsOptions.cases, CountsOptions.controls)
_TABLE_OPTIONS = (
    CountsOptions.threshold,
    CountsOptions.harm_threshold,
    CountsOptions.min_group_size,
    CountsOptions.measures,
    CountsOptions.interval,
    CountsOptions.sheet,
    CountsOptions.encoding,
    CountsOptions.hidden_rows,
)


@dataclass(frozen=True)
class GroupedTableConfig:
    """How to read and evaluate a table of counts."""

    spec: GroupedAnalysisSpec
    read_options: ReadOptions
    dependent_options: tuple[DependentOption, ...]


type CountsConfig = GroupedTableConfig | AccuracySpec


def parse_config(options: CountsOptions, context: RunContext) -> CountsConfig:
    """Return the configuration. Raises InputError for an option of the other kind of input."""
    if context.data is None:
        return _parse_accuracy(options)
    options.reject(
        [*_ACCURACY_OPTIONS, *_SAMPLE_SIZE_OPTIONS], "it replaces a table. Give one or the other."
    )
    if options.threshold:
        options.reject(
            [CountsOptions.harm_threshold],
            "--threshold is a risk, so it is the harm threshold too.",
        )
    spec = GroupedAnalysisSpec(
        parse_metric_selection(options),
        parse_interval_settings(options),
        tuple(sorted({*options.threshold})),
        options.harm_threshold,
        options.min_group_size,
        tuple(threshold for _, threshold in context.required_thresholds),
    )
    return GroupedTableConfig(spec, parse_read_options(options), parse_dependent_options(options))


def _parse_accuracy(options: CountsOptions) -> AccuracySpec:
    if options.sensitivity is None or options.specificity is None or options.prevalence is None:
        missing_flags = [option.flag for option in _ACCURACY_OPTIONS if not options.is_set(option)]
        adverb = "also " * options.is_set(*_ACCURACY_OPTIONS)
        raise InputError(f"Give a table of counts, or {adverb}{format_list(missing_flags)}.")
    options.reject(_TABLE_OPTIONS, "it is for a table of counts.")
    sample_sizes = (options.cases, options.controls) if options.cases and options.controls else None
    if sample_sizes is None:
        if options.is_set(*_SAMPLE_SIZE_OPTIONS):
            raise InputError("Intervals need both --cases and --controls. Give both, or neither.")
        options.reject(
            [CountsOptions.level], "there are no intervals without --cases and --controls."
        )
    return AccuracySpec(
        options.sensitivity,
        options.specificity,
        options.prevalence,
        sample_sizes,
        parse_interval_settings(options),
    )
