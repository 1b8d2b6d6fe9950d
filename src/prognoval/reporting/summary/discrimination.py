"""The summary item on discrimination."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from prognoval.core.estimate import Estimate
from prognoval.core.formatting import format_truncated_list
from prognoval.core.report import SummaryItem, Tone
from prognoval.metrics.registry import CONCORDANCE_METRICS
from prognoval.reporting.summary.frequencies import (
    choose_denominator,
    format_frequency,
    format_frequency_difference,
    format_frequency_limits,
    negate_estimate,
)
from prognoval.reporting.summary.lines import (
    APPARENT_NOTE,
    MAX_DETAILED_LINES,
    SummaryLine,
    combine_lines,
    join_sentences,
)
from prognoval.reporting.summary.scopes import is_above, is_below
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates

_PAIRS_NOTES = frozendict(
    auc="In each pair only one patient had the event, and should be rated the riskier.",
    ordinal_c="In each pair, the patient in the higher class should be rated higher.",
    pdi="A set has one patient from each class, who should get the highest risk of that class.",
)
_C_INDEX_PAIRS_NOTE = (
    "In each pair, the patient who had the event first should be rated the riskier."
)


def build_discrimination_item(estimate_sets: Sequence[ScopedEstimates]) -> SummaryItem | None:
    """Return the item on discrimination, or None if no concordance metric was computed."""
    # A line each for three would be too long with their risk groups too.
    build_line = partial(_build_line, include_groups=len(estimate_sets) != MAX_DETAILED_LINES)
    item = combine_lines("Does it separate patients?", "discrimination", estimate_sets, build_line)
    return item and replace(
        item, text="\n".join([item.text, *_describe_comparisons(estimate_sets)])
    )


def _build_line(estimates: ScopedEstimates, *, include_groups: bool) -> SummaryLine | None:
    if not estimates.has_metric(*CONCORDANCE_METRICS):
        return None
    if (row := estimates.get_row(*CONCORDANCE_METRICS)) is None:
        return SummaryLine(
            "Cannot tell", "unsure", "Its ranking of patients could not be estimated."
        )
    coding = estimates.report.cohort_summary.outcome
    chance = 1 / len(coding.classes) if coding and row.measure == "pdi" else 0.5
    tone: Tone
    if is_below(row, chance):
        short, tone = "The wrong way round", "bad"
    elif not is_above(row, chance):
        short, tone = "Not shown", "unsure"
    else:
        # How well is well enough depends on the purpose, so no figure earns a tick here.
        short, tone = (
            ("Seems to", "unsure") if estimates.is_apparent else ("Better than chance", "neutral")
        )
    pair_count = format_frequency(row.estimate or 0, 100)
    limits = format_frequency_limits(row, 100)
    text = f"It ranks {pair_count} of 100 {_get_set_noun(row)} correctly{limits}."
    pairs = _PAIRS_NOTES.get(row.measure, _C_INDEX_PAIRS_NOTE)
    if row.outcome_class:
        pairs = "In each pair only one patient is in the class, and should get its higher risk."
    guess = "A coin" if chance == 0.5 else "Guessing"
    note = join_sentences(
        pairs, f"{guess} would get {100 * chance:.0f} right.", APPARENT_NOTE * estimates.is_apparent
    )
    groups = _describe_extreme_groups(estimates) * include_groups
    if estimates.name:
        return SummaryLine(short, tone, join_sentences(text, groups), note)
    return SummaryLine(short, tone, join_sentences(text, note, groups))


def _get_set_noun(row: Estimate) -> str:
    return "sets" if row.measure == "pdi" else "pairs"


def _describe_extreme_groups(estimates: ScopedEstimates) -> str:
    worst, best = estimates.get_row("p_worst"), estimates.get_row("p_best")
    if worst is None or best is None:
        return ""
    denominator = choose_denominator(worst.estimate, best.estimate)
    return (
        f"In its highest risk group {format_frequency(worst.estimate or 0, denominator)} of "
        f"{denominator:,} had the event{format_frequency_limits(worst, denominator)}, "
        f"against {format_frequency(best.estimate or 0, denominator)} in its lowest"
        f"{format_frequency_limits(best, denominator)}."
    )


def _describe_comparisons(estimate_sets: Sequence[ScopedEstimates]) -> Iterator[str]:
    """Compare models in the same patients. Cohorts differ in case mix, so are not compared."""
    models = {estimates.scope.model for estimates in estimate_sets}
    differences = [
        (estimates, row)
        for estimates in estimate_sets
        if (row := estimates.get_row(*CONCORDANCE_METRICS, is_difference=True))
        and row.versus in models
    ]
    names: dict[str, list[str]] = {}
    for estimates, row in differences:
        direction = "better" if is_above(row, 0) else "worse" if is_below(row, 0) else ""
        if len(differences) >= MAX_DETAILED_LINES:
            relation = f"{direction.capitalize()} than" if direction else "Not shown to differ from"
            names.setdefault(f"{relation} {row.versus}", []).append(estimates.name)
        elif direction:
            difference_text = format_frequency_difference(
                row if direction == "better" else negate_estimate(row)
            )
            yield (
                f"{estimates.name} ranks {direction} than {row.versus}, "
                f"by {difference_text} {_get_set_noun(row)} in 100."
            )
        else:
            yield (
                f"{estimates.name} is not shown to differ from {row.versus}: the change is "
                f"{format_frequency_difference(row)} {_get_set_noun(row)} in 100."
            )
    yield from (
        f"{relation}: {format_truncated_list(model_names, 2)}."
        for relation, model_names in names.items()
    )
