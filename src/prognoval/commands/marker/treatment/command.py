"""Declares the `marker treatment` command."""

from prognoval.commands.marker.treatment.options import TreatmentOptions
from prognoval.config.command import Command, Stages
from prognoval.core.profile import ReportProfile
lazy from prognoval.commands.marker.treatment.analysis import analyze
lazy from prognoval.commands.marker.treatment.config import parse_config
lazy from prognoval.commands.marker.treatment.report import build_report

COMMAND = Command(
    name="marker treatment",
    profile=ReportProfile(
        objective="treatment_interaction", develops_model=True, evaluates_existing_model=False
    ),
    options=TreatmentOptions,
    load_stages=lambda: Stages(parse_config, analyze, build_report),
    example="trial.csv --outcome died --treatment arm --marker nodes -o report.html",
    input_help="A row for each patient of a randomised trial.",
)
