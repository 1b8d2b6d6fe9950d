"""Writes the vault and the released files."""

import hashlib
import secrets
from collections.abc import Collection

import polars as pl

from prognoval.commands.broker import sealed_frame
from prognoval.commands.broker.entries import SealEntry
from prognoval.commands.broker.seal.analysis import SealAnalysis
from prognoval.commands.broker.seal.config import SealConfig
from prognoval.commands.broker.seal.leak_findings import build_leak_reminders
from prognoval.config.recording import withhold_condition
from prognoval.io.permissions import AccessLimit
from prognoval.io.writers.files import serialize_table
from prognoval.reporting.render.atomic_write import open_transaction
from prognoval.reporting.render.output_files import write_files_atomically
lazy from prognoval.models.serialization import serialize_model


def write_outputs(analysis: SealAnalysis, config: SealConfig, access_limit: AccessLimit) -> str:
    """Write the vault and every released file, or else nothing, and return the receipt.

    `access_limit` bounds the permissions of the released files. Raises InputError on failure.
    """
    contents_by_path = {
        path: serialize_table(table, pl.DataFrame(), path.suffix.lower())
        for path, table in zip(config.output_paths, analysis.released_tables, strict=True)
    }
    outcomes = sealed_frame.serialize_frame(analysis.sealed_patients)
    entry = _build_seal_entry(analysis, config, outcomes, contents_by_path.values())
    with open_transaction():
        receipt = config.vault.create(entry, outcomes)
        write_files_atomically(contents_by_path, access_limit)
    return receipt


def _build_seal_entry(
    analysis: SealAnalysis, config: SealConfig, outcomes: bytes, released: Collection[bytes]
) -> SealEntry:
    intake, options = analysis.intake, dict(config.sealed_options)
    model_files = (predictor.model_file for predictor in config.models.predictors)
    return SealEntry(
        source=intake.table.name,
        sha256=intake.table.sha256,
        options=withhold_condition(options) if intake.has_identifying_condition else options,
        salt=secrets.token_hex(16),
        patients=analysis.sealed_patients.height,
        outcome=intake.cohort.outcome.description,
        outcome_coding=intake.cohort.outcome.coding,
        outcomes_sha256=hashlib.sha256(outcomes).hexdigest(),
        protocol=config.protocol,
        findings=(*intake.findings, *build_leak_reminders(len(analysis.suspected_leaks))),
        models=tuple(serialize_model(model) for model in model_files if model),
        released_sha256=tuple(hashlib.sha256(content).hexdigest() for content in released),
    )
