"""The names of metrics and marker statistics in the text of a paper."""

lazy from prognoval.metrics.registry import METRIC_REGISTRY

_SECTION_OPENINGS = frozendict(
    discrimination="Discrimination was measured by",
    calibration="Calibration was assessed by",
    accuracy="Overall accuracy was measured by",
    groups="Prognostic separation was measured by",
    decisions="At each threshold we calculated",
)
_MARKER_STATISTICS = frozendict(
    odds_ratio="the adjusted odds ratio",
    hazard_ratio="the adjusted hazard ratio",
    bias="the mean difference",
    lower_limit_of_agreement="the limits of agreement",
    upper_limit_of_agreement="the limits of agreement",
    passing_bablok_slope="Passing-Bablok regression",
    passing_bablok_intercept="Passing-Bablok regression",
    deming_slope="Deming regression",
    deming_intercept="Deming regression",
    relative_interaction="the ratio of relative effects",
    absolute_interaction="the difference in absolute benefit",
)


def group_long_names() -> dict[str, tuple[str, dict[str, str]]]:
    """Return each section's opening words in Methods, and the long names of its metrics."""
    groups = {section: (text, dict[str, str]()) for section, text in _SECTION_OPENINGS.items()}
    for name, metric in METRIC_REGISTRY.items():
        if metric.long_name:
            groups[metric.section][1][name] = metric.long_name
    return groups


def format_measure_name(name: str) -> str:
    """Return the measure `name` as it is written in running text."""
    metric = METRIC_REGISTRY.get(name)
    text = (metric.short_name or metric.long_name) if metric else _MARKER_STATISTICS.get(name)
    return text or name.replace("_", " ")
