"""Chooses the number under which the threshold of a rule is reported."""

import math
from collections.abc import Collection, Sequence

from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.core.threshold_rules import ThresholdRule
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.rule_partitions import estimate_cut


def resolve_rules(
    sample: RankedSample, rules: Sequence[ThresholdRule], stated: Collection[float]
) -> frozendict[float, ThresholdRule]:
    """Return `rules` by their thresholds in `sample`, which differ from the `stated` ones.

    Raises InputError if a rule would flag every patient or none.
    """
    ranking, resolved = sample.ranking, dict[float, ThresholdRule]()
    for rule in rules:
        cut = estimate_cut(sample, rule)
        index = ranking.find_first_at_least(cut)
        if index in (0, ranking.values.size):
            raise InputError(
                f"--threshold {rule} would flag {'nobody' if index else 'everybody'} with "
                f"{quote_text(ranking.prediction.model)}, since there are too few patients or too "
                "many ties. Choose another proportion, or give the threshold as a number."
            )
        # A risk of 1 has no odds, so it cannot be a harm threshold.
        taken = {*stated, *resolved, *[1.0] * (ranking.prediction.kind == "risk")}
        resolved[_choose_round_value(float(ranking.values[index - 1]), cut, taken)] = rule
    return frozendict(resolved)


def _choose_round_value(low: float, high: float, taken: Collection[float]) -> float:
    """Return a number with few digits, above `low` and at most `high`, that is not `taken`."""
    first_decimals = -math.ceil(math.log10(max(abs(low), abs(high))))
    candidates = (
        round(low + fraction * (high - low), decimals)
        for decimals in range(first_decimals, first_decimals + 18)
        for fraction in (0.5, 1, 0.75, 0.25)
    )
    return next((c + 0.0 for c in candidates if low < c <= high and c not in taken), high)
