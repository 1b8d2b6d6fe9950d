"""Rules that define a threshold by the share flagged, the sensitivity or the specificity."""

from dataclasses import dataclass

from prognoval.core.errors import InputError
from prognoval.core.formatting import format_percent
from prognoval.core.parsing import parse_probability

_METRICS_BY_KIND = frozendict(
    top="share_flagged", sensitivity="sensitivity", specificity="specificity"
)


@dataclass(frozen=True)
class ThresholdRule:
    """A threshold that is estimated from the cohort, so that one metric attains `target`."""

    kind: str
    """`top`, `sensitivity` or `specificity`."""
    target: float

    def __str__(self) -> str:
        return f"{self.kind}:{format_percent(self.target, 6)}"

    @property
    def metric_name(self) -> str:
        return _METRICS_BY_KIND[self.kind]


def parse_threshold_rule(text: str) -> ThresholdRule | None:
    """Return the rule in `text`, such as `top:10%`, or None if it does not name one.

    Raises InputError if its target is not strictly between 0 and 1.
    """
    kind, separator, target = (part.strip() for part in text.lower().partition(":"))
    if not separator or kind not in _METRICS_BY_KIND:
        return None
    try:
        return ThresholdRule(kind, parse_probability("threshold", target))
    except InputError:
        raise InputError(
            f"--threshold {kind}: needs a proportion above 0 and below 1, such as {kind}:80%, "
            f'not "{target}".' + " Repeat --threshold for each rule." * (":" in target)
        ) from None
