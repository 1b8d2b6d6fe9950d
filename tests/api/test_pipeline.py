"""A command that supplies only its options and stages gets the shared steps from the pipeline."""

import pytest

from prognoval import Estimate, InputError
from prognoval.api.pipeline import run_command
from prognoval.config.command import Command, Stages
from prognoval.config.options.analysis import MetricOptions, VerdictOptions
from prognoval.config.options.declaration import Option, option, option_group
from prognoval.config.options.value_types import Probability, RawNumber
from prognoval.reporting.sections.builder import ReportBuilder
from prognoval.stats.intervals import IntervalSettings


@option_group
class ExampleOptions(MetricOptions, VerdictOptions):
    auc: Option[RawNumber, float] = option(Probability(), "Expected", "The AUC.", "C", default=0.6)


def build_report(auc, config):
    estimate = Estimate(
        measure="auc", model="model", estimate=auc, lower=auc - 0.05, upper=auc + 0.05, n=900
    )
    builder = ReportBuilder([estimate])
    return builder.build("example", "Example", (), settings=IntervalSettings(), source=None)


COMMAND = Command(
    name="example",
    options=ExampleOptions,
    load_stages=lambda: Stages(
        lambda options, context: options.auc, lambda data, config, progress: config, build_report
    ),
    example="--auc 0.8",
)
PROTOCOL = {"aim": "Triage", "auc": "80%", "criteria": [{"measure": "auc", "at_least": 0.7}]}


def test_options_are_recorded_as_entered_with_a_reproduce_command():
    result = run_command(COMMAND, None, ExampleOptions(auc="80%"))
    assert result["auc"].estimate == 0.8
    assert result.study.options == {"auc": "80%"}
    assert result.study.provenance.command == "prognoval example --auc 80%"


def test_a_protocol_sets_a_new_option_and_gives_a_verdict():
    result = run_command(COMMAND, None, ExampleOptions(protocol=PROTOCOL, setting="external"))
    assert result["auc"].estimate == 0.8
    assert result.verdicts.clinical.verdict == "met"


def test_an_option_may_repeat_the_protocol_but_not_change_it():
    assert "auc" in run_command(COMMAND, None, ExampleOptions(protocol=PROTOCOL, auc=0.8))
    with pytest.raises(InputError, match="--auc conflicts with the protocol"):
        run_command(COMMAND, None, ExampleOptions(protocol=PROTOCOL, auc=0.9))
