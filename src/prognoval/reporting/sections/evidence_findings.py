"""Findings on the strength of the evidence: sample size, follow-up, omitted metrics and
differences.
"""

from collections.abc import Iterator, Sequence

from prognoval.analysis.evaluation.bootstrap import BootstrapFailure, BootstrapSpec
from prognoval.analysis.evaluation.estimate_rows import to_interval
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_count, format_list, format_number, format_percent
from prognoval.metrics.definition import AnyMetric, MetricRequirement
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.stats.error_budget import ErrorBudget

MIN_EVENTS = 100
_MIN_FOLLOWED = 20
_MAX_CENSORING_WEIGHT = 10
_MIN_STABLE_REPLICATES = 500


def build_cohort_findings(target: EvaluationTarget) -> Iterator[Finding]:
    """Yield the findings on the patients of `target`, which do not depend on its model."""
    event_table, time_grid = target.sample.unweighted.event_table, target.sample.time_grid
    model = target.model if target.cohort else None
    scope = (model, target.cohort, time_grid.horizon)
    cohort_suffix = f" in {target.title}" if target.cohort else ""
    non_event_count = event_table.patient_count - event_table.event_count
    if not (event_table.event_count and non_event_count) and time_grid.has_endpoint:
        message = (
            f"{'Everybody' if event_table.event_count else 'Nobody'}{cohort_suffix} had the event"
            f"{target.horizon_label}, so measures that need both outcomes cannot be estimated."
        )
        yield Finding(
            "one_outcome",
            message,
            "caution",
            *scope,
            policy=build_policy(
                "cohort", fallback="Some measures need more patients with each outcome."
            ),
        )
    event_count = target.sample.count_patients(target.sample.is_case) or event_table.event_count
    non_event_count = target.sample.count_patients(~target.sample.is_case) or non_event_count
    rarer_count = min(event_count, non_event_count) if time_grid.has_endpoint else event_count
    if rarer_count < MIN_EVENTS:
        verb = "had" if rarer_count == event_count else "did not have"
        message = (
            f"There are too few events to tell much: {format_count(rarer_count, 'patient')}"
            f"{cohort_suffix} {verb} the event{target.horizon_label}. A validation needs at least "
            f"{MIN_EVENTS} with it and {MIN_EVENTS} without, so read the intervals, not the "
            "estimates."
        )
        yield Finding(
            "few_events",
            message,
            "caution",
            *scope,
            policy=build_policy("cohort", fallback="There are too few events to tell much."),
        )
    if time_grid.has_censoring and time_grid.horizon is not None:
        followed_count, weight = event_table.counts[-1], event_table.inverse_censoring_weights[-1]
        if followed_count < _MIN_FOLLOWED or weight > _MAX_CENSORING_WEIGHT:
            message = (
                f"Few patients are still followed{target.horizon_label.replace(' by ', ' at ')}: "
                f"{round(followed_count):,} of {round(event_table.patient_count):,} ("
                f"{format_percent(followed_count / event_table.patient_count)}). The results lean "
                "heavily on them, so consider an earlier horizon."
            )
            yield Finding(
                "few_followed",
                message,
                "caution",
                *scope,
                policy=build_policy(
                    "cohort",
                    "follow_up",
                    fallback="Few patients are followed to the horizon. Consider an earlier one.",
                ),
            )


def build_omitted_metric_findings(
    targets: Sequence[EvaluationTarget], requested: Sequence[AnyMetric]
) -> Iterator[Finding]:
    """Yield why `requested` metrics were omitted. Models that lack the same metrics share a
    finding.
    """
    omissions: dict[tuple[MetricRequirement, tuple[str, ...]], list[EvaluationTarget]] = {}
    for target in targets:
        unmet_requirements = {
            metric.name: metric.find_unmet_requirement(target.sample) for metric in requested
        }
        for requirement in MetricRequirement:
            if names := tuple(
                name for name, unmet in unmet_requirements.items() if unmet is requirement
            ):
                omissions.setdefault((requirement, names), []).append(target)
    for (requirement, names), affected in omissions.items():
        model_suffix = (
            ""
            if len(affected) == len(targets)
            else f" for {format_list([target.display_name for target in affected])}"
        )
        message = f"Not given{model_suffix}, since they {requirement.value}: {format_list(names)}."
        yield Finding(
            "measures_absent",
            message,
            "note",
            affected[0].model if len(affected) == 1 else None,
            policy=NO_COUNTS,
        )


def build_bootstrap_findings(failures: Sequence[BootstrapFailure]) -> Iterator[Finding]:
    """Yield a finding for each of `failures`."""
    for failure in failures:
        target = failure.target
        message = (
            f"For {target.display_name}{target.horizon_label}, up to "
            f"{failure.max_failure_count:,} of {failure.replicate_count:,} bootstrap replicates "
            f"gave no {format_list(failure.metric_names, 'or')}, because {failure.reason}."
        )
        policy = build_policy("measures", "groups", "thresholds")
        yield Finding("bootstrap_failures", message, "caution", **target.scope, policy=policy)


def build_replicate_count_findings(bootstrap: BootstrapSpec | None) -> Iterator[Finding]:
    """Yield a caution if `bootstrap` has too few replicates for stable limits."""
    if bootstrap and bootstrap.replicate_count < _MIN_STABLE_REPLICATES:
        message = (
            f"With {bootstrap.replicate_count} bootstrap replicates, the limits vary from seed to "
            "seed. Use 1,000 or more for results that you will report."
        )
        yield Finding("few_replicates", message, "caution", policy=NO_COUNTS)


def build_difference_findings(
    result: ModelPerformance, reference: EvaluationTarget, budget: ErrorBudget
) -> Iterator[Finding]:
    """Yield where `result` is better or worse than `reference`. The metrics share `budget`."""
    target = result.target
    incomparable = {
        name: None
        for name, threshold in result.estimates
        if target is not reference
        and target.has_explicit_thresholds
        and reference.has_metric(name)
        and METRIC_REGISTRY[name].is_comparable
        and (name, threshold) not in result.differences
    }
    if incomparable:
        message = (
            f"The thresholds of {target.display_name} and {reference.display_name} do not "
            f"correspond, so there is no difference in {format_list(list(incomparable), 'or')}."
        )
        yield Finding("not_compared", message, "note", target.model, policy=NO_COUNTS)
    evidence_by_direction: dict[str, list[str]] = {}
    quoted_keys = []
    differences = {
        (name, threshold): difference
        for (name, threshold), row in result.differences.items()
        if METRIC_REGISTRY[name].better_direction
        and (threshold is None or target.has_explicit_thresholds)
        and (difference := to_interval(row))
    }
    for (name, threshold), difference in differences.items():
        metric = METRIC_REGISTRY[name]
        if budget.split(len(differences)).rejects(difference):
            direction = (
                "better"
                if (difference.estimate > 0) == (metric.better_direction == "higher")
                else "worse"
            )
            quoted_keys.append((metric.reported_name, target.to_original_threshold(threshold)))
            evidence_by_direction.setdefault(direction, []).append(
                f"{target.format_metric_label(MetricKey(name, threshold))} by "
                f"{format_number(abs(difference.estimate), 2)}"
            )
    for direction, evidence in evidence_by_direction.items():
        message = (
            f"Compared with {reference.display_name}{target.horizon_label}, {target.display_name} "
            f"does {direction} on {format_list(evidence)}, beyond chance. Whether that matters is "
            "a clinical question."
        )
        yield Finding(
            f"model_{direction}",
            message,
            "note",
            **target.scope,
            policy=build_policy("measures", estimates=quoted_keys),
        )
