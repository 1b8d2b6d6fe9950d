"""The interface between resampling designs and model-building procedures."""

from typing import Protocol

from prognoval.core.arrays import FloatArray, Int64Array


class FittedModel(Protocol):
    """A model fitted to some rows of a cohort."""

    @property
    def selected_terms(self) -> tuple[str, ...]:
        """The labels of the candidate terms that were selected."""

    @property
    def fit_warnings(self) -> tuple[str, ...]:
        """The fallbacks that the fit applied, such as for an absent level. Designs count them."""

    def predict(self, rows: Int64Array | None, horizon: float | None) -> FloatArray:
        """Return the risks by `horizon` for `rows` of the cohort, or for every row if `rows` is
        None.

        Without `is_risk_model`, or with follow-up and no `horizon`, return a score that increases
        with risk. For a regression, that is the prognostic index. For a multinomial or ordinal
        outcome, return a column of risks for each class, and for a continuous one its mean.
        """


class Procedure(Protocol):
    """A model-building procedure bound to one cohort. It is picklable, and `fit` is thread-safe."""

    @property
    def name(self) -> str: ...

    @property
    def is_risk_model(self) -> bool: ...

    @property
    def candidate_terms(self) -> tuple[str, ...]:
        """The labels of the terms that it selects from. It is empty if there is no selection."""

    @property
    def candidate_parameter_count(self) -> int | None: ...

    @property
    def is_custom_learner(self) -> bool:
        """Whether it wraps the user's learner, which may memorise its rows and hold the GIL."""

    @property
    def unsavable_reason(self) -> str | None:
        """Why no model file can be written, if that is known before fitting."""

    def fit(self, counts: FloatArray, seed: int) -> FittedModel:
        """Fit a model to the cohort, with `counts` as the frequency weight of each row.

        Raises NotEstimableError, with the reason, if no model can be fitted to those rows.
        """
