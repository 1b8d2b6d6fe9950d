"""What --min-cell shows is set against counts taken from the patients themselves."""

import json
import re
import zipfile
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import prognoval as pv
from prognoval.cli.main import run
from prognoval.core.estimate import SUPPRESSED_REASON


def simulate_cohort(patients, seed):
    random = np.random.default_rng(seed)
    risk = 1 / (1 + np.exp(-random.normal(-1, 1.3, patients)))
    return {
        "risk": risk,
        "died": (random.random(patients) < risk) * 1,
        "ward": random.choice(list("abcdef"), patients, p=[0.4, 0.25, 0.15, 0.12, 0.06, 0.02]),
        "sex": random.choice(["f", "m"], patients),
    }


def make_cohort_from_counts(**cells):
    """Each name has its patients with the event and without. Risks are spread evenly."""
    rows = [
        (name, died, (index + 0.5) / count)
        for name, counts in cells.items()
        for died, count in zip((1, 0), counts, strict=True)
        for index in range(count)
    ]
    return pl.DataFrame(rows, schema=["part", "died", "risk"], orient="row")


def get_shown_values(result, field):
    rows = (row for row in result.study.measures if row.reason != SUPPRESSED_REASON)
    return {getattr(row, field) for row in rows} - {None}


def is_small(data, patients, min_cell):
    return any(0 < np.sum(patients & (data["died"] == died)) < min_cell for died in (0, 1))


def list_shown_cuts(result, data, subgroup):
    """For each threshold, stop or edge of a group that the report gives: who is past it."""
    rows = (row for row in result.study.measures if row.subgroup == subgroup and not row.versus)
    thresholds = {
        row.threshold
        for row in rows
        if row.threshold
        and row.reason != SUPPRESSED_REASON
        and row.measure != "net_benefit_treat_all"
    }
    if subgroup is None:
        thresholds |= {stop.threshold for slider in result.study.sliders for stop in slider.stops}
        tables = [table for table in result.study.tables if table.name == "groups"]
        edges = [0, *np.quantile(data["risk"], [1 / 3, 2 / 3]) + 1e-12, 1]
        for index, row in enumerate(tables[0].rows if tables else ()):
            if isinstance(row["events"], int):
                thresholds |= {edges[index], edges[index + 1]}
    return [data["risk"] >= threshold for threshold in {0, 1, *thresholds}]


@pytest.mark.parametrize("min_cell", [5, 10])
@pytest.mark.parametrize(("patients", "seed"), [(120, 0), (300, 1), (300, 2), (900, 3), (3000, 4)])
def test_no_difference_of_what_is_shown_is_small(patients, seed, min_cell):
    data = simulate_cohort(patients, seed)
    options = {"outcome": "died", "risk": "risk", "by": ["ward", "sex"], "min_cell": min_cell}
    result = pv.validate(data, **options, threshold=[0.1, 0.11, 0.3, 0.6, 0.85])
    cuts = list_shown_cuts(result, data, None)
    assert len(cuts) > 3 or patients < 300
    assert not any(
        is_small(data, first_cut ^ second_cut, min_cell)
        for first_cut, second_cut in combinations(cuts, 2)
    )
    for column in ("ward", "sex"):
        labels = [
            label for label in get_shown_values(result, "subgroup") if label.startswith(column)
        ]
        members = {label: data[column] == label.partition("=")[2] for label in labels}
        rest = ~np.any([np.zeros(patients, bool), *members.values()], axis=0)
        assert len(set(data[column][rest])) != 1
        flagged_counts = {
            label: {cut.sum() for cut in list_shown_cuts(result, data, label)} for label in labels
        }
        for label, among in members.items():
            for first_cut, second_cut in combinations(list_shown_cuts(result, data, label), 2):
                assert not is_small(data, (first_cut ^ second_cut) & among, min_cell)
                # The whole less the members that show both cuts.
                known_counts = [
                    members[m]
                    for m in labels
                    if {first_cut.sum(), second_cut.sum()} <= flagged_counts[m]
                ]
                assert not is_small(
                    data, (first_cut ^ second_cut) & ~np.any(known_counts, axis=0), min_cell
                )


def test_a_small_subgroup_also_suppresses_the_next_smallest():
    data = make_cohort_from_counts(a=(40, 60), b=(30, 30), c=(10, 15), d=(3, 47))
    result = pv.validate(data, outcome="died", risk="risk", by="part", min_cell=5)
    assert get_shown_values(result, "subgroup") == {"a", "b"}
    row = result.get("observed_risk", subgroup="d")
    assert (row.estimate, row.se, row.upper, row.n, row.events) == (None,) * 5
    assert "the results of c and d" in result.findings[-1].message


def test_small_subgroups_may_cover_each_other_only_if_their_total_is_not_small():
    options = {"outcome": "died", "risk": "risk", "by": "part", "min_cell": 5}
    covered = make_cohort_from_counts(a=(40, 60), b=(30, 30), c=(4, 15), d=(3, 47))
    assert get_shown_values(pv.validate(covered, **options), "subgroup") == {"a", "b"}
    bare = make_cohort_from_counts(a=(40, 60), b=(30, 30), c=(1, 15), d=(3, 47))
    assert get_shown_values(pv.validate(bare, **options), "subgroup") == {"a"}


def test_a_single_patient_cannot_be_found_by_subtraction():
    data = make_cohort_from_counts(a=(40, 60), b=(30, 30), c=(10, 15), d=(1, 0))
    options = {"outcome": "died", "risk": "risk", "by": "part"}
    assert get_shown_values(pv.validate(data, **options), "subgroup") == {"a", "b", "c"}
    assert get_shown_values(pv.validate(data, **options, min_cell=5), "subgroup") == {"a", "b"}


def test_centres_are_hidden_in_threes_and_still_pooled():
    data = make_cohort_from_counts(a=(40, 60), b=(30, 30), c=(20, 20), d=(10, 15), e=(2, 20))
    options = {"outcome": "died", "risk": "risk", "centre": "part"}
    full, result = pv.validate(data, **options), pv.validate(data, **options, min_cell=5)
    assert get_shown_values(result, "centre") == {"a", "b", "pooled"}
    pooled = result.get("auc", centre="pooled")
    assert (pooled.estimate, pooled.n) == (full.get("auc", centre="pooled").estimate, None)
    [forest] = [plot.figure for plot in result.study.plots if plot.name == "forest_auc"]
    assert [row.label for row in forest.rows if row.kind == "point"] == ["a", "b"]
    assert result.table("centres")["events"].to_list() == [40, 30, None, None, None]


def test_a_few_events_between_two_horizons_hide_the_later():
    time = np.concatenate([np.linspace(0.1, 1, 30), [1.5, 1.6], np.linspace(2.1, 3, 20), [9] * 60])
    data = {"time": time, "event": (time < 9) * 1, "score": np.sin(np.arange(time.size))}
    result = pv.validate(
        data, time="time", event="event", score="score", horizon=[1, 2, 3], min_cell=5
    )
    assert get_shown_values(result, "horizon") == {1, 3}
    assert dict(result.study.facts)["Events by time 2"] == "hidden"


def test_a_model_of_few_classes_is_hidden_entirely():
    """With two classes, AUC is the mean of sensitivity and specificity."""
    data = make_cohort_from_counts(low=(3, 97), high=(40, 60))
    scored = data.with_columns(risk=pl.col("part").replace_strict({"low": 0.05, "high": 0.4}))
    for model in ({"group": "part", "order": ["low", "high"]}, {"risk": "risk"}):
        result = pv.validate(scored, outcome="died", **model, min_cell=5)
        assert get_shown_values(result, "measure") <= {"observed_risk", "net_benefit_treat_all"}
        assert result.study.plots == ()
        assert pv.validate(scored, outcome="died", **model, min_cell=3)["auc"].estimate > 0.7


def test_censoring_hides_a_few_known_controls():
    """Of the 12 who were followed to the horizon 3 are flagged."""
    time = np.concatenate([np.linspace(0.1, 1, 60), np.linspace(1.1, 1.9, 80), [9] * 12])
    risk = np.concatenate(
        [np.linspace(0.1, 0.9, 60), np.linspace(0.1, 0.9, 80), [0.2] * 9, [0.7] * 3]
    )
    data = {"time": time, "event": (time <= 1) * 1, "risk": risk}
    options = {"time": "time", "event": "event", "risk": "risk", "horizon": 2, "threshold": 0.5}
    exact = pv.validate(data, **options)["specificity"]
    assert pv.validate(data, **options, min_cell=3)["specificity"] == exact
    assert pv.validate(data, **options, min_cell=5)["specificity"].reason == SUPPRESSED_REASON


def test_a_few_excluded_rows_do_not_follow_from_the_flow():
    data = pl.DataFrame(simulate_cohort(437, 5))
    data = data.with_columns(data["risk"].scatter([1, 2, 3], None))
    options = {"outcome": "died", "risk": "risk", "missing": "drop"}

    def mentions(**more):
        result = pv.validate(data, **options, **more)
        assert "rows_dropped" in {finding.code for finding in result.findings}
        return re.findall(r"(?<![\d.])437(?![\d.])|dropping 3", json.dumps(result.to_dict()))

    assert mentions(min_cell=3)
    assert not mentions(min_cell=4)


def test_a_rare_category_hides_its_column():
    data = pl.DataFrame(simulate_cohort(150, 0))
    assert (data["ward"] == "f").sum() == 5
    result = pv.develop(
        data, outcome="died", predictors="risk + ward + sex", replicates=20, jobs=1, min_cell=6
    )
    names = {text.partition(":")[0] for text in result.table("cohort")["characteristic"]}
    assert names == {"risk", "sex"}


def test_curves_of_a_saved_file_are_rounded_to_whole_steps(tmp_path):
    data, min_cell = simulate_cohort(600, 6), 10
    options = {"outcome": "died", "risk": "risk"}
    pv.validate(data, **options).save(tmp_path / "saved.json")
    full, result = (pv.report(tmp_path / "saved.json", min_cell=n) for n in (None, min_cell))
    before, after = ({plot.name: plot.figure for plot in one.study.plots} for one in (full, result))
    steps, roc = data["died"].sum() // min_cell, after["roc"].series[-1]
    np.testing.assert_allclose(
        np.multiply(roc.y, steps), np.round(np.multiply(roc.y, steps)), atol=1e-3
    )
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(full["auc"].estimate, abs=0.02)
    exact, line = before["decision"].series[-1], after["decision"].series[-1]
    exact_y, rounded_y = np.array(exact.y, float), np.array(line.y, float)  # NaN at a break.
    np.testing.assert_allclose(rounded_y * 60, np.round(rounded_y * 60), atol=1e-3)
    np.testing.assert_allclose(np.interp(exact.x, line.x, rounded_y), exact_y, atol=0.5 / 60 + 1e-6)
    [bars] = after["calibration"].margin
    assert sum(bars.y) / min_cell == pytest.approx(round(sum(bars.y) / min_cell), abs=1e-3)
    assert [one.kind for one in after["calibration"].series] == ["reference", "line"]
    assert "precision_recall" not in after


def test_a_verdict_is_kept_when_its_value_is_suppressed():
    protocol = {
        "aim": "Rule out",
        "criteria": [{"measure": "sensitivity", "threshold": 0.02, "at_least": 0.9}],
    }
    data = make_cohort_from_counts(all=(100, 500))  # Two of the events lie below the threshold.
    result = pv.validate(data, outcome="died", risk="risk", protocol=protocol, min_cell=5)
    [criterion] = result.verdicts.clinical.criteria
    assert (criterion.verdict, criterion.estimate, criterion.lower) == ("met", None, None)
    assert result.table("clinical_criteria")["value"].to_list() == [None]


def test_an_answer_says_when_it_rests_on_part_of_the_results():
    data = simulate_cohort(3000, 4)

    def answer(*thresholds):
        result = pv.validate(data, outcome="died", risk="risk", threshold=thresholds, min_cell=10)
        return next(one for one in result.study.answers if one.topic == "decisions")

    assert 0 < np.sum(data["risk"] >= 0.95) < 10
    assert answer(0.3).short == "Yes"
    assert answer(0.3, 0.95).short == "Yes, where shown"
    assert answer(0.95).short == "Hidden"


def test_no_format_holds_a_hidden_value(tmp_path):
    data = make_cohort_from_counts(a=(40, 60), b=(30, 30), c=(10, 15), d=(3, 134))
    data.write_csv(tmp_path / "cohort.csv")
    revealing = r"(?<![\d.])(137|2\.2%|0\.021897\d*)(?![\d.])"  # 3 events in 137 patients.

    def find_revealing_formats(*more):
        paths = [tmp_path / f"out.{kind}" for kind in ("html", "json", "csv", "docx", "xlsx")]
        words = f"--outcome died --risk risk --by part --measures observed_risk {' '.join(more)}"
        outputs = [f"--output={path}" for path in paths]
        assert run(["validate", str(tmp_path / "cohort.csv"), *words.split(), *outputs]) == 0
        return [path.suffix for path in paths if re.search(revealing, _read_text(path))]

    assert len(find_revealing_formats()) == 5
    assert find_revealing_formats("--min-cell 5") == []


def _read_text(path):
    if not zipfile.is_zipfile(path):
        return re.sub(r"(?s)<style.*?</style>", "", path.read_text())
    with zipfile.ZipFile(path) as archive:
        names = [
            name for name in archive.namelist() if re.search("document.xml$|sheet|Strings", name)
        ]
        return re.sub("<[^>]*>", " ", " ".join(archive.read(name).decode() for name in names))


@pytest.mark.parametrize("raw_value", [2, 4.5, "many"])
def test_an_invalid_minimum_is_rejected(raw_value):
    with pytest.raises(pv.InputError, match="--min-cell must be"):
        pv.validate(simulate_cohort(50, 0), outcome="died", risk="risk", min_cell=raw_value)
