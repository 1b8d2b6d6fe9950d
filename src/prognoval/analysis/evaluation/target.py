"""The unit of evaluation: one model in one cohort at one horizon."""

from dataclasses import dataclass
from typing import Literal

from prognoval.core.formatting import format_exact, format_number, format_percent
from prognoval.core.scope import Scope, ScopeFields
from prognoval.metrics.definition import AnyMetric
from prognoval.metrics.evaluator import MetricEvaluator, MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.samples.grouping import RiskGroups
from prognoval.samples.ranked_sample import RankedSample


@dataclass(frozen=True, eq=False)
class GroupingOrigin:
    """How a target's risk groups were formed."""

    source: Literal["classes", "cuts", "model_file", "quantiles", "development_quantiles"]
    unmerged: RiskGroups
    """The groups before those smaller than `min_size` were merged."""
    min_size: int | None
    quantile_count: int = 0
    """The number of equal-sized groups that was requested, or 0 for another `source`."""
    replaces_predefined: bool = False
    """Whether the model file's groups were unusable, as they are not monotone in its risks."""


@dataclass(frozen=True, eq=False, kw_only=True)
class EvaluationTarget:
    """One model's sample in one cohort at one horizon, with its metrics and display labels."""

    sample: RankedSample
    metrics: tuple[AnyMetric, ...]
    model: str | None
    cohort: str | None = None
    title: str
    """The label in headings and legends."""
    horizon_label: str = ""
    """The horizon as a phrase with a leading space, such as ` by 5 years`."""
    grouping: RiskGroups | None = None
    grouping_origin: GroupingOrigin | None = None
    has_explicit_thresholds: bool = False
    event_phrase: str = "had the event"
    risk_range: tuple[float, float] | None = None
    """The limits of the axes of calibration plots, if the user chose them."""

    @property
    def display_name(self) -> str:
        """The label in a sentence."""
        return f"the model in {self.title}" if self.cohort else f'"{self.title}"'

    @property
    def scope_label(self) -> str:
        """The phrase that follows a noun in a heading, such as `of MODEL`."""
        return f"{'in' if self.cohort else 'of'} {self.title}"

    @property
    def threshold_heading(self) -> str:
        """The heading of the results at the target's thresholds."""
        return f"Classification {'in' if self.cohort else 'with'} {self.title}{self.horizon_label}"

    @property
    def scope(self) -> ScopeFields:
        return Scope(self.model, self.cohort, self.sample.time_grid.horizon).to_fields()

    @property
    def evaluator(self) -> MetricEvaluator:
        return MetricEvaluator.from_metrics(self.metrics)

    def has_metric(self, *names: str) -> bool:
        """Return whether any of the metrics `names` is estimated for this target."""
        return any(metric.name in names for metric in self.metrics)

    def to_original_threshold(self, threshold: float | None) -> float | None:
        """Convert `threshold` from the ranked scale to the scale of the user's predictions."""
        if threshold is None:
            return None
        try:
            values = [float(label) for label in self.sample.ranking.prediction.classes]
        except ValueError:  # A class with a text label is identified by its position.
            values = []
        return (
            values[int(threshold) - 1] if values else self.sample.ranking.convert_scale(threshold)
        )

    def format_metric_label(self, key: MetricKey) -> str:
        """Return a label such as `Sensitivity at ≥ 20%`."""
        name, threshold = key
        suffix = "" if threshold is None else f" at {self.format_threshold(threshold)}"
        return METRIC_REGISTRY[name].label + suffix

    def format_threshold(self, threshold: float) -> str:
        """Return a label such as `≥ 20%` for `threshold`, which is on the ranked scale."""
        label = self._format_cut(threshold)
        if rule := self.sample.parameters.threshold_rules.get(threshold):
            return f"{label} ({str(rule).replace(':', ' ')})"
        return label

    def _format_cut(self, threshold: float) -> str:
        ranking = self.sample.ranking
        if ranking.prediction.kind == "class":
            label = ranking.prediction.classes[int(threshold) - 1]
            return label if threshold == len(ranking.prediction.classes) else f"{label} or worse"
        if ranking.prediction.kind == "risk":
            return f"≥ {format_percent(threshold, 6)}"
        value = ranking.convert_scale(threshold)
        text = format_exact(value) if self.has_explicit_thresholds else format_number(value, 6)
        return f"{'≤' if ranking.prediction.is_negated else '≥'} {text}"
