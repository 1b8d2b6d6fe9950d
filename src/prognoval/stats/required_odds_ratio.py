"""The odds ratio that a marker needs in order to classify well (Pepe et al., 2004)."""

import math
from dataclasses import dataclass

from scipy.special import ndtri


@dataclass(frozen=True)
class RequiredOddsRatio:
    """The odds ratios at which a marker attains a sensitivity and a specificity."""

    sensitivity: float
    specificity: float
    binary: float
    per_sd: float
    """For a continuous marker that is normal, with equal variances in cases and controls."""


def compute_required_odds_ratio(sensitivity: float, specificity: float) -> RequiredOddsRatio:
    """Return the odds ratios at which a marker attains `sensitivity` and `specificity`."""
    binary = sensitivity / (1 - sensitivity) * specificity / (1 - specificity)
    per_sd = math.exp(ndtri(sensitivity) + ndtri(specificity))
    return RequiredOddsRatio(sensitivity, specificity, binary, per_sd)
