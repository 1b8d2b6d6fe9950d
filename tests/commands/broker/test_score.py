import json
import re

import polars as pl
import pytest
import tomlkit
from sklearn.metrics import roc_auc_score

import prognoval as pv
from prognoval.cli.main import run
from prognoval.models.files import build_model

PROTOCOL = {"aim": "Admit", "threshold": 0.2, "criteria": [{"measure": "auc", "at_least": 0.6}]}


def test_predictions_are_joined_by_id_and_judged_by_the_sealed_protocol(cohort, seal, score):
    seal(protocol=PROTOCOL, setting="external")
    # A column of the outcome's name among the predictions changes nothing.
    result = score(cohort.sort("risk").with_columns(status=pl.lit("Alive")))
    expected = roc_auc_score(cohort["status"] == "Dead", cohort["risk"])
    assert result["auc"].estimate == pytest.approx(expected)
    assert (result.verdicts.clinical.verdict, result.study.setting) == ("met", "external")
    assert result["sensitivity"].threshold == 0.2
    assert "status = Dead" in repr(result)


def test_competing_risks_results_equal_those_of_validate(find_cohort_file, seal, score):
    data = pl.read_csv(find_cohort_file("mgus_late.csv")).with_row_index("row")
    options = {"time": "time", "event": "event", "cause": 1, "horizon": 120}
    sealed = seal(
        data.with_columns(days=pl.col("time") * 30),
        id="row",
        outcome=None,
        positive=None,
        **options,
    )
    assert any('"days" was withheld' in finding.message for finding in sealed.findings)
    actual, direct = score(data.reverse(), id="row"), pv.validate(data, risk="risk", **options)
    for name in ("auc", "oe_ratio", "uno_c"):
        assert actual[name].estimate == pytest.approx(direct[name].estimate)


def test_errors_do_not_record_a_look(cohort, seal, score, read_looks):
    seal(protocol=PROTOCOL)
    unknown_ids = cohort.head(1).with_columns(id=pl.lit("99999"))
    for data, options, message in [
        (cohort.tail(299), {}, 'lack 1 id that the vault has: "00000"'),
        (pl.concat([cohort, unknown_ids]), {}, 'the vault lacks: "99999"'),
        (pl.concat([cohort.tail(299), cohort.tail(1)]), {}, "an earlier row has too"),
        (cohort.cast({"id": pl.Int64}), {}, "Leading zeros"),
        (cohort.with_columns(pl.col("risk").shift()), {}, "needs a prediction"),
        (cohort.with_columns(pl.col("risk") * 9), {}, "--percent"),
        (cohort.drop("status"), {"risk": "status"}, "no column"),
        (cohort, {"risk": "sealed status"}, "no column"),
        (cohort, {"threshold": 0.5}, "conflicts"),
        (cohort, {"level": 0.5}, "--level"),
        (cohort, {"again": "because"}, "first look"),
    ]:
        with pytest.raises(pv.InputError, match=message):
            score(data, **options)
    assert read_looks().is_empty()
    assert not score().study.alert


def test_a_second_look_needs_a_reason_and_says_so_first(seal, score, read_looks):
    seal()
    score()
    for reason in (None, " "):
        with pytest.raises(pv.InputError, match="--again"):
            score(again=reason)
    result = score(again="wrong units", measures="auc")
    assert repr(result).startswith("This is look 2")
    page = result._repr_html_()
    assert page.index("wrong units") < page.index("<h1>")
    assert read_looks()["reason"].to_list() == [None, "wrong units"]


def test_the_command_line(cohort, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cohort.write_csv("cohort.csv")
    seal_arguments = (
        "broker seal cohort.csv --id id --outcome status --positive Dead --vault v -o b.csv"
    )
    score_arguments = "broker score b.csv --id id --risk risk --vault v"
    assert run(seal_arguments.split()) == 0
    assert run(f"{score_arguments} -o absent/out.json".split()) == 2
    assert run(f"{score_arguments} -o out.json --require-met".split()) == 3
    assert run(score_arguments.split()) == 2
    receipt = json.loads((tmp_path / "out.json").read_text())["receipt"]
    assert receipt in capsys.readouterr().out.splitlines()
    assert run(f"broker log --vault v --expect {receipt}".split()) == 0
    assert run(f"broker log --vault v --expect {'0' * 64}".split()) == 2
    assert run(["broker", "log", "--vault", "elsewhere"]) == 2


def test_a_sealed_subgroup_comes_from_the_vault(cohort, seal, score):
    data = cohort.with_columns(sex=pl.Series(["F", "M"] * 150))
    criteria = [{"measure": "auc", "subgroup": "F", "at_least": 0.6}]
    seal(data, protocol={"aim": "Admit", "by": "sex", "criteria": criteria})
    [actual] = score(cohort.reverse()).verdicts.clinical.criteria
    women = data.filter(sex="F")
    assert actual.estimate == pytest.approx(roc_auc_score(women["status"] == "Dead", women["risk"]))


YEARS = {"time": "time", "event": "event", "horizon": 5, "time_unit": "years"}


def test_a_horizon_error_reveals_no_patients_time(seal, score):
    patients = {"id": [*"abcd"], "t": [3.17, 4.29, 6.41, 8.53], "e": [1, 0, 1, 0]}
    seal(patients, outcome=None, positive=None, time="t", event="e")
    for horizon in (1, 20):
        with pytest.raises(pv.InputError, match=f"horizon of {horizon}: ") as error:
            score({"id": [*"abcd"], "risk": [0.6, 0.2, 0.5, 0.1]}, horizon=horizon)
        assert re.findall(r"\d+", str(error.value)) == [str(horizon)]


def test_a_protocol_seals_its_model_and_its_patients(find_cohort_file, tmp_path):
    model, protocol = tmp_path / "model.toml", tmp_path / "protocol.toml"
    model.write_bytes(find_cohort_file("rotterdam_basic.toml").read_bytes())
    options = YEARS | {"model": model.name, "where": "age >= 50", "by": "grade"}
    criteria = [{"measure": "auc", "at_least": 0.55}]
    protocol.write_text(
        tomlkit.dumps({"format": 1, "aim": "Rank", **options, "criteria": criteria})
    )
    expected = pv.validate(find_cohort_file("gbsg.csv"), protocol=protocol)
    vault, blinded = {"id": "id", "vault": tmp_path / "vault"}, tmp_path / "blinded.csv"
    pv.broker.seal(find_cohort_file("gbsg.csv"), **vault, protocol=protocol, output=blinded)
    assert pl.read_csv(blinded)["age"].min() == 50

    model.write_bytes(find_cohort_file("rotterdam_pgr.toml").read_bytes())
    with pytest.raises(pv.InputError, match="model was sealed"):
        pv.broker.score(blinded, **vault, model=model)
    result = pv.broker.score(blinded, **vault)
    assert result.study.equations == expected.study.equations
    for subgroup in (None, "2"):
        actual, direct_row = (
            candidate.get("auc", subgroup=subgroup) for candidate in (result, expected)
        )
        assert (actual.estimate, actual.n) == pytest.approx((direct_row.estimate, direct_row.n))
    assert "patients_selected" in [finding.code for finding in result.findings]


def test_a_submitted_model_cannot_read_the_outcomes(cohort, seal, score):
    seal()
    submitted = {"data": cohort.drop("status"), "risk": None}
    with pytest.raises(pv.InputError, match="only model files"):
        score(**submitted, model=lambda table: table["sealed status"])
    logistic = {"format": 1, "name": "m", "kind": "logistic", "intercept": 0}
    with pytest.raises(pv.InputError, match='no column "sealed status"'):
        score(**submitted, model=build_model(logistic | {"terms": {"`sealed status`": 1}}))
    result = score(
        **submitted, model=build_model(logistic | {"terms": {"log(risk / (1 - risk))": 1}})
    )
    assert result["mean_risk"].estimate == pytest.approx(cohort["risk"].mean())


def test_a_look_hides_the_measures_that_one_extreme_patient_can_dominate(seal, score):
    seal()
    result = score(measures="ici,emax,eci")
    assert [result[name].estimate is None for name in ("ici", "emax", "eci")] == [False, True, True]
    assert "calibration" in [plot.name for plot in result.study.plots]


def test_a_sealed_protocol_cannot_choose_lowess(seal):
    criteria = [{"measure": "auc", "at_least": 0.6}]
    with pytest.raises(pv.InputError, match="equals one patient's outcome"):
        seal(protocol={"aim": "Triage", "smoother": "lowess", "criteria": criteria})
