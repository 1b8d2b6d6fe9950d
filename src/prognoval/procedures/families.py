"""The likelihood families of each kind of regression, one for each cause."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import ClassOutcome, EventOutcome, Outcome
from prognoval.procedures.fit_context import FitContext
from prognoval.stats.likelihoods import Likelihood, RegressionFamily
from prognoval.stats.outcome_families import ClassFamily, LinearFamily, build_family
from prognoval.stats.stratified_hazard import StratifiedLikelihood
from prognoval.stats.weibull import WeibullLikelihood

type Family = RegressionFamily | ClassFamily | LinearFamily


def build_families(outcome: Outcome, context: FitContext) -> tuple[Family, ...]:
    """Return a family for the event and, for a cause-specific model, one for competing events."""
    kind, training_design = context.kind, context.training_design
    if not isinstance(outcome, EventOutcome):
        if isinstance(outcome, ClassOutcome):
            outcome = replace(outcome, is_ordered=kind == "ordinal")
        return (build_family(outcome, training_design),)
    assert kind not in ("multinomial", "ordinal", "linear")
    if kind == "cause_specific":
        return RegressionFamily(outcome, "cox", 1, training_design), RegressionFamily(
            outcome, "cox", 2, training_design
        )
    return (RegressionFamily(outcome, "cox" if kind == "weibull" else kind, 1, training_design),)


def make_likelihood(family: Family, counts: FloatArray, context: FitContext) -> Likelihood:
    """Return the likelihood of `family`, with the offset, strata and baseline of `context`."""
    likelihood: Likelihood = family.make_likelihood(counts)
    if context.offset_terms:
        likelihood = replace(likelihood, offset=context.offset)
    if not (context.strata or context.kind == "weibull"):
        return likelihood
    values = {field.name: getattr(likelihood, field.name) for field in fields(likelihood)}
    if context.strata:
        return StratifiedLikelihood(**values, stratum=context.strata.codes.take(likelihood.rows))
    return WeibullLikelihood(**values)


def fit_each_cause[T](
    families: Sequence[Family],
    counts: FloatArray,
    fit_family: Callable[[Family], T],
) -> tuple[T, ...]:
    """Return `fit_family` of each family, skipping competing events if `counts` has none."""
    event_result = fit_family(families[0])
    if families[1:] and isinstance(families[1], RegressionFamily):
        is_competing = families[1].outcome.status == 2
        if is_competing.any() and not counts @ is_competing:
            return (event_result,)
    try:
        return event_result, *map(fit_family, families[1:])
    except NotEstimableError as error:
        raise NotEstimableError(f"for the hazard of competing events, {error}") from None
