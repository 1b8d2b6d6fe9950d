"""An honest broker, which withholds outcomes from the modeller until predictions are submitted."""

from dataclasses import replace
from typing import Any

from prognoval.api.signatures import implements, positional_arguments, typed_as
from prognoval.commands.broker.command import LOG_COMMAND, SCORE_COMMAND, SEAL_COMMAND
from prognoval.commands.broker.options import LogOptions, ScoreOptions, SealOptions
from prognoval.commands.validate.command import COMMAND as VALIDATE
lazy from prognoval.api.input_files import list_input_files, resolve_paths
lazy from prognoval.api.pipeline import apply_title, run_command
lazy from prognoval.api.provenance import add_provenance
lazy from prognoval.api.result import Result
lazy from prognoval.commands.broker.config import parse_vault
lazy from prognoval.commands.broker.log import analysis as log_analysis
lazy from prognoval.commands.broker.log import config as log_config
lazy from prognoval.commands.broker.score import config as score_config
lazy from prognoval.commands.broker.score import report as score_report
lazy from prognoval.commands.broker.score import suppression
lazy from prognoval.commands.broker.score.checks import note_unrecorded_look
lazy from prognoval.commands.broker.score.predictions import join_sealed_columns
lazy from prognoval.commands.broker.seal import analysis as seal_analysis
lazy from prognoval.commands.broker.seal import config as seal_config
lazy from prognoval.commands.broker.seal import report as seal_report
lazy from prognoval.commands.broker.seal.outputs import write_outputs
lazy from prognoval.config.databases import bind_source
lazy from prognoval.config.requirements import RunContext
lazy from prognoval.core.progress import ignore_progress
lazy from prognoval.core.report import Report
lazy from prognoval.io.permissions import read_access_limit
lazy from prognoval.io.table import SourceTable
lazy from prognoval.io.writers import files as table_files
lazy from prognoval.reporting.min_cell import apply_min_cell, raise_min_cell, rebuild_overview
lazy from prognoval.reporting.render.output_files import check_output_paths

__all__ = ["log", "score", "seal"]


@positional_arguments
class _SealArguments(SealOptions):
    data: object


@typed_as(_SealArguments)
@implements(SEAL_COMMAND)
def seal(data: object, **options: Any) -> Result:
    """Put outcomes and the protocol in a vault, and write a blinded copy.

    Either the vault and all the copies are written, or nothing is.

        seal("cohort.csv", id="id", outcome="died", vault="vault", output="blinded.csv")

    Args:
        data: A path or a frame with a row for each patient: an id and the outcome.
        **options: The options of `prognoval broker seal`, with underscores in place of hyphens.

    Returns:
        A description of what was sealed. Its `receipt` is the hash of the log's first entry.

    Raises:
        InputError: If the data or an option cannot be used, if the vault exists, or if a released
            column would reveal the outcome.
    """
    seal_options = SealOptions(**options)
    config = seal_config.parse_config(seal_options)
    data = bind_source(data, seal_options)
    input_files = resolve_paths(data, seal_options.protocol)
    config.vault.check_absent()
    check_output_paths(config.output_paths, input_files, table_files.OUTPUT_EXTENSIONS)
    analysis = seal_analysis.analyze(data, config)
    report = apply_title(seal_report.build_report(analysis, config), seal_options)
    report = add_provenance(report, SEAL_COMMAND, [data], seal_options, seal_options)
    receipt = write_outputs(analysis, config, read_access_limit(data))
    return Result(
        replace(report, receipt=receipt, profile=SEAL_COMMAND.profile),
        (*input_files, *resolve_paths(config.vault.file, *config.output_paths)),
    )


@positional_arguments
class _ScoreArguments(ScoreOptions):
    predictions: object


@typed_as(_ScoreArguments)
@implements(SCORE_COMMAND)
def score(predictions: object, **options: Any) -> Result:
    """Judge predictions against the sealed outcomes, and record the look.

    Every look after the first needs a reason, which is given as `again`.

        score("predictions.csv", id="id", risk="risk", vault="vault")

    Args:
        predictions: A path or a frame with a row for each sealed patient: the id and predictions.
        **options: The options of `prognoval broker score`, with underscores in place of hyphens.

    Returns:
        The validation, less anything that would reveal a patient's outcome.

    Raises:
        InputError: If the ids do not match the sealed patients, if an option conflicts with the
            sealed protocol, or if the vault cannot be verified.
    """
    with note_unrecorded_look():
        score_options = ScoreOptions(**options)
        predictions = bind_source(predictions, score_options)
    config = score_config.parse_config(score_options)
    protected_files = config.vault.list_protected_files()
    with note_unrecorded_look():
        table = join_sealed_columns(predictions, config)
        report = score_report.build_report(_validate_sealed(table, config), config)
    report = add_provenance(report, SCORE_COMMAND, [predictions], score_options, score_options)
    # The look is recorded after everything that can fail, and before its results are returned.
    report = score_report.record_look(report, table, config)
    input_files = (*resolve_paths(predictions, config.vault.file), *list_input_files(score_options))
    return Result(report, input_files, protected_files=protected_files)


def _validate_sealed(table: SourceTable, look: score_config.ScoreConfig) -> Report:
    """Run `validate`, and suppress whatever would let the modeller solve for an outcome."""
    assert VALIDATE.load_stages is not None
    stages = VALIDATE.load_stages()
    sealed_stages = replace(
        stages,
        build_report=lambda analysis, config: suppression.add_sealed_facts(
            stages.build_report(analysis, config), look.seal
        ),
        build_cell_rule=lambda analysis, _, report, min_cell: suppression.build_look_rule(
            report, (analysis if report.outcome_type else analysis[None]).cohort, min_cell
        ),
    )
    command = replace(VALIDATE, load_stages=lambda: sealed_stages)
    return run_command(command, table, look.validate_options).study


@typed_as(LogOptions)
@implements(LOG_COMMAND)
def log(**options: Any) -> Result:
    """List every look at a vault, and verify the record.

    Retrieving an earlier look does not count as a new look.

        log(vault="vault", expect=receipt)
        log(vault="vault", look=1).save("report.html")

    Args:
        **options: The options of `prognoval broker log`, with underscores in place of hyphens.

    Returns:
        The list of looks or, with `look`, that look's results as `score` returned them.

    Raises:
        InputError: If the vault cannot be read, has been altered, or lacks the receipt `expect`.
    """
    log_options = LogOptions(**options)
    if log_options.look is None:
        report = run_command(LOG_COMMAND, None, log_options).study
    else:
        report = _read_look(log_options, log_options.look)
    vault = parse_vault(log_options)
    return Result(report, resolve_paths(vault.file), protected_files=vault.list_protected_files())


def _read_look(options: LogOptions, look_number: int) -> Report:
    config = log_config.parse_config(options, RunContext())
    verified = log_analysis.analyze(None, config, ignore_progress)
    report = score_report.load_look(verified.log, look_number)
    if not report.is_sealed:
        report = rebuild_overview(
            apply_min_cell(report, None, suppression.build_unaudited_rule(report))
        )
    return apply_title(raise_min_cell(report, options.min_cell), options)
