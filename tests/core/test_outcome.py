"""The behaviour that depends on the kind of outcome, against hand calculations."""

import numpy as np
import pytest

from prognoval.core.outcome import EventOutcome, OutcomeKind

TIMES = np.array([1.0, 2.0, 3.0, 4.0])


def make_outcome(status, time=None):
    return EventOutcome(np.array(status, np.int8), time)


@pytest.mark.parametrize(
    ("outcome", "kind", "limiting_sample_size"),
    [
        (make_outcome([1, 1, 0, 1]), OutcomeKind.BINARY, 1),
        (make_outcome([1, 1, 0, 1], TIMES), OutcomeKind.SURVIVAL, 3),
        (make_outcome([1, 2, 0, 1], TIMES), OutcomeKind.COMPETING_RISKS, 2),
    ],
)
def test_kind_and_limiting_sample_size(outcome, kind, limiting_sample_size):
    assert outcome.kind is kind
    assert outcome.limiting_sample_size == limiting_sample_size


def test_rows_without_a_competing_event_are_survival_data():
    outcome = make_outcome([1, 2, 0, 1], TIMES)
    assert outcome.kind is OutcomeKind.COMPETING_RISKS
    subset = outcome.take(np.array([3, 0]))
    assert subset.kind is OutcomeKind.SURVIVAL
    assert subset.follow_up_time.tolist() == [4, 1]


def test_a_binary_outcome_has_no_follow_up_time():
    with pytest.raises(TypeError, match="binary outcome"):
        _ = make_outcome([1, 0]).follow_up_time


def test_strata_separate_status_and_the_side_of_the_horizon():
    strata = make_outcome([1, 1, 1, 0], TIMES).compute_strata([2.0])
    assert strata[0] == strata[1]
    assert np.unique(strata).size == 3


def test_imputation_terms_are_each_causes_indicator_and_nelson_aalen_hazard():
    # With the counts, 5, 3, 2 and 1 patients are at risk.
    terms = make_outcome([1, 2, 0, 1], TIMES).compute_imputation_terms(np.array([2.0, 1, 1, 1]))
    expected = [[1, 0, 0, 1], [0, 1, 0, 0], [0.4, 0.4, 0.4, 1.4], [0, 1 / 3, 1 / 3, 1 / 3]]
    np.testing.assert_allclose(terms, expected)
