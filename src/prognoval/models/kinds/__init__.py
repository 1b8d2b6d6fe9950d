"""The schema of each kind of model file. Fields are the file's keys, and properties derive from
them.

Create a model with `files.load_model` or `files.build_model`, which also check its consistency and
reproduce its worked patients.
"""

from prognoval.models.kinds.binary import POINTS_DECIMALS, LogisticModel, PointsModel
from prognoval.models.kinds.failure_time import FailureTimeModel
from prognoval.models.kinds.hazard_spec import MAX_STEPS, HazardSpec
from prognoval.models.kinds.hazards import CauseSpecificModel, HazardModel, ProportionalHazardsModel
from prognoval.models.kinds.other_outcomes import LinearModel, MultinomialModel, OrdinalModel
from prognoval.models.kinds.stratified import StratifiedModel, Stratum
from prognoval.models.kinds.unstratified import MODEL_KINDS, UnstratifiedModel
from prognoval.models.metadata import InputDefinition
from prognoval.terms.tree import Node, Number, list_input_names

__all__ = [
    "MAX_STEPS",
    "MODEL_KINDS",
    "POINTS_DECIMALS",
    "CauseSpecificModel",
    "FailureTimeModel",
    "HazardModel",
    "HazardSpec",
    "LinearModel",
    "LogisticModel",
    "Model",
    "MultinomialModel",
    "OrdinalModel",
    "PointsModel",
    "ProportionalHazardsModel",
    "StratifiedModel",
    "Stratum",
    "UnstratifiedModel",
    "collect_inputs",
    "list_imputable_terms",
    "list_strata",
]

type Model = UnstratifiedModel | StratifiedModel


def list_strata(model: Model) -> tuple[Stratum, ...]:
    """Return the strata of `model`. Without any, it is one unlabelled stratum that always holds."""
    if isinstance(model, StratifiedModel):
        return model.members
    return (Stratum("", Number(1.0), model),)


def list_imputable_terms(model: Model) -> list[Node]:
    """Return the terms that an imputation model can hold: those of required inputs alone."""
    required = {name for name, spec in collect_inputs(model).items() if not spec.optional}
    return [t.node for t in model.all_terms if required.issuperset(list_input_names(t.node))]


def collect_inputs(model: Model) -> dict[str, InputDefinition]:
    """Return every input that the model reads, declared or not, in the order of first use."""
    return {name: model.inputs.get(name) or InputDefinition() for name in model.input_names}
