"""The established model and its extensions with the marker, as procedures on one cohort."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from prognoval.analysis.development.censoring import stratify_censoring
from prognoval.analysis.evaluation.model_set import ModelSet
from prognoval.analysis.marker.cohort import PREDICTORS_KEY, load_marker_cohort
from prognoval.analysis.marker.marker import Marker, add_marker_input, create_marker
from prognoval.analysis.marker.regression import MarkerRegression, NamedProcedure
from prognoval.analysis.marker.spec import MarkerSpec
from prognoval.commands.marker.added.refitted_terms import add_model_columns
from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Cohort
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, quote_text
from prognoval.core.inputs import CategoricalArray, ModelInputs
from prognoval.core.outcome import EventOutcome
from prognoval.core.profile import ESTABLISHED_MODEL, MARKER_MODEL
from prognoval.io.column_selection import fold_name
from prognoval.models.fingerprint import is_development_cohort
from prognoval.models.predictor import Predictor
from prognoval.samples.ranking import Ranking, cloglog
from prognoval.terms import tree
from prognoval.terms.tree import Node

CUT_MARKER_MODEL = "with cut marker"
SPLINE_KNOT_COUNT = 4
_INDEX_INPUT_NAME = "established_index"


@dataclass(frozen=True)
class PublishedModel:
    """How an established model that was fitted elsewhere relates to the marker and the cohort."""

    name: str
    uses_marker: bool
    is_development_cohort: bool
    refitted_terms: tuple[Node, ...]
    """Its linear predictor, terms and inputs, and the covariates, each with a free coefficient."""


@dataclass(frozen=True, eq=False)
class NestedModels:
    """The procedures to compare, and their cohort."""

    cohort: Cohort
    procedures: dict[str, NamedProcedure]
    """By model name, with the established model first."""
    markers: dict[str, Marker]
    """By the name of the model that includes each. The first is the one that the user gave."""
    published_model: PublishedModel | None

    @property
    def main_name(self) -> str:
        return next(iter(self.markers))

    def fit_terms(self, terms: Sequence[Node], spec: MarkerSpec) -> MarkerRegression:
        """Fit another regression to the cohort. Raises InputError if that fails."""
        inputs, outcome = self.cohort.inputs[PREDICTORS_KEY], self.cohort.outcome
        return MarkerRegression.fit(NamedProcedure.from_terms("", terms, inputs, outcome, spec))


def load_nested_models(
    data: object, spec: MarkerSpec, model_set: ModelSet | None, cut_point: float | None
) -> NestedModels:
    """Load the cohort, and define the established model with and without the marker.

    `model_set` holds any published model. With `cut_point`, a dichotomized marker is added too.
    """
    cohort, marker = load_marker_cohort(data, spec)
    inputs, base_terms, published_model = cohort.inputs[PREDICTORS_KEY], spec.covariates, None
    if model_set:
        base_terms = (tree.Input(_INDEX_INPUT_NAME), *base_terms)
        inputs, published_model = _add_published_model(cohort, model_set, spec.term, base_terms)
    markers = _create_marker_variants(marker, inputs, cut_point)
    terms_by_model = {ESTABLISHED_MODEL: base_terms}
    for name in (name for name in (MARKER_MODEL, CUT_MARKER_MODEL) if name in markers):
        terms_by_model[name] = (*base_terms, markers[name].term)
    for variant in markers.values():
        inputs = add_marker_input(inputs, variant)

    def create_procedures(outcome: EventOutcome) -> dict[str, NamedProcedure]:
        return {
            name: NamedProcedure.from_terms(name, terms, inputs, outcome, spec)
            for name, terms in terms_by_model.items()
        }

    procedures = create_procedures(cohort.outcome)
    stratified_cohort = stratify_censoring(spec.validation, cohort, procedures[MARKER_MODEL])
    if stratified_cohort is not cohort:
        procedures = create_procedures(stratified_cohort.outcome)
    cohort = replace(stratified_cohort, inputs={PREDICTORS_KEY: inputs})
    return NestedModels(cohort, procedures, markers, published_model)


def _add_published_model(
    cohort: Cohort, model_set: ModelSet, marker_term: Node, base_terms: Sequence[Node]
) -> tuple[ModelInputs, PublishedModel]:
    """Return the predictors' inputs with the model's linear predictor and columns added."""
    (model,), (input_spec,) = model_set.predictors, model_set.input_requests
    inputs, model_inputs = cohort.inputs[PREDICTORS_KEY], cohort.inputs[model.name]
    index = _compute_linear_predictor(model, model_inputs, model_set)
    inputs = replace(inputs, arrays={**inputs, _INDEX_INPUT_NAME: index})
    marker_columns = set(map(fold_name, tree.list_input_names(marker_term)))
    shared_names = {
        column.name for column in input_spec.columns if fold_name(column.column) in marker_columns
    }
    # A marker of several columns, such as a ratio, is tested against each of them.
    excluded_names = shared_names if len(marker_columns) == 1 else set()
    inputs, model_terms = add_model_columns(inputs, model, model_inputs, excluded_names)
    model_file = model.model_file
    return inputs, PublishedModel(
        name=model.name,
        uses_marker=bool(shared_names),
        is_development_cohort=bool(
            model_file and is_development_cohort(model_file, cohort, model.name)
        ),
        refitted_terms=(*base_terms, *model_terms) if model_terms else (),
    )


def _compute_linear_predictor(
    model: Predictor, inputs: ModelInputs, model_set: ModelSet
) -> FloatArray:
    """The result is refitted, so that recalibration is not credited to the marker."""
    if model.model_file and model.model_file.is_ranked_by_index:
        index = model.predict_scores(inputs)
    else:
        prediction = model.build_predictions(inputs, model_set.horizons, model_set.time_unit)[-1]
        index = prediction.values
        if prediction.kind == "risk":
            link = cloglog if any(model_set.horizons) else logit
            index = link(Ranking.from_prediction(prediction).unround(index))
    if not np.ptp(index):
        raise InputError(f"The model {quote_text(model.name)} is the same for every patient.")
    return index


def _create_marker_variants(
    marker: Marker, inputs: ModelInputs, cut_point: float | None
) -> dict[str, Marker]:
    """A dichotomized marker is always compared with the continuous one."""
    continuous = _create_continuous_marker(marker.original_term, inputs)
    if cut_point is None:
        return (
            {CUT_MARKER_MODEL: marker, MARKER_MODEL: continuous}
            if continuous
            else {MARKER_MODEL: marker}
        )
    if continuous or marker.levels is not None:
        reason = "--marker is already cut" if continuous else "the marker is not a measurement"
        raise InputError(f"--marker-cut would have no effect: {reason}.")
    if not marker.numeric_values.min() < cut_point <= marker.numeric_values.max():
        raise InputError(
            f"--marker-cut {format_exact(cut_point)} leaves every patient on one side. It is a "
            f"value of {quote_text(marker.name)} itself, before any function of it is taken."
        )
    condition = tree.Comparison((tree.Input(marker.name), tree.Number(cut_point)), (">=",))
    return {MARKER_MODEL: marker, CUT_MARKER_MODEL: create_marker(condition, inputs)}


def _create_continuous_marker(term: Node, inputs: ModelInputs) -> Marker | None:
    """Return the measurement that `term` dichotomizes, as a spline since its shape is unknown."""
    if not isinstance(term, tree.Comparison) or {"==", "!="} & set(term.relations):
        return None
    operands = [operand for operand in term.operands if tree.list_input_names(operand)]
    names = tree.list_input_names(term)
    if len(operands) > 1 or any(isinstance(inputs[name], CategoricalArray) for name in names):
        return None
    continuous = create_marker(tree.Spline("rcs", operands[0], SPLINE_KNOT_COUNT), inputs)
    return continuous if continuous.levels is None else None
