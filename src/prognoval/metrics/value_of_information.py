"""The expected value of perfect information for net benefit (Sadatsafavi et al. 2023)."""

import math

import numpy as np
from scipy.special import ndtr

from prognoval.metrics.clinical_utility import net_benefit, net_benefit_treat_all
from prognoval.metrics.definition import Metric, MetricRequirement
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.partitions import ThresholdPartition
from prognoval.stats.intervals import Interval, is_zero_se

_NORMAL_SCORES = np.linspace(-8, 8, 2001)


def evpi(partition: ThresholdPartition) -> LinearizedEstimate:
    """Return the expected net benefit of the truly best policy, less that of the apparently best.

    The policies are the model, treating all and treating none. The first two have a bivariate
    normal distribution, with the covariance of their influence functions.
    """
    model, treat_all = net_benefit(partition), net_benefit_treat_all(partition)
    model_se, all_se, gain_se = (
        estimate.compute_se() for estimate in (model, treat_all, model - treat_all)
    )
    covariance = (model_se**2 + all_se**2 - gain_se**2) / 2
    loading = 0.0 if is_zero_se(model_se) else covariance / model_se
    residual_sd = max(math.sqrt(max(all_se**2 - loading**2, 0)), 1e-12)

    # Given the model's benefit, the expected excess of treating all has a closed form.
    model_or_none = np.maximum(model.value + model_se * _NORMAL_SCORES, 0)
    excess = (treat_all.value + loading * _NORMAL_SCORES - model_or_none) / residual_sd
    density = np.exp(-(excess**2) / 2) / math.sqrt(2 * math.pi)
    best = model_or_none + residual_sd * (excess * ndtr(excess) + density)
    expected_best = np.average(best, weights=np.exp(-(_NORMAL_SCORES**2) / 2))
    value = round(float(expected_best) - max(model.value, treat_all.value, 0), 12)
    return model.apply_delta_method(max(0.0, value), 0.0)


METRICS = (
    Metric[ThresholdPartition](
        name="evpi",
        label="Value of perfect information",
        long_name="the expected value of perfect information (EVPI)",
        interpretation="The net benefit that is expected to be lost by choosing the wrong policy.",
        section="decisions",
        estimate=evpi,
        compute_interval=lambda _, estimate, __: Interval(
            estimate.value, math.nan, -math.inf, math.inf, "normal approximation", True
        ),
        unpoolable_reason="it describes the uncertainty that is left by one study",
        requirements=(
            MetricRequirement.HORIZON,
            MetricRequirement.HARM_THRESHOLD,
            MetricRequirement.NO_IMPUTATION,
        ),
        has_interval=False,
        is_validation_only=True,
        is_per_threshold=True,
        is_comparable=False,
        is_default=False,
    ),
)
