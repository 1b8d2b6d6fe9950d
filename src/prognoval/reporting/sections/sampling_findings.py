"""Findings on clusters, weights, censoring and the resolution of event times."""

from collections.abc import Iterator

from prognoval.analysis.evaluation.diagnostics import compute_weight_variation
from prognoval.analysis.evaluation.horizon_result import HorizonResult
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.evaluation.time_resolution import CoarseTimes
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.finding import Finding
from prognoval.core.formatting import (
    format_count,
    format_exact,
    format_number,
    format_percent,
    format_truncated_list,
    quote_text,
)
from prognoval.samples.censoring_choice import CensoringChoice

_MIN_CLUSTERS = 30
_MAX_WEIGHT_CV = 3**0.5
"""The coefficient of variation at which the effective sample size is a quarter of the actual."""


def build_sampling_findings(result: HorizonResult) -> Iterator[Finding]:
    """Yield the findings on the clusters, weights and censoring of `result`."""
    target = result.targets[0]
    if result.has_censoring_predictors and not target.sample.time_grid.has_censoring:
        message = (
            f"Nobody was censored{target.horizon_label}, so --censoring-predictors changes nothing."
        )
        policy = build_policy("cohort")
        yield Finding("no_censoring", message, "note", horizon=result.horizon, policy=policy)
    yield from build_cluster_and_weight_findings(target, result.spec.prevalence)
    yield from build_censoring_findings(result.censoring, target)


def build_coarse_time_findings(coarse_times: CoarseTimes | None) -> Iterator[Finding]:
    """Yield a caution if the recorded times put many events on the wrong side of the horizon."""
    if coarse_times is None:
        return
    horizon = coarse_times.horizon
    if step := coarse_times.truncation_step:
        message = (
            f"Event times are multiples of {format_number(step, 3)} and include 0, so they seem to "
            f"be rounded down. Events recorded at the horizon of {format_exact(horizon)} may then "
            "have happened after it, which makes the observed risk too high. If they are rounded "
            f'down, use the midpoints: --time "COL + {format_number(step / 2, 3)}".'
        )
    else:
        message = (
            "Events are heaped at the first recorded time after the horizon of "
            f"{format_exact(horizon)}, as if they were found at a scheduled visit. Some of them "
            "then happened before the horizon, which makes the observed risk too low. Choose a "
            "--horizon at a visit, and give the visits' scheduled times in --time."
        )
    yield Finding("coarse_times", message, "caution", horizon=horizon, policy=NO_COUNTS)


def build_censoring_findings(
    choice: CensoringChoice, target: EvaluationTarget
) -> Iterator[Finding]:
    """Yield the ways in which the censoring weights of `choice` cannot remove the bias."""
    if choice.is_uncorrected:
        dependence = (
            "Entry or censoring depends on the predictions"
            if target.sample.time_grid.has_delayed_entry
            else "Censoring depends on the predictions or the centre"
        )
        message = (
            f"{dependence}, which biases measures over all follow-up, such as C. Pass --horizon T, "
            "and the weights will allow for it."
        )
        yield Finding("dependent_censoring", message, "caution", policy=NO_COUNTS)
    strata = ["a range of the predictions"] * choice.has_unfollowed_range
    if centres := choice.unfollowed_centres:
        noun = "centre" if len(centres) == 1 else "centres"
        strata.insert(
            0, f"the {noun} {format_truncated_list([quote_text(centre) for centre in centres])}"
        )
    if strata:
        message = (
            f"Nobody was followed to the horizon in {', or in '.join(strata)}. For those patients, "
            f"the risk{target.horizon_label} is extrapolated from the most similar patients who "
            "were followed longer, so the results may be biased. Consider an earlier horizon."
        )
        fallback = "In some stratum, nobody was followed to the horizon. Consider an earlier one."
        policy, horizon = build_policy("centres", fallback=fallback), target.scope["horizon"]
        yield Finding("stratum_not_followed", message, "caution", horizon=horizon, policy=policy)


def build_cluster_and_weight_findings(
    target: EvaluationTarget, prevalence: float | None = None
) -> Iterator[Finding]:
    """Yield findings on few clusters, on reweighting to `prevalence`, and on uneven weights."""
    sample, horizon_label = target.sample, target.horizon_label
    if (sampling := sample.sampling) is None:
        return
    if sampling.degrees_of_freedom < _MIN_CLUSTERS - 1:
        message = (
            f"There are only {format_count(sampling.cluster_count, 'cluster')}. Cluster-robust "
            f"intervals need about {_MIN_CLUSTERS} to be trusted, and may be too narrow here."
        )
        yield Finding(
            "few_clusters",
            message,
            "caution",
            policy=build_policy(
                "size",
                counts=[sampling.cluster_count],
                fallback="There are few clusters, so the intervals may be too narrow.",
            ),
        )
    if prevalence:
        message = (
            f"Patients were reweighed from {format_percent(sample.unweighted.event_table.risk, 3)} "
            f"with the event to {format_percent(prevalence, 6)}, which is taken as known. This "
            "assumes that those with the event, and those without, are like their counterparts in "
            "that population."
        )
        yield Finding("reweighed", message, "note", policy=build_policy("cohort"))
    elif sampling.is_weighted and (variation := compute_weight_variation(sample)) > _MAX_WEIGHT_CV:
        message = (
            f"The weights{horizon_label} are very uneven: their SD is "
            f"{format_number(variation, 2)} times their mean, so a few patients sway the results."
        )
        horizon, policy = sample.time_grid.horizon, build_policy("cohort")
        yield Finding("uneven_weights", message, "caution", horizon=horizon, policy=policy)
