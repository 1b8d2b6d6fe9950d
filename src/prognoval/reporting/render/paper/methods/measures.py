"""The Methods sentences on the performance measures, their smoothers and censoring."""

from collections.abc import Iterator, Sequence

from prognoval.core.formatting import format_list, format_percent
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.summaries import CensoringSummary
from prognoval.reporting.render.paper.measure_names import group_long_names
from prognoval.reporting.render.paper.methods.context import MethodsContext
lazy from prognoval.metrics.registry import SMOOTHER_METRICS

_SOURCES = frozendict(
    auc="hanley1982",
    partial_auc="mcclish1989",
    harrell_c="harrell1996",
    uno_c="uno2011",
    royston_d="royston2004",
    pdi="vancalster2012",
    pairwise_auc="vancalster2012b",
    ici="austin2019",
    cox_ici="austin2020",
    brier="graf1999",
    integrated_brier="graf1999",
    scaled_brier="kattan2018",
    nagelkerke_r2="nagelkerke1991",
    psep="altman2000",
    net_benefit="vickers2006",
    evpi="sadatsafavi2023",
)
"""The reference that follows each metric's name."""
_OUTCOME_TYPE_SENTENCES = frozendict(
    multinomial="A measure of one class set it against the rest, on its own predicted risk.",
    ordinal="A measure of one split set a class and those above it against the rest, on the sum "
    "of their predicted risks.",
    continuous="Predictions were evaluated as given, with robust (sandwich) standard errors.",
)
_RULE_PHRASES = frozendict(
    top="flag {} of the patients",
    sensitivity="attain a sensitivity of {}",
    specificity="attain a specificity of {}",
)
_IPCW_METRICS = ("auc", "brier", "calibration_slope", "sensitivity", "ici")
_FOUR_KNOT_EVENT_LIMIT = 400


def describe_outcome_type(context: MethodsContext) -> Iterator[str]:
    """Yield how the metrics apply to a multinomial, ordinal or continuous outcome."""
    if context.report.outcome_type:
        yield _OUTCOME_TYPE_SENTENCES[context.report.outcome_type]


def describe_measures(context: MethodsContext, *sections: str) -> Iterator[str]:
    """Yield a sentence on the metrics of each of `sections`, and then those on its estimators."""
    details = {
        "discrimination": _describe_discrimination,
        "calibration": _describe_calibration,
        "groups": _describe_risk_groups,
        "decisions": _describe_decisions,
    }
    for section in sections:
        opening, names_by_metric = group_long_names()[section]
        names = [
            name + _cite_metric(context, metric_name)
            for metric_name, name in names_by_metric.items()
            if metric_name in context.measures
        ]
        if names:
            yield f"{opening} {format_list(list(dict.fromkeys(names)))}."
        if section in details and not context.report.profile.is_meta_analysis:
            yield from details[section](context)


def _cite_metric(context: MethodsContext, metric_name: str) -> str:
    if metric_name == "auc" and context.is_time_to_event:
        return context.cite("blanche2013")
    return context.cite(_SOURCES[metric_name]) if metric_name in _SOURCES else ""


def _describe_discrimination(context: MethodsContext) -> Iterator[str]:
    if "partial_auc" in context.measures:
        low, high = (
            format_percent(limit, 6) for limit in context.report.settings.specificity_range
        )
        yield f"The partial AUC was between specificities of {low} and {high}, unstandardized."
    if not context.is_time_to_event:
        return
    if "auc" in context.measures:
        controls = " or had had a competing event" * context.has_competing_events
        yield (
            "The AUC was time-dependent: cases had the event by the horizon, and controls were "
            f"event-free{controls}."
        )
    rows = [row for row in context.rows if row.measure in ("harrell_c", "uno_c")]
    if any(row.horizon for row in rows):
        yield "Concordance was truncated at the horizon."
    if rows and context.has_competing_events:
        yield f"The C index was adapted to competing risks{context.cite('wolbers2014')}."


def _describe_calibration(context: MethodsContext) -> Iterator[str]:
    measures, cite = context.measures, context.cite
    if measures & {"calibration_intercept", "calibration_slope"}:
        if context.report.outcome_type == "continuous":
            yield (
                "The intercept was the mean of the outcome minus the prediction, and the slope was "
                "estimated by least squares."
            )
        else:
            weighted = "censoring-weighted " * context.is_time_to_event
            offset = ", which was an offset for the intercept" * (
                "calibration_intercept" in measures
            )
            yield (
                f"Calibration coefficients came from {weighted}logistic regression on the logit of "
                f"the predicted risk{offset}{cite('cox1958', 'vancalster2016')}."
            )
    if "cox_slope" in measures:
        yield (
            f"The Cox slope{cite('cox1972')} was the coefficient of the complementary log-log of "
            "the predicted risk, over follow-up to the horizon."
        )
    if measures & {"pseudo_intercept", "pseudo_slope"}:
        yield (
            "Infinitesimal-jackknife pseudo-values were regressed on the predictions with a "
            f"complementary log-log link{cite('vangeloven2022')}."
        )
    if "residuals" in context.plot_names:
        yield "Residuals were plotted against the predictions."
    has_curve = any(
        plot.name == "calibration" and any(series.kind == "line" for series in plot.figure.series)
        for plot in context.report.plots
    )
    if has_curve or measures.intersection(SMOOTHER_METRICS):
        yield f"Calibration curves were estimated by {_format_smoother(context)}."
    has_classes = context.report.outcome_type in ("multinomial", "ordinal")
    if has_curve and has_classes and not context.report.profile.develops_model:
        yield (
            "The plot of all classes together used multinomial logistic regression on splines of "
            f"the log ratios of the predicted risks{cite('vanhoorde2014')}."
        )
    if "cox_ici" in measures:
        yield (
            "The Cox calibration curve used a restricted cubic spline of the complementary log-log "
            "of the predicted risk."
        )


def _format_smoother(context: MethodsContext) -> str:
    settings, cite = context.report.settings, context.cite
    if settings.uses_lowess:
        return (
            f"{'censoring-weighted ' * context.is_time_to_event}lowess, with a span of 2/3 and no "
            f"robustness iterations{cite('cleveland1979')}"
        )
    if context.report.outcome_type == "continuous":
        return f"least squares on a restricted cubic spline of the prediction{cite('harrell2015')}"
    is_large = any((row.events or 0) >= _FOUR_KNOT_EVENT_LIMIT for row in context.rows)
    knots = f"up to {settings.knots or (7 if is_large else 4)} knots"
    return (
        f"{'censoring-weighted ' * context.is_time_to_event}logistic regression on a restricted "
        f"cubic spline of the logit of the predicted risk, with {knots}{cite('harrell2015')}"
    )


def _describe_risk_groups(context: MethodsContext) -> Iterator[str]:
    settings = context.report.settings
    if "groups" in context.table_names and context.has_patient_rows and not settings.class_columns:
        cut_points = "specified values" if settings.cuts else "quantiles"
        yield f"Risk groups were formed at {cut_points} of the predictions."
    if "group_tests" not in context.table_names:
        return
    if context.has_competing_events:
        tests = f"Gray's tests{context.cite('gray1988')} of difference and trend"
    elif context.is_time_to_event:
        tests = "log-rank tests of difference and trend"
    else:
        tests = "a chi-square or Fisher's exact test, and the Cochran-Armitage test of trend"
    yield f"The groups were compared by {tests}."


def _describe_decisions(context: MethodsContext) -> Iterator[str]:
    rules = dict.fromkeys(row.threshold_rule for row in context.rows if row.threshold_rule)
    if targets := [
        _RULE_PHRASES[kind].format(value) for kind, value in (r.split(":") for r in rules)
    ]:
        is_resampled = any(row.stage for row in context.rows)
        treatment = (
            "They were estimated again in each resample."
            if is_resampled
            else "Confidence intervals allow for their estimation."
        )
        yield f"Thresholds were chosen from the data to {format_list(targets)}. {treatment}"
    if "decision" in context.plot_names:
        yield (
            f"Decision curves{context.cite('vickers2006')} compared net benefit with that of "
            "treating all and treating none, over a range of threshold probabilities."
        )


def describe_censoring(context: MethodsContext) -> Iterator[str]:
    """Yield the sentences on observed risks and censoring weights, for a time-to-event outcome."""
    context.described_keys.add(MetadataKey.CENSORING)
    if not context.is_time_to_event:
        return
    report = context.report
    at_horizon = {row.measure for row in context.rows if row.horizon is not None}
    predictors = report.settings.censoring_predictors
    records = [record for summary in report.methods_summaries for record in summary.censoring]
    if any(record.has_delayed_entry for record in records):
        yield from _describe_delayed_entry(context, records)
        return
    if any(record.p_value is not None and record.horizon for record in records):
        centre_phrase = " or the centre" * any(row.centre for row in report.measures)
        yield (
            "We tested whether censoring before the horizon depended on the predictions"
            f"{centre_phrase}, by log-rank tests, and conditioned on them if P was under 0.01."
        )
    if any("predictions" in record.conditioned_on for record in records):
        yield from _describe_conditional_weights(context, records)
        return
    if "observed_risk" in at_horizon and not predictors:
        yield f"Observed risks were {_format_risk_estimates(context)}."
    if at_horizon.intersection(_IPCW_METRICS) or (predictors and at_horizon):
        source = f"a Cox model on {predictors}" if predictors else "the reverse Kaplan-Meier curve"
        yield (
            "Censoring before the horizon was handled by inverse probability of censoring weights"
            f"{context.cite('graf1999')}, from {source}."
        )


def _describe_delayed_entry(
    context: MethodsContext, records: Sequence[CensoringSummary]
) -> Iterator[str]:
    yield "Follow-up was left-truncated: patients were at risk only after their time of entry."
    if not (records := [record for record in records if record.horizon]):
        return
    if any(record.p_value is not None for record in records):
        yield (
            "We tested whether entry or censoring depended on the predictions, by Cox score tests, "
            "and conditioned on them if P was under 0.01."
        )
    is_conditional = any(record.model == "conditional" for record in records)
    yield (
        f"Measures at a horizon used inverse probability weights{context.cite('geskus2011')} from "
        f"{_format_risk_estimates(context)} on those risk sets"
        f"{', within strata of the predictions' * is_conditional}."
    )


def _describe_conditional_weights(
    context: MethodsContext, records: Sequence[CensoringSummary]
) -> Iterator[str]:
    stratified = [record for record in records if "predictions" in record.conditioned_on]
    centre = " and the centre" * any("centre" in record.conditioned_on for record in stratified)
    horizons = format_list([*dict.fromkeys(record.horizon_label.strip() for record in stratified)])
    yield (
        f"Censoring {horizons} was handled in every measure by inverse probability weights"
        f"{context.cite('graf1999')}, from reverse Kaplan-Meier curves within strata of the "
        f"predictions{centre}."
    )
    if any(record.model == "marginal" for record in records):
        estimates = _format_risk_estimates(context)
        yield f"Elsewhere the weights were marginal, and observed risks were {estimates}."


def _format_risk_estimates(context: MethodsContext) -> str:
    if context.has_competing_events:
        return f"Aalen-Johansen estimates{context.cite('aalen1978')}"
    return f"Kaplan-Meier estimates{context.cite('kaplan1958')}"
