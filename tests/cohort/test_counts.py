import pytest

from prognoval.cohort.counts import load_counts
from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError

TABLE = {"group": ["high", "low"], "rank": [2, 1], "events": [8, 0], "patients": [10, 0]}


def test_the_bundled_case_studies(find_cohort_file):
    cohorts, source = load_counts(find_cohort_file("case_studies.csv"), ReadOptions())
    first = cohorts[0]
    assert (first.study, first.name) == ("head injury", "Leeds retrospective")
    assert (first.events.tolist(), first.patients.tolist()) == ([58, 29], [158, 29])
    assert [cohort.name for cohort in cohorts if cohort.case_control] == ["Original case-control"]
    assert (len(cohorts), source.name) == (12, "case_studies.csv")


def test_one_cohort_needs_no_name_and_is_sorted_by_rank():
    (cohort,), _ = load_counts(
        TABLE | {"Predicted": ["70%", "2.9%"], "notes": [1, 2]}, ReadOptions()
    )
    assert (cohort.study, cohort.groups, cohort.ranks.tolist()) == (None, ("low", "high"), [1, 2])
    assert (cohort.patients.tolist(), cohort.predicted.tolist()) == ([0, 10], [0.029, 0.7])


def test_cohorts_keep_their_order_and_studies_may_share_a_cohort_name(write_file):
    path = write_file(
        "study;cohort;group;rank;events;patients;predicted;Case control\n"
        "B;new;a;1;1;9;;yes\nA;new;a;1;2;9;0,1;no\nB;New ;b;2;3;9;;YES\nA;new;b;2;4;9;0,5;0\n"
    )
    cohorts, _ = load_counts(path, ReadOptions())
    actual = [
        (cohort.study, cohort.events.tolist(), cohort.predicted is None, cohort.case_control)
        for cohort in cohorts
    ]
    assert actual == [("B", [1, 3], True, True), ("A", [2, 4], False, False)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"events": [11, 0]}, "11 at row 1 .* more than that row's patients"),
        ({"events": [0.8, 0]}, "not a whole number"),
        ({"events": ["100%", "0%"]}, "not a whole number"),
        ({"events": [-1, 0]}, "negative"),
        ({"events": [None, 0]}, "must be complete"),
        ({"patients": [1e30, 0]}, "too large"),
        ({"events": [0, 0], "patients": [0, 0]}, "0 throughout"),
        ({"rank": [1, 1]}, '"rank" holds 1 at row 2 .* also at row 1'),
        ({"group": ["low", "Low"]}, '"group" holds "Low" at row 2'),
        ({"group": ["low", "Total"]}, "twice"),
        ({"predicted": [0.5, None]}, "every group of the cohort, or for none"),
        ({"predicted": [50, 5]}, "between 0 and 1"),
        ({"case_control": [1, 0]}, "one value throughout"),
        ({"case_control": ["cohort", "cohort"]}, "yes/no"),
        ({"cohort": ["A", "B"]}, 'only group in cohort "A"'),
        ({"cohort": ["A", ""]}, "merged cell"),
        ({"study": ["A", None]}, "merged cell"),
        ({"predictd": [0.5, 0.1]}, 'Did you mean "predicted"'),
        ({"Predicted risk": [0.5, 0.1]}, 'Did you mean "predicted"'),
        ({"case-control": [1, 1]}, 'Did you mean "case_control"'),
    ],
)
def test_invalid_input_is_rejected(change, message):
    with pytest.raises(InputError, match=message):
        load_counts(TABLE | change, ReadOptions(missing="drop"))


def build_table(rows):
    names, events, patients = zip(*rows, strict=True)
    return {
        "group": names,
        "rank": [*range(1, len(rows) + 1)],
        "events": events,
        "patients": patients,
    }


GROUPS = [("low", 14, 273), ("mid", 39, 182), ("high", 55, 102)]


@pytest.mark.parametrize(
    "rows",
    [
        [*GROUPS, ("Gesamt", 108, 557)],
        [("Gesamt", 108, 557), *GROUPS],
        [*GROUPS[:2], ("Gesamt", 53, 455), GROUPS[2]],
        [*GROUPS, ("Gesamt", 94, 284)],
    ],
)
def test_a_total_is_recognized_by_its_sums(rows):
    with pytest.raises(InputError, match=r'"Gesamt" at .* sums of other rows'):
        load_counts(build_table(rows), ReadOptions())


def test_a_middle_group_may_equal_the_sum_of_the_others():
    rows = [("low", 10, 100), ("mid", 40, 200), ("high", 30, 100)]
    (cohort,), _ = load_counts(build_table(rows), ReadOptions())
    assert cohort.events.tolist() == [10, 40, 30]


def test_printed_counts_are_read():
    printed = {"events": ["80 (40.0%)", "90 (5)"], "patients": ["200 (10%)", "1,800 (90%)"]}
    (cohort,), _ = load_counts(TABLE | printed, ReadOptions())
    assert (cohort.events.tolist(), cohort.patients.tolist()) == ([90, 80], [1800, 200])


def test_a_total_that_includes_unclassified_patients_is_rejected():
    with pytest.raises(InputError, match="twice"):
        load_counts(build_table([*GROUPS, ("All patients", 112, 580)]), ReadOptions())


def test_an_absent_rank_is_explained():
    with pytest.raises(InputError, match="from 1 for the best predicted prognosis"):
        load_counts({name: TABLE[name] for name in ("group", "events", "patients")}, ReadOptions())
