"""The specification of an evaluation, which every command that validates a model shares."""

from dataclasses import dataclass, replace

from prognoval.analysis.evaluation.bootstrap import BootstrapSpec
from prognoval.analysis.evaluation.metric_selection import DependentOption, MetricSelection
from prognoval.analysis.evaluation.model_set import ModelSet
from prognoval.analysis.evaluation.target_factory import TargetFactory
from prognoval.core.column_specs import OutcomeColumns, PredictionColumn
from prognoval.core.option_types import CensoringRule
from prognoval.stats.intervals import IntervalSettings


@dataclass(frozen=True)
class EvaluationSpec:
    """The columns, models and settings of an evaluation."""

    outcome: OutcomeColumns
    prediction_columns: tuple[PredictionColumn, ...]
    models: ModelSet
    model_names: tuple[str, ...]
    """The name of every model, in the order of comparison."""
    horizons: tuple[float | None, ...]
    time_unit: str | None
    target_factory: TargetFactory
    interval_settings: IntervalSettings
    bootstrap: BootstrapSpec | None
    prevalence: float | None
    censoring_rule: CensoringRule
    dependent_options: tuple[DependentOption, ...] = ()
    """The options that were set, and that only some metrics use."""
    cohort_count: int = 1
    """The number of landmark cohorts, or of classes, that share the study's error rate."""

    @property
    def selection(self) -> MetricSelection:
        return self.target_factory.selection

    @property
    def protocol_thresholds(self) -> tuple[tuple[str | None, float], ...]:
        return self.target_factory.protocol_thresholds

    def with_selection(self, selection: MetricSelection) -> EvaluationSpec:
        """Return a copy that estimates the metrics of `selection`."""
        return replace(self, target_factory=replace(self.target_factory, selection=selection))
