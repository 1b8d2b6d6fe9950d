"""Reports the interaction on the relative scale, and whether the marker is predictive."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.analysis.marker.estimate_rows import build_fit_row, build_ratio_row
from prognoval.commands.marker.treatment.interaction import (
    TARGET_POWER,
    InteractionResult,
    InteractionTests,
)
from prognoval.commands.marker.treatment.marker_models import FlexibleModel
from prognoval.commands.marker.treatment.trial import MODEL_NAME
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.estimate import Estimate
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_number, format_p_value, format_percent, quote_text
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.marker import (
    RATIO_LABELS,
    LabeledEstimate,
    build_estimate_table,
    build_test_entry,
    label_term_tests,
)

ANSWERS = frozendict(
    prognostic_and_predictive="both prognostic and predictive",
    predictive="predictive, and not shown to be prognostic",
    prognostic="prognostic, and not shown to be predictive",
    cannot_tell="the data cannot tell",
)


def build_interaction_section(result: InteractionResult) -> Iterator[ReportElement]:
    """Yield the rows, table and findings of the relative scale."""
    trial = result.model.trial
    template, settings = (
        build_fit_row(trial.cohort.outcome, MODEL_NAME),
        trial.spec.validation.settings,
    )
    entries = [
        *_build_ratio_entries(result, template),
        *_build_test_entries(result.tests, template),
    ]
    yield from (entry.row for entry in entries)
    entries[1:1] = (
        LabeledEstimate(
            _label_treatment_ratio(result, level), build_ratio_row(template, log_ratio, settings)
        )
        for level, log_ratio in result.middle_level_log_ratios
    )
    note = "The interaction is the last ratio of treatment over the first: 1 means none."
    if trial.marker.levels is None:
        note += " The two values are the marker's quartiles, or wider if those are tied."
    if isinstance(result.model, FlexibleModel):
        note += " The ratios allow for any shape of the marker's effect."
    if trial.spec.covariates:
        note += " Only this table is adjusted for --predictors."
    yield build_estimate_table(
        "relative", "Treatment effect on the relative scale", "benefit", entries, note
    )
    yield _build_role_finding(result, 1 - settings.level)
    yield from _build_artefact_findings(result, 1 - settings.level)
    yield from _build_shape_findings(result)
    yield from _build_power_elements(result, template)
    for warning in result.fit_warnings:
        message = f"In the final model, {warning}."
        yield Finding("model_rule", message, "note", MODEL_NAME, policy=NO_COUNTS)


def _label_treatment_ratio(result: InteractionResult, value_label: str) -> str:
    ratio_label, marker = RATIO_LABELS[result.regression_kind], result.model.trial.marker
    return f"{ratio_label} of treatment where {marker.name} is {value_label}"


def _build_ratio_entries(
    result: InteractionResult, template: Estimate
) -> Iterator[LabeledEstimate]:
    trial, ratio_label = result.model.trial, RATIO_LABELS[result.regression_kind]
    marker, settings = trial.marker, trial.spec.validation.settings
    low, high = marker.format_values(marker.contrast_values)
    labels = {
        "treatment_ratio_low": _label_treatment_ratio(result, low),
        "treatment_ratio_high": _label_treatment_ratio(result, high),
        "relative_interaction": "Interaction",
        "marker_ratio_control": f"{ratio_label} in controls, {marker.contrast_label}",
        "marker_ratio_treated": f"{ratio_label} in the treated, {marker.contrast_label}",
    }
    for name, log_ratio in result.log_ratios.items():
        row = build_ratio_row(replace(template, measure=name), log_ratio, settings)
        yield LabeledEstimate(labels[name], row)


def _build_test_entries(tests: InteractionTests, template: Estimate) -> Iterator[LabeledEstimate]:
    for name, label, test in label_term_tests(tests.as_specified):
        yield build_test_entry(template, f"interaction_{name}", f"Interaction: {label}", test)
    for name, label, optional_test in (
        ("interaction_curved", "The same, for any shape of the marker", tests.flexible),
        (
            "interaction_cause_specific",
            "The same, on the cause-specific hazard",
            tests.cause_specific,
        ),
        ("prognostic_test", "Marker in controls: Wald chi-square", tests.prognostic),
        ("prognostic_test_curved", "The same, as a spline", tests.prognostic_spline),
    ):
        if optional_test:
            yield build_test_entry(template, name, label, optional_test)


def _build_role_finding(result: InteractionResult, alpha: float) -> Finding:
    name, policy = quote_text(result.model.trial.marker.label), build_policy("measures")
    is_predictive = result.tests.predictive_p_value < alpha
    is_prognostic = result.prognostic_p_value < alpha
    prognostic_p_value = format_p_value(result.prognostic_p_value)
    predictive_p_value = format_p_value(result.tests.predictive_p_value)
    prognostic = f"it is associated with the outcome in controls ({prognostic_p_value})"
    predictive = f"the relative effect of treatment changes with it ({predictive_p_value})"
    not_prognostic = f"It is not shown to be prognostic ({prognostic_p_value})."
    if is_predictive and is_prognostic:
        message = f"{name} is both prognostic and predictive: {prognostic}, and {predictive}."
        return Finding("prognostic_and_predictive", message, "note", policy=policy)
    if is_predictive:
        message = f"{name} is predictive: {predictive}. {not_prognostic}"
        return Finding("predictive", message, "note", policy=policy)
    if is_prognostic:
        message = (
            f"{name} is prognostic: {prognostic}. {_describe_absent_interaction(result)} Patients "
            "at higher risk can still gain more in absolute terms."
        )
        return Finding("prognostic", message, "note", policy=policy)
    message = (
        f"The data cannot tell what {name} is. {not_prognostic} "
        f"{_describe_absent_interaction(result)}"
    )
    return Finding("cannot_tell", message, policy=policy)


def _describe_absent_interaction(result: InteractionResult) -> str:
    p_value = format_p_value(result.tests.predictive_p_value)
    if isinstance(result.power, str) or not result.power.is_plausible_ratio_excluded:
        return f"The data cannot tell whether it is predictive ({p_value})."
    return (
        f"It is not shown to be predictive ({p_value}), and an interaction of "
        f"{format_number(result.plausible_ratio)} is ruled out for "
        f"{result.model.trial.marker.contrast_label}."
    )


def _build_artefact_findings(result: InteractionResult, alpha: float) -> Iterator[Finding]:
    """Warn of an interaction that depends on the scale, or on the marker's shape."""
    name, tests = quote_text(result.model.trial.marker.label), result.tests
    main_p_value = tests.main_scale_p_value
    if tests.cause_specific and main_p_value < alpha <= tests.cause_specific.p_value:
        message = (
            f"An interaction with {name} shows on Fine and Gray's scale "
            f"({format_p_value(main_p_value)}), but not on the cause-specific hazard, so it may "
            "come from the scale alone. Go by the absolute benefit, or choose a scale with "
            "--regression."
        )
        yield Finding("interaction_from_scale", message, policy=build_policy("measures"))
    if (specified_p_value := tests.as_specified.weakest.p_value) < alpha <= main_p_value:
        message = (
            f"An interaction shows with {name} as it was given "
            f"({format_p_value(specified_p_value)}), but not in the test that allows for skewness "
            f"and a nonlinear effect ({format_p_value(main_p_value)})."
        )
        yield Finding("interaction_from_curve", message, policy=build_policy("measures"))


def _build_shape_findings(result: InteractionResult) -> Iterator[Finding]:
    if not isinstance(result.model, FlexibleModel):
        return
    label = result.model.trial.marker.label
    code, reason = "marker_skewed", f"{quote_text(label)} is far from normally distributed"
    if (p_value := result.nonlinearity_p_value) is not None:
        code = "marker_curves"
        reason = f"A straight line fits {quote_text(label)} poorly ({format_p_value(p_value)})"
    message = (
        f"{reason}, so the ratios, predicted benefits and rule come from a flexible model. "
        f'For the straight line, pass --marker "pol({label}, 1)".'
    )
    yield Finding(code, message, "note", policy=build_policy("measures"))


def _build_power_elements(result: InteractionResult, template: Estimate) -> Iterator[ReportElement]:
    if isinstance(power := result.power, str):
        message = f"The trial is too small to estimate the interaction: {power}."
        yield Finding("trial_too_small", message, policy=build_policy("measures"))
        return
    template = replace(template, se=0.0, note="A planning figure, which has no interval.")
    yield replace(template, measure="interaction_power", estimate=power.power)
    yield replace(template, measure="detectable_interaction", estimate=power.detectable_ratio)
    if power.power < TARGET_POWER:
        contrast_label = result.model.trial.marker.contrast_label
        rounded_size = float(f"{power.required_size:.2g}")
        message = (
            "The trial is too small to detect a plausible interaction. For a ratio of "
            f"{format_number(result.plausible_ratio)} ({contrast_label}), "
            f"its power is {format_percent(power.power)}, and {format_percent(TARGET_POWER)} would "
            f"take about {rounded_size:,.0f} patients. It can detect "
            f"{format_number(power.detectable_ratio)}. Say what is plausible with --interaction."
        )
        yield Finding("trial_too_small", message, policy=build_policy("measures"))
