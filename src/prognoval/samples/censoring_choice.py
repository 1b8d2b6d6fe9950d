"""Chooses between marginal and conditional censoring weights, for all compared models at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognoval.core.arrays import Int32Array
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact
from prognoval.core.option_types import CensoringRule
from prognoval.core.study_design import CensoringStrata, StudyDesign
from prognoval.core.summaries import CensoringSummary
from prognoval.kernels.follow_up import CENSORED, EVENT_FREE
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.stratified import StratifiedCensoring
from prognoval.samples.truncation_weights import DelayedEntry
lazy from prognoval.samples.censoring_dependence import CensoringDependence
lazy from prognoval.samples.entry_dependence import EntryDependence

SIGNIFICANCE_LEVEL = 0.01
_MIN_UNFOLLOWED_PROPORTION, _MIN_UNFOLLOWED_COUNT = 0.05, 100
"""A range of the censoring index with nobody followed is reported if it reaches either size.
Smaller ranges arise by chance, and their neighbours stand in for them with little bias."""
_MAX_STRATUM_PROPORTION = 0.25
"""With delayed entry, a stratum with more of the patients is tested for remaining dependence."""


@dataclass(frozen=True, eq=False)
class CensoringChoice:
    """The outcome of --censoring-model at one horizon. The default is for no censoring."""

    summary: CensoringSummary | None = None
    strata: CensoringStrata | None = None
    unfollowed_centres: tuple[str, ...] = ()
    """Centres with censoring, and with nobody followed event-free to the horizon."""
    has_unfollowed_range: bool = False
    """Whether the same holds for a range of the censoring index, in any other centre."""
    is_uncorrected: bool = False
    """Censoring depends on the predictions, but there is no horizon to give weights for."""


def choose_censoring(
    samples: Sequence[RankedSample], design: StudyDesign, rule: CensoringRule
) -> CensoringChoice:
    """Decide which censoring weights `samples` share.

    Args:
        samples: One for each compared model, on the same rows and timeline.
        structure: Gives the centre, and the terms of --censoring-predictors, which take precedence.
        rule: `auto` conditions if the test of dependence has P < `SIGNIFICANCE_LEVEL`.
    """
    sample, horizon = samples[0], samples[0].time_grid.horizon
    if not sample.time_grid.has_censoring:
        return CensoringChoice()
    if sample.delayed_entry:
        return _choose_entry_weights(samples, sample.delayed_entry, rule)
    if design.censoring is not None:
        return CensoringChoice(
            CensoringSummary(
                model="conditional", conditioned_on=("censoring_predictors",), horizon=horizon
            )
        )
    if rule == "marginal":
        return CensoringChoice(CensoringSummary(model="marginal", horizon=horizon))
    centre = design.centre
    dependence = CensoringDependence(samples, None if centre is None else centre.codes)
    p_value = dependence.p_value if rule == "auto" else None
    is_dependent = p_value is None or p_value < SIGNIFICANCE_LEVEL
    if not is_dependent or horizon is None:
        summary = CensoringSummary(model="marginal", p_value=p_value, horizon=horizon)
        return CensoringChoice(summary, is_uncorrected=is_dependent)
    strata = dependence.build_strata()
    summary = CensoringSummary(
        model="conditional",
        conditioned_on=("predictions", "centre") if strata.centre_count > 1 else ("predictions",),
        p_value=p_value,
        horizon=horizon,
    )
    centres, has_range = _find_unfollowed(strata, sample)
    labels = tuple(centre.levels[code] for code in centres) if centre is not None else ()
    return CensoringChoice(summary, strata, labels, has_range)


def _choose_entry_weights(
    samples: Sequence[RankedSample], entry: DelayedEntry, rule: CensoringRule
) -> CensoringChoice:
    """Raises InputError if the weights must be conditional, and the data cannot support that."""
    horizon = samples[0].time_grid.horizon
    summary = CensoringSummary(model="marginal", horizon=horizon, has_delayed_entry=True)
    if rule == "marginal":
        return CensoringChoice(summary)
    dependence = EntryDependence(samples)
    summary = replace(summary, p_value=dependence.p_value if rule == "auto" else None)
    is_dependent = summary.p_value is None or summary.p_value < SIGNIFICANCE_LEVEL
    if not is_dependent or horizon is None:
        return CensoringChoice(summary, is_uncorrected=is_dependent)
    entry = replace(entry, group=dependence.build_groups())
    for rows in entry.strata:
        is_wide = rows.size > _MAX_STRATUM_PROPORTION * entry.rows.entry.size
        if is_wide and dependence.compute_subset_p_value(rows) < SIGNIFICANCE_LEVEL:
            raise InputError(
                "--delayed-entry or censoring depends on the predictions, and in a wide range of "
                "them too few patients are at risk early, or followed to the horizon of "
                f"{format_exact(horizon)}, to allow for that. Use --where to select the kinds of "
                "patient who were observed throughout, or choose an earlier --horizon. "
                "--censoring-model marginal ignores the dependence, which biases the results."
            )
    if not entry.is_conditional:
        return CensoringChoice(summary)
    codes = entry.stratum_codes
    summary = replace(summary, model="conditional", conditioned_on=("predictions",))
    return CensoringChoice(summary, CensoringStrata(codes, np.zeros_like(codes)))


def apply_strata(
    samples: Sequence[RankedSample], strata: CensoringStrata | None
) -> list[RankedSample]:
    """Return `samples` with shared weights that are conditional on `strata`, if there are any."""
    if strata is None or not samples or not samples[0].time_grid.has_censoring:
        return list(samples)
    sample = samples[0]
    if sample.sampling and (entry := sample.delayed_entry):
        sampling = sample.sampling.with_entry(replace(entry, group=strata.group))
        counts = np.ones(sample.counts.size)
        return [
            replace(sample, counts=counts, unweighted_counts=None).with_sampling(sampling)
            for sample in samples
        ]
    imputation_count = sample.sampling.imputation_count if sample.sampling else 1
    censoring = StratifiedCensoring.from_strata(
        strata, sample.time_grid, _get_cohort_time_index(sample), imputation_count
    )
    return [sample.with_censoring(censoring) for sample in samples]


def _get_cohort_time_index(sample: RankedSample) -> Int32Array:
    time_index = np.empty_like(sample.time_index)
    time_index[sample.ranking.order] = sample.time_index
    return time_index


def _find_unfollowed(strata: CensoringStrata, sample: RankedSample) -> tuple[list[int], bool]:
    """Return the centres with nobody followed, and whether any other has such a range."""
    keys = 4 * strata.codes.take(sample.ranking.order) + sample.time_grid.status.take(
        sample.time_index
    )
    totals = np.bincount(keys, minlength=4 * strata.stratum_count)
    table = totals.reshape(strata.centre_count, strata.group_count, 4)
    imputation_count = sample.sampling.imputation_count if sample.sampling else 1
    min_size = min(_MIN_UNFOLLOWED_PROPORTION * keys.size, _MIN_UNFOLLOWED_COUNT * imputation_count)
    centres, has_range = [], False
    for code, groups in enumerate(table):
        is_followed = groups[:, EVENT_FREE] > 0
        if strata.centre_count > 1 and not is_followed.any():
            centres += [code] if groups[:, CENSORED].any() else []
            continue
        run = np.cumsum(is_followed)[~is_followed]
        sizes = np.bincount(run, groups[~is_followed].sum(axis=1))
        censored = np.bincount(run, groups[~is_followed, CENSORED])
        has_range |= bool(((sizes >= min_size) & (censored > 0)).any())
    return centres, has_range
