"""The findings of an internal validation."""

from collections import Counter
from collections.abc import Iterator

from prognoval.analysis.development.internal_validation import get_no_risk_reason
from prognoval.analysis.development.results import (
    HorizonPerformance,
    InternalValidationResult,
)
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.elements import Cell, Table, TableColumn
from prognoval.core.finding import Finding
from prognoval.core.formatting import (
    format_count,
    format_interval,
    format_list,
    format_number,
    format_percent,
)
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.class_parts import format_class_phrase
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.development.methods import LIMITING_NOUNS, format_bootstrap_bias
from prognoval.reporting.sections.evidence_findings import build_omitted_metric_findings
from prognoval.reporting.sections.model_findings import build_model_findings
from prognoval.reporting.sections.outcome_types.joint import build_bias_findings
from prognoval.reporting.sections.risk_groups import build_grouping_findings
from prognoval.reporting.sections.sampling_findings import (
    build_censoring_findings,
    build_coarse_time_findings,
)
from prognoval.resampling.accumulators import has_too_many_failures
from prognoval.stats.error_budget import ErrorBudget

_MIN_STABLE_REPLICATES = 200
_MAX_WARNING_FINDINGS = 10
_LARGE_OPTIMISM = 0.05
_NEAR_PERFECT_AUC = 0.95
"""A learner that memorises its rows separates them too, but not the rows that it has not seen."""
_JOINT_DISCRIMINATION_METRICS = ("pdi", "ordinal_c", "r_squared")
_PERFECT_VALUE = 0.9999
_SMALL_TRAINING_PROPORTION = 0.75
_APPARENT_ONLY_CODES = ("risks_too_high", "risks_too_low", "reversed_ranking", "fewer_knots")
"""These findings would quote the apparent sample, or blame the user's columns."""


def build_target_findings(validation: InternalValidationResult) -> Iterator[Finding]:
    """Yield the findings on the risk groups, censoring and resolution of time at each horizon."""
    for coarse_times, performance in zip(validation.coarse_times, validation.horizons, strict=True):
        yield from build_grouping_findings(performance.target)
        yield from build_censoring_findings(performance.censoring, performance.target)
        yield from build_coarse_time_findings(coarse_times)


def build_evidence_findings(
    validation: InternalValidationResult, bias_hint: str = "Use --design kfold."
) -> Iterator[Finding]:
    """Yield the findings on the sample size and the resampling design.

    `bias_hint` is the remedy to offer if the optimism bootstrap is biased.
    """
    yield from _build_events_per_parameter_findings(validation)
    yield from _build_design_findings(validation, bias_hint)


def _build_events_per_parameter_findings(validation: InternalValidationResult) -> Iterator[Finding]:
    if (ratio := validation.events_per_parameter) is None or ratio >= 20:
        return
    parameter_count = validation.procedure.candidate_parameter_count
    events = format_count(validation.limiting_event_count, "event")
    parameters = format_count(parameter_count or 0, "candidate parameter")
    limit, likelihood = (10, "is likely") if ratio < 10 else (20, "is possible")
    advice = (
        f"overfitting {likelihood} unless the coefficients are shrunk, and fewer candidates would "
        "give a steadier model."
    )
    message = (
        f"There are {events} for {parameters}, which is {format_number(ratio, 3)} for each. Under "
        f"{limit}, {advice}"
    )
    fallback = f"There are under {limit} events for each parameter."
    if noun := LIMITING_NOUNS.get(validation.cohort.outcome.kind):
        message = fallback = f"With under {limit} {noun} for each of {parameters}, {advice}"
    yield Finding(
        f"events_per_parameter_under_{limit}",
        message,
        "caution" if ratio < 10 else "note",
        policy=build_policy("cohort", "parameters", fallback=fallback),
    )


def _build_design_findings(
    validation: InternalValidationResult, bias_hint: str
) -> Iterator[Finding]:
    design = validation.design
    if design.kind == "bootstrap" and (bias := validation.bootstrap_bias):
        condition = format_bootstrap_bias(bias, validation.cohort.outcome.kind)
        message = (
            f"The optimism bootstrap stays optimistic {condition}, so even the "
            f"corrected values may flatter the model. {bias_hint}"
        )
        yield Finding("optimistic_design", message, "problem", policy=NO_COUNTS)
    if design.is_bootstrap and design.replicate_count < _MIN_STABLE_REPLICATES:
        message = (
            f"With {design.replicate_count} replicates, the results vary from seed to seed. Use "
            "500 or more for results that you will report."
        )
        yield Finding("few_replicates", message, policy=NO_COUNTS)
    if design.kind == "632plus":
        message = (
            "The .632+ bootstrap corrects only AUC, C, the Brier score and log loss. For "
            "calibration, PSEP and net benefit, use another design."
        )
        if not validation.has_event_outcome:
            message = "The .632+ bootstrap does not correct calibration. Use another design for it."
        yield Finding("measures_absent", message, "note", policy=NO_COUNTS)
    if design.kind == "split":
        message = (
            "A single split is imprecise, and another seed would give another answer. "
            "--design kfold tests every patient."
        )
        yield Finding("single_split", message, policy=NO_COUNTS)
    if design.training_proportion < _SMALL_TRAINING_PROPORTION:
        message = (
            "The corrected values are for models built from "
            f"{format_percent(design.training_proportion)} of the patients. The final model uses "
            "them all, and may do somewhat better."
        )
        yield Finding("smaller_training_set", message, "note", policy=NO_COUNTS)


def build_resampling_section(validation: InternalValidationResult) -> Iterator[ReportElement]:
    """Yield findings and a table for the failures and fit warnings of the resamples."""
    refits, model = validation.refits, validation.procedure.name
    rows: list[dict[str, Cell]] = []

    def add_row(label: str, reason: str, count: int, total_count: int) -> str:
        rows.append({"what": label, "reason": reason, "resamples": count, "of": total_count})
        return f"{count:,} of {format_count(total_count, 'resample')}"

    is_severe = has_too_many_failures(refits.failures, refits.fit_count)
    for index, (reason, count) in enumerate(refits.failures.most_common()):
        frequency = add_row("No model", reason, count, refits.fit_count)
        message = f"No model could be built in {frequency}: {reason}."
        if index < _MAX_WARNING_FINDINGS:
            yield Finding(
                "resamples_failed",
                message,
                "problem" if is_severe else "caution",
                model,
                policy=build_policy("measures"),
            )
    for warning in validation.final_model.fit_warnings:
        yield Finding(
            "model_rule", f"In the final model, {warning}.", "note", model, policy=NO_COUNTS
        )
    for index, (warning, count) in enumerate(
        refits.warning_counts.most_common(10 * _MAX_WARNING_FINDINGS)
    ):
        message = f"In {add_row('Rule applied', warning, count, refits.fit_count)}, {warning}."
        if index < _MAX_WARNING_FINDINGS:
            yield Finding("resample_rule", message, "note", model, policy=build_policy("measures"))
    for performance in validation.horizons:
        for (reason, total_count), counts_by_metric in _group_failures(performance).items():
            names = [METRIC_REGISTRY[name].reported_name for name in counts_by_metric]
            label = f"No {format_list(names, 'or')}{performance.target.horizon_label}"
            if performance.outcome_class is not None:
                label += f" of {format_class_phrase(performance.outcome_class)}"
            frequency = add_row(label, reason, max(counts_by_metric.values()), total_count)
            message = (
                f"{label} in {'up to ' * (len(counts_by_metric) > 1)}{frequency}, because {reason}."
            )
            if performance.target.has_explicit_thresholds or not all(
                METRIC_REGISTRY[name].is_per_threshold for name in counts_by_metric
            ):
                yield Finding(
                    "measure_failed",
                    message,
                    "note",
                    **performance.target.scope,
                    policy=build_policy(
                        "measures",
                        "groups",
                        "thresholds",
                        fallback="Some measures could not be taken in every resample.",
                    ),
                )
    if rows:
        yield Table(
            name="failures",
            title="Failures and special cases",
            section="stability",
            model=model,
            columns=(
                TableColumn("what", "What", "text"),
                TableColumn("reason", "Why", "text"),
                TableColumn("resamples", "Resamples", "count"),
                TableColumn("of", "Of", "count"),
            ),
            rows=tuple(rows),
            policy=build_policy("measures", "groups", "thresholds"),
        )


def _group_failures(performance: HorizonPerformance) -> dict[tuple[str, int], Counter[str]]:
    """Return, for each reason, the metrics that failed for it and their largest failure count."""
    by_reason: dict[tuple[str, int], Counter[str]] = {}
    for (name, _), (reasons, total_count) in performance.resampled.failures.items():
        for reason, count in reasons.items():
            counts = by_reason.setdefault((reason, total_count), Counter())
            counts[name] = max(counts[name], count)
    return by_reason


def build_absent_metric_findings(
    validation: InternalValidationResult, performance: HorizonPerformance
) -> Iterator[Finding]:
    """Yield findings that explain why some metrics are not reported."""
    if performance.is_risk:
        if performance.evaluator.time_grid.is_time_to_event:
            yield from build_omitted_metric_findings(
                [performance.target], validation.target_factory.selection.metrics
            )
    elif validation.spec.selection.is_full_report:
        message = (
            f"Only the ranking is judged, since {get_no_risk_reason(performance.target.sample)}."
        )
        yield Finding("measures_absent", message, "note", policy=NO_COUNTS)


def build_joint_findings(performance: HorizonPerformance) -> Iterator[Finding]:
    """Yield the findings on a multinomial, ordinal or continuous outcome as a whole."""
    target = performance.target
    for name in _JOINT_DISCRIMINATION_METRICS:
        apparent = performance.apparent.get_interval(name)
        corrected = performance.corrected.get_interval(name) or apparent
        if apparent and corrected and min(apparent.estimate, corrected.estimate) > _PERFECT_VALUE:
            message = (
                f"{target.display_name} predicts the outcome perfectly. Check that no predictor "
                "was recorded after the outcome, or derived from it."
            )
            yield Finding("possible_leak", message, "problem", **target.scope, policy=NO_COUNTS)
    yield from build_bias_findings(performance.corrected, ErrorBudget())
    for finding in build_model_findings(performance.corrected):
        if finding.code not in _APPARENT_ONLY_CODES:
            yield finding
    yield from _build_optimism_findings(performance, _JOINT_DISCRIMINATION_METRICS)


def build_performance_findings(
    performance: HorizonPerformance, class_count: int = 1
) -> Iterator[Finding]:
    """Yield the findings on the corrected estimates at one horizon, or for one of the classes."""
    target = performance.target
    for finding in build_model_findings(
        performance.corrected, ErrorBudget().allocate(1 / class_count)
    ):
        if finding.code not in _APPARENT_ONLY_CODES:
            yield finding
        elif finding.code == "reversed_ranking":
            message = (
                f"In patients that it has not seen, {target.display_name} ranks no better than "
                f"chance{target.horizon_label}."
            )
            yield Finding(
                "ranking_not_shown",
                message,
                "problem",
                **target.scope,
                policy=build_policy("measures"),
            )
        elif finding.code != "fewer_knots" and (
            ratio := performance.corrected.get_interval("oe_ratio")
        ):
            formatted_ratio = format_interval(
                ratio, "{:.2f}".format, template="{estimate}, interval {limits}"
            )
            direction = "high" if ratio.estimate < 1 else "low"
            message = (
                f"In patients that it has not seen, the risks of {target.display_name} run too "
                f"{direction}{target.horizon_label} (observed/expected {formatted_ratio})."
            )
            yield Finding(
                f"risks_too_{direction}",
                message,
                finding.level,
                **target.scope,
                policy=build_policy("measures"),
            )
    ranking = performance.apparent.get_interval("auc") or performance.apparent.get_interval(
        "harrell_c"
    )
    if (
        ranking
        and ranking.estimate == 1
        and (performance.corrected.get_interval("auc") or ranking).estimate > _NEAR_PERFECT_AUC
    ):
        message = (
            f"{target.display_name} separates the outcomes perfectly{target.horizon_label}. Check "
            "that no predictor was recorded after the outcome, or derived from it."
        )
        yield Finding("possible_leak", message, "problem", **target.scope, policy=NO_COUNTS)
    if performance.outcome_class is None:
        yield from _build_optimism_findings(performance, ("auc", "harrell_c", "psep"))


def _build_optimism_findings(
    performance: HorizonPerformance, names: tuple[str, ...]
) -> Iterator[Finding]:
    target, decreases = performance.target, []
    for name in names:
        apparent = performance.apparent.get_interval(name)
        corrected = performance.corrected.get_interval(name)
        min_decrease = _LARGE_OPTIMISM * (2 if name == "psep" else 1)
        if apparent and corrected and apparent.estimate - corrected.estimate >= min_decrease:
            label = METRIC_REGISTRY[name].label
            decreases.append(f"{label} from {apparent.estimate:.2f} to {corrected.estimate:.2f}")
    if decreases:
        message = (
            f"The apparent values flatter the model{target.horizon_label}. Expect a fall in "
            f"{format_list(decreases)}."
        )
        yield Finding(
            "large_optimism", message, "caution", **target.scope, policy=build_policy("measures")
        )
