"""The metrics that an evaluation estimates."""

from collections.abc import Sequence
from dataclasses import dataclass

from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_list
from prognoval.metrics.definition import AnyMetric
from prognoval.metrics.registry import METRIC_REGISTRY, select_metrics
from prognoval.samples.ranked_sample import RankedSample


@dataclass(frozen=True)
class DependentOption:
    """An option that was set, and that has an effect only if certain metrics are estimated."""

    flag: str
    metric_names: tuple[str, ...] | None
    """The metrics that use it. None for an option that defines the risk groups."""


@dataclass(frozen=True)
class MetricSelection:
    """The requested metrics, before those that the data cannot support are removed."""

    metrics: tuple[AnyMetric, ...]
    explicit_names: tuple[str, ...]
    """The metrics that were requested by name, and not through a section or by default."""
    is_full_report: bool
    """Whether to add the tables and plots that belong to no single metric."""
    checks_requirements: bool = True
    """False for `pairwise_auc`, since the sample of a pair looks like that of a binary outcome."""

    @classmethod
    def from_names(cls, names: Sequence[str]) -> MetricSelection:
        """Return the selection of `names`, which are metrics or named sets of metrics."""
        explicit_names = tuple(name for name in names if name in METRIC_REGISTRY)
        is_full_report = not names or len(explicit_names) < len(names)
        return cls(select_metrics(names), explicit_names, is_full_report)

    @property
    def has_groups(self) -> bool:
        return any(metric.section == "groups" for metric in self.metrics)

    def get_applicable_metrics(self, sample: RankedSample) -> tuple[AnyMetric, ...]:
        """Return the selected metrics whose data requirements `sample` meets."""
        if not self.checks_requirements:
            return self.metrics
        return tuple(metric for metric in self.metrics if not metric.find_unmet_requirement(sample))

    def check_applicable(
        self, targets: Sequence[EvaluationTarget], options: Sequence[DependentOption] = ()
    ) -> None:
        """Raise InputError if an explicit metric, or one of `options`, applies to no target."""
        estimated_names = {metric.name for target in targets for metric in target.metrics}
        for name in self.explicit_names:
            if name not in estimated_names:
                requirement = METRIC_REGISTRY[name].find_unmet_requirement(targets[0].sample)
                reason = requirement.value if requirement else "do not apply to these data"
                raise InputError(f"--measures {name} cannot be given: measures like it {reason}.")
        for option in options:
            prefix, names = f"{option.flag} would have no effect", option.metric_names
            if names is None and not self.has_groups:
                raise InputError(f"{prefix}: --measures selects no measure of risk groups.")
            if names is not None and estimated_names.isdisjoint(names):
                raise InputError(
                    f"{prefix}: it is for {format_list(names)}, and none is among the measures."
                )
