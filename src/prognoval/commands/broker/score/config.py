"""Parses the options of `broker score`, and merges them with those that the vault fixes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from prognoval.analysis.evaluation.preparation import check_horizon
from prognoval.commands.broker import sealed_frame
from prognoval.commands.broker.config import SEALED_RULE_REASON, parse_id_column, parse_vault
from prognoval.commands.broker.entries import SealEntry
from prognoval.commands.broker.options import ScoreOptions
from prognoval.commands.broker.outcome_types import check_whole_cohort
from prognoval.commands.broker.score.checks import check_look_allowed, note_unrecorded_look
from prognoval.commands.broker.score.models import select_look_models
from prognoval.commands.broker.vault import Vault
from prognoval.config.evaluation.columns import parse_horizons, parse_prediction_columns
from prognoval.config.evaluation.metrics import reject_threshold_rules
from prognoval.config.evaluation.outcome_types import parse_typed_predictions
from prognoval.config.options.cohort import FileOptions
from prognoval.config.options.declaration import AnyOption
from prognoval.config.options.validation import ValidateOptions
from prognoval.config.protocol import merge_options
from prognoval.config.protocol_file import parse_protocol
from prognoval.config.reading import parse_read_options
from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact
from prognoval.reporting.verdicts.protocol import StudyProtocol

_BROKER_OPTIONS: tuple[AnyOption, ...] = (
    ScoreOptions.vault,
    ScoreOptions.id,
    ScoreOptions.again,
    *FileOptions.declarations.values(),
)
_OPTIONS_FIXED_BY_SEAL = ("horizon", "time_unit", "setting")
_MAX_REASON_LENGTH = 1_000


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreConfig:
    """Everything that one look needs, apart from the predictions."""

    vault: Vault
    seal: SealEntry
    sealed_patients: pl.DataFrame
    reason: str | None
    """Why another look is needed. None for the first."""
    id_column: str
    prediction_columns: tuple[str, ...]
    input_columns: Mapping[str, str]
    """For each column that the models read, a name that differs from the sealed columns."""
    optional_columns: frozenset[str]
    read_options: ReadOptions
    validate_options: ValidateOptions
    """The options with which `validate` evaluates the joined table."""
    recorded_options: Mapping[str, Any]
    """The raw options of the analysis, without those that name the sealed columns."""


def parse_config(options: ScoreOptions) -> ScoreConfig:
    """Read the vault, and return the configuration of its next look.

    Raises:
        InputError: If the vault cannot be verified, if the look is not allowed, or if an option
            conflicts with the seal or its protocol.
    """
    vault, reason = parse_vault(options), _parse_reason(options.again)
    log, outcomes = vault.read()
    check_look_allowed(log, reason)
    patients, protocol = sealed_frame.deserialize_frame(outcomes), _load_sealed_protocol(log.seal)
    with note_unrecorded_look():
        analysis_options = _merge_analysis_options(options, log.seal, protocol)
        reject_threshold_rules(analysis_options, SEALED_RULE_REASON)
        if (coding := log.seal.outcome_coding).kind:
            check_whole_cohort(coding.kind, analysis_options, ())
            options.reject([ScoreOptions.order], "the classes were fixed when they were sealed.")
        models = select_look_models(analysis_options, log.seal, patients.columns)
        validate_options = ValidateOptions.from_mapping(
            {
                **analysis_options.raw_values,
                **sealed_frame.build_outcome_options(patients, coding),
                **models.options,
                "protocol": protocol and _remove_map(protocol),
            }
        )
        if sealed_frame.TIME in patients:
            _check_horizons(validate_options, patients)
        parse_columns = parse_typed_predictions if coding.kind else parse_prediction_columns
        return ScoreConfig(
            vault=vault,
            seal=log.seal,
            sealed_patients=patients,
            reason=reason,
            id_column=parse_id_column(options),
            prediction_columns=tuple(spec.column for spec in parse_columns(analysis_options)),
            input_columns=models.columns,
            optional_columns=models.optional_columns,
            read_options=parse_read_options(options),
            validate_options=validate_options,
            recorded_options=analysis_options.raw_values,
        )


def _parse_reason(reason: str | None) -> str | None:
    if reason is not None and not (0 < len(reason.strip()) <= _MAX_REASON_LENGTH):
        raise InputError(
            f"--again needs a reason in words, of up to {_MAX_REASON_LENGTH:,} characters."
        )
    return reason and reason.strip().encode(errors="replace").decode()


def _load_sealed_protocol(seal: SealEntry) -> StudyProtocol | None:
    if seal.protocol is None:
        return None
    protocol = parse_protocol(seal.protocol.text, seal.protocol.name)
    options = {
        name: value
        for name, value in protocol.options.items()
        if name not in sealed_frame.SEAL_TIME_OPTIONS
    }
    return replace(protocol, record=seal.protocol, options=options)


def _remove_map(protocol: StudyProtocol) -> StudyProtocol:
    """The look's own map already holds the protocol's entries, with any renamed columns."""
    options = {name: value for name, value in protocol.options.items() if name != "map"}
    return replace(protocol, options=options)


def _merge_analysis_options(
    options: ScoreOptions, seal: SealEntry, protocol: StudyProtocol | None
) -> ValidateOptions:
    """Return the options for `validate`, except those of the outcome."""
    if protocol and options.is_set(ScoreOptions.level) and "level" not in protocol.options:
        raise InputError("--level would change how the sealed protocol is judged. Leave it out.")
    requested = ValidateOptions.from_options(options.without(*_BROKER_OPTIONS))
    fixed = {name: value for name, value in seal.options.items() if name in _OPTIONS_FIXED_BY_SEAL}
    merged = merge_options(requested, fixed, "the vault")
    return merge_options(merged, protocol.options) if protocol else merged


def _check_horizons(options: ValidateOptions, sealed_patients: pl.DataFrame) -> None:
    """Raise a generic error, since the usual one reveals the first event and the last follow-up."""
    for horizon in filter(None, parse_horizons(options, parse_prediction_columns(options))):
        try:
            check_horizon(sealed_frame.read_outcome(sealed_patients), horizon, "")
        except InputError:
            raise InputError(
                f"The sealed outcomes cannot be judged at a horizon of {format_exact(horizon)}: "
                "there is no event by then, follow-up ends before it, or too few patients are at "
                "risk early. Is --horizon in the cohort's unit?"
            ) from None
