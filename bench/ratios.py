"""Times prognoval beside its peers, in one run, and checks that their answers agree.

uv run --group bench python bench/ratios.py [--rscript PATH] [--seed N] [WORKLOAD ...]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from cohorts import simulate_cohort, simulate_scored_cohort
from fast_cindex import cindex
from sklearn.metrics import roc_auc_score

import prognoval as pv

type MetricEstimates = dict[str, float]

BINARY = {"outcome": "y", "risk": "risk"}
FOLLOW_UP = {"time": "time", "event": "event"}
TOLERANCE = 1e-6


@dataclass(frozen=True)
class Workload:
    make_cohort: Callable[[np.random.Generator], pl.DataFrame]
    run_prognoval: Callable[[pl.DataFrame], pv.Result]
    peer: str
    target_ratio: float
    run_python_peer: Callable[[pl.DataFrame], MetricEstimates] | None = None
    """Without one, the peer is in peers.R under the workload's name."""
    stage: str | None = None
    """The stage of the estimates that are compared. Corrected ones depend on the random draws."""


def run_scikit_learn_auc(cohort: pl.DataFrame) -> MetricEstimates:
    return {"auc": roc_auc_score(cohort["y"].to_numpy(), cohort["risk"].to_numpy())}


def run_fast_cindex(cohort: pl.DataFrame) -> MetricEstimates:
    time, risk, event = (cohort[name].to_numpy() for name in ("time", "risk5", "event"))
    # It counts a higher score as a longer life.
    return {"harrell_c": cindex(time, -risk, event)}


MILLION, HUNDRED_THOUSAND = (
    partial(simulate_scored_cohort, 1_000_000),
    partial(simulate_scored_cohort, 100_000),
)
TWENTY_PREDICTORS, GENES = (
    partial(simulate_cohort, 5_000, 20),
    partial(simulate_cohort, 256, 13_838),
)
DEVELOP = partial(pv.develop, predictors_like="x*")
LOGISTIC = partial(
    DEVELOP,
    outcome="y",
    bootstrap=500,
    measures=["auc", "brier", "calibration_intercept", "calibration_slope"],
)
COX = partial(DEVELOP, **FOLLOW_UP, bootstrap=500, measures=["harrell_c", "cox_slope", "royston_d"])
RIDGE = partial(
    DEVELOP, **FOLLOW_UP, penalty="ridge", train_size=200, replicates=100, measures="harrell_c"
)
WORKLOADS = {
    "binary_1m": Workload(MILLION, partial(pv.validate, **BINARY), "val.prob and Score", 20),
    "survival_1m": Workload(
        MILLION,
        partial(pv.validate, **FOLLOW_UP, horizon=5, risk="risk5"),
        "concordance twice, coxph and Score",
        10,
    ),
    "auc_1m": Workload(
        MILLION,
        partial(pv.validate, **BINARY, measures="auc"),
        "scikit-learn",
        2,
        run_scikit_learn_auc,
    ),
    "harrell_c_1m": Workload(
        MILLION,
        partial(pv.validate, **FOLLOW_UP, score="risk5", measures="harrell_c"),
        "fast-cindex",
        2,
        run_fast_cindex,
    ),
    "bootstrap_100k": Workload(
        HUNDRED_THOUSAND, partial(pv.validate, **BINARY, bootstrap=1000), "val.prob in a loop", 100
    ),
    "bootstrap_auc_100k": Workload(
        HUNDRED_THOUSAND, partial(pv.validate, **BINARY, bootstrap=1000, measures="auc"), "pROC", 50
    ),
    "optimism_logistic": Workload(
        TWENTY_PREDICTORS, LOGISTIC, "rms::validate", 40, stage="apparent"
    ),
    "backward_logistic": Workload(
        TWENTY_PREDICTORS, partial(LOGISTIC, select="backward"), "rms::validate", 20
    ),
    "optimism_cox": Workload(TWENTY_PREDICTORS, COX, "rms::validate", 10, stage="apparent"),
    "backward_cox": Workload(
        TWENTY_PREDICTORS, partial(COX, select="backward"), "rms::validate", 5
    ),
    "genes_ridge_cox": Workload(GENES, RIDGE, "cv.glmnet", 20),
}


def time_median_of_three[T](call: Callable[[], T]) -> tuple[float, T]:
    """Return the median seconds and the result of `call`, after one untimed call."""
    result, seconds = call(), []
    for _ in range(3):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return sorted(seconds)[1], result


def time_r(rscript: str, name: str, cohort: pl.DataFrame) -> tuple[float, MetricEstimates]:
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory) / "cohort.csv"
        cohort.write_csv(file)
        command = [rscript, str(Path(__file__).with_name("peers.R")), name, str(file)]
        stdout = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    seconds, *estimates = stdout.splitlines()[-1].split()
    return float(seconds), {
        key: float(value) for key, value in (item.split("=") for item in estimates)
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", choices=list(WORKLOADS), metavar="WORKLOAD")
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    draw = cache(lambda cohort: cohort(np.random.default_rng(arguments.seed)))

    print("| Workload | Ours, s | Peer | Its s | Ratio | Target |\n|---|---|---|---|---|---|")
    failures = []
    for name in arguments.workloads or WORKLOADS:
        workload = WORKLOADS[name]
        cohort = draw(workload.make_cohort)
        seconds, result = time_median_of_three(partial(workload.run_prognoval, cohort))
        if workload.run_python_peer:
            peer_seconds, estimates = time_median_of_three(
                partial(workload.run_python_peer, cohort)
            )
        else:
            peer_seconds, estimates = time_r(arguments.rscript, name, cohort)
        cells = (
            f"{seconds:.3f} | {workload.peer} | {peer_seconds:.2f} | {peer_seconds / seconds:.1f}x"
        )
        print(f"| `{name}` | {cells} | {workload.target_ratio}x |", flush=True)
        if peer_seconds / seconds < workload.target_ratio:
            failures.append(f"{name} misses its target")
        failures += (
            f"{name}: {metric_name} is {actual}, and the peer's is {expected}"
            for metric_name, expected in estimates.items()
            if abs((actual := result.get(metric_name, stage=workload.stage).estimate) - expected)
            > TOLERANCE
        )
    print(*failures, sep="\n", file=sys.stderr)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
