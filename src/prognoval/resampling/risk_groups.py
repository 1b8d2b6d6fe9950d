"""Risk groups whose cutpoints are estimated on training rows, and applied to other rows."""

from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.samples.grouping import group_by_quantiles, group_by_values
from prognoval.samples.ranked_sample import RankedSample


@dataclass(frozen=True)
class RiskGroupRule:
    """How risk groups are formed."""

    group_count: int = 3
    """The number of equal-sized groups, which applies if there are no `cuts`."""
    cuts: tuple[float, ...] = ()
    min_group_size: int | None = None

    def estimate_cuts(self, training: RankedSample) -> FloatArray:
        """Return ascending cutpoints between non-empty groups. A tie joins the higher group."""
        grouping = (
            group_by_values(training, self.cuts)
            if self.cuts
            else group_by_quantiles(training, self.group_count)
        )
        starts = np.array(
            grouping.merge_small_groups(training, self.min_group_size).edges[1:-1], np.int64
        )
        counts_below = training.cumulative_counts[starts - 1]
        value_below, value_above = (
            training.ranking.values[training.cumulative_counts.searchsorted(counts_below, side)]
            for side in ("left", "right")
        )
        if self.cuts:
            return np.take(self.cuts, np.searchsorted(self.cuts, value_above, side="right") - 1)
        # Midpoints, so that rounding in a model file moves no patient to another group.
        midpoints: FloatArray = np.maximum(
            value_below / 2 + value_above / 2, np.nextafter(value_below, np.inf)
        )
        return midpoints
