"""Pools one metric within each subgroup of studies, and tests whether the subgroups differ."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from prognoval.analysis.meta_analysis.pooled_estimate import STUDIES, PooledEstimate, pool_metric
from prognoval.analysis.meta_analysis.pooling import create_template_row
from prognoval.analysis.meta_analysis.regression import MetaRegression, Moderator, regress_metric
from prognoval.stats.intervals import IntervalSettings

_MIN_RESIDUAL_DF = 2


@dataclass(frozen=True, eq=False)
class SubgroupComparison:
    """A metric's pooled estimate in each level of a categorical moderator."""

    summary: PooledEstimate
    """Over all the studies."""
    moderator: Moderator
    summaries_by_level: Mapping[str, PooledEstimate]
    """Each has its own tau squared."""
    regression: MetaRegression | str
    """On the moderator, with a common tau squared. Its test is that of subgroup differences."""


def compare_subgroups(
    summary: PooledEstimate, moderator: Moderator, settings: IntervalSettings, prefix: str = ""
) -> SubgroupComparison:
    """Pool `summary` by `moderator`. A pooled row's `subgroup` is `prefix` and then its level."""
    template = create_template_row(summary.row, None)
    summaries_by_level = {
        level: pool_metric(replace(template, subgroup=prefix + level), rows, settings, STUDIES)
        for code, level in enumerate(moderator.levels)
        if (
            rows := {
                label: row
                for label, row in summary.study_rows.items()
                if moderator.values.get(label) == code
            }
        )
    }
    regression = regress_metric(summary, [moderator], settings, min_residual_df=_MIN_RESIDUAL_DF)
    return SubgroupComparison(summary, moderator, summaries_by_level, regression)
