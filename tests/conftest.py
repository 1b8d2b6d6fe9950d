import os
from importlib.resources import files
from pathlib import Path

import pytest

from prognoval.api import pipeline
from prognoval.reporting.disclosure.estimates import has_disclosure_rule
from prognoval.reporting.disclosure.suppression import has_patient_data

pytest_plugins = [
    "support.databases",
    "support.cohort_fixtures",
    "support.dataset_fixtures",
    "support.ward_fixture",
]


@pytest.fixture(scope="session")
def find_cohort_file():
    """Finds a real cohort by name, and skips the test if it may not be shipped and is absent."""

    def find_file(name):
        if (bundled := Path(str(files("prognoval") / "datasets" / name))).exists():
            return bundled
        data_directory = os.environ.get("PROGNOVAL_TEST_DATA")
        if not data_directory:
            pytest.skip(f"{name} may not be shipped: set PROGNOVAL_TEST_DATA to its directory")
        return Path(data_directory) / name

    return find_file


@pytest.fixture(scope="session", autouse=True)
def require_disclosure_rules():
    """Fails any test whose command gives a measure that every saved file would hide."""
    apply_min_cell = pipeline.apply_min_cell

    def check_metrics(report, *arguments):
        names = {row.measure for row in report.measures if has_patient_data(report)}
        unlisted = sorted(name for name in names if not has_disclosure_rule(name))
        assert not unlisted, f"reporting/disclosure/estimates.py has no rule for {unlisted}"
        return apply_min_cell(report, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "apply_min_cell", check_metrics)
        yield
