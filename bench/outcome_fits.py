"""Times the optimism bootstrap of `develop` beside the same loop over `multinom` and `polr`.

uv run python bench/outcome_fits.py [--rscript PATH] [--patients N]

Both sides report CPU seconds on one core, and correct the Brier score and the log loss.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import prognoval as pv

REPLICATE_COUNT, R_REPLICATE_COUNT = 500, 20
PREDICTOR_COUNT, CLASS_COUNT = 20, 4
MEASURES = ["brier", "log_loss"]


def simulate_cohort(patient_count: int, rng: np.random.Generator) -> pl.DataFrame:
    """Return normal predictors, with a multinomial and an ordinal outcome."""
    predictors = rng.standard_normal((patient_count, PREDICTOR_COUNT))
    log_odds = predictors @ rng.normal(0, 0.25, (PREDICTOR_COUNT, CLASS_COUNT))
    latent = log_odds[:, 0] + rng.logistic(size=patient_count)
    return pl.DataFrame(
        {f"x{index}": column for index, column in enumerate(predictors.T)}
        | {
            "multinomial": (log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=1),
            "ordinal": np.searchsorted(np.linspace(-1, 1.5, CLASS_COUNT - 1), latent),
        }
    )


def time_develop(cohort: pl.DataFrame, outcome_type: str, **options) -> tuple[float, pv.Result]:
    """Return the median CPU time of three runs, and the result."""
    options |= {"outcome": outcome_type, "outcome_type": outcome_type, "predictors_like": "x*"}
    pv.develop(cohort, **options, bootstrap=2, jobs=1)  # Loads the compiled kernels.
    times = []
    for _ in range(3):
        start = time.process_time()
        result = pv.develop(cohort, **options, bootstrap=REPLICATE_COUNT, jobs=1)
        times.append(time.process_time() - start)
    return float(np.median(times)), result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--patients", type=int, default=5_000)
    arguments = parser.parse_args()
    cohort = simulate_cohort(arguments.patients, np.random.default_rng(1))
    with tempfile.TemporaryDirectory() as directory:
        cohort.write_csv(path := Path(directory, "cohort.csv"))
        script = Path(__file__).with_suffix(".R")
        command = [arguments.rscript, script, path, str(R_REPLICATE_COUNT)]
        peers = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    print("| Outcome | Ours, s | R, s | Ratio | Our default report, s |\n|---|---|---|---|---|")
    for outcome_type, peer in peers.items():
        seconds, result = time_develop(cohort, outcome_type, measures=MEASURES)
        apparent = [result.get(name, stage="apparent").estimate for name in MEASURES]
        np.testing.assert_allclose(apparent, peer["apparent"], atol=1e-5)
        peer_seconds = peer["seconds"] * REPLICATE_COUNT / R_REPLICATE_COUNT
        default_seconds = time_develop(cohort, outcome_type)[0]
        print(
            f"| {outcome_type.capitalize()} | {seconds:.2f} | {peer_seconds:.1f} | "
            f"{peer_seconds / seconds:.1f}x | {default_seconds:.2f} |"
        )


if __name__ == "__main__":
    main()
