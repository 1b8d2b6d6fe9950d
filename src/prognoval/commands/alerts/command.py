"""Declares the `alerts` command."""

from prognoval.commands.alerts.options import AlertsOptions
from prognoval.config.command import Command, Stages
from prognoval.core.profile import ReportProfile
lazy from prognoval.commands.alerts.analysis import analyze
lazy from prognoval.commands.alerts.config import parse_config
lazy from prognoval.commands.alerts.report import build_report

COMMAND = Command(
    name="alerts",
    options=AlertsOptions,
    profile=ReportProfile(objective="alerts"),
    load_stages=lambda: Stages(parse_config, analyze, build_report),
    example="ward_scores.csv --id encounter --scored-at time --score vendor --events "
    "ward_events.csv --event-at onset --window 8h --threshold 60 --snooze 8h",
    input_help="A row for each encounter and time at which it was scored.",
)
