"""Every call gives a result or an InputError. `python -m fuzz` makes a long run."""

import json
from pathlib import Path

import pytest
from fuzz.calls import COMMANDS_BY_NAME, run_call
from fuzz.strategies import build_plain_call, draw_call
from hypothesis import HealthCheck, Phase, given, settings

CALL_COUNTS = {"validate": 40, "develop": 15, "demo": 2}
DEFAULT_CALL_COUNT = 6
REGRESSIONS = Path(__file__).with_name("regressions.jsonl").read_text("utf-8").splitlines()


@pytest.mark.parametrize("command", COMMANDS_BY_NAME)
def test_generated_calls(command):
    @settings(
        max_examples=CALL_COUNTS.get(command, DEFAULT_CALL_COUNT),
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(draw_call(command))
    def check_call(call):
        run_call(call)

    check_call()


@pytest.mark.parametrize("command", COMMANDS_BY_NAME)
def test_the_base_of_generated_calls_is_valid(command):
    assert run_call(build_plain_call(command)) is None


@pytest.mark.parametrize("number", range(len(REGRESSIONS)))
def test_calls_that_once_crashed(number):
    regression = json.loads(REGRESSIONS[number])
    assert regression["expected"] in str(run_call(regression["call"]) or "a result")
