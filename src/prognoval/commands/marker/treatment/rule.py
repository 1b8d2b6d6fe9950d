"""The gain from treating by the marker, over treating none or all, corrected for optimism."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognoval.commands.marker.treatment.benefit_model import ArmOutcomes, is_recommended
from prognoval.core.arrays import FloatArray
from prognoval.resampling.optimism import compute_percentile_correction
from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings

NO_FOLLOW_UP_REASON = (
    "among those whom the rule treats differently, an arm has nobody followed to the horizon"
)
_CLIPPED_NOTE = (
    "It is held to what the patients whom the final rule treats differently could gain or lose."
)


@dataclass(frozen=True)
class PolicyGain:
    """The rule's net benefit minus that of a default policy, or why it is not estimable."""

    apparent: Interval | str
    corrected: Interval | str


@dataclass(frozen=True)
class ThresholdRule:
    """The rule that treats the patients whose predicted benefit reaches `threshold`."""

    threshold: float
    treated_proportion: Interval
    over_treating_none: PolicyGain
    over_treating_all: PolicyGain


@dataclass(frozen=True)
class RuleEvaluation:
    """The rules at one horizon."""

    rules: tuple[ThresholdRule, ...]
    replicate_count: int
    undefined_replicate_count: int
    """The replicates in which some gain was not estimable, and was counted as 0."""


def evaluate_rules(
    arms: ArmOutcomes,
    benefit: FloatArray,
    thresholds: Sequence[float],
    replicates: FloatArray | str,
    settings: IntervalSettings,
) -> RuleEvaluation:
    """Evaluate the rule at each of `thresholds`, given each patient's predicted `benefit`.

    `replicates` holds the gains, or the reason why there are too few. Its axes are the replicate,
    the test set (the resample, then the trial), the threshold and the policy (none, then all).
    """
    if isinstance(replicates, str):
        rules = (_evaluate_rule(arms, benefit, value, replicates, settings) for value in thresholds)
        return RuleEvaluation(tuple(rules), 0, 0)
    rules = (
        _evaluate_rule(arms, benefit, threshold, replicates[:, :, index], settings)
        for index, threshold in enumerate(thresholds)
    )
    undefined_count = int(np.isnan(replicates).any(axis=(1, 2, 3)).sum())
    return RuleEvaluation(tuple(rules), len(replicates), undefined_count)


def _evaluate_rule(
    arms: ArmOutcomes,
    benefit: FloatArray,
    threshold: float,
    replicates: FloatArray | str,
    settings: IntervalSettings,
) -> ThresholdRule:
    treated = arms.estimate_proportion(is_recommended(benefit, threshold), settings)
    gains = arms.compute_gains(np.ones(benefit.size), benefit, threshold)

    def estimate_gain(policy_index: int, discordant: Interval) -> PolicyGain:
        if isinstance(replicates, str):
            return PolicyGain(replicates, replicates)
        if np.isnan(gains[policy_index]):
            return PolicyGain(NO_FOLLOW_UP_REASON, NO_FOLLOW_UP_REASON)
        on_resample, on_trial = np.nan_to_num(replicates[:, :, policy_index]).T
        apparent = intervals.compute_percentile_interval(gains[policy_index], on_resample, settings)
        corrected = compute_percentile_correction(apparent, on_resample, on_trial, settings)
        return PolicyGain(
            _clip_gain(apparent, discordant, 1 + threshold, benefit.size, settings),
            _clip_gain(corrected, discordant, 1 + threshold, benefit.size, settings),
        )

    untreated = treated.transform_linearly(-1, 1)
    return ThresholdRule(threshold, treated, estimate_gain(0, treated), estimate_gain(1, untreated))


def _clip_gain(
    gain: Interval,
    discordant: Interval,
    max_patient_gain: float,
    patient_count: int,
    settings: IntervalSettings,
) -> Interval:
    """Limit `gain` by the proportion `discordant` whom the rule and the policy treat differently.

    Only those patients can gain or lose, but the rule of a resample may differ for many more.
    """
    max_estimate = max_patient_gain * discordant.estimate
    max_limit = max_patient_gain * discordant.upper
    if abs(gain.estimate) > max_estimate:
        gain = replace(
            gain, estimate=math.copysign(max_estimate, gain.estimate), note=_CLIPPED_NOTE
        )
    gain = gain.clip_to((-max_limit, max_limit))
    if intervals.is_zero_se(gain.upper - gain.lower):
        return intervals.widen_for_zero_count(gain, patient_count, max_patient_gain, settings)
    return gain
