"""Declares the `counts` command."""

from prognoval.commands.counts.options import CountsOptions
from prognoval.config.command import Command, Stages
from prognoval.core.profile import ReportProfile
lazy from prognoval.commands.counts.analysis import analyze
lazy from prognoval.commands.counts.config import parse_config
lazy from prognoval.commands.counts.report import build_report

COMMAND = Command(
    name="counts",
    options=CountsOptions,
    profile=ReportProfile(input_kind="group_counts"),
    load_stages=lambda: Stages(parse_config, analyze, build_report),
    example="groups.csv -o report.html",
    input_help="Columns cohort, group, rank (1 is the best predicted prognosis), events and "
    "patients. Optionally study, predicted and case_control.",
)
