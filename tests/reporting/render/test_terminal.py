import io
import sys

import pytest
from support.reports import make_report

from prognoval.api.result import Result
from prognoval.reporting.render import progress


@pytest.fixture(autouse=True)
def use_default_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)


def test_the_summary_has_headline_tables_and_then_findings_by_severity():
    assert str(Result(make_report(["old"]))).splitlines() == [
        "Validation of old",
        "Patients  686",
        "Models    old",
        "",
        "Performance",
        "Measure                     old",
        "--------------------------  ------------------------",
        "AUC                          0.703 (0.653 to 0.753)",
        "Calibration intercept       -0.123 (-0.323 to 0.077)",
        "Calibration slope           not estimable [1]",
        "Observed to expected ratio    2.50 (1.20 or more)",
        "[1]  Every patient has the same risk.",
        "",
        "Brackets hold 90% confidence intervals.",
        "",
        "Findings",
        "Problem  Risks from old run 20% too high.",
        "Caution  There are too few events to tell.",
        "Note     Intervals are analytic.",
    ]


@pytest.mark.parametrize("width", [10, 50, 80, 200])
def test_numbers_are_not_wrapped_at_any_width(width, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", str(width))
    Result(make_report([f"a_model_with_a_very_long_name_{i}" for i in range(8)])).show()
    output = capsys.readouterr().out
    assert output.count("-0.123 (-0.323 to 0.077)") == 8
    assert max(map(len, output.splitlines())) <= max(width, 44)


def test_users_text_is_neither_markup_nor_a_command(capsys):
    Result(make_report(["[red]a[/b] :smile: \x1b[2J\x07"])).show()
    output = capsys.readouterr().out
    assert "[red]a[/b] :smile:" in output
    assert not {"\x1b", "\x07"} & set(output)


@pytest.mark.parametrize(
    ("encoding", "expected"), [("ascii", rb"\xe9 >= \u6a21"), ("cp1252", b"\xe9 >= \\u6a21")]
)
def test_a_narrow_encoding_gets_substitute_characters(encoding, expected, monkeypatch):
    raw = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(raw, encoding))
    Result(make_report(["é ≥ 模"])).show()
    assert expected in raw.getvalue()


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "seconds", "drawn"),
    [(FakeTerminal, 1, True), (FakeTerminal, 0.1, False), (io.StringIO, 1, False)],
)
def test_a_bar_is_drawn_only_for_long_work_on_a_terminal(stream, seconds, drawn, monkeypatch):
    stderr = stream()
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.setattr(progress, "monotonic", iter([0, seconds, seconds]).__next__)
    with progress.open_progress_bar() as report:
        report("Fitting", 1, 2)
        report("Resampling [/a]", 3, 4)
    output = stderr.getvalue()
    assert ("Resampling [/a]" in output and "75%" in output) if drawn else output == ""
    assert sys.stderr is stderr
