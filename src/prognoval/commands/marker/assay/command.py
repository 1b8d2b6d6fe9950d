"""Declares the `marker assay` command."""

from prognoval.commands.marker.assay.options import AssayOptions
from prognoval.config.command import Command, Stages
from prognoval.core.profile import ReportProfile
lazy from prognoval.commands.marker.assay.analysis import analyze, get_converted_model
lazy from prognoval.commands.marker.assay.config import parse_config
lazy from prognoval.commands.marker.assay.report import build_report

COMMAND = Command(
    name="marker assay",
    profile=ReportProfile(objective="assay_agreement"),
    options=AssayOptions,
    load_stages=lambda: Stages(parse_config, analyze, build_report, get_converted_model),
    example="pairs.csv --model model.toml --marker crp --new crp_new --save-model new.toml",
    input_help="A row for each sample, with both assays, the model's other inputs and any outcome.",
)
