"""Risk groups: the indices at which the ranked rows are cut, and the label of each group."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from prognoval.core.formatting import format_distinct_numbers
from prognoval.core.inputs import CategoricalArray
from prognoval.samples.quantiles import get_order_statistics
from prognoval.samples.ranked_sample import RankedSample

type GroupCut = tuple[float, bool]
"""A value on the ranked scale, and whether a patient exactly at it joins the higher-risk group."""

MIN_GROUP_SIZE = 3
"""The mean risk of a group of two would disclose each patient's risk to the other."""


@dataclass(frozen=True)
class RiskGroups:
    """Risk groups, in order from the best predicted prognosis to the worst."""

    edges: tuple[int, ...]
    labels: tuple[str, ...]
    empty_labels: tuple[str, ...] = ()
    """The labels of requested groups that were omitted because they have no patients."""

    def count_patients(self, sample: RankedSample) -> list[int]:
        """Return the unweighted number of patients in each group."""
        counts = sample.unweighted.counts
        return [math.ceil(counts[start:end].sum() - 1e-6) for start, end in pairwise(self.edges)]

    def to_categories(self, sample: RankedSample) -> CategoricalArray:
        """Return each patient's group, in the cohort's order."""
        codes = np.empty(sample.counts.size, np.int8)
        codes[sample.ranking.order] = np.repeat(range(len(self.labels)), np.diff(self.edges))
        return CategoricalArray(codes, self.labels)

    def merge_extremes(self, best_count: int, worst_count: int) -> RiskGroups:
        """Merge the first `best_count` groups, and the last `worst_count` groups."""
        edge_indices = [0, *range(best_count, len(self.labels) - worst_count + 1), len(self.labels)]
        labels = tuple(" + ".join(self.labels[start:end]) for start, end in pairwise(edge_indices))
        return replace(self, edges=tuple(self.edges[edge] for edge in edge_indices), labels=labels)

    def merge_small_groups(self, sample: RankedSample, min_group_size: int | None) -> RiskGroups:
        """Merge groups until each end has `min_group_size`, and none identifies a patient."""
        groups = self
        if min_group_size and len(self.labels) > 2:
            groups = self.merge_extremes(
                *count_groups_to_merge([self.count_patients(sample)], min_group_size)
            )
        groups, min_size = (
            groups.drop_empty_groups(sample),
            min(min_group_size or MIN_GROUP_SIZE, MIN_GROUP_SIZE),
        )
        while len(sizes := groups.count_patients(sample)) > 1 and min(sizes) < min_size:
            smallest_index = sizes.index(min(sizes))
            # Merge with another small group, or else inwards, to keep the extreme groups of PSEP.
            *_, edge = min(
                (max(sizes[edge - 1 : edge + 1]) >= min_size, abs(2 * edge - len(sizes)), edge)
                for edge in (smallest_index, smallest_index + 1)
                if 0 < edge < len(sizes)
            )
            groups = groups._remove_edge(edge)
        return groups

    def _remove_edge(self, edge: int) -> RiskGroups:
        edges, labels = list(self.edges), list(self.labels)
        labels[edge - 1 : edge + 1] = [" + ".join(labels[edge - 1 : edge + 1])]
        del edges[edge]
        return replace(self, edges=tuple(edges), labels=tuple(labels))

    def drop_empty_groups(self, sample: RankedSample) -> RiskGroups:
        """Return the groups that have patients in `sample`."""
        sizes = self.count_patients(sample)
        starts = [start for start, size in zip(self.edges, sizes, strict=False) if size]
        return RiskGroups(
            (0, *starts[1:], self.edges[-1]),
            tuple(label for label, size in zip(self.labels, sizes, strict=True) if size),
            tuple(label for label, size in zip(self.labels, sizes, strict=True) if not size),
        )


def count_groups_to_merge(sizes: Sequence[Sequence[int]], min_group_size: int) -> tuple[int, int]:
    """Return how many groups to merge at the best and the worst end, given each cohort's `sizes`.

    Both ends reach `min_group_size` patients in every cohort, unless only two groups remain.
    """
    table = np.array(sizes)
    best_count = worst_count = 1
    while best_count + worst_count < table.shape[1]:
        min_best_size = table[:, :best_count].sum(axis=1).min()
        min_worst_size = table[:, -worst_count:].sum(axis=1).min()
        if min(min_best_size, min_worst_size) >= min_group_size:
            break
        best_count, worst_count = (
            (best_count + 1, worst_count)
            if min_best_size < min_worst_size
            else (best_count, worst_count + 1)
        )
    return best_count, worst_count


def compute_quantile_cuts(sample: RankedSample, group_count: int) -> list[GroupCut]:
    """Return cuts at type 7 quantiles. Ties stay together, and the maximum is in the top group."""
    imputation_count = sample.sampling.imputation_count if sample.sampling else 1
    steps = (round(sample.patient_count / imputation_count) - 1) * np.arange(1, group_count)
    ranks, fractions = steps // group_count * imputation_count, steps % group_count / group_count
    get_values_at = partial(get_order_statistics, sample.ranking.values, sample.cumulative_counts)
    below, above, largest = (
        get_values_at(ranks),
        get_values_at(ranks + imputation_count),
        get_values_at([sample.patient_count])[0],
    )
    # Rounding must not carry a cut up to the next value, which belongs above it.
    values = np.minimum(
        below + fractions * (above - below), np.maximum(np.nextafter(above, -np.inf), below)
    )
    cuts = [(value, bool(value == largest)) for value in values.tolist()]
    cuts_by_start = dict(zip(_find_start_indices(sample, cuts), cuts, strict=True))
    return [cut for start, cut in cuts_by_start.items() if sample.counts[:start].any()]


def group_by_quantiles(sample: RankedSample, group_count: int) -> RiskGroups:
    """Return at most `group_count` groups of about equal size."""
    return group_by_cuts(sample, compute_quantile_cuts(sample, group_count))


def group_by_values(sample: RankedSample, cuts: Sequence[float]) -> RiskGroups:
    """Return the groups between ascending `cuts` of the ranked scale. A tie goes above its cut."""
    return group_by_cuts(sample, [(cut, True) for cut in cuts])


def group_by_cuts(sample: RankedSample, cuts: Sequence[GroupCut]) -> RiskGroups:
    """Return the groups between the ascending `cuts`."""
    return RiskGroups(
        (0, *_find_start_indices(sample, cuts), sample.counts.size),
        _format_range_labels(sample, cuts),
    )


def group_by_classes(sample: RankedSample) -> RiskGroups:
    """Return one group for each class of a categorical prediction."""
    labels = sample.ranking.prediction.classes
    return replace(group_by_values(sample, range(2, len(labels) + 1)), labels=labels)


def get_predefined_groups(sample: RankedSample) -> RiskGroups | None:
    """Return the groups that came with the predictions, or None if none follow the ranking."""
    groups = sample.ranking.prediction.groups
    if groups is None or (np.diff(codes := groups.codes[sample.ranking.order]) < 0).any():
        return None
    return RiskGroups(
        tuple(codes.searchsorted(range(len(groups.levels) + 1)).tolist()), groups.levels
    )


def _find_start_indices(sample: RankedSample, cuts: Sequence[GroupCut]) -> list[int]:
    values = sample.ranking.values
    return [
        int(values.searchsorted(cut, "left" if is_tie_above else "right"))
        for cut, is_tie_above in cuts
    ]


def _format_range_labels(sample: RankedSample, cuts: Sequence[GroupCut]) -> tuple[str, ...]:
    """Return the label of each group, on the user's scale."""
    if not cuts:
        return ("all",)
    ranking = sample.ranking
    cut_labels = format_distinct_numbers(
        [ranking.convert_scale(cut) for cut, _ in cuts],
        as_percent=ranking.prediction.kind == "risk",
    )
    below_signs, above_signs = (">≥", "<≤") if ranking.prediction.is_negated else ("<≤", ">≥")
    middle_labels = (f"{start} to {end}" for start, end in pairwise(cut_labels))
    return (
        f"{below_signs[not cuts[0][1]]} {cut_labels[0]}",
        *middle_labels,
        f"{above_signs[cuts[-1][1]]} {cut_labels[-1]}",
    )
