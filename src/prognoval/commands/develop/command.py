"""Declares the `develop` command."""

from prognoval.commands.develop.options import DevelopOptions
from prognoval.config.command import PATIENT_TABLE_HELP, Command, Stages
from prognoval.core.profile import ReportProfile
lazy from prognoval.commands.develop.analysis import analyze
lazy from prognoval.commands.develop.config import parse_config
lazy from prognoval.commands.develop.report import build_model, build_report

COMMAND = Command(
    name="develop",
    options=DevelopOptions,
    load_stages=lambda: Stages(parse_config, analyze, build_report, build_model),
    example='cohort.csv --outcome died --predictors "age + sex" --save-model model.toml',
    input_help=PATIENT_TABLE_HELP,
    profile=ReportProfile(develops_model=True, evaluates_existing_model=False),
)
