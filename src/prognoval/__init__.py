"""Does a clinical prediction model work for your patients and your purpose?"""

from prognoval.core.errors import InputError, InputWarning, NotMetError
lazy from prognoval.api import broker, marker
lazy from prognoval.api.functions import (
    alerts,
    counts,
    demo,
    develop,
    plan,
    pool,
    predict,
    publish,
    report,
    update,
    validate,
)
lazy from prognoval.api.publication import Publication
lazy from prognoval.api.resources import describe_models, get_r_helper
lazy from prognoval.api.result import Result
lazy from prognoval.core.estimate import Estimate
lazy from prognoval.models.files import load_model

__all__ = [
    "Estimate",
    "InputError",
    "InputWarning",
    "NotMetError",
    "Publication",
    "Result",
    "alerts",
    "broker",
    "counts",
    "demo",
    "describe_models",
    "develop",
    "get_r_helper",
    "load_model",
    "marker",
    "plan",
    "pool",
    "predict",
    "publish",
    "report",
    "update",
    "validate",
]
