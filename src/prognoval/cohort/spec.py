"""The specification of a cohort: its columns, its row selection and its study design."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from prognoval.cohort.outcome_columns import get_input_columns, get_outcome_names
from prognoval.cohort.term_columns import find_term_inputs
from prognoval.core.column_specs import (
    FollowUpColumns,
    ModelInputSpec,
    OutcomeColumns,
    PredictionColumn,
    ReadOptions,
)
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.table import SourceColumn, SourceTable
lazy from prognoval.terms import tree
lazy from prognoval.terms.tree import Node

if TYPE_CHECKING:
    # A dataclass evaluates its annotations, which would resolve a lazy import of the parser.
    from prognoval.terms.formula import Formula

MAX_IMPUTATIONS = 1_000

_TREND_NAME = re.compile(r"(.+)[ _](change|slope)", re.IGNORECASE)


@dataclass(frozen=True)
class CohortSpec:
    """The columns and rules that define a cohort. A column name may also be a term."""

    outcome: OutcomeColumns
    predictions: tuple[PredictionColumn, ...] = ()
    inputs: tuple[ModelInputSpec, ...] = ()
    read_options: ReadOptions = field(default_factory=ReadOptions)
    horizons: tuple[float, ...] = ()
    where: Node | None = None
    id: str | None = None
    detects_id: bool = True
    """Whether, without `id`, a column with an id-like name and repeated values is used as the id.
    """
    detected_id: SourceColumn | None = None
    """The patient codes that the loader detected, on the rows of the table being assembled."""
    cluster: str | None = None
    weight: str | None = None
    by: tuple[str, ...] = ()
    centre: str | None = None
    period: str | None = None
    period_unit: str | None = None
    censoring: Formula | None = None
    imputation: str | None = None
    can_pool_imputations: bool = False
    """Whether the command accepts stacked imputed data sets."""
    can_impute: bool = False
    imputation_count: int = 0
    """The number of imputations, or 0 if missing values are not to be imputed."""
    auxiliary: tuple[str, ...] = ()
    seed: int = 0
    visit: str | None = None
    landmarks: tuple[float, ...] = ()
    is_for_training: bool = False
    """If true, `period` only orders the patients, and each training set is imputed separately."""
    time_unit: str | None = None
    """The value of --time-unit, as the user spelled it."""

    @property
    def id_name(self) -> str | None:
        """The name of the declared or detected id column."""
        return self.detected_id.name if self.detected_id else self.id

    @property
    def date_columns(self) -> tuple[str, ...]:
        """The entry and exit columns, if follow-up is given by dates."""
        dates = self.outcome.dates if isinstance(self.outcome, FollowUpColumns) else None
        return (dates.entry, dates.exit) if dates else ()

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        """The columns of the outcome, with the status last."""
        names = get_outcome_names(self.outcome)
        return (*self.date_columns, names[-1]) if self.date_columns else names

    @cached_property
    def roles(self) -> dict[str, tuple[str, ...]]:
        """The names that must be columns or terms, by role."""
        *times, status = self.outcome_columns
        names_by_role = {
            "outcome": (status,),
            "follow-up": tuple(times),
            "prediction": tuple(prediction.column for prediction in self.predictions),
            "patient id": (self.id,),
            "cluster": (self.cluster,),
            "weight": (self.weight,),
            "centre": (self.centre,),
            "period": (self.period,),
            "imputation number": (self.imputation,),
            "visit time": (self.visit,),
            "subgroup": self.by,
            "auxiliary": self.auxiliary,
            "selection": tree.list_input_names(self.where) if self.where else (),
            "censoring predictor": tree.list_input_names(*self.censoring.terms)
            if self.censoring
            else (),
            "model input": get_input_columns(self.inputs),
        }
        return {
            role: tuple(name for name in names if name is not None)
            for role, names in names_by_role.items()
        }

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for names in self.roles.values() for name in names))

    @cached_property
    def term_inputs(self) -> dict[str, tuple[str, ...]]:
        """The inputs of each of `columns` that is a valid term."""
        return find_term_inputs(self.columns)

    @cached_property
    def trends(self) -> dict[str, tuple[str, str]]:
        """For each name such as bili_slope: the column and the kind of trend that it stands for."""
        if self.visit is None:
            return {}
        names = (*self.columns, *(name for names in self.term_inputs.values() for name in names))
        matches = {name: _TREND_NAME.fullmatch(name.strip()) for name in names}
        return {name: (match[1], match[2].lower()) for name, match in matches.items() if match}

    def get_id_column(self, table: SourceTable) -> SourceColumn | None:
        """Return the declared id column of `table`, or else the detected one, or None."""
        return self.detected_id if self.id is None else table[self.id]

    def select_columns(self) -> ColumnSelection:
        """Return the columns to read from the source."""
        trends = self.trends
        terms = {
            name: tuple(column for column in inputs if column not in trends)
            for name, inputs in self.term_inputs.items()
        }
        inputs = set(self.roles["model input"])
        non_inputs = {
            name for role, names in self.roles.items() if role != "model input" for name in names
        }
        return ColumnSelection(
            tuple(name for name in self.columns if name not in trends or name in terms),
            optional=(*trends, *(column for column, _ in trends.values())),
            includes_all_columns=any(input_spec.includes_all_columns for input_spec in self.inputs),
            inputs=tuple(inputs - non_inputs),
            terms=terms,
            compared=tree.find_compared_inputs(self.where) if self.where else (),
        )
