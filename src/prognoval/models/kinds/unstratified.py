"""The kinds of model that have one set of equations for all patients."""

from prognoval.models.kinds.binary import LogisticModel, PointsModel
from prognoval.models.kinds.failure_time import FailureTimeModel
from prognoval.models.kinds.hazards import CauseSpecificModel, ProportionalHazardsModel
from prognoval.models.kinds.other_outcomes import LinearModel, MultinomialModel, OrdinalModel

type UnstratifiedModel = (
    LogisticModel
    | PointsModel
    | ProportionalHazardsModel
    | CauseSpecificModel
    | FailureTimeModel
    | MultinomialModel
    | OrdinalModel
    | LinearModel
)

MODEL_KINDS: frozendict[str, type[UnstratifiedModel]] = frozendict(
    logistic=LogisticModel,
    cox=ProportionalHazardsModel,
    fine_gray=ProportionalHazardsModel,
    cause_specific=CauseSpecificModel,
    points=PointsModel,
    accelerated_failure_time=FailureTimeModel,
    multinomial=MultinomialModel,
    ordinal=OrdinalModel,
    linear=LinearModel,
)

MISSING_KEY_HINTS = frozendict(
    centring="It is subtracted from the sum of the terms, and the baseline is for a patient "
    "whose sum equals it. Write centring = 0 only if the source does not centre.",
    stage='Write "apparent", or "corrected" if it was corrected for optimism.',
)
