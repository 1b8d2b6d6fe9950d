"""`alerts` on the command line, with the simulated ward."""

import json
import shlex
from importlib import resources

from prognoval.cli.main import run


def test_reproduce_command_gives_the_same_estimates(tmp_path, monkeypatch):
    monkeypatch.chdir(resources.files("prognoval") / "datasets")
    command = (
        "prognoval alerts ward_scores.csv --id encounter --scored-at time --score vendor "
        "--events ward_events.csv --event-at onset --stays ward_stays.csv --entry admitted "
        "--exit discharged --window 8h --threshold 60 --snooze 8h"
    )
    documents = []
    for path in (tmp_path / "first.json", tmp_path / "second.json"):
        assert run([*shlex.split(command)[1:], "-o", str(path)]) == 0
        documents.append(json.loads(path.read_text()))
        command = documents[-1]["provenance"]["command"]
    assert documents[0]["measures"] == documents[1]["measures"]
