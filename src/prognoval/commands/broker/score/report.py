"""Converts the report of `validate` to that of a look, and records or retrieves it."""

from dataclasses import replace
from typing import Any

from prognoval.commands.broker.entries import LookEntry, VaultLog
from prognoval.commands.broker.score.checks import check_look_allowed
from prognoval.commands.broker.score.config import ScoreConfig
from prognoval.config.recording import redact_options, redact_protocol
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_count
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.parsing import parse_integer
from prognoval.core.report import Report
from prognoval.core.summaries import Statement
from prognoval.core.verdicts import UNASSESSED_VERDICTS
from prognoval.io.table import SourceTable
from prognoval.reporting.render.serialization import render_json
from prognoval.reporting.results_file import parse_results
from prognoval.reporting.summary.study_design import add_broker_note


def build_report(validation: Report, config: ScoreConfig) -> Report:
    """Return `validation` with the sealed cohort's options, in place of its coded column names."""
    verdicts = validation.verdicts
    if verdicts and verdicts.protocol:
        protocol = redact_protocol(verdicts.protocol, config.seal.options)
        verdicts = replace(verdicts, protocol=protocol)
    options = {**redact_options(config.seal.options), **_list_look_options(validation, config)}
    return replace(validation, command="broker score", verdicts=verdicts, options=options)


def _list_look_options(report: Report, config: ScoreConfig) -> dict[str, Any]:
    models = {"model": list(report.equations)} if report.equations else {}
    return {**config.recorded_options, **models}


def record_look(report: Report, predictions: SourceTable, config: ScoreConfig) -> Report:
    """Append the finished `report` to the vault's log, and return it with its receipt.

    Raises:
        InputError: If the vault cannot be written, or a concurrent first look was recorded first.
    """
    verdicts = report.verdicts or UNASSESSED_VERDICTS
    look = LookEntry(
        source=predictions.name,
        sha256=predictions.sha256,
        options=_list_look_options(report, config),
        reason=config.reason,
        clinical=verdicts.clinical.verdict,
        statistical=verdicts.statistical.verdict,
        equations=report.equations,
        results=render_json(report).encode(errors="backslashreplace").decode(),
    )
    log = config.vault.record_look(look, lambda latest: check_look_allowed(latest, config.reason))
    return _add_look_details(report, log)


def load_look(log: VaultLog, look_number: int) -> Report:
    """Return the stored report of a look, counted from 1. Nothing is evaluated again."""
    if not log.looks:
        raise InputError("This vault has had no look yet. Leave out --look.")
    parse_integer("look", look_number, 1, len(log.looks))
    if (results := log.looks[look_number - 1].results) is None:
        raise InputError(f"The vault does not hold the results of look {look_number}.")
    truncated_log = VaultLog(log.seal, log.looks[:look_number], log.hashes[: look_number + 1])
    return _add_look_details(parse_results(results, f"Look {look_number}"), truncated_log)


def _add_look_details(report: Report, log: VaultLog) -> Report:
    """Return `report` with the number, alert and receipt of the latest look in `log`."""
    count = len(log.looks)
    alert = (
        f"This is look {count} at these outcomes, after {format_count(count - 1, 'earlier look')}, "
        f'so it is not an independent test. The reason given: "{log.looks[-1].reason}"'
    )
    look_name = "the first look" if count == 1 else f"look {count}"
    return replace(
        report.add_facts(
            Statement(MetadataKey.BROKER, f"{look_name} at outcomes sealed on {log.seal.time}")
        ),
        answers=tuple(add_broker_note(answer, count) for answer in report.answers),
        alert=alert if count > 1 else "",
        receipt=log.hashes[-1],
    )
