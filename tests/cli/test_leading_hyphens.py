import json

import pytest

from prognoval.cli.main import run


@pytest.mark.parametrize(("label", "expected"), [("-ve", 0.75), ("+ve", 0.25)])
def test_a_label_may_start_with_a_hyphen(write_file, tmp_path, label, expected):
    path = write_file("y,p\n" + "-ve,0.9\n+ve,0.5\n-ve,0.3\n+ve,0.1\n" * 10)
    output = tmp_path / "result.json"
    options = ["--outcome", "y", "--positive", label, "--risk", "p", "--measures", "auc"]
    assert run(["validate", str(path), *options, "-o", str(output)]) == 0
    (auc,) = (row for row in json.loads(output.read_text())["measures"] if row["measure"] == "auc")
    assert auc["estimate"] == pytest.approx(expected)


def test_an_option_is_not_taken_as_the_value_of_another(write_file, capsys):
    assert run(["validate", str(write_file("y,p\n1,0.5\n")), "--outcome", "--risk", "p"]) == 2
    assert "--outcome" in capsys.readouterr().err
