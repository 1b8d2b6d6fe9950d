import numpy as np
import pytest

from prognoval.core.outcome import EventOutcome
from prognoval.resampling.splits import TRAINING_ONLY, RandomFolds, SamplingUnits


def make_units(events, patients):
    status = (np.arange(patients) < events).astype(np.int8)
    return SamplingUnits.from_outcome(EventOutcome(status), [None]), status


def test_folds_are_as_even_as_those_of_the_prostate_trial():
    units, status = make_units(1211, 5519)
    labels = RandomFolds.from_k_fold(units, 4, 1, seed=3).assign_rows(0)
    assert sorted(np.bincount(labels)) == [1379, 1380, 1380, 1380]
    assert np.ptp(np.bincount(labels, status)) <= 1


def test_each_repeat_and_seed_gives_new_folds():
    units, _ = make_units(20, 100)
    first_folds, second_folds = (RandomFolds.from_k_fold(units, 5, 2, seed) for seed in (0, 1))
    assert (first_folds.assign_rows(1) == first_folds.assign_rows(1)).all()
    assert (first_folds.assign_rows(0) != first_folds.assign_rows(1)).mean() > 0.5
    assert (first_folds.assign_rows(0) != second_folds.assign_rows(0)).mean() > 0.5


def test_random_splits_hold_out_every_row_equally_often():
    units, status = make_units(60, 256)
    folds = RandomFolds.from_splits(units, 200, 100, seed=0)
    labels = np.array([folds.assign_rows(repeat) for repeat in range(1000)])
    assert folds.fits_per_round == 4
    assert np.bincount(labels[0] - TRAINING_ONLY).tolist() == [32, 56, 56, 56, 56]
    assert set(((labels == 0) @ status).tolist()) <= {12, 13, 14}
    assert (labels == 0).mean(axis=0) == pytest.approx(56 / 256, abs=0.05)


def test_events_before_the_horizon_are_balanced_across_folds():
    time = np.arange(1.0, 101)
    units = SamplingUnits.from_outcome(EventOutcome(np.ones(100, np.int8), time), [10.0])
    labels = RandomFolds.from_k_fold(units, 10, 1, seed=0).assign_rows(0)
    assert sorted(labels[time <= 10]) == list(range(10))


def test_rows_of_one_unit_stay_together():
    outcome = EventOutcome((np.arange(90) % 7 == 0).astype(np.int8))
    units = SamplingUnits.from_outcome(
        outcome, [None], cluster=np.repeat(np.arange(30, dtype=np.int32), 3)
    )
    for by_row in (units.draw_counts(0, 0), RandomFolds.from_k_fold(units, 5, 1, 0).assign_rows(0)):
        assert not np.ptp(by_row.reshape(30, 3), axis=1).any()
        assert np.ptp(by_row)
