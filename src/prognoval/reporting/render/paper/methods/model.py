"""The Methods sentences on the model, its internal validation and the analysis of a marker."""

from collections.abc import Iterator

from prognoval.core.formatting import format_count, format_list, format_number
from prognoval.core.metadata_keys import MetadataKey
from prognoval.reporting.render.paper.methods.context import MethodsContext
from prognoval.reporting.render.paper.paragraphs import end_sentence, lower_initial

_MODEL_TEMPLATES = frozendict(
    {
        MetadataKey.ESTABLISHED: "The established model was {}",
        MetadataKey.MODEL: "The model was {}",
        MetadataKey.RATIOS_ADJUSTED_FOR: "Ratios were adjusted for {}",
    }
)
_AGREEMENT_METHODS = frozendict(
    lower_limit_of_agreement=("the mean difference with its limits of agreement", "bland1986"),
    concordance_correlation=("Lin's concordance correlation", "lin1989"),
    passing_bablok_slope=("Passing-Bablok regression", "passing1983"),
    deming_slope=("Deming regression", "linnet1993"),
)


def describe_model(context: MethodsContext) -> Iterator[str]:
    """Yield the sentences on the models that were evaluated or fitted."""
    report, cite = context.report, context.cite
    profile = report.profile
    if profile.objective == "performance" and not profile.develops_model and context.models:
        names = format_list([f'"{model}"' for model in context.models])
        yield f"We evaluated the predictions of {names}."
    context.described_keys.add(MetadataKey.PROCEDURE)
    if procedure := report.methods_summary.get_text(MetadataKey.PROCEDURE):
        yield end_sentence(f"We used {lower_initial(procedure)}")
    yield from context.fill_templates(_MODEL_TEMPLATES)
    if "closed_test" in context.table_names:
        yield f"The closed test followed Vergouwe and colleagues{cite('vergouwe2017')}."
    if report.methods_summary.design and not report.settings.has_learner:
        yield from _describe_estimator(context)
    context.described_keys.add(MetadataKey.EVENTS_PER_PARAMETER)
    if (ratio := report.methods_summary.events_per_parameter) and ratio.value is not None:
        unit = "patients" if context.report.outcome_type == "continuous" else "events"
        parameters = format_count(ratio.parameter_count, "candidate parameter")
        yield f"With {parameters}, there were {format_number(ratio.value)} {unit} per parameter."
    if "effects" in context.table_names:
        yield (
            "Each predictor's effect was summarised between its quartiles or against a reference "
            f"level, with the other predictors held fixed{cite('harrell2015')}."
        )
    if "tests" in context.table_names:
        yield "Wald tests assessed each predictor, and any non-linear terms jointly."


def _describe_estimator(context: MethodsContext) -> Iterator[str]:
    settings, profile, cite = context.report.settings, context.report.profile, context.cite
    is_marker_study = profile.objective != "performance"
    if context.report.outcome_type == "ordinal":
        yield f"The regression assumed proportional odds{cite('mccullagh1980')}."
    elif settings.regression == "weibull":
        yield "The Weibull regression was fitted by maximum likelihood."
    elif context.is_time_to_event and not context.has_competing_events:
        yield f"Cox regression{cite('cox1972')} used Efron's method for tied times."
    elif context.is_time_to_event and (is_marker_study or not profile.evaluates_existing_model):
        default = "fine_gray" if is_marker_study else "cause_specific"
        if (settings.regression or default) == "fine_gray":
            yield f"Subdistribution hazards were modelled as by Fine and Gray{cite('fine1999')}."
        else:
            yield (
                f"Cox regressions{cite('cox1972')} of the cause-specific hazards were combined "
                f"into absolute risks{cite('ozenne2017')}."
            )
    if settings.has_fractional_polynomials:
        yield f"Fractional polynomials followed Royston and Altman{cite('royston1994')}."
    if settings.uses_firth_correction:
        yield f"Coefficients were estimated by Firth's penalised likelihood{cite('firth1993')}."
    if settings.has_penalty:
        yield f"The penalty applied to standardised coefficients{cite('friedman2010')}."
    if settings.has_shrinkage:
        yield (
            f"After uniform shrinkage{cite('houwelingen1990')}, the intercept or baseline was "
            "estimated again."
        )


def describe_internal_validation(context: MethodsContext) -> Iterator[str]:
    """Yield the sentences on resampling."""
    report, cite = context.report, context.cite
    context.described_keys.add(MetadataKey.DESIGN)
    if (design := report.methods_summary.design) is None:
        return
    source = "efron1997" if report.settings.design == "632plus" else "harrell1996"
    yield f"Internal validation used {design.description}{cite(source)}."
    yield "The modelling procedure was repeated in each training sample."
    if "stability" in context.table_names:
        yield f"The stability of predictions was assessed over bootstrap fits{cite('riley2023')}."


def describe_marker_analysis(context: MethodsContext) -> Iterator[str]:
    """Yield the sentences on a marker's added value, treatment interaction or change of assay."""
    match context.report.profile.objective:
        case "added_value":
            yield from _describe_added_value(context)
        case "treatment_interaction":
            yield from _describe_interaction(context)
        case "assay_agreement":
            yield from _describe_agreement(context)


def _describe_added_value(context: MethodsContext) -> Iterator[str]:
    ratio = "hazard" if context.is_time_to_event else "odds"
    test = "likelihood ratio" if "likelihood_ratio" in context.measures else "robust Wald"
    yield (
        f"The marker was added to the established model, and assessed by its adjusted {ratio} "
        f"ratio and a {test} test. Its added value was the difference in performance between the "
        "two models, which were fitted to the same resamples."
    )
    if "cases_moved_up" in context.measures:
        yield (
            "Reclassification across each threshold was reported separately for patients with and "
            f"without the event{context.cite('pencina2008')}."
        )


def _describe_interaction(context: MethodsContext) -> Iterator[str]:
    ratio = "hazard" if context.is_time_to_event else "odds"
    yield (
        f"The interaction of marker and treatment was estimated as a ratio of {ratio} ratios, and "
        "as a difference in absolute risk reduction."
    )
    if "interaction_curved" in context.measures:
        yield (
            "Its test allowed for a non-linear prognostic effect, by a spline in the marker's "
            "normal scores."
        )
    if "rule" in context.table_names:
        yield (
            "Treating those whose predicted benefit reached a threshold was compared with treating "
            "all and treating none."
        )


def _describe_agreement(context: MethodsContext) -> Iterator[str]:
    if methods := [
        name + context.cite(source)
        for measure, (name, source) in _AGREEMENT_METHODS.items()
        if measure in context.measures
    ]:
        scale = ", on the log scale," * context.report.settings.uses_log_scale
        yield f"Agreement between the assays was assessed{scale} by {format_list(methods)}."
    yield from context.fill_templates({MetadataKey.CONVERSION: "The new assay was converted as {}"})
    if "risk_movement" in context.table_names:
        yield "We compared each patient's predicted risk between the assays."
    if "drift" in context.table_names:
        yield (
            "The marker was shifted, rescaled and given random error in increasing steps, and the "
            "model was evaluated at each step."
        )
