"""The Methods sentences on pooling, meta-regression and funnel plots."""

from collections.abc import Iterator

from prognoval.core.formatting import format_list
from prognoval.core.metadata_keys import MetadataKey
from prognoval.reporting.render.paper.measure_names import format_measure_name
from prognoval.reporting.render.paper.methods.context import MethodsContext
lazy from prognoval.metrics.registry import get_pooling_scale

_MAX_NAMED_METRICS = 8


def describe_meta_analysis(context: MethodsContext) -> Iterator[str]:
    """Yield the sentences on the pooling of studies or centres, if any were pooled."""
    report, cite = context.report, context.cite
    context.described_keys.add(MetadataKey.METHOD)
    if not (pooled := [row for row in context.rows if "random_effects" in row.traits]):
        return
    units = "studies" if report.profile.is_meta_analysis else "centres"
    yield (
        f"The estimates of the {units} were pooled by random effects, with the variance between "
        f"{units} (τ²) estimated by restricted maximum likelihood{cite('viechtbauer2005')}, and "
        f"with Hartung-Knapp confidence intervals{cite('knapp2003')}."
    )
    yield _describe_scales([*dict.fromkeys(row.measure for row in pooled if not row.versus)])
    if any("count_model" in row.traits for row in context.rows):
        yield (
            f"Where {units} had few events, a count model replaced the normal approximation within "
            f"{units}{cite('stijnen2010')}. It was fitted by a Gaussian variational approximation."
        )
    yield f"Heterogeneity was summarised by τ and I²{cite('higgins2002')}."
    if any(row.prediction_lower is not None for row in pooled):
        method = (
            "used the t distribution with k - 2 degrees of freedom"
            if report.settings.uses_wald_intervals
            else "allowed for the uncertainty in τ, through its Q-profile confidence distribution"
        )
        yield f"Prediction intervals{cite('riley2011')} {method}."
    if any(finding.code == "errors_restored" for finding in report.findings):
        yield (
            "Unreported standard errors were derived from confidence intervals, or else from the "
            "numbers of patients and events."
        )
    yield from _describe_moderators(context)


def _describe_scales(metric_names: list[str]) -> str:
    if not 0 < len(metric_names) <= _MAX_NAMED_METRICS:
        return (
            "Bounded measures were pooled on the logit scale, ratios on the log scale, and other "
            "measures untransformed."
        )
    names_by_scale: dict[str, list[str]] = {}
    for name in metric_names:
        names_by_scale.setdefault(get_pooling_scale(name).name, []).append(name)
    clauses = (
        f"{format_list([*map(format_measure_name, names)])} on the {scale} scale"
        for scale, names in names_by_scale.items()
    )
    return f"We pooled {'; '.join(clauses)}."


def _describe_moderators(context: MethodsContext) -> Iterator[str]:
    settings, cite = context.report.settings, context.cite
    if "moderator_tests" in context.table_names:
        yield (
            f"We fitted a random-effects meta-regression{cite('thompson2002')} on "
            f"{format_list(settings.moderators)}, with Knapp-Hartung t and F tests. The residual "
            f"τ² has a Q-profile interval{cite('viechtbauer2007')}, and R² is the proportional "
            "reduction in τ²."
        )
    if "subgroup_tests" in context.table_names:
        yield (
            f"Studies were also pooled within subgroups of {format_list(settings.subgroup_columns)}"
            ", and differences between subgroups were tested by meta-regression with a common τ²."
        )
    if "funnel_asymmetry" in context.table_names:
        yield (
            "With ten studies or more, funnel plot asymmetry was tested by meta-regression on the "
            f"inverse square root of the study's size{cite('peters2006')} or, if sizes were "
            f"unknown, on its standard error{cite('egger1997')}."
        )
