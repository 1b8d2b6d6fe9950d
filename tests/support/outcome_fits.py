"""The cohort and expected values of tests/reference/outcome_fits.R."""

import json
from pathlib import Path

import polars as pl

_REFERENCE_DIRECTORY = Path(__file__).parents[1] / "reference"
EXPECTED = json.loads((_REFERENCE_DIRECTORY / "outcome_fits.json").read_text())
DATA = pl.read_csv(_REFERENCE_DIRECTORY / "outcome_fits.csv")
OUTCOME_OPTIONS = {
    "multinomial": {"outcome": "type", "outcome_type": "multinomial"},
    "ordinal": {"outcome": "grade", "outcome_type": "ordinal"},
    "linear": {"outcome": "stay", "outcome_type": "continuous"},
}
KINDS = list(OUTCOME_OPTIONS)


def get_table(result, name):
    return next(table for table in result.study.tables if table.name == name)


def list_column(result, table_name, key):
    return [row.get(key) for row in get_table(result, table_name).rows]
