"""A typed view of the options that a report records."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from prognoval.core.option_types import DEFAULT_SPECIFICITY_RANGE
from prognoval.core.parsing import parse_number, parse_probability


@dataclass(frozen=True)
class RecordedSettings:
    """The settings of a finished analysis, for the stages that also work on saved results.

    A results file stores the options as they were entered, after they had been validated. This is
    the only class that reads them by name.
    """

    options: Mapping[str, object]

    @property
    def is_time_to_event(self) -> bool:
        return self._has_any("time", "entry")

    @property
    def time_unit(self) -> str | None:
        """The plural name of the unit. Follow-up between dates is in years by default."""
        if unit := self._get_text("time_unit"):
            return unit.lower().removesuffix("s") + "s"
        return "years" if self._has_any("entry") else None

    @property
    def has_landmarks(self) -> bool:
        return self._has_any("landmark")

    @property
    def landmarks(self) -> tuple[float, ...]:
        return tuple(parse_number("landmark", text) for text in self._list_texts("landmark"))

    @property
    def event_codes(self) -> list[str]:
        """The values of the outcome's column that were named as the event."""
        return [*self._list_texts("cause"), *self._list_texts("positive")]

    @property
    def cuts(self) -> str | None:
        """The cut points of the risk groups, as they were entered."""
        return self._get_text("cuts")

    @property
    def has_weights(self) -> bool:
        """Whether estimates are weighted sums, by sampling weights or those for delayed entry."""
        return self._has_any("weight", "delayed_entry")

    @property
    def has_delayed_entry(self) -> bool:
        return self._has_any("delayed_entry")

    @property
    def has_clusters(self) -> bool:
        return self._has_any("cluster")

    @property
    def has_development_data(self) -> bool:
        return self._has_any("development")

    @property
    def has_selected_metrics(self) -> bool:
        """Whether the user replaced the default metrics."""
        return self._has_any("measures")

    @property
    def may_have_scores(self) -> bool:
        """Whether any prediction may be a score or a class rather than a risk."""
        return self._has_any("score", "group", "model")

    @property
    def drops_incomplete_rows(self) -> bool:
        return self._get_text("missing") == "drop"

    @property
    def uses_log_scale(self) -> bool:
        return bool(self.options.get("log"))

    @property
    def prevalence(self) -> float | None:
        return self._get_probability("prevalence")

    @property
    def prevalence_text(self) -> str | None:
        """The prevalence as it was entered, such as `10%`."""
        return self._get_text("prevalence")

    @property
    def harm_threshold(self) -> float | None:
        return self._get_probability("harm_threshold")

    @property
    def specificity_range(self) -> tuple[float, ...]:
        """The limits of the partial AUC."""
        limits = (parse_number("", text) for text in self._list_texts("specificity_range"))
        return tuple(limits) or DEFAULT_SPECIFICITY_RANGE

    @property
    def thresholds(self) -> list[str]:
        """The requested thresholds, each as `VALUE` or `MODEL=VALUE`."""
        return self._list_texts("threshold")

    @property
    def class_columns(self) -> list[str]:
        """The columns whose predictions are ordered classes."""
        return self._list_texts("group")

    @property
    def subgroup_columns(self) -> list[str]:
        """The columns that define subgroups, including `period` if there are periods."""
        return [*self._list_texts("by"), *["period"] * self._has_any("period")]

    @property
    def development_cohorts(self) -> list[str]:
        return self._list_texts("development_cohort")

    @property
    def censoring_predictors(self) -> str | None:
        return self._get_text("censoring_predictors")

    @property
    def has_single_test_set(self) -> bool:
        return self._get_text("design") in ("split", "temporal")

    @property
    def predicts_each_patient_once(self) -> bool:
        """Whether the validation design makes corrected proportions equal to patient counts."""
        is_leave_out = self._get_text("design") in ("loo", "centres")
        return self.has_single_test_set or is_leave_out or self._get_text("repeats") == "1"

    @property
    def setting(self) -> str | None:
        return self._get_text("setting")

    @property
    def design(self) -> str | None:
        """The resampling design, if it was chosen and is not the default."""
        return self._get_text("design")

    @property
    def regression(self) -> str | None:
        """The kind of regression, if it was chosen and is not the outcome's default."""
        return self._get_text("regression")

    @property
    def has_learner(self) -> bool:
        return self._has_any("learner")

    @property
    def has_penalty(self) -> bool:
        return self._has_any("penalty")

    @property
    def uses_firth_correction(self) -> bool:
        return bool(self.options.get("firth"))

    @property
    def has_fractional_polynomials(self) -> bool:
        return any(re.search(r"\bfp\s*\(", text) for text in self._list_texts("predictors"))

    @property
    def has_shrinkage(self) -> bool:
        return self._has_any("shrink")

    @property
    def uses_lowess(self) -> bool:
        return self._get_text("smoother") == "lowess"

    @property
    def knots(self) -> str | None:
        """The number of knots of the calibration curve, if it was chosen."""
        return self._get_text("knots")

    @property
    def uses_wald_intervals(self) -> bool:
        return self._get_text("interval") == "wald"

    @property
    def moderators(self) -> list[str]:
        return self._list_texts("moderator")

    def _has_any(self, *names: str) -> bool:
        return any(name in self.options for name in names)

    def _get_text(self, name: str) -> str | None:
        value = self.options.get(name)
        return None if value is None else str(value)

    def _list_texts(self, name: str) -> list[str]:
        value = self.options.get(name, [])
        return [str(item) for item in (value if isinstance(value, list) else [value])]

    def _get_probability(self, name: str) -> float | None:
        return next((parse_probability(name, text) for text in self._list_texts(name)), None)
