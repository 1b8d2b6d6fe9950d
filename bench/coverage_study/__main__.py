"""Runs the coverage study, and prints the tables of each part.

cd bench && uv run python -m coverage_study [PART...] [--only TEXT] [--studies N] [--cells FILE]
"""

import argparse
from importlib import import_module
from pathlib import Path

import polars as pl
from joblib import Parallel, delayed

from coverage_study.simulation import run_scenario
from coverage_study.tables import format_coverage, format_rates, replace_table

MODULES = {
    "textbook": "scenarios",
    "censoring": "censoring",
    "entry": "delayed_entry",
    "irregular": "irregular_cohorts",
    "calibration": "broken_assumptions",
    "sentences": "sentences",
    "pooling": "pooling",
    "meta_regression": "meta_regression",
    "development": "development",
    "outcome_development": "outcome_development",
    "effects": "effects",
    "imputation": "imputation",
    "markers": "markers",
    "planning": "planning",
    "outcome_types": "outcome_types",
    "papers": "paper_measures",
    "alerts": "alerts",
}
"""The module that holds each part's `SCENARIOS`."""
PAGE_PATH = Path(__file__).parents[2] / "docs/methods/coverage.md"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=MODULES, help="default: every part")
    parser.add_argument("--only", default="", help="run the scenarios whose label contains this")
    parser.add_argument("--studies", type=int, help="default: each scenario's own study count")
    parser.add_argument("--cells", type=Path, help="write every quantity's results to this CSV")
    parser.add_argument("--update-docs", action="store_true", help=f"in {PAGE_PATH.name}")
    parser.add_argument("--jobs", type=int, default=-1, help="default: every core")
    arguments = parser.parse_args()
    frames = []
    for part in arguments.parts or MODULES:
        tasks = [
            delayed(run_scenario)(scenario, arguments.studies)
            for scenario in import_module(f"coverage_study.{MODULES[part]}").SCENARIOS
            if arguments.only in scenario.label
        ]
        if tasks:
            cells = pl.concat(Parallel(arguments.jobs)(tasks))
            print(f"## {part}\n", format_coverage(cells), format_rates(cells), sep="\n", flush=True)
            frames.append(cells.with_columns(part=pl.lit(part)))
            if arguments.update_docs:
                page = replace_table(PAGE_PATH.read_text("utf-8"), part, format_coverage(cells))
                PAGE_PATH.write_text(page, "utf-8")
    if not frames:
        parser.error(f"no scenario's label contains --only {arguments.only!r}")
    if arguments.cells:
        pl.concat(frames).write_csv(arguments.cells)


if __name__ == "__main__":
    main()
