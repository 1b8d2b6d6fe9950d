"""Declares the `validate` command."""

from prognoval.config.command import PATIENT_TABLE_HELP, Command, Stages
from prognoval.config.options.validation import ValidateOptions
lazy from prognoval.commands.validate.analysis import analyze
lazy from prognoval.commands.validate.config import parse_config
lazy from prognoval.commands.validate.report import build_report

COMMAND = Command(
    name="validate",
    options=ValidateOptions,
    load_stages=lambda: Stages(parse_config, analyze, build_report),
    example="cohort.csv --outcome died --risk risk --threshold 0.2 -o report.html",
    input_help=PATIENT_TABLE_HELP,
)
