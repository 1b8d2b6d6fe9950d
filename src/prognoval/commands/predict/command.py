"""Declares the `predict` command."""

from prognoval.commands.predict.options import PredictOptions
from prognoval.config.command import PATIENT_TABLE_HELP, Command

COMMAND = Command(
    name="predict",
    options=PredictOptions,
    example="patients.csv --model model.toml -o risks.csv",
    input_help=PATIENT_TABLE_HELP,
    output_kind="table",
)
