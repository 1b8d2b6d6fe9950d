"""The specification of an internal validation, which `develop`, `update` and `marker` share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from prognoval.analysis.development.design import DesignSpec
from prognoval.analysis.evaluation.metric_selection import DependentOption, MetricSelection
from prognoval.analysis.evaluation.preparation import check_horizon
from prognoval.analysis.evaluation.target_factory import TargetFactory
from prognoval.core.cohort import Cohort
from prognoval.core.column_specs import FollowUpColumns, OutcomeColumns
from prognoval.core.option_types import CensoringRule
from prognoval.stats.intervals import IntervalSettings


@dataclass(frozen=True, kw_only=True)
class InternalValidationSpec:
    """The outcome, horizons, metrics and design of an internal validation."""

    outcome: OutcomeColumns
    horizons: tuple[float | None, ...]
    """It is `(None,)` without follow-up, or for follow-up with no horizon."""
    time_unit: str | None
    selection: MetricSelection
    dependent_options: tuple[DependentOption, ...]
    build_target_factory: Callable[[MetricSelection, Mapping[str, str]], TargetFactory]
    """Takes each model's kind of prediction by name, since both depend on the cohort."""
    settings: IntervalSettings
    design: DesignSpec
    censoring_rule: CensoringRule
    worker_count: int | None
    scheduler: str | None

    @property
    def horizon_times(self) -> tuple[float, ...]:
        """The horizons without None."""
        return tuple(filter(None, self.horizons))

    def check_horizons(self, cohort: Cohort) -> None:
        """Raise InputError if the follow-up of `cohort` cannot support a horizon."""
        if isinstance(self.outcome, FollowUpColumns):
            for horizon in self.horizons:
                check_horizon(cohort.outcome, horizon, self.outcome.time)
