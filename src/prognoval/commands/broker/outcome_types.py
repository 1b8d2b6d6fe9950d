"""The analyses that a look at a multinomial, ordinal or continuous outcome may not request."""

from collections.abc import Sequence

from prognoval.config.options.declaration import AnyOption
from prognoval.config.options.validation import ValidateOptions
from prognoval.core.errors import InputError
from prognoval.reporting.verdicts.criterion import Criterion

_SUBSET_OPTIONS: tuple[AnyOption, ...] = (
    *(ValidateOptions.threshold, ValidateOptions.harm_threshold, ValidateOptions.outcome_class),
    *(ValidateOptions.groups, ValidateOptions.cuts, ValidateOptions.min_group_size),
    *(ValidateOptions.by, ValidateOptions.centre, ValidateOptions.period),
    *(ValidateOptions.weight, ValidateOptions.cluster),
)


def check_whole_cohort(
    outcome_type: str, options: ValidateOptions, criteria: Sequence[Criterion]
) -> None:
    """Raise InputError if `options` or `criteria` describe a part of the sealed cohort."""
    reason = (
        f"a look at a {outcome_type} outcome gives only unweighted measures of the whole cohort. "
        "For more, seal one class or split as a binary outcome."
    )
    options.reject(_SUBSET_OPTIONS, reason)
    for criterion in criteria:
        is_cut = criterion.metric.section in ("groups", "decisions") or criterion.group is not None
        if is_cut or criterion.subgroup or criterion.centre:
            raise InputError(f"The criterion on {criterion.measure} cannot be judged: {reason}")
