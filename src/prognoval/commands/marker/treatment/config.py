"""Parses the options of `marker treatment`."""

from dataclasses import dataclass, replace

from prognoval.analysis.evaluation.metric_selection import MetricSelection
from prognoval.commands.marker.config import parse_bootstrap_validation, parse_marker_spec
from prognoval.commands.marker.treatment.options import TreatmentOptions
from prognoval.commands.marker.treatment.trial import ARMS_KEY, MODEL_NAME, TrialSpec
from prognoval.config.requirements import RunContext
from prognoval.core.column_specs import InputColumn, ModelInputSpec
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.core.parsing import parse_probability
from prognoval.io.column_selection import fold_name
from prognoval.terms import tree

_RISK_METRICS = (
    *("auc", "observed_risk", "oe_ratio"),
    *("calibration_intercept", "calibration_slope", "ici", "brier"),
)


@dataclass(frozen=True)
class TreatmentConfig:
    """A randomised trial, and the analysis of its marker."""

    trial: TrialSpec
    plausible_interaction: float
    """The ratio of ratios, at least 1, for which power is computed."""
    benefit_thresholds: tuple[float, ...]
    replicate_count: int
    group_count: int
    has_explicit_group_count: bool


def parse_config(options: TreatmentOptions, context: RunContext) -> TreatmentConfig:
    """Return the analysis that `options` describe. Raises InputError if they are inconsistent."""
    context.check_models([MODEL_NAME])
    protocol_thresholds = (
        parse_probability("threshold", threshold, is_closed=True)
        for _, threshold in context.required_thresholds
    )
    return TreatmentConfig(
        trial=_parse_trial_spec(options),
        plausible_interaction=options.interaction,
        benefit_thresholds=tuple(sorted({*options.threshold, *protocol_thresholds})),
        replicate_count=options.replicates,
        group_count=options.groups,
        has_explicit_group_count=options.is_set(TreatmentOptions.groups),
    )


def _parse_trial_spec(options: TreatmentOptions) -> TrialSpec:
    # A threshold is a benefit and the groups are the marker's, so neither applies to the risks.
    risk_options = options.without(TreatmentOptions.threshold, TreatmentOptions.groups)
    validation = parse_bootstrap_validation(risk_options, RunContext())
    validation = replace(validation, selection=MetricSelection.from_names(_RISK_METRICS))
    if (column := options.treatment) is None:
        raise InputError("Say who was treated: pass --treatment COL, the randomised arm.")
    if options.outcome is None and not any(validation.horizons):
        raise InputError("Benefit is a difference in risk by some time. Pass --horizon T.")
    arm_inputs = ModelInputSpec(ARMS_KEY, (InputColumn(column, column, infer_levels="always"),))
    marker = parse_marker_spec(options, validation, [arm_inputs])
    if fold_name(column) in map(fold_name, tree.list_input_names(marker.term, *marker.covariates)):
        raise InputError(
            f"Column {quote_text(column)} is the treatment, so it cannot be in --marker or "
            "--predictors. Leave it out of them."
        )
    # The parser reduces pol(x, 1) to x, so only the option's text distinguishes the two.
    is_polynomial = (options.marker or "").lstrip().startswith(("pol(", "poly("))
    return TrialSpec(marker, column, options.treated, is_polynomial)
