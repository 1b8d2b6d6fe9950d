"""Describes the model-building procedure and the resampling design in words."""

from typing import cast

from prognoval.analysis.development.design import (
    MIN_EVENTS_PER_PARAMETER,
    BootstrapBias,
    DesignSpec,
    ResamplingDesign,
)
from prognoval.core.formatting import (
    format_count,
    format_exact,
    format_list,
    format_number,
    format_truncated_list,
    quote_text,
)
from prognoval.core.outcome import OutcomeKind
from prognoval.models.kinds import list_strata
from prognoval.procedures.fitted_regression import REGRESSION_NAMES
from prognoval.procedures.protocols import Procedure
from prognoval.procedures.regression import RegressionProcedure
from prognoval.procedures.regression_spec import Penalty, RegressionSpec
from prognoval.procedures.revision import RevisionProcedure
from prognoval.procedures.shrinkage import FactorKind, ShrinkageProcedure
from prognoval.terms.formatting import format_term
lazy from prognoval.procedures.learner import LearnerProcedure

FACTOR_LABELS = frozendict(
    {
        FactorKind.HEURISTIC: "Heuristic: (chi-square - df) / chi-square",
        FactorKind.CALIBRATION_SLOPE: "Corrected calibration slope",
        FactorKind.COX_SLOPE: "Corrected Cox slope",
        FactorKind.INDEX_SLOPE: "Corrected slope of the prognostic index, over all follow-up",
        FactorKind.COMPLETE_DATA_SLOPE: (
            "Corrected slope of the prognostic index, when every value is known"
        ),
        FactorKind.RELATIVE_SLOPE: "Corrected slope over apparent slope",
        FactorKind.MEAN_CLASS_SLOPE: "Corrected slope over apparent slope, averaged over classes",
    }
)
LIMITING_NOUNS = frozendict(
    {
        OutcomeKind.MULTINOMIAL: "patients in the smallest class",
        OutcomeKind.ORDINAL: "effective patients",
        OutcomeKind.CONTINUOUS: "patients",
    }
)
"""What limits the number of parameters, for an outcome that is not an event."""
_SELECTION_LABELS = frozendict(
    backward="backward elimination", forward="forward selection", subsets="the best of all subsets"
)
_MAX_LISTED_TERMS = 8


def format_procedure(procedure: Procedure) -> str:
    """Return the steps of `procedure` as one or two sentences."""
    match procedure:
        case RegressionProcedure():
            return _format_regression(procedure)
        case RevisionProcedure():
            return _format_revision(procedure)
        case ShrinkageProcedure(base_procedure=regression, factor_kind=kind):
            is_heuristic = kind is FactorKind.HEURISTIC
            factor = "heuristic factor" if is_heuristic else FACTOR_LABELS[kind].lower()
            return f"{_format_regression(regression)} It is then shrunk by the {factor}."
    columns = format_count(len(cast("LearnerProcedure", procedure).columns), "column")
    name = quote_text(procedure.name)
    return f"The learner {name} on {columns}, fitted afresh to each training set."


def _format_regression(procedure: RegressionProcedure) -> str:
    labels, name = procedure.terms.labels, REGRESSION_NAMES[procedure.context.kind]
    is_short = len(labels) <= _MAX_LISTED_TERMS
    terms = format_truncated_list(labels) if is_short else format_count(len(labels), "term")
    for phrase, nodes in (
        ("offset by", procedure.context.offset_terms),
        ("stratified by", procedure.context.strata_terms),
    ):
        terms += f", {phrase} {format_list([*map(format_term, nodes)])}" if nodes else ""
    phrases = _list_steps(procedure.spec, labels, procedure.terms.pooled_index)
    if alphas := sorted({term.alpha for term in procedure.terms.fractional_terms.values()}):
        levels = format_list([*map(format_exact, alphas)], "or")
        index = bool(procedure.spec.cut_terms and not procedure.spec.is_cut_last)
        phrases.insert(index, f"fractional polynomials chosen by a closed test at P < {levels}")
    if procedure.spec.is_firth:
        is_logistic = procedure.context.kind == "logistic"
        phrases.append("Firth's correction" + " and a re-estimated intercept" * is_logistic)
    steps = ", then ".join(phrases)
    return f"{name[0].upper()}{name[1:]} on {terms}{', with ' if steps else ''}{steps}."


def _list_steps(
    spec: RegressionSpec, labels: tuple[str, ...], pooled_index: int | None
) -> list[str]:
    """Return a phrase for each step, in order. `labels` are those of the candidate terms."""
    steps = []
    if limit := spec.screening_limit:
        rule = f"P < {format_exact(limit)}" if limit < 1 else f"the best {limit:,.0f}"
        steps.append(f"univariable screening for {rule}")
    if spec.selection_method:
        name, alpha = spec.criterion.name, spec.criterion.alpha
        criterion = f"P < {format_exact(alpha)}" if name == "p" else name.upper()
        steps.append(f"{_SELECTION_LABELS[spec.selection_method]} by {criterion}")
    if spec.cut_terms:
        cutpoint_step = f"the best cutpoint of {format_count(len(spec.cut_terms), 'term')}"
        steps.insert(len(steps) if spec.is_cut_last else 0, cutpoint_step)
    if spec.penalty:
        steps.append(_format_penalty(spec.penalty))
    if pooled_index is not None:
        steps.append(f"empirical Bayes shrinkage of the levels of {labels[pooled_index]}")
    if forced_labels := [labels[index] for index in sorted(spec.forced_terms - {pooled_index})]:
        steps[-1] += f" ({format_truncated_list(forced_labels, 5)} forced in)"
    return steps


def _format_penalty(penalty: Penalty) -> str:
    label = f"a {penalty.name} penalty"
    if 0 < penalty.l1_ratio < 1:
        label = f"an {penalty.name} penalty (L1 ratio {format_exact(penalty.l1_ratio)})"
    if penalty.strength is None:
        return f"{label} tuned by {penalty.fold_count}-fold inner cross-validation"
    return f"{label} of strength {format_exact(penalty.strength)}"


def _format_revision(procedure: RevisionProcedure) -> str:
    method = format_list([quote_text(label) for label in procedure.labels.values()], "or")
    if procedure.candidate_terms:
        method = f"a closed test at P < {format_exact(procedure.alpha)} picks {method}"
    description = f"A revision of {quote_text(procedure.original.name)}: {method}."
    if any(stratum.model.recalibration for stratum in list_strata(procedure.original)):
        description += " The revision replaces the model's own recalibration step."
    if added_labels := procedure.added_terms.labels:
        description += f" The added predictors are {format_truncated_list(added_labels)}."
    return description


def format_design(design: ResamplingDesign) -> str:
    """Return `design` as a noun phrase, such as `the optimism bootstrap with 500 replicates`."""
    count, clusters = design.replicate_count, " of whole clusters" * design.is_clustered
    match design.kind:
        case "bootstrap" | "632plus":
            name = "optimism" if design.kind == "bootstrap" else ".632+"
            return f"the {name} bootstrap{clusters} with {count:,} replicates"
        case "kfold":
            repeats = f", repeated {count:,} times" if count > 1 else ""
            return f"stratified {design.fold_count}-fold cross-validation{clusters}{repeats}"
        case "loo":
            ranks = f", with AUC and C from up to {count:,} left-out pairs" if count else ""
            if design.has_class_sets:
                ranks = f", with discrimination from {count:,} left-out sets of one from each class"
            return f"leave-one-out cross-validation{clusters}{ranks}"
        case "centres":
            return f"leaving out each of {design.fold_count:,} centres in turn"
        case "temporal":
            description = f"a temporal split into the earliest {_format_split(design, 'row')}"
            if design.excluded_row_count:
                rows = format_count(design.excluded_row_count, "later row")
                description += f", without {rows} of clusters that were seen earlier"
            return description
        case "random" | "split":
            splits = format_count(count, "stratified random split")
            return f"{splits} into {_format_split(design, 'cluster')}"


def _format_split(design: ResamplingDesign, clustered_noun: str) -> str:
    train_size, test_size = design.split_sizes
    noun = clustered_noun if design.is_clustered else "patient"
    return f"{format_count(train_size, noun)} to train and {test_size:,} to test"


def format_design_reason(spec: DesignSpec, bias: BootstrapBias | None, kind: OutcomeKind) -> str:
    """Return why the design ran, as a clause."""
    if spec.source_flag:
        return f"as {spec.source_flag} {'implies' if spec.is_implied else 'asks'}"
    if bias:
        reason = format_bootstrap_bias(bias, kind)
        return f"by default, since the optimism bootstrap stays optimistic {reason}"
    return (
        f"by default for a regression with at least {MIN_EVENTS_PER_PARAMETER} "
        f"{LIMITING_NOUNS.get(kind, 'events')} for each candidate parameter"
    )


def format_bootstrap_bias(bias: BootstrapBias, kind: OutcomeKind) -> str:
    """Return a phrase that can follow `the optimism bootstrap stays optimistic`."""
    if bias.events_per_parameter is None:
        return "for a learner that can memorise its rows"
    if kind in LIMITING_NOUNS:
        counted = f"{LIMITING_NOUNS[kind]}{', counting a cluster once,' * bias.is_clustered}"
        return f"with under {MIN_EVENTS_PER_PARAMETER} {counted} for each candidate parameter"
    noun = "clusters with an event" if bias.is_clustered else "events"
    ratio = format_number(bias.events_per_parameter, 2)
    return f"with only {ratio} {noun} for each candidate parameter"
