"""The criteria of the statistical verdict, where a protocol does not replace them."""

from collections.abc import Sequence

from prognoval.core.finding import Finding
from prognoval.reporting.verdicts.criterion import Criterion
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates

RATIO_BOUNDS = (0.8, 1.25)
MAX_ICI = 0.05
ICI_PER_RISK = 0.25
MAX_BIAS_PER_RMSE = 0.2
"""A mean error of this size accounts for 4% of the mean squared error."""
CONVENTIONAL_METRICS = ("oe_ratio", "calibration_slope", "ici")
TAIL_FINDING_CODE = "tail_miscalibrated"
"""The code of the finding that the highest or lowest risks are wrong."""


def compute_ici_limit(observed_risk: float | None) -> float:
    """Return the maximum acceptable ICI for a cohort with `observed_risk`."""
    return min(MAX_ICI, ICI_PER_RISK * observed_risk) if observed_risk else MAX_ICI


def build_conventional_criteria(
    observed_risk: float | None, protocol_criteria: Sequence[Criterion] = ()
) -> tuple[Criterion, ...]:
    """Return the default criteria that `protocol_criteria` do not replace.

    A criterion on the whole cohort replaces the default on the same metric.
    """
    defaults = (
        Criterion(measure="oe_ratio", between=RATIO_BOUNDS),
        Criterion(measure="calibration_slope", between=RATIO_BOUNDS),
        Criterion(measure="ici", at_most=compute_ici_limit(observed_risk)),
    )
    return _remove_replaced(defaults, protocol_criteria)


def build_continuous_criteria(
    estimates: ScopedEstimates, protocol_criteria: Sequence[Criterion] = ()
) -> tuple[Criterion, ...]:
    """Return the default criteria of a continuous outcome. The intercept's needs the RMSE."""
    defaults = [Criterion(measure="calibration_slope", between=RATIO_BOUNDS)]
    if error := estimates.get_value("rmse"):
        limit = float(f"{MAX_BIAS_PER_RMSE * error:.2g}")
        defaults.insert(0, Criterion(measure="calibration_intercept", between=(-limit, limit)))
    return _remove_replaced(defaults, protocol_criteria)


def count_conventions(estimates: ScopedEstimates) -> int:
    """Return the number of default criteria of `estimates`, if a protocol replaces none."""
    if estimates.report.outcome_type == "continuous":
        return len(build_continuous_criteria(estimates))
    return len(CONVENTIONAL_METRICS)


def _remove_replaced(
    defaults: Sequence[Criterion], protocol_criteria: Sequence[Criterion]
) -> tuple[Criterion, ...]:
    replaced = {
        criterion.measure
        for criterion in protocol_criteria
        if not (criterion.subgroup or criterion.centre or criterion.versus)
    }
    return tuple(criterion for criterion in defaults if criterion.measure not in replaced)


def get_observed_risk(estimates: ScopedEstimates) -> float | None:
    """Return the overall observed risk, or None if it was not estimated."""
    rows = estimates.find_rows(Criterion.model_construct(measure="observed_risk"))
    return rows[0][0].estimate if rows else None


def find_tail_finding(findings: Sequence[Finding], estimates: ScopedEstimates) -> Finding | None:
    """Return the finding that the tails of `estimates` are miscalibrated, if there is one."""
    tail_findings = (finding for finding in findings if finding.code == TAIL_FINDING_CODE)
    return next(filter(estimates.matches_scope, tail_findings), None)


def has_calibration(estimates: ScopedEstimates) -> bool:
    """Return whether any metric of the conventional criteria was computed."""
    return estimates.has_metric(*CONVENTIONAL_METRICS)
