"""Each design against the same steps done by hand, on the counts that the procedure was given."""

import itertools
import tracemalloc

import numpy as np
import pytest
from support.centroids import (
    CentroidProcedure,
    FixedRiskModel,
    compute_pairwise_auc,
    get_corrected_row,
    make_centroid_procedure,
    run_internal_validation,
)

from prognoval.core.cohort import Prediction
from prognoval.core.outcome import EventOutcome
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.resampling.evaluator import HorizonEvaluator
from prognoval.resampling.job import ApparentPerformance
from prognoval.resampling.leave_pair_out import compute_pair_weights
from prognoval.resampling.out_of_bag import compute_632_plus
from prognoval.samples.ranked_sample import MetricParameters
from prognoval.samples.time_grid import build_time_grid


def find_tertile_cuts(training):
    """Halfway from the top of each third to the next value."""
    tops = np.quantile(training, [1 / 3, 2 / 3], method="lower")
    return [(top + training[training > top].min()) / 2 for top in tops]


def compute_expected_metrics(risks, y, cuts):
    flagged = risks >= 0.3
    return {
        ("auc", None): compute_pairwise_auc(risks, y),
        ("brier", None): np.mean((risks - y) ** 2),
        ("psep", None): y[risks >= cuts[1]].mean() - y[risks < cuts[0]].mean(),
        ("net_benefit", 0.3): np.mean(flagged * y) - np.mean(flagged * ~y) * 3 / 7,
    }


OPTIONS = {"measures": ["auc", "brier", "psep", "net_benefit"], "threshold": 0.3}


def test_optimism_is_the_mean_difference_between_draw_and_cohort():
    procedure = make_centroid_procedure(91)
    validation = run_internal_validation(procedure, design="bootstrap", replicates=30, **OPTIONS)
    all_counts, *draws = procedure.training_counts
    y, final = procedure.y, procedure.compute_risks(all_counts)
    for key, apparent in compute_expected_metrics(final, y, find_tertile_cuts(final)).items():
        optimisms = []
        for counts in draws:
            risks, rows = (
                procedure.compute_risks(counts),
                np.repeat(np.arange(91), counts.astype(int)),
            )
            cuts = find_tertile_cuts(risks[rows])
            optimisms.append(
                compute_expected_metrics(risks[rows], y[rows], cuts)[key]
                - compute_expected_metrics(risks, y, cuts)[key]
            )
        stages = [row.estimate for row in validation.horizons[0].build_stage_rows(key)]
        assert stages == pytest.approx(
            [apparent, np.mean(optimisms), apparent - np.mean(optimisms)]
        )


def test_ranks_are_averaged_within_folds_and_the_rest_pooled_by_repeat():
    procedure = make_centroid_procedure(91)
    validation = run_internal_validation(
        procedure, design="kfold", folds=4, replicates=3, **OPTIONS
    )
    y, aucs, pooled = procedure.y, [], []
    for repeat in itertools.batched(procedure.training_counts[1:13], 4, strict=True):
        assert (sum(repeat) == 3).all()
        risks, group = np.empty((2, 91))
        for counts in repeat:
            fold_risks, test = procedure.compute_risks(counts), counts == 0
            risks[test], group[test] = (
                fold_risks[test],
                np.searchsorted(find_tertile_cuts(fold_risks[~test]), fold_risks[test]),
            )
            aucs.append(compute_pairwise_auc(fold_risks[test], y[test]))
        psep = y[group == 2].mean() - y[group == 0].mean()
        pooled.append(
            compute_expected_metrics(risks, y, find_tertile_cuts(risks)) | {("psep", None): psep}
        )
    assert get_corrected_row(validation, "auc").estimate == pytest.approx(np.mean(aucs))
    for key in [("brier", None), ("psep", None), ("net_benefit", 0.3)]:
        expected = np.mean([values[key] for values in pooled])
        assert get_corrected_row(validation, *key).estimate == pytest.approx(expected)


def test_a_single_split_is_measured_on_its_test_rows():
    procedure = make_centroid_procedure(120)
    validation = run_internal_validation(procedure, design="split", train_size=70, **OPTIONS)
    counts = procedure.training_counts[1]
    risks, test = procedure.compute_risks(counts), counts == 0
    assert counts.sum() == 70
    for key, expected in compute_expected_metrics(
        risks[test], procedure.y[test], find_tertile_cuts(risks[~test])
    ).items():
        assert get_corrected_row(validation, *key).estimate == pytest.approx(expected)


def test_leave_one_out_ranks_pairs_that_were_both_left_out():
    procedure = make_centroid_procedure(24)
    validation = run_internal_validation(procedure, design="loo", measures=["auc", "brier"])
    y, leave_one_out, ordered = procedure.y, 1 - np.eye(24), []
    for case, control in itertools.product(np.flatnonzero(y), np.flatnonzero(~y)):
        risks = procedure.compute_risks(leave_one_out[case] * leave_one_out[control])
        ordered.append(risks[case] > risks[control])
    fold_risks = np.array([procedure.compute_risks(counts) for counts in leave_one_out]).diagonal()
    assert get_corrected_row(validation, "auc").estimate == pytest.approx(np.mean(ordered))
    assert get_corrected_row(validation, "brier").estimate == pytest.approx(
        np.mean((fold_risks - y) ** 2)
    )


class PrevalenceProcedure(CentroidProcedure):
    def fit(self, counts, seed):
        return FixedRiskModel(np.full(counts.size, np.average(self.y, weights=counts)))


@pytest.mark.parametrize("design", ["loo", "kfold", "bootstrap"])
def test_a_model_without_predictors_is_at_chance(design):
    template = make_centroid_procedure(80)
    validation = run_internal_validation(
        PrevalenceProcedure(template.x, template.y), design=design, measures=["auc", "psep"]
    )
    auc = get_corrected_row(validation, "auc")
    assert auc.estimate == pytest.approx(0.5)
    assert auc.lower < 0.4 < 0.6 < auc.upper
    assert any("one risk group" in warning for warning in validation.refits.warning_counts)


@pytest.mark.parametrize("name", ["auc", "harrell_c", "uno_c"])
def test_weighted_pairs_give_the_measure_itself(name):
    rng = np.random.default_rng(4)
    outcome = EventOutcome(rng.integers(3, size=60).astype(np.int8), rng.integers(1, 12, 60) * 1.0)
    values, (timeline, cell), none = (
        rng.integers(9, size=60) * 1.0,
        build_time_grid(outcome, 7),
        np.empty(0),
    )
    evaluator = HorizonEvaluator(
        time_grid=timeline,
        time_index=cell,
        final_prediction=Prediction("model", "score", values),
        parameters=MetricParameters(),
        metric_names=(name,),
        group_rule=None,
        calibration_risks=none,
        decision_thresholds=none,
        panel_rows=none,
    )
    sample, pairs = (
        evaluator.build_sample(values),
        np.array(list(itertools.permutations(range(60), 2))),
    )
    weights = compute_pair_weights(name, ApparentPerformance(evaluator, sample, {}), pairs)
    ordered = (np.sign(values[pairs[:, 0]] - values[pairs[:, 1]]) + 1) / 2
    expected = METRIC_REGISTRY[name].estimate(sample).value
    assert np.average(ordered, weights=weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        ((0.0, 0.5, 0.5), 0.5),
        ((0.2, 0.2, 0.5), 0.2),
        ((0.1, 0.3, 0.5), 0.1 + 0.2 * 0.632 / 0.816),
        ((0.1, 0.6, 0.5), 0.368 * 0.5 + 0.632 * 0.6),
    ],
)
def test_632_plus_weights(losses, expected):
    assert compute_632_plus(*losses) == pytest.approx(expected)


def test_632_plus_uses_the_rows_left_out_of_each_draw():
    procedure = make_centroid_procedure(80, predictors=10)
    validation = run_internal_validation(procedure, design="632plus", replicates=25)
    all_counts, *draws = procedure.training_counts
    y, final = procedure.y, procedure.compute_risks(all_counts)
    apparent, no_information = np.mean((final - y) ** 2), np.mean((final[:, None] - y) ** 2)
    out = np.mean([np.mean((procedure.compute_risks(c) - y)[c == 0] ** 2) for c in draws])
    weight = 0.632 / (1 - 0.368 * (out - apparent) / (no_information - apparent))
    assert apparent < out < no_information
    assert get_corrected_row(validation, "brier").estimate == pytest.approx(
        apparent + weight * (out - apparent)
    )
    assert {name for name, _ in validation.horizons[0].apparent.estimates} == {
        "auc",
        "brier",
        "log_loss",
    }


def test_a_few_failures_are_counted_and_many_stop_the_estimate():
    small = run_internal_validation(
        make_centroid_procedure(100, required_rows=(0,)), folds=20, replicates=2, measures="auc"
    )
    assert small.refits.failures == {"a needed row is absent": 2}
    assert get_corrected_row(small, "auc").estimate > 0.5

    procedure = make_centroid_procedure(100, required_rows=(0,))
    large = run_internal_validation(procedure, design="bootstrap", replicates=50, measures="auc")
    failed = sum(counts[0] == 0 for counts in procedure.training_counts)
    assert get_corrected_row(large, "auc").estimate is None
    assert get_corrected_row(large, "auc").reason.startswith(f"{failed} of 50 resamples failed")


class StatelessProcedure(CentroidProcedure):
    def fit(self, counts, seed):
        return FixedRiskModel(self.compute_risks(counts))


@pytest.mark.parametrize(("design", "small", "large"), [("bootstrap", 200, 800), ("kfold", 20, 80)])
def test_memory_does_not_grow_with_the_replicates(design, small, large):
    def measure_peak_memory(replicates):
        tracemalloc.start()
        run_internal_validation(
            procedure, design=design, replicates=replicates, measures="auc,brier"
        )
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    template = make_centroid_procedure(2000)
    procedure = StatelessProcedure(template.x, template.y)
    measure_peak_memory(2)
    # One more vector for each of the 600 more fits would be 9.6 MB.
    assert measure_peak_memory(large) - measure_peak_memory(small) < 300_000
