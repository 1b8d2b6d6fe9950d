"""Times `alerts` on a Parquet file, beside polars reading and sorting it. It needs a Unix.

uv run python bench/alerts.py [SCORE_COUNT]

The grid has 20 thresholds, 4 windows and 4 snoozes. The file's rows are in order of time, as a
hospital logs them. Each step has its own process, so that its peak memory is its own.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import polars as pl
from simulated_ward import simulate_ward

import prognoval as pv

STEP_MINUTES, SCORES_PER_ENCOUNTER = 15, 192.5


def write_ward(directory: Path, score_count: int) -> None:
    ward = simulate_ward(round(score_count / SCORES_PER_ENCOUNTER), 0, STEP_MINUTES, -3)
    ward = ward._replace(scores=ward.scores.drop("news2").sort("time"))
    directory.mkdir()
    for name, table in ward._asdict().items():
        table.write_parquet(directory / f"{name}.parquet")


def read_and_sort(directory: Path) -> None:
    pl.read_parquet(directory / "scores.parquet").sort("encounter", "time")


def evaluate_alerts(directory: Path) -> None:
    pv.alerts(
        directory / "scores.parquet",
        id="encounter",
        scored_at="time",
        score="vendor",
        events=directory / "events.parquet",
        event_at="onset",
        stays=directory / "stays.parquet",
        entry="admitted",
        exit="discharged",
        cluster="patient",
        threshold=list(range(35, 95, 3)),
        window=["4h", "8h", "12h", "24h"],
        snooze=["0", "2h", "8h", "24h"],
    )


def measure_step(step: Callable[[Path], None], directory: Path) -> tuple[float, float, float]:
    """Return the elapsed seconds, CPU seconds and peak gigabytes of `step`, after a warm-up."""
    step(directory / "small")
    start, cpu_start = time.perf_counter(), time.process_time()
    step(directory / "large")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_bytes = peak if sys.platform == "darwin" else peak * 1024
    return time.perf_counter() - start, time.process_time() - cpu_start, peak_bytes / 1e9


def main() -> None:
    score_count = int(sys.argv[1]) if sys.argv[1:] else 20_000_000
    executor = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as name, executor:
        directory = Path(name)
        write_ward(directory / "small", 100_000)
        executor.submit(write_ward, directory / "large", score_count).result()
        print("| Step | Elapsed | CPU | Peak memory |\n|---|---|---|---|")
        for label, step in (
            ("polars: read and sort", read_and_sort),
            ("`alerts`", evaluate_alerts),
        ):
            elapsed, cpu, peak = executor.submit(measure_step, step, directory).result()
            print(f"| {label} | {elapsed:.2f} s | {cpu:.2f} s | {peak:.2f} GB |")


if __name__ == "__main__":
    main()
