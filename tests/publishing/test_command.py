import html
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from support.published_models import MODELS_DIRECTORY, ROTTERDAM, write_model

import prognoval as pv
from prognoval.cli.main import run
from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.finding import Finding


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path, "x = 1", "x.range = [-5, 5]")


@pytest.fixture
def results(tmp_path):
    """Saves a study in which the column Mine holds the true risks, and Other is noise."""

    def save(name, risk="Mine", least_auc=None, patients=300, setting="external"):
        rng = np.random.default_rng(1)
        true = 1 / (1 + np.exp(2 - rng.normal(0, 2, patients)))
        cohort = {"Mine": true, "Other": rng.permutation(true), "died": rng.random(patients) < true}
        options = {"outcome": "died", "risk": risk, "setting": setting}
        if least_auc:
            options["protocol"] = tmp_path / "protocol.toml"
            criterion = f'[[criteria]]\nmeasure = "auc"\nat_least = {least_auc}'
            options["protocol"].write_text(f'format = 1\naim = "Triage <early>"\n{criterion}')
        result = pv.validate(cohort, **options)
        result.save(tmp_path / name)
        return tmp_path / name, result

    return save


def extract_text(model, *results):
    page = pv.publish(model, result=results).calculator
    body = re.search("<main>(.*)</main>", page, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def test_the_command_line(tmp_path, capsys):
    outputs = ["-o", str(tmp_path / "c.html"), "-o", str(tmp_path / "n.svg")]
    horizons = ["--horizon", "36", "--horizon", "12", "--time-unit", "months"]
    assert run(["publish", str(MODELS_DIRECTORY / "cox.toml"), *horizons, *outputs]) == 0
    assert "within 12 months and within 36 months" in capsys.readouterr().out
    assert "Risk within 36 months" in (tmp_path / "n.svg").read_text("utf-8")
    assert (tmp_path / "c.html").read_text("utf-8").count('class="risk"') == 2


def test_listed_horizons_are_the_default():
    assert [axis.time for axis in pv.publish(MODELS_DIRECTORY / "cox.toml").nomogram.risks] == [
        1,
        3,
        5,
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cox.toml --horizon 2 -o c.html", "none at 2 years"),
        ("cox.toml --time-unit months -o c.html", "would have no effect"),
        ("fine_gray.toml -o c.html", "Choose those to show with --horizon"),
        ("fine_gray.toml --horizon 31 -o c.html", "up to 30 months"),
        ("fine_gray.toml --horizon 1 -o n.svg", "all but 0"),
        ("logistic.toml --horizon 1 -o c.html", "states no time"),
        ("logistic.toml -o c.html -o n.jpg", ".html, .svg, .pdf, .png"),
        ("logistic.toml -o logistic.toml", "it is an input"),
        ("logistic.toml -o c.html --result cox.toml", "cannot be read as JSON"),
        ("absent.toml -o c.html", "absent.toml"),
    ],
)
def test_rejected_calls_write_nothing(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(shutil.copytree(MODELS_DIRECTORY, tmp_path / "files"))
    assert run(["publish", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert {path.suffix for path in (tmp_path / "files").iterdir()} == {".toml"}


def test_only_an_equation_can_be_published():
    with pytest.raises(pv.InputError, match="Only a model file"):
        pv.publish(lambda table: table["x"])


def test_without_results_no_evaluation_is_known(model):
    assert "No evaluation of this model is known" in extract_text(model)
    assert "validated" not in extract_text(model).lower()


def test_results_without_a_met_verdict_are_shown_but_not_called_validated(model, results):
    path, result = results("r.json")
    text, auc = extract_text(model, path), result["auc"]
    assert f"{auc.estimate:.3f} ({auc.lower:.3f} to {auc.upper:.3f})" in text
    assert "Evaluated in one study" in text
    assert "validated" not in text.lower()


def test_validated_only_where_a_verdict_is_met(model, results):
    met, failed = results("a.json", least_auc=0.6)[0], results("b.json", least_auc=0.99)[0]
    assert "Validated clinically here" in extract_text(model, met)
    assert "Triage <early>" in extract_text(model, met)
    assert "validated" not in extract_text(model, failed).lower()
    assert "stated purpose: not met" in extract_text(model, failed)
    assert "failed a criterion in 1 of 2 studies" in extract_text(model, met, failed)
    assert "Validated in 1 of 2 studies" in extract_text(model, met, failed)
    apparent = results("c.json", least_auc=0.6, setting="apparent")[0]
    assert "validated" not in extract_text(model, apparent).lower()


def test_another_models_verdict_is_not_used(model, results):
    path, _ = results("r.json", ["Mine", "Other"], least_auc=0.6)
    assert "Validated clinically" in extract_text(model, path)
    model.write_text(model.read_text().replace("Mine", "Other"))
    assert "validated" not in extract_text(model, path).lower()


def test_no_patients_value_is_published(find_cohort_file, tmp_path):
    follow_up = {"time": "time", "event": "event", "horizon": 5, "time_unit": "years"}
    result = pv.validate(find_cohort_file("gbsg.csv"), model=ROTTERDAM, **follow_up)
    quoting = Finding("odd_value", 'Column "nodes" is 36 at row 119.', policy=NO_COUNTS)
    replace(result, study=replace(result.study, findings=(quoting,))).save(tmp_path / "r.json")
    text = extract_text(ROTTERDAM, tmp_path / "r.json")
    assert "686 from gbsg.csv" in text
    assert "at row" not in text


def test_misleading_results_are_rejected(model, results, tmp_path):
    with pytest.raises(pv.InputError, match='are for "Other", not for "Mine"'):
        pv.publish(model, result=results("other.json", "Other")[0])
    path, _ = results("r.json")
    with pytest.raises(pv.InputError, match="counted twice"):
        pv.publish(model, result=[path, shutil.copy(path, tmp_path / "copy.json")])
    with pytest.raises(pv.InputError, match="only the calculator shows results"):
        pv.publish(model, tmp_path / "n.svg", result=path)


def test_results_are_matched_to_the_equation(model, results, tmp_path):
    rng = np.random.default_rng(0)
    cohort = {"x": rng.normal(size=200), "died": rng.random(200) < 0.3}
    pv.validate(cohort, outcome="died", model=model).save(path := tmp_path / "own.json")
    assert "name alone" not in extract_text(model, path)
    assert "name alone" in extract_text(model, results("column.json")[0])
    text = model.read_text()
    model.write_text(text.replace("Mine", "Renamed").replace("x = 1", '" (x)" = 1.0'))
    assert "Evaluated in one study" in extract_text(model, path)
    model.write_text(text.replace("x = 1", "x = 1.001"))
    with pytest.raises(pv.InputError, match='another equation called "Mine"'):
        pv.publish(model, result=path)
