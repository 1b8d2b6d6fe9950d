"""Declares the `marker added` command."""

from prognoval.commands.marker.added.options import AddedOptions
from prognoval.config.command import Command, Stages
from prognoval.core.profile import ReportProfile
lazy from prognoval.commands.marker.added.analysis import analyze
lazy from prognoval.commands.marker.added.config import parse_config
lazy from prognoval.commands.marker.added.report import build_report

COMMAND = Command(
    name="marker added",
    profile=ReportProfile(
        objective="added_value", develops_model=True, evaluates_existing_model=False
    ),
    options=AddedOptions,
    load_stages=lambda: Stages(parse_config, analyze, build_report),
    example='cohort.csv --outcome died --predictors "age + sex" --marker "log(crp)" '
    "--threshold 0.2",
    input_help="A row for each patient, with the outcome, the predictors and the marker.",
)
