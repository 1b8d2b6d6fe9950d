"""Merges a protocol's options with those that the user entered."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from prognoval.config.options.analysis import ThresholdOptions, VerdictOptions
from prognoval.config.options.declaration import Options
from prognoval.config.protocol_file import load_protocol
from prognoval.core.errors import InputError
from prognoval.core.parsing import format_flag, parse_number
from prognoval.core.threshold_rules import parse_threshold_rule
from prognoval.reporting.verdicts.criterion import Criterion
from prognoval.reporting.verdicts.protocol import StudyProtocol

_UNORDERED_OPTIONS = ("horizon", "threshold", "cuts", "measures", "window", "snooze")


def apply_protocol[O: Options](options: O) -> tuple[O, StudyProtocol | None]:
    """Load the protocol that `options` name, if any, and return it with the merged options."""
    if not isinstance(options, VerdictOptions) or not options.is_set(VerdictOptions.protocol):
        return options, None
    protocol = load_protocol(options.protocol, type(options))
    merged_options: O = merge_options(options, protocol.options)
    merged_options = merged_options.with_value(VerdictOptions.protocol, protocol.record.name)
    return merged_options, fill_thresholds(protocol, merged_options)


def merge_options[O: Options](
    options: O, fixed_values: Mapping[str, object], source: str = "the protocol"
) -> O:
    """Return `options` with those of the raw `fixed_values` that their class declares.

    Raises:
        InputError: If `options` give another value to an option that `source` has fixed.
    """
    for name, fixed_value in fixed_values.items():
        entered_value = options.raw_values.get(name, fixed_value)
        if _normalize(name, entered_value) != _normalize(name, fixed_value):
            raise InputError(
                f"{format_flag(name)} conflicts with {source}, which says {name} = "
                f"{fixed_value!r}. Leave the option out: it was prespecified."
            )
    return options.from_mapping({**options.raw_values, **fixed_values})


def _normalize(option_name: str, raw_value: object) -> list[object]:
    """Return a list that is equal for equivalent raw values, such as 0.2 and "20%"."""
    items: list[object] = []
    for item in raw_value if isinstance(raw_value, list) else [raw_value]:
        with suppress(InputError):
            item = parse_number(option_name, item)
        items.append(item)
    return sorted(items, key=str) if option_name in _UNORDERED_OPTIONS else items


def fill_thresholds(protocol: StudyProtocol, options: Options) -> StudyProtocol:
    """Repeat each criterion that needs a threshold and names none at every one of `options`."""
    thresholds = options.get(ThresholdOptions.threshold)

    def expand_all(criteria: Sequence[Criterion]) -> tuple[Criterion, ...]:
        return tuple(
            expanded for criterion in criteria for expanded in _expand(criterion, thresholds)
        )

    return replace(
        protocol,
        criteria=expand_all(protocol.criteria),
        statistical_criteria=expand_all(protocol.statistical_criteria),
    )


def _expand(criterion: Criterion, thresholds: Sequence[str]) -> Iterator[Criterion]:
    if (
        criterion.threshold is not None
        or criterion.threshold_rule
        or not criterion.definition.is_per_threshold
    ):
        yield criterion
        return
    criteria: list[Criterion] = []
    for entry in thresholds:
        model, _, value = entry.rpartition("=")
        if not model or criterion.model in (None, model):
            rule, scope = parse_threshold_rule(value), {"model": model or criterion.model}
            with suppress(InputError):
                changes = (
                    {"threshold_rule": str(rule)}
                    if rule
                    else {"threshold": parse_number("threshold", value)}
                )
                criteria.append(criterion.model_copy(update={**scope, **changes}))
    if not criteria:
        raise InputError(
            f"The criterion on {criterion.measure} needs a threshold, such as threshold = 0.2. "
            "For classes named in words, give the first flagged class's position from the best, "
            "such as threshold = 2."
        )
    yield from criteria
