"""Facts about an estimate are typed, and the terminal says when a saved file hides results."""

import json
from dataclasses import replace

import polars as pl
import pytest
from support.command_runs import COMMAND_RUNS, GBSG, get_command_result

import prognoval as pv
from prognoval.cli.main import run
from prognoval.core.estimate import Estimate
from prognoval.reporting.disclosure.estimates import has_disclosure_rule
from prognoval.reporting.migration.estimates import migrate_estimate
from prognoval.reporting.results_file import parse_results
from prognoval.reporting.verdicts.scoped_estimates import is_pooled

SCALE_PHRASES = {"logit_scale": "logit scale", "log_scale": "log scale"}


@pytest.mark.parametrize("command", COMMAND_RUNS)
def test_traits_agree_with_the_displayed_method(command):
    result = get_command_result(command)
    reopened = parse_results(json.dumps(result.to_dict()), "saved.json")
    for row, saved_row in zip(result.study.measures, reopened.measures, strict=True):
        method = row.method or ""
        for trait, phrase in SCALE_PHRASES.items():
            assert (trait in row.traits) == (phrase in method), row
        assert ("score_interval" in row.traits) == method.startswith("Wilson"), row
        assert set(saved_row.traits) == set(migrate_estimate(row).traits), row


def test_rewording_a_method_changes_no_fact():
    assert is_pooled(replace(get_command_result("pool")["auc"], method="reworded"))
    assert not is_pooled(Estimate(measure="auc", method="random effects (REML)"))


def test_an_unlisted_measure_has_no_disclosure_rule():
    assert not has_disclosure_rule("twins")


@pytest.mark.parametrize(
    ("rare_count", "options", "expected"), [(2, [], 1), (2, ["--min-cell", "1"], 0), (0, [], 0)]
)
def test_the_terminal_says_when_a_file_hides_results(
    rare_count, options, expected, tmp_path, capsys
):
    data = pl.read_csv(GBSG).with_row_index()
    ward = pl.when(pl.col("index") < rare_count).then(9).otherwise(pl.col("index") % 2)
    data.with_columns(ward=ward).write_csv(path := tmp_path / "cohort.csv")
    arguments = ["validate", str(path), "--outcome", "event", "--risk", "risk", "--by", "ward"]
    output = ["--measures", "auc", "-o", str(tmp_path / "saved.json")]
    assert run([*arguments, *options, *output]) == 0
    assert capsys.readouterr().out.count("Saved files hide") == expected
    codes = [finding.code for finding in pv.report(tmp_path / "saved.json").findings]
    assert codes.count("small_counts_hidden") == expected
