"""Declares the `update` command."""

from prognoval.commands.update.options import UpdateOptions
from prognoval.config.command import PATIENT_TABLE_HELP, Command, Stages
from prognoval.core.profile import ReportProfile
lazy from prognoval.commands.update.analysis import analyze
lazy from prognoval.commands.update.config import parse_config
lazy from prognoval.commands.update.report import build_model, build_report

COMMAND = Command(
    name="update",
    options=UpdateOptions,
    load_stages=lambda: Stages(parse_config, analyze, build_report, build_model),
    example="cohort.csv --outcome died --model published.toml --save-model local.toml",
    input_help=PATIENT_TABLE_HELP,
    profile=ReportProfile(develops_model=True),
)
