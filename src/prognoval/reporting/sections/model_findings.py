"""Findings on one model's performance. Each needs the support of a whole confidence interval."""

from collections.abc import Iterator

from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.core.disclosure import NO_COUNTS, DisclosurePolicy, build_policy
from prognoval.core.finding import Finding, Severity
from prognoval.core.formatting import (
    format_count,
    format_interval,
    format_list,
    format_number,
    format_percent,
)
from prognoval.metrics.calibration_splines import DEFAULT_KNOT_COUNT
from prognoval.metrics.registry import CONCORDANCE_METRICS, METRIC_REGISTRY
from prognoval.reporting.verdicts.conventions import RATIO_BOUNDS, compute_ici_limit
from prognoval.stats.error_budget import ErrorBudget
from prognoval.stats.intervals import Interval, IntervalSettings

_NEGLIGIBLE_RATIO_RANGE = (0.95, 1.05)
"""A ratio in this range is too close to its ideal of 1 to report."""
_CALIBRATION_ALPHA_FRACTION = 1 / 3
"""The fraction of the error rate that each of O/E and the slope spends."""
_ONE_SIDED_ALPHA_FRACTION = 0.2
"""The fraction for each of a reversed ranking and net harm. Each is one-sided, so spends half."""
_DEFAULT_BUDGET = ErrorBudget()
_METRIC_POLICY = build_policy("measures")


def build_model_findings(
    result: ModelPerformance, budget: ErrorBudget = _DEFAULT_BUDGET
) -> Iterator[Finding]:
    """Yield the findings on one model. Those of level `problem` share the error rate `budget`."""
    calibration = [
        *_build_mean_calibration_findings(result, budget),
        *_build_slope_findings(result, budget),
    ]
    yield from _build_ranking_findings(result, budget.allocate(_ONE_SIDED_ALPHA_FRACTION))
    yield from calibration or _build_ici_findings(result)
    yield from _build_separation_findings(result)
    yield from _build_threshold_findings(result, budget.allocate(_ONE_SIDED_ALPHA_FRACTION))
    yield from _build_extreme_risk_findings(result)
    yield from _build_knot_findings(result)
    yield from _build_not_estimable_findings(result)


def _build_finding(
    result: ModelPerformance,
    code: str,
    message: str,
    level: Severity,
    policy: DisclosurePolicy = _METRIC_POLICY,
) -> Finding:
    return Finding(code, message, level, **result.target.scope, policy=policy)


def _format_estimate(interval: Interval) -> str:
    return format_interval(interval, "{:.2f}".format, template="{estimate}, interval {limits}")


def classify_departure(
    metric_name: str, ratio: Interval | None, budget: ErrorBudget
) -> Severity | None:
    """Return the level at which O/E or the slope departs from 1, or None if it is not shown to.

    A caution allows for the two measures. A problem also allows for every other model and horizon
    that shares the study's error rate, which `budget` is this one's part of.
    """
    if not ratio or _NEGLIGIBLE_RATIO_RANGE[0] < ratio.estimate < _NEGLIGIBLE_RATIO_RANGE[1]:
        return None

    def rejects_ideal(available: ErrorBudget) -> bool:
        metric_budget = available.allocate(_CALIBRATION_ALPHA_FRACTION)
        return (
            metric_budget.rejects_oe_ratio(ratio)
            if metric_name == "oe_ratio"
            else metric_budget.rejects(ratio, 1)
        )

    if not rejects_ideal(ErrorBudget(IntervalSettings(budget.settings.level))):
        return None
    is_large = not RATIO_BOUNDS[0] <= ratio.estimate <= RATIO_BOUNDS[1]
    return "problem" if is_large and rejects_ideal(budget) else "caution"


def _build_ranking_findings(result: ModelPerformance, budget: ErrorBudget) -> Iterator[Finding]:
    target = result.target
    name = next((name for name in CONCORDANCE_METRICS if result.get_interval(name)), "")
    if not (interval := result.get_interval(name)):
        return
    evidence = f"{METRIC_REGISTRY[name].label} {_format_estimate(interval)}"
    compute_chance = METRIC_REGISTRY[name].compute_no_information_value
    chance = compute_chance(target.sample) if compute_chance else 0.5
    if interval.upper < chance:
        hint = {
            "class_risks": "Check that each column of risks belongs to its class",
            "risk": 'If it is the chance of no event, pass --risk "1 - COL". Check its meaning',
            "score": "Check whether --lower-is-riskier applies",
            "class": "Check that the classes are ordered from the best prognosis to the worst",
        }[target.sample.ranking.prediction.kind]
        message = (
            f"The ranking of {target.display_name} is reversed{target.horizon_label}: patients "
            f"called riskier did better ({evidence}). {hint}, and that the right value marks the "
            "event."
        )
        yield _build_finding(
            result,
            "reversed_ranking",
            message,
            "problem" if budget.rejects(interval, chance) else "caution",
        )
    elif interval.lower <= chance:
        message = (
            f"These data do not show that {target.display_name} ranks patients better than "
            f"chance{target.horizon_label} ({evidence})."
        )
        yield _build_finding(result, "ranking_not_shown", message, "caution")


def _build_mean_calibration_findings(
    result: ModelPerformance, budget: ErrorBudget
) -> Iterator[Finding]:
    target, ratio = result.target, result.get_interval("oe_ratio")
    risks = result.diagnostics.risks
    if not (ratio and risks and (level := classify_departure("oe_ratio", ratio, budget))):
        return
    observed, predicted = risks.observed_risk, risks.mean_risk
    direction = "high" if predicted > observed else "low"
    size = (
        f"{format_percent(abs(predicted / observed - 1))} " if 0 < predicted < 2 * observed else ""
    )
    if predicted >= 2 * observed > 0:
        size = f"{format_number(predicted / observed, 2)} times "
    message = (
        f"The risks of {target.display_name} run {size}too {direction}: it predicts "
        f"{format_percent(predicted, 3)} on average, and {format_percent(observed, 3)} "
        f"{target.event_phrase}{target.horizon_label} "
        f"(observed/expected {_format_estimate(ratio)})."
    )
    yield _build_finding(result, f"risks_too_{direction}", message, level)


def _build_slope_findings(result: ModelPerformance, budget: ErrorBudget) -> Iterator[Finding]:
    slope = result.get_interval("calibration_slope") or result.get_interval(
        "linear_calibration_slope"
    )
    if not (
        slope
        and slope.estimate > 0
        and (level := classify_departure("calibration_slope", slope, budget))
    ):
        return
    adjective, meaning = (
        ("extreme", "patients differ less than it says, as is usual after overfitting")
        if slope.estimate < 1
        else ("timid", "patients differ more than it says")
    )
    message = (
        f"The predictions of {result.target.display_name} are too {adjective}"
        f"{result.target.horizon_label}: {meaning} (calibration slope {_format_estimate(slope)})."
    )
    yield _build_finding(result, f"too_{adjective}", message, level)


def _build_ici_findings(result: ModelPerformance) -> Iterator[Finding]:
    target, ici, risks = result.target, result.get_interval("ici"), result.diagnostics.risks
    if ici and risks and ici.lower > compute_ici_limit(risks.observed_risk):
        message = (
            f"The risks of {target.display_name} miss the observed risk{target.horizon_label} by "
            f"{format_number(100 * ici.estimate, 2)} percentage points on average. The calibration "
            "curve shows where."
        )
        yield _build_finding(result, "miscalibrated", message, "problem")


def _build_separation_findings(result: ModelPerformance) -> Iterator[Finding]:
    observed, predicted = result.get_interval("psep"), result.get_interval("predicted_psep")
    if (
        observed
        and predicted
        and observed.upper < predicted.lower
        and observed.estimate < _NEGLIGIBLE_RATIO_RANGE[0] * predicted.estimate
    ):
        message = (
            f"The risk groups of {result.target.display_name} are closer than it predicts"
            f"{result.target.horizon_label}: PSEP is {format_number(observed.estimate, 2)} against "
            f"a predicted {format_number(predicted.estimate, 2)}."
        )
        yield _build_finding(result, "less_separation", message, "caution", build_policy("groups"))


def _build_threshold_findings(result: ModelPerformance, budget: ErrorBudget) -> Iterator[Finding]:
    target = result.target
    budget = budget.split(len(target.sample.parameters.thresholds))
    for threshold, flagged_count in result.diagnostics.flagged_counts.items():
        rule = f"Flagging with {target.display_name} at {target.format_threshold(threshold)}"
        if flagged_count in (0, target.sample.patient_count):
            population = "everybody" if flagged_count else "nobody"
            message = f"{rule} picks out {population}. Check that the threshold is on its scale."
            yield _build_finding(result, "threshold_outside_range", message, "caution")
        for name, strategy in (("net_benefit", "nobody"), ("net_benefit_gain", "everybody")):
            if (benefit := result.get_interval(name, threshold)) and benefit.upper < 0:
                message = f"{rule} does worse than treating {strategy}{target.horizon_label}."
                level: Severity = "problem" if budget.rejects(benefit) else "caution"
                yield _build_finding(result, "net_harm", message, level)


def _build_extreme_risk_findings(result: ModelPerformance) -> Iterator[Finding]:
    if (risks := result.diagnostics.risks) is None:
        return
    rounding, end_risks = result.target.sample.ranking.rounding, risks.end_risks
    extreme_count, exception_count = end_risks.patient_count, end_risks.exception_count
    if extreme_count:
        if end_risks.is_rounded:
            message = (
                f"The risks of {result.target.display_name} are rounded, and some are 0 or 1. "
                "Measures on a logit or log scale use the mean risk that each rounded value "
                "represents."
            )
            if risks.excludes_end_risks:
                message += (
                    " That mean is uncertain at 0 and 1, so slopes exclude those patients, and "
                    "the intervals of O/E, the intercept and ICI are wider. Unrounded risks would "
                    "give more precise results."
                )
            yield Finding("rounded_risks", message, "note", **result.target.scope, policy=NO_COUNTS)
            return
        treatment = "as rounded values" if rounding else "as 1e-12 from 0 or 1"
        message = (
            f"{format_count(extreme_count, 'patient')} had a risk of exactly 0 or 1 from "
            f"{result.target.display_name}, and {int(exception_count):,} of them proved it wrong"
            f"{result.target.horizon_label}. Measures on a log scale take such risks {treatment}, "
            "and can be swayed by them."
        )
        fallback = "Some patients had a risk of exactly 0 or 1, which can sway measures."
        policy = build_policy(
            "measures",
            counts=(extreme_count, exception_count, extreme_count - exception_count),
            fallback=fallback,
        )
        yield _build_finding(
            result, "certain_risks", message, "problem" if exception_count else "caution", policy
        )


def _build_knot_findings(result: ModelPerformance) -> Iterator[Finding]:
    target, knot_count = result.target, result.diagnostics.knot_count
    requested = target.sample.parameters.knot_count or DEFAULT_KNOT_COUNT
    if knot_count is not None and knot_count < requested:
        shape = f"has {knot_count} knots" if knot_count else "is a straight line on the logit scale"
        message = (
            f"The calibration curve of {target.display_name}{target.horizon_label} {shape}, since "
            f"tied predictions or sparse events do not support {requested} knots."
        )
        yield _build_finding(result, "fewer_knots", message, "note")


def _build_not_estimable_findings(result: ModelPerformance) -> Iterator[Finding]:
    by_reason: dict[str, dict[str, None]] = {}
    for (name, threshold), row in result.estimates.items():
        if row.reason and (threshold is None or result.target.has_explicit_thresholds):
            by_reason.setdefault(row.reason, {})[METRIC_REGISTRY[name].reported_name] = None
    for reason, names in by_reason.items():
        target = result.target
        message = (
            f"For {target.display_name}{target.horizon_label}, {format_list(list(names))} cannot "
            f"be estimated: {reason}."
        )
        fallback = "Some measures cannot be estimated."
        policy = build_policy("measures", "groups", "thresholds", fallback=fallback)
        yield _build_finding(result, "not_estimable", message, "note", policy)
