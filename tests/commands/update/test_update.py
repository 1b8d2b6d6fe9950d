"""Revision of a published model by `update`."""

import numpy as np
import pytest
import statsmodels.api as sm
from support.assertions import get_finding_codes

import prognoval as pv
from prognoval.cli.main import run

FOLLOW_UP = {"time": "years", "event": "event", "horizon": 4, "time_unit": "years"}


def write_published_model(directory, intercept, age, crp):
    path = directory / "published.toml"
    path.write_text(
        f'format = 1\nname = "Published"\nkind = "logistic"\nintercept = {intercept}\n'
        f"[terms]\nage = {age}\ncrp = {crp}\n"
    )
    return path


@pytest.mark.parametrize(
    ("equation", "revision"),
    [
        ((-1, 0.8, 0.5), "no change"),
        ((0.5, 0.8, 0.5), "intercept only"),
        ((-1, 2.4, 1.5), "intercept and slope"),
        ((-1, 0.8, -0.5), "all coefficients"),
    ],
)
def test_the_smallest_revision_is_chosen(ward_cohort, tmp_path, equation, revision):
    model = write_published_model(tmp_path, *equation)
    result = pv.update(ward_cohort, outcome="died", model=model, replicates=20)
    assert dict(result.study.facts)["Revision"] == revision
    assert result.table("closed_test").filter(chosen="yes")["revision"].to_list() == [revision]
    assert result.table("selection")["chosen"].sum() == pytest.approx(1)
    assert "needs_external_validation" in get_finding_codes(result)
    before = result.table("summary").filter(measure="Observed / expected")["original"].item()
    assert before == pytest.approx(
        pv.validate(ward_cohort, outcome="died", model=model)["oe_ratio"].estimate
    )


def test_update_on_the_command_line(ward_cohort, tmp_path, capsys):
    cohort, local = tmp_path / "ward.csv", tmp_path / "local.toml"
    ward_cohort.write_csv(cohort)
    model = write_published_model(tmp_path, 0.5, 0.8, 0.5)
    arguments = ["update", str(cohort), "--outcome", "died", "--model", str(model)]
    assert run([*arguments, "--replicates", "20", "--save-model", str(local)]) == 0
    assert "Before updating" in capsys.readouterr().out
    offset = (0.8 * ward_cohort["age"] + 0.5 * ward_cohort["crp"]).to_numpy()
    fit = sm.GLM(ward_cohort["died"].to_numpy(), np.ones(300), sm.families.Binomial(), offset).fit()
    assert pv.load_model(local).intercept == pytest.approx(fit.params[0])

    assert run([*arguments, "--save-model", str(model)]) == 2
    assert "it is an input" in capsys.readouterr().err


def test_updating_a_cox_model_with_an_added_predictor(ward_cohort):
    model = pv.develop(ward_cohort.head(150), **FOLLOW_UP, predictors="crp", replicates=2).model
    result = pv.update(ward_cohort.tail(150), **FOLLOW_UP, model=model, add="age", replicates=20)
    assert "added predictors" in dict(result.study.facts)["Revision"]
    row = result.table("summary").filter(measure="Harrell's C").row(0, named=True)
    assert row["original"] < row["corrected"] < row["apparent"]
    assert "own_cohort" not in get_finding_codes(result)
    assert "own_cohort" in get_finding_codes(
        pv.update(ward_cohort.head(150), **FOLLOW_UP, model=model, replicates=2)
    )
