"""The names, labels and ranges of the measures that only `alerts` estimates."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from prognoval.metrics.definition import AnyMetric, MetricRequirement
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.stats.intervals import POSITIVE_BOUNDS, UNIT_BOUNDS, Bounds


@dataclass(frozen=True)
class AlertMeasure:
    """A measure of encounters or of fired alerts, with what a criterion or a table needs."""

    label: str
    _: KW_ONLY
    is_percentage: bool = True
    bounds: Bounds = UNIT_BOUNDS
    is_per_threshold: bool = True
    has_snooze: bool = True
    is_comparable: bool = False

    has_interval: ClassVar[bool] = True
    section: ClassVar[str] = "decisions"
    joint_kinds: ClassVar[tuple[()]] = ()
    requirements: ClassVar[tuple[MetricRequirement, ...]] = ()

    @property
    def difference_bounds(self) -> Bounds:
        return self.bounds[0] - self.bounds[1], self.bounds[1] - self.bounds[0]


def _define_quantity(label: str) -> AlertMeasure:
    return AlertMeasure(label, is_percentage=False, bounds=POSITIVE_BOUNDS)


ALERT_MEASURES = frozendict(
    alerts_per_100_days=_define_quantity("Alerts per 100 patient-days"),
    events_per_100_days=AlertMeasure(
        "Events per 100 patient-days",
        is_percentage=False,
        bounds=POSITIVE_BOUNDS,
        is_per_threshold=False,
        has_snooze=False,
    ),
    event_sensitivity=AlertMeasure("Event sensitivity"),
    missed_too_early=AlertMeasure("Missed: too early"),
    missed_snoozed=AlertMeasure("Missed: snoozed"),
    missed_never=AlertMeasure("Missed: no alert"),
    alert_ppv=AlertMeasure("Alert PPV"),
    lead_time=_define_quantity("Median lead time (h)"),
    lead_time_q1=_define_quantity("Lower quartile of lead time (h)"),
    lead_time_q3=_define_quantity("Upper quartile of lead time (h)"),
    alert_before_action=AlertMeasure("Alert before action"),
    matched_sensitivity=AlertMeasure("Event sensitivity at equal burden", is_comparable=True),
    encounter_auc=AlertMeasure(
        "Encounter AUC", is_percentage=False, is_per_threshold=False, has_snooze=False
    ),
    encounter_sensitivity=AlertMeasure("Encounter sensitivity", has_snooze=False),
    encounter_specificity=AlertMeasure("Encounter specificity", has_snooze=False),
    encounter_ppv=AlertMeasure("Encounter PPV", has_snooze=False),
)
NUMBER_NEEDED = "number_needed_to_evaluate"
"""A registered metric, which `alerts` estimates over fired alerts and not over scores."""


def get_definition(name: str) -> AnyMetric | AlertMeasure:
    """Return the alert measure or the registered metric called `name`."""
    return ALERT_MEASURES.get(name) or METRIC_REGISTRY[name]


def depends_on_snooze(name: str) -> bool:
    """Return whether `alerts` estimates the measure `name` for each snooze."""
    return name == NUMBER_NEEDED or (name in ALERT_MEASURES and ALERT_MEASURES[name].has_snooze)
