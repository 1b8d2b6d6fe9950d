"""Parses the options of `broker seal`, and merges them with those of the protocol to seal."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from prognoval.analysis.evaluation.model_set import ModelSet
from prognoval.cohort.spec import CohortSpec
from prognoval.commands.broker import sealed_frame
from prognoval.commands.broker.config import SEALED_RULE_REASON, parse_id_column, parse_vault
from prognoval.commands.broker.options import SealOptions
from prognoval.commands.broker.outcome_types import check_whole_cohort
from prognoval.commands.broker.vault import Vault
from prognoval.config.cohort import parse_cohort_spec
from prognoval.config.evaluation.columns import (
    parse_horizons,
    parse_outcome_columns,
    parse_time_unit,
)
from prognoval.config.evaluation.metrics import parse_metric_selection, reject_threshold_rules
from prognoval.config.evaluation.models import parse_model_set
from prognoval.config.intervals import parse_interval_settings
from prognoval.config.options.validation import ValidateOptions
from prognoval.config.outcome_types import parse_typed_outcome_columns
from prognoval.config.protocol import fill_thresholds, merge_options
from prognoval.config.protocol_file import load_protocol
from prognoval.config.recording import record_options
from prognoval.core.errors import InputError
from prognoval.core.paths import fold_path
from prognoval.core.verdicts import ProtocolRecord
from prognoval.reporting.verdicts.evidence import get_weakest_setting
from prognoval.reporting.verdicts.protocol import StudyProtocol
from prognoval.stats.intervals import IntervalSettings

_UNSUPPORTED_PROTOCOL_OPTIONS = (
    "inputs",
    "entry",
    "exit",
    "visit",
    "landmark",
    "censoring_predictors",
    "imputation",
    "imputations",
    "auxiliary",
)
"""Every look would reject these options, so the vault could never be used."""
_PATH_OPTIONS = (SealOptions.vault, SealOptions.output, SealOptions.training, SealOptions.protocol)


@dataclass(frozen=True, eq=False, kw_only=True)
class SealConfig:
    """What to seal, what to release, and where to write both."""

    vault: Vault
    output_paths: tuple[Path, ...]
    """The path of the blinded copy, followed by that of the training part if there is one."""
    cohort_spec: CohortSpec
    id_column: str
    time_column: str
    """The name of follow-up in error messages."""
    withheld_columns: tuple[str, ...]
    released_columns: tuple[str, ...]
    protocol_columns: tuple[str, ...]
    """The columns that the protocol's analysis reads from the vault, such as its subgroups."""
    holdout: float | None
    seed: int
    horizons: tuple[float, ...]
    """Those of the options and of the protocol's criteria."""
    protocol: ProtocolRecord | None
    models: ModelSet
    """The protocol's models. They are sealed too, so that none is revised before a look."""
    interval_settings: IntervalSettings
    sealed_options: Mapping[str, Any]
    """The raw options that the vault stores."""
    recorded_options: Mapping[str, object]
    """The same options as a report shows them."""


def parse_config(options: SealOptions) -> SealConfig:
    """Return the configuration. Raises InputError for a protocol that no look could follow."""
    vault, output_paths, seed = parse_vault(options), _parse_output_paths(options), options.seed
    protocol = load_protocol(options.protocol) if options.is_set(SealOptions.protocol) else None
    if protocol:
        _check_protocol(protocol)
        shared_names = SealOptions.declarations.keys() - {SealOptions.seed.name}
        if (options.outcome_type or protocol.options.get("outcome_type")) in (None, "binary"):
            shared_names -= {SealOptions.order.name}  # It orders a column of risk groups.
        shared = {name: value for name, value in protocol.options.items() if name in shared_names}
        options = merge_options(options, shared)
    options = _set_holdout_setting(options)
    if options.outcome_type in (None, "binary"):
        options.reject([SealOptions.order], "it is for --outcome-type ordinal or multinomial.")
    criteria = protocol.all_criteria if protocol else ()
    outcome = parse_typed_outcome_columns(options)
    if outcome and protocol:
        check_whole_cohort(outcome.kind, ValidateOptions.from_mapping(protocol.options), criteria)
    stored_options = options.without(*_PATH_OPTIONS, SealOptions.title)
    return SealConfig(
        vault=vault,
        output_paths=output_paths,
        id_column=parse_id_column(options),
        cohort_spec=replace(
            parse_cohort_spec(options, outcome or parse_outcome_columns(options)), horizons=()
        ),
        time_column=options.time or "",
        withheld_columns=options.withhold,
        released_columns=options.release,
        protocol_columns=tuple(
            sealed_frame.list_protocol_columns(protocol.options if protocol else {})
        ),
        holdout=options.holdout,
        seed=seed,
        horizons=(*options.horizon, *filter(None, (criterion.horizon for criterion in criteria))),
        protocol=protocol.record if protocol else None,
        models=_load_protocol_models(options, protocol),
        interval_settings=parse_interval_settings(options),
        sealed_options=stored_options.raw_values,
        recorded_options=record_options(stored_options),
    )


def _parse_output_paths(options: SealOptions) -> tuple[Path, ...]:
    blinded, training = options.output, options.training
    if blinded is None:
        raise InputError("Name the blinded copy for the modeller, as in -o blinded.csv.")
    if options.holdout is None:
        options.reject([SealOptions.training, SealOptions.seed], "it is for --holdout.")
        return (blinded,)
    if training is None or fold_path(training.resolve()) == fold_path(blinded.resolve()):
        raise InputError(
            "--holdout releases the other patients: name their own file with --training."
        )
    return blinded, training


def _check_protocol(protocol: StudyProtocol) -> None:
    """Check `protocol` as far as that is possible without predictions."""
    for name in protocol.options:
        is_data_path = ValidateOptions.declarations[name].is_path and name != "model"
        if is_data_path or name in _UNSUPPORTED_PROTOCOL_OPTIONS:
            raise InputError(
                f"A sealed protocol cannot hold {name}: the broker scores one row and one "
                "outcome for each sealed patient, and reads no other data. Remove it."
            )
    options = ValidateOptions.from_mapping(protocol.options)
    if options.missing == "impute":
        raise InputError("A sealed protocol cannot impute: every patient needs a prediction.")
    if options.smoother == "lowess":
        raise InputError(
            'A sealed protocol cannot set smoother = "lowess": at an isolated risk, that curve '
            "equals one patient's outcome. Leave it out, to use the spline."
        )
    parse_metric_selection(options)
    rules = [criterion.threshold_rule for criterion in protocol.all_criteria]
    reject_threshold_rules(options, SEALED_RULE_REASON, rules)
    fill_thresholds(protocol, options)


def _set_holdout_setting(options: SealOptions) -> SealOptions:
    if options.holdout is None:
        return options
    if (setting := options.setting) and get_weakest_setting(setting, "internal") != setting:
        raise InputError(f"A random --holdout is internal validation, so it cannot be {setting}.")
    return options.from_mapping({"setting": "internal", **options.raw_values})


def _load_protocol_models(options: SealOptions, protocol: StudyProtocol | None) -> ModelSet:
    if not (protocol and "model" in protocol.options):
        return ModelSet()
    merged = ValidateOptions.from_mapping({**protocol.options, **options.raw_values})
    horizons, outcome = parse_horizons(merged), parse_typed_outcome_columns(merged)
    return parse_model_set(merged, merged.model, horizons, parse_time_unit(merged), outcome)
