import json
import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from support.assertions import get_finding_codes

import prognoval as pv
from prognoval.cli.main import run
from prognoval.reporting.results_file import load_results

METAFOR_FILE = Path(__file__).parents[2] / "analysis" / "meta_analysis" / "metafor.json"
LIMITS = ("estimate", "lower", "upper", "prediction_lower", "prediction_upper")
REVIEW = {
    "study": ["A", "B", "C"],
    "n": [200, 300, 400],
    "events": [20, 45, 0],
    "expected": [25.0, 30.0, 4.0],
    "auc": [0.7, 0.8, None],
}


def run_validation(seed, risk="risk", **options):
    rng = np.random.default_rng(seed)
    risks = expit(rng.normal(-1, 1, 300))
    data = {risk: risks, "died": rng.random(300) < risks}
    return pv.validate(data, outcome="died", risk=risk, **options)


def get_limits(row):
    return [getattr(row, field) for field in LIMITS]


def test_reproduces_euroscore(find_cohort_file):
    result = pv.pool(find_cohort_file("published/euroscore.csv"), interval="wald")
    default = pv.pool(find_cohort_file("published/euroscore.csv"))
    published = {
        "auc": [0.78886, 0.76488, 0.81100, 0.67926, 0.86827],
        "oe_ratio": [1.10760, 0.89990, 1.36324, 0.42953, 2.85611],
    }
    for measure, expected in published.items():
        assert get_limits(result[measure]) == pytest.approx(expected, abs=6e-6)
        assert get_limits(default[measure])[:3] == pytest.approx(expected[:3], abs=6e-6)
    assert result.get("oe_ratio", centre="Barilli (2)").estimate == pytest.approx(125 / 104)


def test_gusto_by_region_matches_proc_and_metafor(find_cohort_file):
    regions = pl.read_csv(find_cohort_file("published/gusto.csv.gz")).partition_by("regl")
    results = [
        pv.validate(frame, outcome="day30", score="age", measures="auc") for frame in regions
    ]
    expected = json.loads(METAFOR_FILE.read_text())["gusto_auc_of_age"]
    assert get_limits(pv.pool(results, interval="wald")["auc"]) == pytest.approx(
        [expected[f] for f in LIMITS], abs=1e-6
    )


def test_standard_errors_are_restored_from_counts():
    result = pv.pool(REVIEW, interval="wald")
    hanley_mcneil = 0.7 * 0.3 * (1 + 99 * (0.3 / 1.3 + 0.7 / 1.7)) / (20 * 180)
    assert result.get("auc", centre="A").se == pytest.approx(math.sqrt(hanley_mcneil))
    assert result.get("oe_ratio", centre="A").se == pytest.approx(0.8 * math.sqrt(0.9 / 20))
    assert result.table("left_out")["study"].to_list() == ["C"]
    assert result.table("adjusted")["study"].to_list() == ["C"]
    assert result["oe_ratio"].n == 900


def test_an_interval_comes_before_counts_and_columns_can_be_named():
    table = {"who": ["A", "B"], "n": [50, 60], "events": [9, 9], "area": [0.75, 0.8]}
    table |= {"from": [0.5, 0.7], "to": [0.9, 0.9]}
    names = {"study": "who", "auc": "area", "auc_lower": "from", "auc_upper": "to"}
    se = pv.pool(table, map=names).get("auc", centre="A").se
    assert se == pytest.approx(0.75 * 0.25 * math.log(9) / (2 * 1.959964))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"auc": [70, 80, 75]}, "auc runs from 0 to 1"),
        ({"events": [20, 450, 0]}, "more than its patients"),
        ({"events": [0.1, 0.2, 0]}, "not a count"),
        ({"auc_se": [0.0, 0.1, 0.1]}, "must be above 0"),
        ({"auc_lower": [0.75, 0.7, None]}, "cannot be the lower limit"),
        ({"study": ["A", "B", "Total"]}, "twice"),
        ({"study": ["A", None, "C"]}, "Name every study"),
        ({"c index": [0.7, 0.7, 0.7]}, "could each be auc"),
    ],
)
def test_a_bad_table_is_refused(change, message):
    with pytest.raises(pv.InputError, match=message):
        pv.pool(REVIEW | change)


def test_a_results_file_reads_back_as_the_same_study(tmp_path):
    for result in (
        pv.demo(min_cell=1),
        pv.demo(min_cell=5),
        pv.pool(REVIEW),
        pv.plan(parameters=5, prevalence=0.2),
    ):
        result.save(tmp_path / "saved.json")
        assert load_results(tmp_path / "saved.json") == result.study


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "cannot be read as JSON"),
        ("[1]", "not a file of prognoval's"),
        ('{"format": 2, "measures": []}', "later prognoval"),
        ('{"format": 1, "measures": [NaN]}', "not finite"),
        ('{"format": 1, "measures": []}', "damaged at command"),
    ],
)
def test_a_bad_results_file_is_refused(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(pv.InputError, match=message):
        pv.pool(tmp_path / "bad.json", run_validation(1))


def test_the_command_line_pools_files_and_keeps_them(tmp_path, capsys):
    results = [run_validation(seed, threshold=0.3) for seed in range(3)]
    paths = [str(tmp_path / f"site{seed}.json") for seed in range(3)]
    for result, path in zip(results, paths, strict=True):
        result.save(path)
    outputs = ["-o", str(tmp_path / "all.json"), "-o", str(tmp_path / "all.html")]
    assert run(["pool", *paths, "--measures", "auc,net_benefit", *outputs]) == 0
    saved = pv.Result(load_results(tmp_path / "all.json"))
    assert saved["net_benefit"] == pv.pool(results)["net_benefit"]
    assert saved.get("auc", centre="site1").estimate == results[1]["auc"].estimate
    assert run(["pool", *paths, "-o", paths[2]]) == 2
    assert "it is an input" in capsys.readouterr().err


def test_each_study_is_shown_at_the_pooled_level():
    result = pv.pool(run_validation(1, level=0.8), run_validation(2), measures="auc")
    first = next(row for row in result.study.measures if row.centre)
    assert first.lower == pytest.approx(run_validation(1)["auc"].lower)


def test_incompatible_results_are_rejected_or_flagged():
    with pytest.raises(pv.InputError, match="twice"):
        pv.pool(run_validation(1), run_validation(1))
    with pytest.raises(pv.InputError, match="two studies or more"):
        pv.pool(run_validation(1))
    with pytest.raises(pv.InputError, match="noise"):
        pv.pool(run_validation(1), run_validation(2), measures="ici")
    with pytest.raises(pv.InputError, match="no effect"):
        pv.pool(run_validation(1), run_validation(2), map="auc=c")
    result = pv.pool(
        run_validation(1, "a", threshold=0.2),
        run_validation(2, "b", setting="apparent", threshold=0.3),
    )
    assert get_finding_codes(result) >= {
        "models_merged",
        "thresholds_differ",
        "not_external",
        "cuts_differ",
    }
    assert "net_benefit" not in result


def test_different_horizons_are_not_pooled(find_cohort_file):
    options = {"time": "time", "event": "event", "score": "risk", "measures": "auc"}
    results = [pv.validate(find_cohort_file("gbsg.csv"), horizon=t, **options) for t in (3, 5)]
    with pytest.raises(pv.InputError, match="same horizon"):
        pv.pool(results)


def test_a_case_control_cohort_gives_no_separation():
    table = {
        "cohort": ["A", "A", "B", "B", "C", "C"],
        "group": ["low", "high"] * 3,
        "rank": [1, 2] * 3,
        "events": [5, 30, 8, 25, 20, 80],
        "patients": [100] * 6,
        "case_control": [0, 0, 0, 0, 1, 1],
    }
    result = pv.pool(pv.counts(table))
    assert (result["psep"].n, result["auc"].n) == (400, 600)
    assert "development_pooled" in get_finding_codes(result)


@pytest.mark.parametrize(
    ("lower_bound", "verdict"), [(0.65, "met"), (0.72, "inconclusive"), (0.82, "not met")]
)
def test_a_pooled_criterion_must_hold_in_a_new_centre(find_cohort_file, lower_bound, verdict):
    """The published average is 0.765 to 0.811, and the prediction interval 0.679 to 0.868."""
    protocol = {"aim": "Rank", "criteria": [{"measure": "auc", "at_least": lower_bound}]}
    result = pv.pool(find_cohort_file("published/euroscore.csv"), protocol=protocol)
    assert result.verdicts.clinical.verdict == verdict
    assert result.verdicts.clinical.criteria[0].patients_needed is None


def test_a_finding_lists_the_studies_that_met_a_criterion():
    review = {"study": [*"ABC"], "auc": [0.8, 0.6, 0.71], "auc_se": [0.01] * 3}
    criterion = {"measure": "auc", "at_least": 0.7}
    result = pv.pool(review, protocol={"aim": "Rank", "criteria": [criterion]})
    (match,) = (item for item in result.findings if item.code == "criterion_by_place")
    assert match.message.endswith('holds in "A"; it does not hold in "B"; it is unsettled in "C".')
    named = pv.pool(review, protocol={"aim": "Rank", "criteria": [criterion | {"centre": "B"}]})
    assert named.verdicts.clinical.verdict == "not met"


@pytest.mark.parametrize(
    ("last", "setting"), [("external", "external"), (None, None), ("apparent", "apparent")]
)
def test_the_setting_is_that_of_the_weakest_study(last, setting):
    settings = ["external", "external", last]
    result = pv.pool([run_validation(seed, setting=item) for seed, item in enumerate(settings)])
    assert result.study.setting == setting


def validate_score(seed, **options):
    rng = np.random.default_rng(seed)
    marker = rng.random(300)
    data = {"marker": marker, "died": 1 + (rng.random(300) < marker)}
    options = {"positive": 2, "harm_threshold": 0.3} | options
    return pv.validate(data, outcome="died", score="marker", threshold=0.2, **options)


def test_results_that_measure_different_things_are_not_averaged_silently():
    with pytest.raises(pv.InputError, match=r"--harm-threshold of 0.02 and 0.3"):
        pv.pool([validate_score(1), validate_score(2, harm_threshold="2%")])
    assert "outcomes_differ" in get_finding_codes(
        pv.pool([validate_score(1), validate_score(2, positive=1)])
    )
    assert "outcomes_differ" not in get_finding_codes(
        pv.pool([validate_score(1), validate_score(2, positive="2")])
    )


def test_landmarks_are_not_studies():
    rng = np.random.default_rng(0)
    data = {"id": np.arange(200), "visit": np.zeros(200), "risk": rng.random(200)}
    data |= {"time": rng.exponential(5, 200), "event": np.arange(200) % 2}
    options = {name: name for name in data}
    with pytest.raises(pv.InputError, match="same single --landmark"):
        pv.pool([pv.validate(data, **options, landmark=[1, 2], horizon=3)])


def test_the_threshold_of_a_score_is_not_described_as_a_risk():
    text = " ".join(
        answer.text for answer in pv.pool([validate_score(1), validate_score(2)]).study.answers
    )
    assert "threshold 0.2" in text
    assert "20%" not in text
    assert "worthwhile at a risk of 30%" in text
