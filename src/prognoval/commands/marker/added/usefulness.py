"""Classifies how useful the marker is, and measures the cost of dichotomizing it."""

from enum import StrEnum

from prognoval.commands.marker.added.association import MarkerAssociation
from prognoval.commands.marker.added.gains import PerformanceGains
from prognoval.commands.marker.added.risk_shift import LARGE_RATIO, RiskShift
from prognoval.metrics.evaluator import MetricKey
from prognoval.stats.chi_square import ChiSquareTest

MIN_USEFUL_CONCORDANCE_GAIN = 0.01
"""The smallest gain in AUC or C that is called useful. It is a convention."""
MIN_USEFUL_NET_BENEFIT_GAIN = 0.005
"""The same for net benefit: one more true positive, at no cost, in 200 patients."""
_CUT_LOSS_ALPHA = 0.05


class Usefulness(StrEnum):
    """The conclusion on a marker. Each value is the code of its finding."""

    REDUNDANT = "marker_redundant"
    NOT_SIGNIFICANT = "marker_not_shown"
    ONLY_REWEIGHTS = "marker_reweights"
    SHIFTS_RISKS = "marker_moves_risks"
    IMPROVES_PREDICTION = "marker_adds"
    IMPROVES_ONLY_RANKING = "marker_ranks_better"
    GAIN_UNCERTAIN = "gain_uncertain"
    GAIN_SEEMS_SMALL = "gain_seems_small"
    GAIN_RULED_OUT = "significant_but_useless"


def get_min_useful_gains(gains: PerformanceGains) -> dict[MetricKey, float]:
    """Return the smallest useful gain in AUC, C, and net benefit at explicit thresholds."""
    keys = [key for key, row in gains.corrected.items() if row.estimate is not None]
    concordance_keys = (key for key in map(MetricKey, ("auc", "harrell_c")) if key in keys)
    minimums = dict.fromkeys(concordance_keys, MIN_USEFUL_CONCORDANCE_GAIN)
    if gains.model.target.has_explicit_thresholds:
        minimums |= {key: MIN_USEFUL_NET_BENEFIT_GAIN for key in keys if key.name == "net_benefit"}
    return minimums


def classify_usefulness(
    association: MarkerAssociation, gains: PerformanceGains, shift: RiskShift, alpha: float
) -> Usefulness | None:
    """Return the conclusion at significance level `alpha`, or None if no gain is estimable."""
    if not association.deciding_test.df:
        return Usefulness.REDUNDANT
    minimums = get_min_useful_gains(gains)
    if not (gain_intervals := gains.get_intervals(minimums)):
        return None
    if not association.deciding_test.p_value < alpha:
        adds_to_index = association.established_test.p_value < alpha
        return Usefulness.ONLY_REWEIGHTS if adds_to_index else Usefulness.NOT_SIGNIFICANT
    useful = {key: gain for key, gain in gain_intervals.items() if gain.estimate >= minimums[key]}
    if improved_names := {key.name for key, gain in useful.items() if gain.lower > 0}:
        if gains.model.target.has_explicit_thresholds and "net_benefit" not in improved_names:
            return Usefulness.IMPROVES_ONLY_RANKING
        return Usefulness.IMPROVES_PREDICTION
    if shift.lower >= LARGE_RATIO:
        return Usefulness.SHIFTS_RISKS
    if shift.ratio >= LARGE_RATIO or useful:
        return Usefulness.GAIN_UNCERTAIN
    is_ruled_out = shift.upper < LARGE_RATIO and all(
        gain.upper < minimums[key] for key, gain in gain_intervals.items()
    )
    return Usefulness.GAIN_RULED_OUT if is_ruled_out else Usefulness.GAIN_SEEMS_SMALL


def compute_chi_square_loss(cut: ChiSquareTest, continuous: ChiSquareTest) -> float | None:
    """Return the proportion of a significant marker's chi-square that dichotomizing loses."""
    # Noise alone adds about 1 to a chi-square for each degree of freedom.
    retained, total = (max(test.statistic - test.df, 0) for test in (cut, continuous))
    return (
        1 - retained / total if retained < total and continuous.p_value < _CUT_LOSS_ALPHA else None
    )
