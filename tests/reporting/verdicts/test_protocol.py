import hashlib
from pathlib import Path

import pytest

import prognoval as pv
from prognoval.config.protocol_file import load_protocol

HEADER = 'format = 1\naim = "Admit"\n'
AUC = '[[criteria]]\nmeasure = "auc"\nat_least = 0.7\n'


def make_protocol_text(lines):
    return f"{HEADER}[[criteria]]\n{lines}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (make_protocol_text('measure = "pspe"\nat_least = 0.5'), 'Did you mean "psep"'),
        (make_protocol_text('measure = "auc"\natleast = 0.5'), 'Did you mean "at_least"'),
        (make_protocol_text('measure = "auc"\nat_least = 70'), "impossible. For 70%, write 0.7"),
        (make_protocol_text('measure = "oe_ratio"\nat_most = -1'), "impossible"),
        (make_protocol_text('measure = "auc"\nat_least = 0'), "every model would meet"),
        (make_protocol_text('measure = "ici"\nat_most = 0'), "no study could meet"),
        (make_protocol_text('measure = "auc"\nat_least = nan'), "finite"),
        (make_protocol_text('measure = "auc"\nat_least = true'), "a number"),
        (make_protocol_text('measure = "auc"'), "needs at_least"),
        (
            make_protocol_text('measure = "oe_ratio"\nbetween = [1.2, 0.8]'),
            "first bound must be below",
        ),
        (make_protocol_text('measure = "oe_ratio"\nbetween = [1.2]'), "two numbers"),
        (make_protocol_text('measure = "auc"\nat_least = 0.7\nbetween = [0.6, 0.8]'), "not both"),
        (
            make_protocol_text('measure = "auc"\nat_least = 0.7\nthreshold = 0.2'),
            "takes no threshold",
        ),
        (make_protocol_text('measure = "ppv"\nat_least = 0.7'), "needs a threshold"),
        (make_protocol_text('measure = "auc"\nat_least = 0.7\ngroup = 1'), "observed_risk"),
        (HEADER + AUC + 'outcome = "died"', "belongs above"),
        (HEADER + 'measure = "auc"', "belongs under"),
        (HEADER + "treshold = 0.2\n" + AUC, 'Did you mean "threshold"'),
        (HEADER + 'learner = "os:getcwd"\n' + AUC, "may not hold learner"),
        (HEADER + AUC.replace("[[criteria]]", "[criteria]"), "double brackets"),
        (HEADER, "no criterion"),
        ("format = 1\n" + AUC, '"aim" is missing'),
        (HEADER.replace("1", "true") + AUC, "format = 2"),
        (make_protocol_text("measure = auc"), "double quotes"),
    ],
)
def test_an_invalid_protocol_is_rejected_before_the_data_are_opened(tmp_path, text, message):
    (path := tmp_path / "protocol.toml").write_text(text)
    with pytest.raises(pv.InputError, match=message):
        pv.validate(tmp_path / "absent.csv", outcome="died", risk="risk", protocol=path)


def test_the_hash_is_that_of_the_file_as_windows_saves_it(tmp_path):
    text = make_protocol_text('measure = "p_worst"\nat_least = "85%"\n').replace("\n", "\r\n")
    (path := tmp_path / "protocol.toml").write_bytes(text.encode("utf-8-sig"))
    protocol = load_protocol(path)
    assert protocol.record.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    assert protocol.criteria[0].at_least == 0.85


def test_a_protocol_with_carriage_returns_for_line_ends(tmp_path):
    tests = Path(__file__).parents[2]
    table, protocol = tests.parent / "examples/infarction.csv", tests / "cases/protocol_cr.toml"
    (unix := tmp_path / "unix.toml").write_bytes(protocol.read_bytes().replace(b"\r", b"\n"))
    result = pv.counts(table, protocol=protocol)
    result.save(tmp_path / "result.json", tmp_path / "result.html")
    assert result.verdicts.clinical == pv.counts(table, protocol=unix).verdicts.clinical
