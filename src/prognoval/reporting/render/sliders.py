"""Formats a slider's stops. The page's script only displays these values, and computes nothing."""

from dataclasses import dataclass

from prognoval.core.elements import SliderStop, ThresholdSlider


@dataclass(frozen=True)
class FormattedStop:
    """The text and bar widths of one slider position."""

    label: str
    counts: dict[str, str]
    """Keyed as `STOP_LABELS` is."""
    proportions: dict[str, float]
    """Proportions of all patients, which are the widths of the bar's segments."""


STOP_LABELS = frozendict(
    flagged="Flagged",
    caught="Flagged, and had the event",
    needless="Flagged needlessly",
    missed="Missed: not flagged, but had the event",
    spared="Rightly not flagged",
    net_benefit="Net benefit",
    treat_all="Net benefit of treating all",
)


def format_stops(slider: ThresholdSlider) -> list[FormattedStop]:
    """Return each stop of `slider` formatted for display."""
    return [_format_stop(stop, slider.per) for stop in slider.stops]


def _format_stop(stop: SliderStop, denominator: int) -> FormattedStop:
    rates = {"caught": stop.caught, "needless": stop.needless, "missed": stop.missed}
    rates["spared"] = max(denominator - sum(rates.values()), 0)
    rounded = _round_to_total(rates, denominator)
    counts = {"flagged": rounded["caught"] + rounded["needless"], **rounded}
    exact = {"flagged": stop.caught + stop.needless, **rates}
    texts = {
        key: "<1" if count == 0 and exact[key] > 1e-6 else f"{count:,}"
        for key, count in counts.items()
    }
    for key, benefit in (("net_benefit", stop.net_benefit), ("treat_all", stop.treat_all)):
        if benefit is not None:
            texts[key] = f"{benefit:z,.0f}".replace("-", "\N{MINUS SIGN}")
    return FormattedStop(
        stop.label, texts, {key: rate / denominator for key, rate in rates.items()}
    )


def _round_to_total(rates: dict[str, float], total: int) -> dict[str, int]:
    """Round `rates` to integers that sum to `total`. The largest absorbs the rounding error."""
    rounded = {key: round(rate) for key, rate in rates.items()}
    rounded[max(rates, key=lambda key: rates[key])] += total - sum(rounded.values())
    return rounded
