"""Times whole runs of the command line, with their peak memory. It needs a Unix.

uv run python bench/processes.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from cohorts import simulate_scored_cohort

SURVIVAL = "--time time --event event --horizon 5 --risk risk5"
RUNS = (
    ("First run, with compilation: 1,000 rows to HTML", f"validate 1000.csv {SURVIVAL} -o r.html"),
    ("`--help`", "--help"),
    ("1,000 rows to the terminal", f"validate 1000.csv {SURVIVAL}"),
    ("1,000 rows to HTML", f"validate 1000.csv {SURVIVAL} -o r.html"),
    ("1 million rows, CSV to HTML", f"validate 1000000.csv {SURVIVAL} -o r.html"),
    ("1 million rows, Parquet to HTML", f"validate 1000000.parquet {SURVIVAL} -o r.html"),
    ("10 million rows, Parquet to HTML", f"validate 10000000.parquet {SURVIVAL} -o r.html"),
)


def write_cohorts(directory: Path) -> None:
    rng = np.random.default_rng(2)
    for patient_count in (1_000, 1_000_000):
        simulate_scored_cohort(patient_count, rng).write_csv(directory / f"{patient_count}.csv")
    for patient_count in (1_000_000, 10_000_000):
        simulate_scored_cohort(patient_count, rng).write_parquet(
            directory / f"{patient_count}.parquet"
        )


def time_run(arguments: list[str], directory: Path) -> tuple[float, float]:
    """Return the seconds and the peak megabytes of one run of the command line."""
    command = [sys.executable, "-m", "prognoval", *arguments]
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, usage.ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def main() -> None:
    if sys.argv[1:]:
        write_cohorts(Path(sys.argv[1]))
        return
    with tempfile.TemporaryDirectory() as directory:
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, __file__, directory], check=True)
        os.environ["NUMBA_CACHE_DIR"] = f"{directory}/compiled"
        print("| Run | Seconds | Peak MB |\n|---|---|---|")
        for label, arguments in RUNS:
            repeat_count = 1 if label.startswith("First") else 3
            runs = sorted(time_run(arguments.split(), Path(directory)) for _ in range(repeat_count))
            seconds, megabytes = runs[repeat_count // 2]
            print(f"| {label} | {seconds:.2f} | {megabytes:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
