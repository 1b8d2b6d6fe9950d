"""Declares the `pool` command."""

from prognoval.commands.pool.options import PoolOptions
from prognoval.config.command import Command, Stages
from prognoval.core.profile import ReportProfile
lazy from prognoval.commands.pool.analysis import analyze
lazy from prognoval.commands.pool.config import parse_config
lazy from prognoval.commands.pool.report import build_report

COMMAND = Command(
    name="pool",
    options=PoolOptions,
    profile=ReportProfile(input_kind="study_estimates"),
    load_stages=lambda: Stages(parse_config, analyze, build_report, records_options=True),
    example="leeds.json york.json hull.json -o report.html",
    input_help="Results files (.json), or a table of published results with a row for each study.",
    has_multiple_inputs=True,
)
