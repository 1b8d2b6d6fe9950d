from importlib.resources import files
from pathlib import Path

import pytest

from prognoval.models.files import parse_model

MODEL_DIRECTORIES = (Path(__file__).parent / "files", Path(str(files("prognoval") / "datasets")))


@pytest.fixture(scope="session")
def model_file():
    def find(name):
        return next(
            path for directory in MODEL_DIRECTORIES if (path := directory / f"{name}.toml").exists()
        )

    return find


@pytest.fixture
def load_edited_model(model_file):
    """Loads a model file with one piece of its text replaced."""

    def load(name, old, new):
        text = model_file(name).read_text()
        assert old in text
        return parse_model(text.replace(old, new, 1))

    return load
