"""Every command's help, beside its Python function."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import prognoval as pv
from prognoval.api.registry import REGISTRY
from prognoval.cli.app import build_app


@pytest.mark.parametrize("name", REGISTRY)
def test_an_example_parses_and_its_function_is_public_and_documented(name):
    (command, function), (*family, last) = REGISTRY[name], name.split()
    words = shlex.split(f"{name} {command.example}")
    _, bound, _ = build_app().parse_args(words, exit_on_error=False)
    assert len(bound.kwargs) == len({word for word in words if word.startswith("-")})
    assert getattr(getattr(pv, *family) if family else pv, last) is function
    reference = (Path(__file__).parents[2] / "docs/reference/python.md").read_text()
    assert re.search(rf"members: \[.*\b{last}\b", reference)


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from prognoval.cli.main import run; run(['validate', '--help']); "
        "sys.exit(bool({'numpy', 'polars', 'pydantic'} & sys.modules.keys()))"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
