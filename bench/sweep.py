"""Times every command on a small cohort, a usual one and one ten times as large. It needs a Unix.

uv run python bench/sweep.py [--only PATTERN] [--seed N] [--python-only]
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import chdir
from functools import reduce
from pathlib import Path

from sweep_cases import CASES, SweepCase, write_cohort, write_models

import prognoval as pv
from prognoval.core.parsing import format_flag

BENCH_DIRECTORY = Path(__file__).resolve().parent


def time_in_python(case: SweepCase, file: str) -> float:
    command = reduce(getattr, case.command.split(), pv)
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=pv.InputWarning):
        result = command(*[file] * bool(file), **case.options)
    if case.report:
        result.save(case.report)
    return time.perf_counter() - start


def time_on_command_line(case: SweepCase, file: str) -> tuple[float, float]:
    arguments = [
        *case.command.split(),
        *[file] * bool(file),
        *["-o", case.report] * bool(case.report),
    ]
    for name, values in case.options.items():
        for value in values if isinstance(values, list) else [values]:
            arguments += [format_flag(name), str(value)]
    # From a small process, since a child's peak memory starts from its parent's.
    script = "import processes, sys; print(*processes.time_run(sys.argv[2:], sys.argv[1]))"
    command = [sys.executable, "-c", script, str(Path.cwd()), *arguments]
    process = subprocess.run(command, cwd=BENCH_DIRECTORY, check=True, capture_output=True)
    seconds, megabytes = map(float, process.stdout.split())
    return seconds, megabytes


def time_case(case: SweepCase, seed: int, python_only: bool) -> str:
    def prepare_input(row_count: int) -> str:
        if case.write_input:
            return case.write_input(row_count, seed)
        file = write_cohort(row_count, case.extension, seed, case.gene_count) if row_count else ""
        if case.command.startswith("broker"):
            shutil.rmtree("vault", ignore_errors=True)
        if case.command == "broker score":
            pv.broker.seal(file, output="blinded.parquet", id="id", outcome="y", vault="vault")
        return file

    sizes = case.sizes
    time_in_python(case, prepare_input(sizes[0]))  # Imports and compiles.
    seconds = [time_in_python(case, prepare_input(row_count)) for row_count in sizes]
    cells = [case.label, f"{sizes[1]:,}", *(f"{duration:.2f}" for duration in seconds)]
    cells.append(f"{seconds[2] / seconds[1]:.1f}")
    if not python_only:
        (small, _), (large, peak) = (
            time_on_command_line(case, prepare_input(row_count)) for row_count in sizes[::2]
        )
        cells += [f"{small:.1f}", f"{large:.1f}", f"{peak:,.0f}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="cases whose label matches this pattern")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--python-only", action="store_true")
    arguments = parser.parse_args()
    columns = ["Case", "Usual size", "Small", "Usual", "Large", "Growth"]
    columns += ["Command: small", "Command: large", "Peak MB"] * (not arguments.python_only)
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        write_models()
        for case in CASES:
            if re.search(arguments.only, case.label):
                print(time_case(case, arguments.seed, arguments.python_only), flush=True)


if __name__ == "__main__":
    main()
