"""Typed facts about how an estimate was made. Its `method` and `note` are for display only."""

from typing import Literal

type EstimateTrait = Literal[
    "score_interval",
    "logit_scale",
    "log_scale",
    "published_wald",
    "simulated",
    "uncertain_predictions",
    "se_from_interval",
    "se_from_counts",
    "multiply_imputed",
    "random_effects",
    "count_model",
    "case_control",
]
"""The first three give the scale of the interval.

`published_wald` is the Wald interval of PSEP that papers print. `uncertain_predictions` means that
the interval includes the error of risks that were estimated in an earlier cohort. `case_control`
marks a value that depends on the prevalence, in a sample whose design fixed the prevalence.
"""

STORED_TRAITS: frozenset[EstimateTrait] = frozenset(
    {"multiply_imputed", "random_effects", "count_model", "case_control"}
)
"""The traits that a results file keeps. The others are read only while a command runs."""
SCALE_TRAITS: frozendict[str, tuple[EstimateTrait, ...]] = frozendict(
    logit=("logit_scale",), log=("log_scale",), linear=()
)
"""By the name of a pooling scale."""
