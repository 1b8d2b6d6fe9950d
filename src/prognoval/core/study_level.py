"""The names of statistics that relate a pooled metric to characteristics of the studies."""

from typing import Literal, get_args

type StudyLevelStatistic = Literal[
    "coefficient",
    "moderator_test",
    "subgroup_test",
    "residual_variance",
    "explained_variance",
    "funnel_asymmetry",
]

_SEPARATOR = "_of_"


def name_statistic(statistic: StudyLevelStatistic, metric_name: str) -> str:
    """Return the `measure` of a row of results, such as `coefficient_of_auc`."""
    return f"{statistic}{_SEPARATOR}{metric_name}"


def parse_statistic(measure: str) -> tuple[str, str] | None:
    """Return the statistic and the metric that `measure` names, or None for any other measure."""
    statistic, _, metric_name = measure.partition(_SEPARATOR)
    is_statistic = metric_name and statistic in get_args(StudyLevelStatistic.__value__)
    return (statistic, metric_name) if is_statistic else None
