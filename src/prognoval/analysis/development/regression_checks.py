"""Checks that strata, offsets, fractional polynomials and Firth's correction suit a regression."""

import numpy as np

from prognoval.core.errors import InputError
from prognoval.core.formatting import format_count, quote_text
from prognoval.core.outcome import EventOutcome, Outcome
from prognoval.procedures.candidates import CandidateTerms
from prognoval.procedures.fit_context import FitContext
from prognoval.procedures.fitted_regression import REGRESSION_NAMES, FittedRegression
from prognoval.procedures.regression_spec import RegressionSpec
from prognoval.terms.formatting import format_term

MAX_STRATUM_COUNT = 1_000
_OFFSET_HINTS = frozendict(
    cause_specific="It would not say whose hazard it shifts. Pass --regression fine_gray.",
    weibull="It could shift the log hazard or the log time. Leave out --regression.",
)


def check_regression_parts(
    context: FitContext, candidates: CandidateTerms, spec: RegressionSpec, outcome: Outcome
) -> None:
    """Raise InputError, naming the part, if the kind of regression or the cohort cannot have it."""

    def check_kind(part: str, is_used: object, kinds: tuple[str, ...], hint: str) -> None:
        if is_used and context.kind not in kinds:
            raise InputError(
                f"{part} is not available for {REGRESSION_NAMES[context.kind]}. {hint}"
            )

    check_kind(
        "strata()",
        context.strata_terms,
        ("cox", "cause_specific", "fine_gray"),
        "Write factor() in its place, for one ratio for each level.",
    )
    check_kind(
        "offset()",
        context.offset_terms,
        ("logistic", "cox", "fine_gray"),
        _OFFSET_HINTS.get(context.kind, "Write I() in its place, to estimate its coefficient."),
    )
    check_kind(
        "--firth", spec.is_firth, ("logistic", "cox", "cause_specific"), "Use --penalty ridge."
    )
    check_kind(
        "fp()",
        candidates.fractional_terms,
        tuple(kind for kind in REGRESSION_NAMES if kind != "multinomial"),
        "Write rcs() in its place.",
    )
    if not isinstance(outcome, EventOutcome):
        return
    if context.kind == "weibull" and not outcome.follow_up_time[outcome.is_case].all():
        raise InputError(
            "--regression weibull needs event times above 0, and some are 0. Correct them, or "
            "leave out --regression, for Cox regression."
        )
    if context.strata and len(context.strata.conditions) > MAX_STRATUM_COUNT:
        raise InputError(
            f"strata() gives {len(context.strata.conditions):,} strata, and the limit is "
            f"{MAX_STRATUM_COUNT:,}. Merge some, or use --empirical-bayes."
        )
    check_strata(context, outcome, "strata()", "Merge levels, or use --empirical-bayes.")


def check_strata(context: FitContext, outcome: EventOutcome, subject: str, hint: str) -> None:
    """Raise InputError if strata lack a horizon, or the events to estimate a baseline from.

    The message begins with `subject`, the source of the strata. `hint` is for a lack of events.
    """
    if not (strata := context.strata):
        return
    if not context.horizons:
        raise InputError(
            f"{subject} needs --horizon T: patients of different strata can be ranked only by "
            "their risks."
        )
    events = {"event": outcome.is_case}
    if context.kind == "cause_specific":
        events["competing event"] = outcome.status > 1
    for name, is_event in events.items():
        if (eventless := np.flatnonzero(np.bincount(strata.codes, is_event) == 0)).size:
            label = quote_text(format_term(strata.conditions[eventless[0]]))
            raise InputError(
                f"{subject} gives {format_count(eventless.size, 'baseline')} with no {name} to "
                f"estimate it from, as for {label}. {hint}"
            )


def check_saved_strata(model: FittedRegression, min_cell: int) -> None:
    """Raise InputError if a stratum's baseline would describe fewer than `min_cell` events."""
    strata = model.context.strata
    for code, condition in enumerate(strata.conditions if strata else ()):
        if min(map(len, model.list_event_times(code))) < min_cell:
            label = quote_text(format_term(condition))
            raise InputError(
                f"--save-model cannot be used: the stratum {label} has under {min_cell} events of "
                "a cause, so its baseline would disclose those patients' outcomes. Merge strata, "
                "exclude that one with --where, or pass --min-cell 1 to save it."
            )
