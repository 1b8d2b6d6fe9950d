"""Detects labels such as "Ulm" and "Ulm.", which are probably two spellings of one group."""

from collections.abc import Iterable, Iterator, Sequence

from prognoval.cohort.columns.levels import group_similar_labels
from prognoval.core.cohort import Cohort
from prognoval.core.column_specs import ModelInputSpec
from prognoval.core.formatting import format_list, quote_text
from prognoval.core.inputs import CategoricalArray
from prognoval.core.notices import SimilarLabels


def find_similar_labels(
    cohort: Cohort, input_specs: Iterable[ModelInputSpec]
) -> Iterator[SimilarLabels]:
    """Yield the similar labels of centres, subgroups, and inputs without declared levels."""
    columns = {
        column.column: cohort.inputs[input_spec.model].get(column.name)
        for input_spec in input_specs
        for column in input_spec.columns
        if not column.levels
    }
    columns |= cohort.design.subgroups
    for name, values in (*columns.items(), (None, cohort.design.centre)):
        if isinstance(values, CategoricalArray) and (groups := group_similar_labels(values.levels)):
            yield SimilarLabels(name, tuple(map(tuple, groups)))


def format_similar_labels_hint(groups: Sequence[Sequence[str]]) -> str:
    """Return a hint that names the first of `groups`, or an empty string if there is none."""
    if not groups:
        return ""
    hint = (
        f"{format_list([*map(quote_text, groups[0])])} were taken to be different groups. If they "
        "are one, spell it in one way."
    )
    return f"{hint} {len(groups) - 1:,} more labels have such a twin." if groups[1:] else hint
