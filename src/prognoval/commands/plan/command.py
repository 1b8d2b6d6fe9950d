"""Declares the `plan` command."""

from prognoval.commands.plan.options import PlanOptions
from prognoval.config.command import Command, Stages
from prognoval.core.profile import ReportProfile
lazy from prognoval.commands.plan.analysis import analyze
lazy from prognoval.commands.plan.config import parse_config
lazy from prognoval.commands.plan.report import build_report

COMMAND = Command(
    name="plan",
    profile=ReportProfile(input_kind="assumptions", objective="sample_size", develops_model=True),
    options=PlanOptions,
    load_stages=lambda: Stages(parse_config, analyze, build_report, records_options=True),
    example="--prevalence 0.2 --auc 0.75 --threshold 0.3",
)
