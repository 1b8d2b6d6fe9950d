"""Declares the `broker` commands."""

from prognoval.commands.broker.options import LogOptions, ScoreOptions, SealOptions, VaultOptions
from prognoval.config.command import Command, Stages
from prognoval.core.profile import ReportProfile
lazy from prognoval.commands.broker.config import parse_vault
lazy from prognoval.commands.broker.log.analysis import analyze
lazy from prognoval.commands.broker.log.config import parse_config
lazy from prognoval.commands.broker.log.report import build_report
lazy from prognoval.reporting.render.output_files import ProtectedInput

_VAULT_ADVICE = "VAULT stands for the vault's folder."


def _list_vault_files(options: VaultOptions) -> list[ProtectedInput]:
    vault = parse_vault(options)
    return [vault.file.absolute(), *vault.list_protected_files()]


SEAL_COMMAND = Command(
    name="broker seal",
    options=SealOptions,
    profile=ReportProfile(objective="sealing"),
    example="cohort.csv --id id --outcome died --vault vault -o blinded.csv",
    input_help="A row for each patient, with an id and the outcome.",
    output_kind="blinded copy",
    reproduce_advice="VAULT stands for a new folder.",
)
SCORE_COMMAND = Command(
    name="broker score",
    options=ScoreOptions,
    example="predictions.csv --id id --risk risk --vault vault -o report.html",
    input_help="A row for each sealed patient, with the id and the predictions.",
    has_sealed_protocol=True,
    list_protected_files=_list_vault_files,
    reproduce_advice=(
        f"{_VAULT_ADVICE} Running it is another look, which needs --again and goes on the record."
    ),
    save_failure_hint="The look is on the record, and broker log --look N gives its report.",
)
LOG_COMMAND = Command(
    name="broker log",
    options=LogOptions,
    profile=ReportProfile(objective="audit_log"),
    load_stages=lambda: Stages(parse_config, analyze, build_report, records_options=True),
    example="--vault vault",
    reproduce_advice=_VAULT_ADVICE,
)
