"""Estimates the threshold that a rule defines, and partitions a sample there."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from prognoval.core.errors import NotEstimableError
from prognoval.core.threshold_rules import ThresholdRule
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.partitions import ThresholdPartition, partition_at_thresholds
from prognoval.samples.ranked_sample import RankedSample, cache_per_sample

_TOLERANCE = 1e-12


def partition_at_cut(sample: RankedSample, cut: float, threshold: float) -> ThresholdPartition:
    """Return `sample` split at `cut`, with `threshold` as its label and its harm threshold."""
    (partition,) = partition_at_thresholds(sample, [cut])
    partition.threshold = threshold
    return partition


def estimate_rule_metric(partition: ThresholdPartition, rule: ThresholdRule) -> LinearizedEstimate:
    """Return the metric whose value `rule` fixes.

    Where the sensitivity or specificity is not estimable, as when few patients are flagged and none
    is followed to the horizon, that of an uninformative model takes its place.
    """
    try:
        if rule.kind == "top":
            flagged = partition.estimate_proportion_flagged()
        else:
            flagged = partition.estimate_proportion_flagged_among(cases=rule.kind == "sensitivity")
    except NotEstimableError:
        flagged = partition.estimate_proportion_flagged()
    return 1 - flagged if rule.kind == "specificity" else flagged


def estimate_cut(sample: RankedSample, rule: ThresholdRule) -> float:
    """Return the lowest prediction that `rule` flags, or infinity if it flags nobody.

    A sensitivity or specificity is at least its target, and the share flagged at most its target.
    """
    cuts = np.append(sample.ranking.values[sample.ranking.is_tie_end], np.inf)

    def flags_few_enough(cut: float) -> bool:
        excess = estimate_rule_metric(partition_at_cut(sample, cut, cut), rule).value - rule.target
        if rule.kind == "sensitivity":
            return excess < -_TOLERANCE
        return excess <= _TOLERANCE if rule.kind == "top" else excess >= -_TOLERANCE

    index = bisect_left(cuts, True, key=flags_few_enough) - (rule.kind == "sensitivity")
    return float(cuts[np.clip(index, 0, cuts.size - 1)])


@cache_per_sample
def estimate_rule_cuts(sample: RankedSample) -> frozendict[float, float]:
    """Return the cut of each rule in `sample`, by the threshold under which it is reported."""
    rules = sample.parameters.threshold_rules
    return frozendict({threshold: estimate_cut(sample, rule) for threshold, rule in rules.items()})


def fix_rule_cuts(sample: RankedSample, source: RankedSample | None = None) -> RankedSample:
    """Return `sample` with its rules' cuts fixed at those of `source`, or else as reported."""
    if not (rules := sample.parameters.threshold_rules):
        return sample
    cuts = estimate_rule_cuts(source) if source else frozendict(zip(rules, rules, strict=True))
    return replace(sample, parameters=replace(sample.parameters, rule_cuts=cuts))


def iterate_partitions(sample: RankedSample) -> Iterator[ThresholdPartition]:
    """Yield the partition at each stated threshold, and then at each rule's, in their order."""
    parameters = sample.parameters
    rules, fixed_cuts = parameters.threshold_rules, parameters.rule_cuts
    yield from partition_at_thresholds(sample, [t for t in parameters.thresholds if t not in rules])
    for threshold, rule in rules.items():
        cut = (fixed_cuts or estimate_rule_cuts(sample))[threshold]
        partition = partition_at_cut(sample, cut, threshold)
        partition.rule = None if fixed_cuts else rule
        yield partition
