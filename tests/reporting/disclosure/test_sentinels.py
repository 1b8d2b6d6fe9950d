"""No report holds an id, a patient's value or a folder, whatever the command."""

import json
import re
import zipfile

import numpy as np
import polars as pl
import pytest

import prognoval as pv

DIRECTORY_NAME = "ward_folder"
PATIENTS = 160
MODEL = """format = 1
name = "published"
kind = "cox"
time_unit = "years"
centring = 1.5
baseline_survival = [[3, 0.6]]
[terms]
age = 0.02
"log(crp)" = 0.5
[inputs.age]
range = [30, 80]
"""
PROTOCOL = """format = 1
aim = "Triage"
where = "case_no != 'ZQX7001'"
id = "case_no"
[[criteria]]
measure = "auc"
at_least = 0.5
"""
TIMED = {"time": "years", "event": "died", "horizon": 3, "time_unit": "years"}
QUICK = {"replicates": 20, "jobs": 1}
BY_ID = {"where": "patient_id != 'ZQX7002'"}
MEASURED = ("age", "crp", "crp_new", "crp_shifted", "years", "risk", "weight")


@pytest.fixture(scope="module")
def cohort():
    """Values have all their digits, and the first patient is extreme in every way."""
    random = np.random.default_rng(8)
    age, crp = random.uniform(20, 90, PATIENTS), random.lognormal(0.5, 0.8, PATIENTS)
    age[0], crp[0] = 107.31577, 913.57246
    hazard = 0.17 * np.exp(0.02 * age + 0.5 * np.log(crp) - 1.5)
    ending, lost = random.exponential(1 / hazard), random.uniform(1, 9, PATIENTS)
    ending[0] = lost[0] = 23.47193
    ids = [f"ZQX{7000 + row}" for row in range(PATIENTS)]
    return pl.DataFrame(
        {
            "patient_id": ids,
            "case_no": ids,
            "age": age,
            "crp": crp,
            "crp_new": 1.1 * crp * random.lognormal(0, 0.1, PATIENTS),
            "crp_shifted": crp - 1 + random.normal(0, 0.01, PATIENTS),
            "years": np.minimum(ending, lost),
            "died": (ending < lost) * 1,
            "risk": 1 - np.exp(-1.5 * np.sqrt(hazard)),
            "gappy": pl.Series(age).scatter([3, 4, 5, 6, 7, 8], None),
            "weight": random.uniform(0.5, 2, PATIENTS),
            "arm": np.arange(PATIENTS) % 2,
            "site": ["Alone", *random.choice(["North", "South", "West"], PATIENTS - 1)],
        }
    )


@pytest.fixture(scope="module")
def directory(cohort, tmp_path_factory):
    path = tmp_path_factory.mktemp(DIRECTORY_NAME)
    cohort.write_csv(path / "cohort.csv")
    cohort[::2].write_csv(path / "earlier.csv")
    (path / "model.toml").write_text(MODEL)
    (path / "protocol.toml").write_text(PROTOCOL)
    (path / "filed.toml").write_text(
        f"model = {json.dumps(str(path / 'model.toml'))}\n" + re.sub("where.*\n", "", PROTOCOL)
    )
    return path


def run_broker(data, directory):
    vault = {"vault": directory / "vault"}
    sealed = pv.broker.seal(
        data, id="patient_id", **TIMED, **vault, output=directory / "blinded.csv", withhold="risk"
    )
    scored = pv.broker.score(data, id="patient_id", score="crp", **vault)
    return [sealed, scored, pv.broker.log(**vault)]


def run_pool(data, directory):
    for arm in (0, 1):
        result = pv.validate(data, **TIMED, risk="risk", where=f"arm == {arm}")
        result.save(directory / f"{arm}.json")
    return [pv.pool(directory / "0.json", directory / "1.json"), pv.report(directory / "0.json")]


RUNS = {
    "model": lambda data, at: pv.validate(
        data, **TIMED, model=at / "model.toml", development=at / "earlier.csv", **BY_ID
    ),
    "binary": lambda data, at: pv.validate(
        data, outcome="died", risk="risk", score="crp", measures="all", weight="weight"
    ),
    "parts": lambda data, at: pv.validate(
        data, **TIMED, risk="risk", centre="site", by="age > 100"
    ),
    "no horizon": lambda data, at: pv.validate(data, time="years", event="died", score="age"),
    "dropped": lambda data, at: pv.validate(data, outcome="died", score="gappy", missing="drop"),
    "protocol": lambda data, at: pv.validate(
        data, outcome="died", risk="risk", protocol=at / "protocol.toml"
    ),
    "protocol's files": lambda data, at: pv.validate(data, **TIMED, protocol=at / "filed.toml"),
    "develop": lambda data, at: pv.develop(
        data, **TIMED, **QUICK, **BY_ID, predictors="age + log(crp)", save_model=at / "new.toml"
    ),
    "centres": lambda data, at: pv.develop(
        data, outcome="died", predictors="age + crp", centre="site", design="centres", jobs=1
    ),
    "unusable": lambda data, at: pv.marker.assay(
        data, **TIMED, model=at / "model.toml", marker="crp", new="crp_shifted"
    ),
    "update": lambda data, at: pv.update(data, **TIMED, **QUICK, model=at / "model.toml"),
    "added": lambda data, at: pv.marker.added(
        data, outcome="died", **QUICK, **BY_ID, predictors="age", marker="crp"
    ),
    "treatment": lambda data, at: pv.marker.treatment(
        data, **TIMED, **QUICK, **BY_ID, treatment="arm", marker="crp"
    ),
    "assay": lambda data, at: pv.marker.assay(
        data, **TIMED, **BY_ID, model=at / "model.toml", marker="crp", new="crp_new"
    ),
    "broker": run_broker,
    "pool": run_pool,
}


@pytest.fixture(scope="module", params=RUNS)
def results(request, directory):
    result = RUNS[request.param](directory / "cohort.csv", directory)
    return result if isinstance(result, list) else [result]


def find_numbers(text):
    """Those with enough digits to be somebody's own."""
    matches = re.findall(r"(?<![\w.])\d+\.\d+(?![\w.])", text)
    return {number for number in matches if len(number.replace(".", "").strip("0")) >= 4}


def find_quoted_values(text, cohort):
    """Any patient's value to six digits, or the extreme patient's to four."""
    quoted = set()
    values = np.abs(cohort.select(MEASURED).to_numpy())
    for number in find_numbers(text):
        decimals, digits = len(number.partition(".")[2]), len(number.replace(".", "").lstrip("0"))
        among = values if digits > 6 else values[0] if float(number) > 1 else np.empty(0)
        if (np.abs(among - float(number)) <= 0.51 * 10.0**-decimals).any():
            quoted.add(number)
    return quoted


def test_results_hold_no_id_row_value_or_directory(results, cohort):
    for result in results:
        text = json.dumps(result.to_dict(), ensure_ascii=False)
        assert re.findall(rf"ZQX\d*|{DIRECTORY_NAME}|\b(?:row|line) \d+", text) == []
        assert find_quoted_values(text, cohort) == set()


def test_figures_draw_no_patients_value(results, cohort):
    patient_values = {float(f"{value:.6g}") for value in cohort.select(MEASURED).to_numpy().ravel()}
    for plot in (plot for result in results for plot in result.study.plots):
        for series in (*plot.figure.series, *plot.figure.margin):
            # Figures hold six digits, so one number may match by chance.
            assert len({*series.x, *series.y} & patient_values) <= 1, plot.name


def test_the_search_detects_a_planted_value(cohort):
    risk = repr(cohort["risk"][50])
    assert find_quoted_values(f"up to 107.3, with 913.57 and {risk} or 55.55", cohort) == {
        "107.3",
        "913.57",
        risk,
    }


def test_no_format_adds_an_id_or_a_directory(directory):
    result = pv.validate(
        directory / "cohort.csv",
        outcome="died",
        protocol=directory / "protocol.toml",
        risk="risk",
        measures="auc",
    )
    paths = [directory / f"report.{kind}" for kind in ("html", "csv", "docx", "xlsx")]
    result.save(*paths, figures=directory / "figures")
    for path in (*paths, *(directory / "figures").iterdir()):
        contents = [path.read_bytes()]
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                contents = [archive.read(name) for name in archive.namelist()]
        assert not any(
            re.search(rb"ZQX7\d{3}|" + DIRECTORY_NAME.encode(), content_bytes)
            for content_bytes in contents
        ), path
