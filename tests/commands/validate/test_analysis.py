"""The typed results that `validate` holds between its analysis and its report."""

import numpy as np
import pytest

from prognoval.commands.validate.analysis import analyze
from prognoval.commands.validate.config import parse_config
from prognoval.config.options.validation import ValidateOptions
from prognoval.config.requirements import RunContext
from prognoval.core.progress import ignore_progress


def test_results_at_several_horizons_hold_no_cached_arrays():
    rng = np.random.default_rng(0)
    score = rng.normal(size=400)
    time = rng.exponential(np.exp(-score))
    data = {"time": time, "event": np.ones(400, dtype=int), "score": score}
    options = ValidateOptions(time="time", event="event", score="score", horizon=[0.5, 1])

    (result,) = analyze(data, parse_config(options, RunContext()), ignore_progress).values()

    assert [horizon.overall.horizon for horizon in result.horizons] == [0.5, 1]
    for horizon in result.horizons:
        sample = horizon.overall.targets[0].sample
        assert not sample.cache
        assert vars(sample).keys().isdisjoint({"cumulative_counts", "weights", "event_table"})
        assert sample.event_table.risk == pytest.approx(np.mean(time <= horizon.overall.horizon))
