from pathlib import Path

import polars as pl
import pytest

CASES_DIRECTORY = Path(__file__).parents[1] / "cases"


@pytest.fixture
def find_case_file():
    return CASES_DIRECTORY.joinpath


@pytest.fixture
def gbsg(find_cohort_file):
    return pl.read_csv(find_cohort_file("gbsg.csv"), infer_schema_length=None)
