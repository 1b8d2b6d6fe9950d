"""Every example in the README and the manual runs, page by page, beside the example files."""

import re
import shlex
import shutil
import subprocess
import sys
from importlib.resources import files
from itertools import dropwhile
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from prognoval.cli.main import run
from prognoval.commands.demo.example import copy_examples

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
NOT_RUN = {"text", "toml", "json", "r"}


def run_line(line):
    """A line that must fail says so: `# exit status 3`."""
    words = shlex.split(line, comments=True)
    if words[:2] == ["uv", "run"]:
        words = list(dropwhile(lambda word: word.startswith("--"), words[2:]))
    expected_status = re.search(r"# exit status (\d)", line)
    match words:
        case [] | ["pytest", *_]:  # The second is what is running now.
            pass
        case ["prognoval", *arguments]:
            assert run(arguments) == (int(expected_status[1]) if expected_status else 0), line
        case ["python", *arguments]:
            subprocess.run([sys.executable, *arguments], check=True)
        case _:
            pytest.fail(f"Only prognoval and python can be run from the manual: {line}")


@pytest.mark.filterwarnings("ignore::prognoval.InputWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    copy_examples(Path(str(files("prognoval") / "datasets")), tmp_path)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "manual"}
    text = page.read_text(encoding="utf-8")
    assert "\n    prognoval " not in BLOCK.sub("", text), "Fence each example, so that it is run."
    for language, title, code in BLOCK.findall(text):
        if title:
            Path(title).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                run_line(line)
        else:
            assert language in NOT_RUN, f"Name the language of this block:\n{code}"
    plt.close("all")


def test_the_site_builds_with_no_broken_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    build_process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert build_process.returncode == 0, build_process.stderr
    assert "How well does a finished model work" in (tmp_path / "reference/python.html").read_text(
        "utf-8"
    )
