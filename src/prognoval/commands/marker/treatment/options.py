"""The options of `marker treatment`."""

from prognoval.commands.marker.options import MarkerOptions
from prognoval.config.options.declaration import Option, option, option_group
from prognoval.config.options.value_types import (
    DataValue,
    Integer,
    OneOrMany,
    Probability,
    RawNumber,
    Real,
    Repeated,
    Text,
)
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact
from prognoval.terms.limits import MAX_TERMS

_MAX_THRESHOLDS = 20


class InteractionRatio(Real):
    """A ratio other than 1. It counts in either direction, so it is parsed to at least 1."""

    def parse_item(self, option_name: str, item: object) -> float:
        ratio = Real().parse_item(option_name, item)
        if not self.minimum <= ratio <= self.maximum or abs(ratio - 1) < 0.001:
            raise InputError(
                f"--interaction is a ratio from {self.minimum} to {self.maximum}, and not 1, such "
                f"as 1.5. It was {format_exact(ratio)}."
            )
        return max(ratio, 1 / ratio)


@option_group
class TreatmentOptions(MarkerOptions):
    """The options of `marker treatment`."""

    treatment: Option[str, str | None] = option(
        Text(), "Marker", "Column with the randomised arm.", "COL"
    )
    treated: Option[str | float, str | float | None] = option(
        DataValue(), "Marker", "The value that means treatment, unless 1 or yes.", "VALUE"
    )
    interaction: Option[RawNumber, float] = option(
        InteractionRatio(0.01, 100, is_closed=True),
        "Marker",
        "A plausible ratio of ratios.",
        "RATIO",
        default=1.5,
    )
    predictors: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), MAX_TERMS), "Models", "Adjust the ratios for these.", "TERMS"
    )
    threshold: Option[OneOrMany[RawNumber], tuple[float, ...]] = option(
        Repeated(Probability(is_closed=True), _MAX_THRESHOLDS),
        "Analysis",
        "The least fall in risk worth treating.",
        "P",
        default=(0.0,),
        default_description="0",
    )
    groups: Option[RawNumber, int] = option(
        Integer(2, 20), "Analysis", "Groups of the marker.", "N", default=4
    )
