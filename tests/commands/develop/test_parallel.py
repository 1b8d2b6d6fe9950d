"""The numbers do not depend on where the resamples ran."""

import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from distributed import LocalCluster
from sklearn.ensemble import ExtraTreesClassifier

import prognoval as pv
from prognoval.analysis.development import internal_validation
from prognoval.resampling import parallel

REGRESSION = {"outcome": "died", "predictors": "age + crp + sex", "select": "backward"}
REGRESSION |= {"replicates": 45, "seed": 3}
FOREST = {"outcome": "died", "predictors": "age + crp", "folds": 3, "replicates": 2}
FOREST |= {"learner": ExtraTreesClassifier(5, min_samples_leaf=10)}


def collect_results(result):
    return result.study.measures, result.study.tables, result.study.plots, result.findings


@pytest.mark.parametrize("options", [REGRESSION, FOREST], ids=["regression", "learner"])
def test_any_number_of_jobs(ward_cohort, options, monkeypatch):
    monkeypatch.setattr(parallel, "_TIMING_SECONDS", 1e-9)
    monkeypatch.setattr(parallel, "_MIN_SECONDS_TO_START_PROCESSES", 0)
    monkeypatch.setattr(parallel, "_MIN_SECONDS_TO_USE_PROCESSES", 0)
    serial_result = collect_results(pv.develop(ward_cohort, **options, jobs=1))
    assert collect_results(pv.develop(ward_cohort, **options, jobs=2)) == serial_result
    monkeypatch.setattr(internal_validation, "_MIN_CELLS_FOR_THREADS", 0)
    assert collect_results(pv.develop(ward_cohort, **options, jobs=2)) == serial_result


def count_completed_batches(cluster):
    """joblib names each task after the function that it calls."""
    prefixes = list(cluster.scheduler.task_prefixes.values())
    return sum(
        prefix.state_counts["memory"]
        for prefix in prefixes
        if "_run_batch_single_threaded" in prefix.name
    )


def test_a_dask_cluster_of_two_workers(ward_cohort, tmp_path, monkeypatch):
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        # 45 draws go in fours, and a learner's 6 folds and 10 stability fits one by one.
        for options, batches in ((REGRESSION, 12), (FOREST, 16)):
            before = count_completed_batches(cluster)
            cluster_result = pv.develop(ward_cohort, **options, scheduler=cluster.scheduler_address)
            assert count_completed_batches(cluster) - before == batches
            assert collect_results(cluster_result) == collect_results(
                pv.develop(ward_cohort, **options, jobs=1)
            )
        # The workers started before this directory was on the path.
        (tmp_path / "only_here.py").write_text(
            "def learner(training):\n    return lambda rows: [0.3] * len(rows)"
        )
        monkeypatch.syspath_prepend(tmp_path)
        options = {"outcome": "died", "predictors": "age", "learner": "only_here:learner"}
        with pytest.raises(pv.InputError, match="No module named 'only_here'"):
            pv.develop(ward_cohort, **options, scheduler=cluster.scheduler_address)


def test_a_learner_that_cannot_be_pickled(ward_cohort):
    lock = threading.Lock()

    def learner(training):
        with lock:
            return lambda rows: np.full(len(rows), 0.3)

    with pytest.raises(pv.InputError, match="--jobs 1"):
        pv.develop(ward_cohort, outcome="died", predictors="age", learner=learner, jobs=2)


SLOW_LEARNER = """
import pathlib, time

def learner(training):
    if len(training) < 300:
        pathlib.Path("resampling").touch()
        time.sleep(60)
    return lambda rows: [0.3] * len(rows)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGINT")
def test_ctrl_c_stops_promptly(ward_cohort, tmp_path):
    ward_cohort.write_csv(tmp_path / "ward.csv")
    (tmp_path / "slow.py").write_text(SLOW_LEARNER)
    arguments = "develop ward.csv --outcome died --predictors age --learner slow:learner --jobs 2"
    command = [sys.executable, "-m", "prognoval", *arguments.split(), "-o", "report.json"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "resampling").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=10)
    # Now and then, joblib's own helper process goes on to say what it has cleared up.
    error_lines = errors.splitlines()
    assert (process.returncode, error_lines[0]) == (
        130,
        "Interrupted. No file was left half written.",
    )
    assert "Traceback" not in errors
    assert not (tmp_path / "report.json").exists()
