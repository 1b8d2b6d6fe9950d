"""Finds a row of a published table that summarises others, by its label or by its sums."""

import re

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array

_TOTAL_LABEL = re.compile(
    r"(?:(?:grand|weighted) )?(?:(?:sub ?)?totals?|overall|pooled|summary|combined|all"
    r"|(?:random|fixed|common) effects?|[rf]e model|prediction interval|meta analysis)"
    r"(?: (?:(?:random|fixed|common) effects?|model|estimate|effect|results?|mean|average|pooled"
    r"|combined|total|studies|cohorts|groups|patients|auc|c statistic|c index))*"
)


def is_total_label(label: str) -> bool:
    """Return whether `label` names a summary row, such as `Overall (I² = 43%)`."""
    words = re.findall(r"[^\W_]+", re.split(r"[(\[]", label.casefold())[0])
    return _TOTAL_LABEL.fullmatch(" ".join(words)) is not None


def find_total_row(
    events: FloatArray | Int64Array, patients: FloatArray | Int64Array
) -> int | None:
    """Return the index of a total or subtotal, or None.

    Its events and patients are both the sums of two or more consecutive rows just above it or,
    for the first row, of all the rows below it. Rows without patients do not count.
    """
    indices = np.flatnonzero(patients > 0)
    counts = np.column_stack([events, patients])[indices]
    sums = np.vstack([[0, 0], np.cumsum(counts, axis=0)])
    starts = {tuple(row): start for start, row in enumerate(sums.tolist())}
    for index, row in enumerate(counts):
        start = starts.get(tuple((sums[index] - row).tolist()), index)
        if row[0] > 0 and index - start >= 2:
            return int(indices[index])
    if len(counts) > 2 and (2 * counts[0] == sums[-1]).all():
        return int(indices[0])
    return None
