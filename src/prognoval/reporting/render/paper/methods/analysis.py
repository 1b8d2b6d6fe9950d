"""The Methods sentences on weights, further analyses, confidence intervals and criteria."""

from collections.abc import Iterator

from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report
from prognoval.reporting.render.number_format import format_confidence_level
from prognoval.reporting.render.paper.measure_names import format_measure_name
from prognoval.reporting.render.paper.methods.context import MethodsContext
from prognoval.reporting.render.paper.paragraphs import end_sentence, lower_initial
from prognoval.reporting.render.paper.results import is_result
lazy from prognoval.metrics.registry import METRIC_REGISTRY, PROPORTION_METRICS

_ANALYSIS_TEMPLATES = frozendict(
    {
        MetadataKey.WEIGHTS: "Patients were weighted by {}",
        MetadataKey.BROKER: "A broker held the outcomes, and this was {}",
        MetadataKey.SMALL_COUNTS: "To protect privacy, {}",
    }
)
_STEPS_BY_TABLE = frozendict(
    subgroups="Performance was also estimated in subgroups, with no adjustment of the intervals "
    "for multiplicity.",
    periods="Performance was also estimated in each period.",
)


def describe_analysis(context: MethodsContext) -> Iterator[str]:
    """Yield the sentences on the analysis, and then one for each header line not yet described."""
    report, cite = context.report, context.cite
    if report.settings.prevalence and report.source:
        yield f"Patients were reweighted to a prevalence of {report.settings.prevalence_text}."
    elif report.profile.has_group_counts and report.source is None:
        yield "Predictive values were calculated by Bayes's rule."
    yield from context.fill_templates(_ANALYSIS_TEMPLATES)
    if report.alert:
        yield end_sentence(report.alert)
    if context.has_patient_rows and {row.versus for row in context.rows} & {*context.models}:
        yield "Models were compared in the same patients, by paired differences."
    yield from (text for name, text in _STEPS_BY_TABLE.items() if name in context.table_names)
    context.described_keys.add(MetadataKey.DEVELOPMENT)
    if "case_mix" in context.table_names:
        yield f"Case mix was compared with that of the development cohort{cite('debray2015')}."
    if "equation_tests" in context.table_names:
        yield (
            "Misspecification was assessed by regression on the prognostic index, and by refitting "
            f"the model's coefficients{cite('royston2013')}."
        )
    yield from _describe_intervals(context)
    for line in report.fact_lines:
        if line.key not in context.described_keys and not is_result(line):
            verb = "were" if line.label.endswith("s") else "was"
            yield end_sentence(f"The {lower_initial(line.label)} {verb} {line.text}")


def _describe_intervals(context: MethodsContext) -> Iterator[str]:
    report, cite = context.report, context.cite
    context.described_keys |= {MetadataKey.BOOTSTRAP, MetadataKey.INTERVALS, MetadataKey.CLUSTERS}
    if not list_interval_methods(report):
        return
    yield (
        f"Estimates are given with {format_confidence_level(report.level)} confidence intervals "
        "(CI), and P values are two-sided."
    )
    if bootstrap := report.methods_summary.get_text(MetadataKey.BOOTSTRAP):
        yield f"Intervals were percentiles of the bootstrap ({bootstrap}){cite('efron1993')}."
    elif context.has_patient_rows and context.measures.intersection(METRIC_REGISTRY):
        yield from _describe_analytic_intervals(context)
    if report.methods_summary.design:
        yield "Intervals of corrected estimates also allowed for the variation between resamples."
    for line in report.fact_lines:
        if line.key == MetadataKey.CLUSTERS:
            yield f"Intervals allowed for clustering{cite('liang1986')}, with {line.text}."
    if report.methods_summary.get_text(MetadataKey.INTERVALS):
        yield "O/E and PSEP have conventional Wald intervals."
    yield "The supplement lists the interval method of each measure."


def _describe_analytic_intervals(context: MethodsContext) -> Iterator[str]:
    settings, cite = context.report.settings, context.cite
    is_simple_sample = not (
        context.is_time_to_event or settings.has_weights or settings.has_clusters
    )
    yield "Standard errors came from influence functions or, for coefficients, from the regression."
    if "auc" in context.measures:
        method = f" used DeLong's variance{cite('delong1988')} and" if is_simple_sample else ""
        yield f"The AUC's interval{method} was computed on the logit scale."
    if context.measures.intersection(PROPORTION_METRICS):
        size = "" if is_simple_sample else ", on their effective sample size"
        yield f"Proportions have Wilson intervals{cite('wilson1927')}{size}."
    if "ici" in context.measures:
        yield "Intervals of the calibration error were simulated from the fitted curve."


def list_interval_methods(report: Report) -> dict[str, str]:
    """Return the names of the metrics for which each interval method was used."""
    names_by_method: dict[str, dict[str, None]] = {}
    for row in report.measures:
        if row.method and (row.lower is not None or row.upper is not None):
            name = format_measure_name(row.measure)
            kind = "Differences" if row.versus else row.stage or ""
            method = f"{kind.capitalize()}: {row.method}" if kind else row.method
            names_by_method.setdefault(method, {})[name.removeprefix("the ")] = None
    return {method: "; ".join(names) for method, names in names_by_method.items()}


def describe_criteria(context: MethodsContext) -> Iterator[str]:
    """Yield the sentences on the protocol's aim, and on the criteria of each verdict."""
    if not (verdicts := context.report.verdicts):
        return
    if protocol := verdicts.protocol:
        yield f'The aim in the protocol was "{protocol.aim.rstrip(".")}".'
    for kind, verdict in (("clinical", verdicts.clinical), ("statistical", verdicts.statistical)):
        if criteria := list(dict.fromkeys(judgement.criterion for judgement in verdict.criteria)):
            yield end_sentence(f"The criteria of {kind} validity were: {'; '.join(criteria)}")
