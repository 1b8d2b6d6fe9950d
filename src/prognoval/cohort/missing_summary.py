"""Counts missing values, and compares the incomplete patients with the complete ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from prognoval.cohort.subgroups import MAX_SUBGROUPS
from prognoval.cohort.variables import Variable
from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.core.inputs import CategoricalArray
from prognoval.core.missing_summary import (
    MIN_CONTRAST_GROUP_SIZE,
    NOTABLE_STANDARDIZED_DIFFERENCE,
    ColumnMissingCounts,
    MissingContrast,
    MissingSummary,
)

_FAMILYWISE_ALPHA = 0.05


def summarize_missing(
    variables: Sequence[Variable], comparison_variables: Sequence[Variable], is_dropped: BoolArray
) -> MissingSummary:
    """Return the missing counts of `variables`, and the contrasts of `comparison_variables`.

    A missing value in a row that `is_dropped` does not mark counts as imputed.
    """
    masks = {variable.name: np.zeros_like(is_dropped) for variable in variables}
    for variable in variables:
        if variable.missing is not None:
            masks[variable.name] |= variable.missing
    is_incomplete = np.logical_or.reduce(list(masks.values()))
    return MissingSummary(
        row_count=is_dropped.size,
        dropped_count=int(np.count_nonzero(is_dropped)),
        incomplete_count=int(np.count_nonzero(is_incomplete)),
        columns=tuple(
            ColumnMissingCounts(
                name,
                dropped_count=int(np.count_nonzero(mask & is_dropped)),
                imputed_count=int(np.count_nonzero(mask & ~is_dropped)),
            )
            for name, mask in masks.items()
        ),
        contrasts=_compute_contrasts(comparison_variables, is_incomplete),
    )


def _compute_contrasts(
    variables: Sequence[Variable], is_incomplete: BoolArray
) -> tuple[MissingContrast, ...]:
    by_column = {variable.column: variable for variable in variables if variable.values is not None}
    contrasts = [
        contrast
        for variable in by_column.values()
        for label, values in _encode_variable(variable)
        if (contrast := _compute_contrast(label, values, is_incomplete))
    ]
    critical_z = NormalDist().inv_cdf(1 - _FAMILYWISE_ALPHA / 2 / max(1, len(contrasts)))
    return tuple(
        replace(contrast, is_notable=contrast.z > critical_z and _is_large(contrast))
        for contrast in contrasts
    )


def _is_large(contrast: MissingContrast) -> bool:
    difference = contrast.standardised_difference
    return difference is None or abs(difference) > NOTABLE_STANDARDIZED_DIFFERENCE


def _encode_variable(variable: Variable) -> Iterator[tuple[str, FloatArray]]:
    """Yield a numeric variable, or an indicator of each level (only the second, if of two)."""
    values = variable.values
    if isinstance(values, CategoricalArray) and len(values.levels) <= MAX_SUBGROUPS:
        for code, level in list(enumerate(values.levels))[len(values.levels) == 2 :]:
            indicator = np.where(values.codes < 0, np.nan, values.codes == code)
            yield f"{variable.name}: {level}", indicator
    elif isinstance(values, np.ndarray):
        yield variable.name, values


def _compute_contrast(
    label: str, values: FloatArray, is_incomplete: BoolArray
) -> MissingContrast | None:
    is_observed = ~np.isnan(values)
    complete, incomplete = values[is_observed & ~is_incomplete], values[is_observed & is_incomplete]
    if min(complete.size, incomplete.size) < MIN_CONTRAST_GROUP_SIZE:
        return None
    observed = values[is_observed]
    is_proportion = bool(((observed == 0) | (observed == 1)).all())
    means = float(complete.mean()), float(incomplete.mean())
    if observed.min() == observed.max():
        return MissingContrast(label, is_proportion, *means, standardised_difference=0.0, z=0.0)
    difference = means[1] - means[0]
    variances = [group.var(ddof=not is_proportion) for group in (complete, incomplete)]
    pooled_sd = math.sqrt(sum(variances) / 2)
    se = float(observed.std()) * math.sqrt(1 / complete.size + 1 / incomplete.size)
    return MissingContrast(
        label,
        is_proportion,
        *means,
        standardised_difference=difference / pooled_sd if pooled_sd else None,
        z=abs(difference) / se,
    )
