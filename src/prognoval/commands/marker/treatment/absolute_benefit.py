"""Benefit on the absolute scale at one horizon: overall, along the marker, and in its groups."""

from dataclasses import dataclass

import numpy as np

from prognoval.commands.marker.treatment.benefit_model import ArmOutcomes, ArmRisks, BenefitModel
from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.core.inputs import InputValues
from prognoval.metrics.interval_rules import compute_risk_interval
from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings

_CONTROL, _TREATED, _BENEFIT = (1, 0), (0, 1), (1, -1)
"""Weights on the risks in the control arm and in the treated arm."""
_FIRST_GRID_INDEX = 2
"""In `ArmRisks.curves`, the marker's grid follows its two contrast values."""


@dataclass(frozen=True)
class ArmComparison:
    """The risk in each arm, and the benefit, which is the first minus the second.

    Each is an interval, or the reason why it is not estimable.
    """

    control: Interval | str
    treated: Interval | str
    benefit: Interval | str


@dataclass(frozen=True)
class GroupBenefit:
    """The observed and predicted benefit in one group of the marker."""

    label: str
    patient_count: int
    observed: ArmComparison
    predicted: Interval | str


@dataclass(frozen=True, eq=False)
class AbsoluteBenefit:
    """The absolute risk reductions at one horizon."""

    overall: ArmComparison
    at_contrast_values: tuple[Interval | str, Interval | str]
    interaction: Interval | str
    """The benefit at the high contrast value minus that at the low one."""
    grid: InputValues
    curve: tuple[ArmComparison, ...]
    """The predictions at each point of `grid`. It is empty if too many replicates failed."""
    groups: tuple[GroupBenefit, ...]


def estimate_absolute_benefit(
    model: BenefitModel,
    arms: ArmOutcomes,
    risks: ArmRisks,
    replicates: FloatArray | str,
    settings: IntervalSettings,
) -> AbsoluteBenefit:
    """Return the observed benefits, and the predicted ones with percentile intervals.

    `replicates` holds the flattened `risks.curves` of each resample, or why there are too few.
    """

    def create_weights(index: int, arm_weights: tuple[int, int] = _BENEFIT) -> FloatArray:
        weights = np.zeros_like(risks.curves)
        weights[:, index] = arm_weights
        return weights.ravel()

    def estimate_contrast(weights: FloatArray) -> Interval | str:
        if isinstance(replicates, str):
            return replicates
        estimate = float(risks.curves.ravel() @ weights)
        return intervals.compute_percentile_interval(estimate, replicates @ weights, settings)

    def compare_arms_at(index: int) -> ArmComparison:
        contrasts = (create_weights(index, weights) for weights in (_CONTROL, _TREATED, _BENEFIT))
        return ArmComparison(*map(estimate_contrast, contrasts))

    grid_indices = range(_FIRST_GRID_INDEX, _FIRST_GRID_INDEX + len(model.grid))
    groups = tuple(
        GroupBenefit(
            label,
            round(counts.sum()),
            _estimate_observed_benefit(arms, counts, settings),
            estimate_contrast(create_weights(index)),
        )
        for index, (label, counts) in enumerate(model.group_memberships.items(), grid_indices.stop)
    )
    low, high = create_weights(0), create_weights(1)
    return AbsoluteBenefit(
        overall=_estimate_observed_benefit(arms, np.ones(arms.time_index.size), settings),
        at_contrast_values=(estimate_contrast(low), estimate_contrast(high)),
        interaction=estimate_contrast(high - low),
        grid=model.grid,
        curve=() if isinstance(replicates, str) else tuple(map(compare_arms_at, grid_indices)),
        groups=groups,
    )


def _estimate_observed_benefit(
    arms: ArmOutcomes, counts: FloatArray, settings: IntervalSettings
) -> ArmComparison:
    risks: list[Interval | str] = []
    for event_table in arms.compute_event_tables(counts):
        try:
            risks.append(compute_risk_interval(event_table, settings))
        except NotEstimableError as error:
            risks.append(f"in one arm, {error}")
    control, treated = risks
    if isinstance(control, str) or isinstance(treated, str):
        return ArmComparison(control, treated, control if isinstance(control, str) else treated)
    benefit = intervals.compute_difference_interval(control, treated, "Newcombe")
    return ArmComparison(control, treated, benefit)
