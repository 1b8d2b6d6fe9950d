"""Times the default `validate` of each type of outcome, beside a binary one, in CPU seconds.

uv run python bench/outcome_types.py [ROWS]
"""

import resource
import sys
import time

import numpy as np
import polars as pl
from scipy.special import softmax

import prognoval as pv

CLASS_COUNT = 5
CLASS_RISKS = [f"{k}=p{k}" for k in range(CLASS_COUNT)]
OPTIONS = {
    "binary": {"outcome": "first", "risk": "p0"},
    "multinomial": {"outcome": "y", "outcome_type": "multinomial", "class_risk": CLASS_RISKS},
    "ordinal": {"outcome": "y", "outcome_type": "ordinal", "class_risk": CLASS_RISKS},
    "continuous": {"outcome": "value", "outcome_type": "continuous", "prediction": "p0"},
}


def simulate_cohort(row_count: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    risks = softmax(rng.normal(size=(CLASS_COUNT, row_count)), axis=0)
    classes = (rng.random(row_count) > risks.cumsum(axis=0)[:-1]).sum(axis=0)
    columns = {"y": classes, "first": classes == 0, "value": rng.normal(risks[0], 0.2)}
    return pl.DataFrame(columns | {f"p{k}": values for k, values in enumerate(risks)})


def measure_cpu_time(data: pl.DataFrame, options: dict) -> float:
    start = time.process_time()
    pv.validate(data, **options)
    return time.process_time() - start


def main() -> None:
    data = simulate_cohort(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
    seconds = {}
    for kind, options in OPTIONS.items():
        measure_cpu_time(data.head(2_000), options)  # Loads the compiled kernels.
        seconds[kind] = min(measure_cpu_time(data, options) for _ in range(3))
        print(
            f"{kind}: {seconds[kind]:.2f} s, {seconds[kind] / seconds['binary']:.1f} times binary"
        )
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    main()
