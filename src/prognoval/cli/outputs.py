"""Runs a public function, and writes its result to files and the terminal."""

import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from prognoval.api.registry import RegisteredCommand
from prognoval.config.command import OutputKind
from prognoval.config.options.declaration import Option, Options, option, option_group
from prognoval.config.options.value_types import Repeated, Switch, Text
from prognoval.core.errors import InputError, InputWarning
lazy from prognoval.api.input_files import list_input_files, resolve_paths
lazy from prognoval.api.result import Result
lazy from prognoval.reporting.disclosure.suppression import NOTICE_CODE
lazy from prognoval.reporting.render.atomic_write import open_transaction
lazy from prognoval.reporting.render.output_files import (
    ProtectedInput,
    check_figures_directory,
    check_output_paths,
)

_SUPPRESSION_NOTICE = (
    "Saved files hide results that reveal 1 or 2 patients. --min-cell 1 saves all."
)


class _OutputFile(Text):
    """The path of an output, as typed."""

    is_path = is_output = True


@option_group
class _ReportOutputOptions(Options):
    output: Option[list[str], tuple[str, ...]] = option(
        Repeated(_OutputFile()),
        "Output",
        "Write a report: .html, .docx, .xlsx, .json or .csv.",
        "FILE",
    )
    figures: Option[str, str | None] = option(
        Text(), "Output", "Write each figure to this directory as SVG, PDF and 300 dpi PNG.", "DIR"
    )


@option_group
class _TableOutputOptions(Options):
    output: Option[str, str | None] = option(
        _OutputFile(),
        "Output",
        "Write .csv, .tsv, .txt, .xlsx or .parquet.",
        "FILE",
        default_description="standard output",
    )


@option_group
class _PublicationOutputOptions(Options):
    output: Option[list[str], tuple[str, ...]] = option(
        Repeated(_OutputFile()),
        "Output",
        "The calculator (.html) or the nomogram (.svg, .pdf or .png).",
        "FILE",
    )


@option_group
class ExitStatusOptions(Options):
    """The options that the command line adds to a command with verdicts."""

    require_met: Option[bool, bool] = option(
        Switch(), "Verdicts", "Exit with status 3 unless the clinical verdict is met."
    )


def _run_and_save_report(
    entry: RegisteredCommand,
    /,
    *files: str | None,
    output: Sequence[str] | None = None,
    figures: str | None = None,
    require_met: bool = False,
    **options: object,
) -> None:
    outputs, result = output or [], None
    check_output_paths(outputs, _list_protected_files(entry, files, options) if outputs else ())
    check_figures_directory(figures)
    try:
        with (
            open_transaction()
        ):  # A saved model must not be left beside the report of an older one.
            result = entry.function(*files, **options)
            if outputs or figures:
                result.save(*outputs, figures=figures)
    except InputError as error:
        if result is not None and entry.command.save_failure_hint:
            raise InputError(f"{error} {entry.command.save_failure_hint}") from None
        raise
    try:
        result.show()
        if (outputs or figures) and _has_suppressed_results(result):
            print(f"\n{_SUPPRESSION_NOTICE}")
    finally:  # A closed pipe must not turn a failed verdict into status 0.
        if require_met:
            result.require_met()


def _has_suppressed_results(result: Result) -> bool:
    """Return whether the saved files suppress something that the terminal has shown."""
    codes = (finding.code for finding in result.saved_report.findings)
    return result.study.min_cell is None and NOTICE_CODE in codes


def _list_protected_files(
    entry: RegisteredCommand, files: Sequence[str | None], raw_values: Mapping[str, object]
) -> list[ProtectedInput]:
    """Return the files that no output may replace, so that an error precedes the analysis."""
    command = entry.command
    options = command.options(**raw_values)
    other_files = command.list_protected_files(options) if command.list_protected_files else ()
    return [*resolve_paths(*files), *list_input_files(options), *other_files]


def _run_and_write_table(
    entry: RegisteredCommand, file: str, output: str | None = None, **options: object
) -> None:
    with warnings.catch_warnings(record=True, action="always", category=InputWarning) as records:
        entry.function(file, sys.stdout if output is None else output, **options)
    for record in records:
        print(f"Warning: {record.message}", file=sys.stderr)


def _run_and_show_summary(entry: RegisteredCommand, file: str, **options: object) -> None:
    """Run a function that writes its own files."""
    entry.function(file, **options).show()


class OutputHandler(NamedTuple):
    """Runs the commands of one output kind, with the options that this adds."""

    run: Callable[..., None]
    options: type[Options]


OUTPUT_HANDLERS: frozendict[OutputKind, OutputHandler] = frozendict(
    {
        "report": OutputHandler(_run_and_save_report, _ReportOutputOptions),
        "table": OutputHandler(_run_and_write_table, _TableOutputOptions),
        "publication": OutputHandler(_run_and_show_summary, _PublicationOutputOptions),
        "blinded copy": OutputHandler(_run_and_show_summary, Options),
    }
)
