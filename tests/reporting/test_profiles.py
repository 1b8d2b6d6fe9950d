"""The stages after the analysis depend on a report's profile, and not on its command's name."""

import json
from dataclasses import replace

import pytest
from support.command_runs import COMMAND_RUNS, get_command_result

from prognoval.reporting.min_cell import raise_min_cell
from prognoval.reporting.render.paper.checklist import build_checklists
from prognoval.reporting.render.paper.methods.section import build_methods_section
from prognoval.reporting.render.paper.results import build_results_paragraphs
from prognoval.reporting.results_file import parse_results


@pytest.mark.parametrize("command", COMMAND_RUNS)
def test_a_file_without_a_profile_gets_the_profile_of_its_command(command):
    result = get_command_result(command)
    document = result.to_dict()
    del document["profile"]
    assert parse_results(json.dumps(document), "results.json").profile == result.study.profile


@pytest.mark.parametrize("command", COMMAND_RUNS)
def test_renaming_the_command_changes_no_later_stage(command):
    document = get_command_result(command).to_dict()
    expected, actual = (
        raise_min_cell(parse_results(json.dumps(document | {"command": name}), "results.json"), 10)
        for name in (command, "new command")
    )
    assert replace(actual, command=command) == expected
    for build in (build_methods_section, build_results_paragraphs, build_checklists):
        assert build(actual) == build(expected)
