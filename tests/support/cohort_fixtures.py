import pytest

from prognoval.cohort.loader import load_cohorts
from prognoval.cohort.spec import CohortSpec
from prognoval.config.cohort import parse_cohort_spec
from prognoval.config.evaluation.columns import parse_outcome_columns
from prognoval.config.options.validation import ValidateOptions
from prognoval.core.column_specs import (
    BinaryColumns,
    FollowUpColumns,
    PredictionColumn,
    ReadOptions,
)


@pytest.fixture
def write_file(tmp_path):
    def write(content, name="cohort.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def load_binary_cohort():
    """Loads the binary outcome `y` and the prediction `p`."""

    def load(data, kind="risk", *, positive=None, reading=None, **options):
        prediction = PredictionColumn("model", "p", kind, **options)
        spec = CohortSpec(
            BinaryColumns("y", positive), (prediction,), read_options=reading or ReadOptions()
        )
        return load_cohorts(data, spec)[0]

    return load


@pytest.fixture
def load_survival_cohort():
    """Loads the follow-up `t` and `e`."""

    def load(data, reading=None, **coding):
        spec = CohortSpec(
            FollowUpColumns("t", "e", **coding), read_options=reading or ReadOptions()
        )
        return load_cohorts(data, spec)[0]

    return load


@pytest.fixture
def read_all_cohorts():
    """Reads with the options of validate. The outcome is y and the score x, unless stated."""

    def read(data, score="x", inputs=(), kind="score", **options):
        outcome = {} if "event" in options else {"outcome": "y"}
        parsed = ValidateOptions(**outcome | options)
        names = [score] if isinstance(score, str) else score
        predictions = [PredictionColumn(name, name, kind) for name in names]
        spec = parse_cohort_spec(parsed, parse_outcome_columns(parsed), predictions, inputs)
        return load_cohorts(data, spec)

    return read


@pytest.fixture
def read_single_cohort(read_all_cohorts):
    def read(*arguments, **options):
        (cohort,) = read_all_cohorts(*arguments, **options)
        return cohort

    return read
