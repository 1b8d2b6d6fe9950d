"""Accelerated failure time models."""

import math
from typing import Literal, override

import numpy as np
lazy from scipy.special import ndtr

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError, NotEstimableError
from prognoval.core.inputs import ModelInputs
from prognoval.models.baseline import (
    SupportedHorizons,
    to_hazard_ratios,
)
from prognoval.models.fields import (
    NumberOrText,
    PositiveFloat,
    TimeUnit,
)
from prognoval.models.kinds.base import (
    IndexRegression,
    InterceptModel,
)
from prognoval.models.links import to_logistic_risk
from prognoval.terms import tree
from prognoval.terms.evaluate import TermEvaluator, format_patient
from prognoval.terms.tree import Node


class FailureTimeModel(InterceptModel):
    """Log time = index + scale * error, as R's `survreg` and Stata's `streg, time` report it."""

    kind: Literal["accelerated_failure_time"]
    terms_are: Literal["coefficients", "time_ratios"] = "coefficients"
    time_unit: TimeUnit
    distribution: Literal["weibull", "exponential", "log_logistic", "log_normal"]
    scale: NumberOrText | None = None
    """The scale of log time, as a number or a term. It is 1 over a Weibull shape."""
    max_horizon: PositiveFloat | None = None

    @property
    def scale_node(self) -> Node:
        if isinstance(self.scale, str):
            return self.parse_single_column(self.scale)
        return tree.Number(1.0 if self.scale is None else self.scale)

    @property
    @override
    def other_nodes(self) -> tuple[Node, ...]:
        return self.scale_node, *super().other_nodes

    @property
    @override
    def horizons(self) -> SupportedHorizons:
        return SupportedHorizons(self.time_unit, (self.max_horizon or math.inf,), True)

    @property
    @override
    def is_ranked_by_index(self) -> bool:
        return super().is_ranked_by_index and not tree.list_input_names(self.scale_node)

    @property
    @override
    def is_index_protective(self) -> bool:
        return True

    @property
    @override
    def needs_format_2(self) -> bool:
        return True

    @override
    def get_index_regression(self) -> IndexRegression:
        """A Weibull model has proportional hazards, and a log-logistic one proportional odds."""
        if tree.list_input_names(self.scale_node):
            raise NotEstimableError("its scale differs between patients")
        if self.distribution == "log_normal":
            raise NotEstimableError("a log-normal model has no proportional hazards or odds")
        factor = -1 / float(self.compute_scale(ModelInputs({}, 1)))
        return IndexRegression("logistic" if self.distribution == "log_logistic" else "cox", factor)

    def compute_scale(self, inputs: ModelInputs) -> FloatArray:
        """Return the scale of each patient, or of all. Raises InputError unless it is above 0."""
        node = self.scale_node
        [scale] = TermEvaluator(inputs, self.scope.nodes.values()).evaluate(node)
        if not (is_valid := (scale > 0) & np.isfinite(scale)).all():
            names = tree.list_input_names(node)
            patient = f" at {format_patient(names, inputs, int(is_valid.argmin()))}" * bool(names)
            raise InputError(f"The scale must be a number above 0, and is not{patient}.")
        return scale

    @override
    def describe_link(self, time: float | None) -> dict[str, object]:
        return {
            "name": self.kind,
            "distribution": self.distribution,
            "scale": self.scale_node,
            "horizon": time,
        }

    @override
    def _compute_raw_risks(self, inputs: ModelInputs, time: float | None) -> FloatArray:
        residuals = self.compute_linear_predictor(inputs)
        np.subtract(math.log(self._require_time(time)), residuals, out=residuals)
        with np.errstate(over="ignore"):
            residuals /= self.compute_scale(inputs)
        if self.distribution == "log_logistic":
            return to_logistic_risk(residuals)
        if self.distribution == "log_normal":
            return np.asarray(ndtr(residuals, out=residuals))
        return 0.0 - np.expm1(-to_hazard_ratios(residuals))

    @override
    def _check_sections(self) -> None:
        super()._check_sections()
        if (self.scale is None) != (self.distribution == "exponential"):
            raise InputError(
                "Give a scale for every distribution but the exponential. It is the scale of log "
                "time, which is 1 / shape for a Weibull or log-logistic distribution."
            )
        if not tree.list_input_names(self.scale_node):
            self.compute_scale(ModelInputs({}, 1))
