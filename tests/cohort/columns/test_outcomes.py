import pytest

from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.reporting.sections.cohort_notices import build_notice_findings

DROP = ReadOptions(missing="drop")


def make_binary_data(labels):
    return {"y": labels, "p": [0.5] * len(labels)}


def make_survival_data(codes):
    return {"t": range(len(codes)), "e": codes}


@pytest.mark.parametrize(
    ("labels", "positive", "status", "description"),
    [
        (["Yes", "no", "YES", "1.0", "FALSE"], None, [1, 0, 1, 1, 0], "y = Yes"),
        ([0, 0], None, [0, 0], "y: no events"),
        ([1, 1], None, [1, 1], "y = 1"),
        ([1, 2], "2", [0, 1], "y = 2"),
        ([-1.0, 1000.0], 1000, [0, 1], "y = 1000"),
        (["1.0", "2,0"], 2, [0, 1], "y = 2"),
        ([0, 1], 0, [1, 0], "y = 0"),
        ([0, 1], True, [0, 1], "y = 1"),
        ([True, False], "1", [1, 0], "y = True"),
        (["Dead", "Alive", " DEAD"], "dead", [1, 0, 1], "y = Dead"),
    ],
)
def test_binary_codings(load_binary_cohort, labels, positive, status, description):
    outcome = load_binary_cohort(make_binary_data(labels), positive=positive).outcome
    assert (outcome.status.tolist(), outcome.description) == (status, description)
    assert outcome.time is None


@pytest.mark.parametrize(
    ("labels", "positive", "message"),
    [
        ([1, 2], None, 'Column "y" holds 1 and 2, .* --positive 1 or --positive 2.'),
        (["Dead", "Alive"], None, "--positive Dead"),
        ([2, 2], None, "--positive"),
        ([256, 257], None, "256 and 257"),
        ([0, 1, 0, 1, 2], 1, "needs two values.*The rarest is 2 at row 5"),
        ([0, 1, 0, 1, 9], 1, "9 in 1 row, starting at row 5.*--na y=9"),
        (["Dead", "Alive"], "Ded", 'Did you mean "Dead"'),
        ([1, 2], "yes", 'but not "yes"'),
        ([0, 0], 1, "but not 1"),
        ([0, float("inf")], 0, "infinite"),
        (list(range(2000)), None, "more than 50"),
    ],
)
def test_binary_errors(load_binary_cohort, labels, positive, message):
    with pytest.raises(InputError, match=message):
        load_binary_cohort(make_binary_data(labels), positive=positive)


@pytest.mark.parametrize(
    ("codes", "coding", "status", "description", "findings"),
    [
        ([0, 1], {}, [0, 1], "e = 1; censored: 0", []),
        (["no", "Yes"], {}, [0, 1], "e = Yes; censored: no", []),
        ([0, 0], {}, [0, 0], "e: no events; censored: 0", []),
        ([1, 1], {"censored": "0"}, [1, 1], "e = 1; censored: none", []),
        ([0, 1], {"censored": 1}, [1, 0], "e = 0; censored: 1", []),
        ([1, 2], {"censored": "1"}, [0, 1], "e = 2; censored: 1", []),
        ([0, 1, 2], {"cause": "1"}, [0, 1, 2], "e = 1; competing: 2; censored: 0", []),
        ([0, 1, 2, 3], {"cause": 2}, [0, 2, 1, 2], "e = 2; competing: 1, 3; censored: 0", []),
        ([1, 2], {"cause": 1}, [1, 2], "e = 1; competing: 2; censored: none", ["nobody_censored"]),
        ([1, 2], {"cause": 1, "censored": 0}, [1, 2], "e = 1; competing: 2; censored: none", []),
        (["Alive", "Dead"], {"censored": "alive"}, [0, 1], "e = Dead; censored: Alive", []),
        (
            ["Alive", "Dead", "Relapse"],
            {"censored": "Alive", "cause": "Relapse"},
            [0, 2, 1],
            "e = Relapse; competing: Dead; censored: Alive",
            [],
        ),
    ],
)
def test_event_codings(load_survival_cohort, codes, coding, status, description, findings):
    cohort = load_survival_cohort(make_survival_data(codes), **coding)
    assert (cohort.outcome.status.tolist(), cohort.outcome.description) == (status, description)
    assert [finding.code for finding in build_notice_findings(cohort.notices)] == findings


@pytest.mark.parametrize(
    ("codes", "coding", "message"),
    [
        ([1, 2], {}, "--censored 1 if 1 means censored .* two causes"),
        ([0, 1, 2], {}, "--cause 1 if 0 means censored.* --cause 2"),
        ([0, 1, 2], {"censored": 0}, "--cause 1"),
        ([0, 1, 2], {"cause": 3}, "but not 3"),
        ([0, 1], {"cause": 0}, "both the event and censoring"),
        ([1, 2], {"censored": 3}, "but not 3"),
        (["Alive", "Dead"], {"cause": "Dead"}, "--censored"),
        (["Alive", "Dead"], {"cause": "Dead", "censored": 0}, "but not 0"),
        (["Alive", "Dead", "Relapse"], {"censored": "Alive"}, "--cause Dead"),
        ([0, 1, 0.5], {"cause": 1}, "0.5 at row 3"),
    ],
)
def test_event_errors(load_survival_cohort, codes, coding, message):
    with pytest.raises(InputError, match=message):
        load_survival_cohort(make_survival_data(codes), **coding)


def test_time_zero_counts_and_a_negative_time_is_rejected(load_survival_cohort, write_file):
    assert load_survival_cohort(write_file("t,e\n0,1\n2,0\n")).outcome.time.tolist() == [0, 2]
    with pytest.raises(InputError, match=r'"t" holds "-2" at row 3, .* negative'):
        load_survival_cohort(write_file("t,e\n0,1\n-2,0\n"))


def test_missing_values_are_rejected_or_counted(load_survival_cohort, write_file):
    path = write_file("t,e\n1,1\nNA,0\n.,\n4,0\n")
    with pytest.raises(InputError, match=r"2 missing values, the first at row 3.*--missing drop"):
        load_survival_cohort(path)
    cohort = load_survival_cohort(path, DROP)
    assert (cohort.outcome.time.tolist(), cohort.outcome.status.tolist()) == ([1, 4], [1, 0])
    source = cohort.source
    assert (source.rows, source.dropped, source.missing) == (4, 2, {"t": 2, "e": 1})
    assert [finding.code for finding in build_notice_findings(cohort.notices)] == ["rows_dropped"]


def test_dropping_cannot_hide_an_ambiguous_coding(load_survival_cohort):
    with pytest.raises(InputError, match="holds 1 and 2"):
        load_survival_cohort({"t": [1, 2, None], "e": [1, 1, 2]}, DROP)


@pytest.mark.parametrize("codes", [[None, 1], [None, None]])
def test_no_rows_left(load_survival_cohort, codes):
    with pytest.raises(InputError, match=r"[Nn]o rows are left"):
        load_survival_cohort({"t": [1, None], "e": codes}, DROP)
