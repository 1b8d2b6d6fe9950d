"""Declares the `report` command."""

from prognoval.commands.report.options import ReportOptions
from prognoval.config.command import Command

COMMAND = Command(
    name="report",
    options=ReportOptions,
    example="results.json -o paper.docx -o tables.xlsx --figures figures",
    input_help="A results file, from -o results.json.",
)
