"""Options that define how a table is read, and which patients and outcome it gives."""

from typing import Literal

from prognoval.config.options.declaration import Option, Options, option, option_group
from prognoval.config.options.value_types import (
    Choice,
    ClassOrder,
    DataValue,
    FilePath,
    Integer,
    MissingCode,
    OneOrMany,
    QuerySource,
    RawNumber,
    Real,
    Repeated,
    Text,
    TimeUnit,
)
from prognoval.core.schema import DateOrder

MAX_HORIZONS = 50
_MAX_IMPUTATIONS = 1_000
_MAX_LANDMARKS = 50
_MAX_MISSING_CODES = 1_000

type MissingRule = Literal["refuse", "drop", "impute"]
type OutcomeType = Literal["binary", "multinomial", "ordinal", "continuous"]
type HiddenRowRule = Literal["keep", "drop"]


@option_group
class OutcomeOptions(Options):
    """A binary or time-to-event outcome, and its horizons."""

    outcome: Option[str, str | None] = option(
        Text(), "Outcome", "Column with a yes or no outcome.", "COL"
    )
    positive: Option[str | float, str | float | None] = option(
        DataValue(), "Outcome", "The value that means the event, unless 1 or yes.", "VALUE"
    )
    time: Option[str, str | None] = option(
        Text(), "Outcome", "Column with the length of follow-up.", "COL"
    )
    event: Option[str, str | None] = option(
        Text(), "Outcome", "Column with how follow-up ended.", "COL"
    )
    delayed_entry: Option[str, str | None] = option(
        Text(), "Outcome", "Column with the time at which observation began.", "COL"
    )
    horizon: Option[OneOrMany[RawNumber], tuple[float, ...]] = option(
        Repeated(Real(0), MAX_HORIZONS), "Outcome", "The time by which the event is predicted.", "T"
    )
    cause: Option[str | float, str | float | None] = option(
        DataValue(), "Outcome", "The event of interest. Other events compete.", "VALUE"
    )
    censored: Option[str | float, str | float | None] = option(
        DataValue(), "Outcome", "The value that means censored, unless 0 or no.", "VALUE"
    )
    time_unit: Option[str, str | None] = option(
        TimeUnit(), "Outcome", "Of follow-up: hours, days, weeks, months or years.", "UNIT"
    )


@option_group
class OutcomeTypeOptions(Options):
    """For a command that also takes a multinomial, ordinal or continuous outcome."""

    outcome_type: Option[OutcomeType, OutcomeType | None] = option(
        Choice(OutcomeType),
        "Outcome",
        "Of --outcome: binary, multinomial, ordinal or continuous.",
        "TYPE",
        default_description="binary",
    )
    order: Option[OneOrMany[str | float], tuple[str, ...]] = option(
        ClassOrder(), "Outcome", "The outcome's classes, from the lowest: none,mild,severe.", "LIST"
    )


@option_group
class FileOptions(Options):
    """How a file or a database is read."""

    sheet: Option[str, str | None] = option(
        Text(), "Input", "A workbook's sheet, or an R data frame.", "NAME"
    )
    encoding: Option[str, str | None] = option(
        Text(), "Input", "Of a text file, unless UTF-8, UTF-16 or cp1252.", "NAME"
    )
    hidden_rows: Option[HiddenRowRule, HiddenRowRule | None] = option(
        Choice(HiddenRowRule),
        "Input",
        "keep or drop a workbook's hidden and filtered rows.",
        "RULE",
    )
    table: Option[str, str | None] = option(Text(), "Input", "A database's table or view.", "NAME")
    query: Option[FilePath, FilePath | None] = option(
        QuerySource(), "Input", "A SELECT statement for a database, or a .sql file.", "SQL"
    )


@option_group
class ColumnOptions(FileOptions):
    """How the columns of a table of patients are parsed."""

    date_order: Option[DateOrder, DateOrder | None] = option(
        Choice(DateOrder), "Input", "dmy or mdy, for dates such as 01/02/2020.", "ORDER"
    )
    na: Option[OneOrMany[RawNumber], tuple[str, ...]] = option(
        Repeated(MissingCode(), _MAX_MISSING_CODES),
        "Missing values",
        "A code for missing: 999, or nodes=999.",
        "CODE",
    )
    not_na: Option[OneOrMany[RawNumber], tuple[str, ...]] = option(
        Repeated(MissingCode(), _MAX_MISSING_CODES),
        "Missing values",
        "A suspected code that is real: age=99.",
        "CODE",
    )


@option_group
class CohortOptions(ColumnOptions):
    """Adds the rule for rows with missing values."""

    missing: Option[MissingRule, MissingRule] = option(
        Choice(Literal["refuse", "drop"]),
        "Missing values",
        "drop those rows.",
        "RULE",
        default="refuse",
    )


@option_group
class ImputingOptions(CohortOptions):
    """Adds multiple imputation, for a command that can pool imputed data sets."""

    missing: Option[MissingRule, MissingRule] = option(
        Choice(MissingRule),
        "Missing values",
        "drop those rows, or impute.",
        "RULE",
        default="refuse",
    )
    imputations: Option[RawNumber, int] = option(
        Integer(2, _MAX_IMPUTATIONS),
        "Missing values",
        "The number of imputed data sets.",
        "M",
        default=20,
    )
    auxiliary: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text()), "Missing values", "Another column that helps to impute.", "COL"
    )


@option_group
class SelectionOptions(Options):
    """Row filters."""

    where: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text()), "Patients", 'Only those for whom this holds: "age >= 18".', "TERM"
    )


@option_group
class WeightOptions(Options):
    """Sampling weights."""

    weight: Option[str, str | None] = option(
        Text(), "Patients", "Column of sampling weights.", "COL"
    )


@option_group
class DateOptions(Options):
    """Follow-up as a pair of dates."""

    entry: Option[str, str | None] = option(
        Text(), "Outcome", "With --exit, in place of --time: the first date.", "COL"
    )
    exit: Option[str, str | None] = option(
        Text(), "Outcome", "The date of the event or last contact.", "COL"
    )


@option_group
class LandmarkOptions(Options):
    """Several rows for each patient or cluster."""

    id: Option[str, str | None] = option(
        Text(), "Patients", "Patients' ids, or none. Repeats are clustered.", "COL"
    )
    cluster: Option[str, str | None] = option(
        Text(), "Patients", "Rows that share this are not independent.", "COL"
    )
    visit: Option[str, str | None] = option(
        Text(), "Patients", "With a row for each visit: its time or date.", "COL"
    )
    landmark: Option[OneOrMany[RawNumber], tuple[float, ...]] = option(
        Repeated(Real(0, is_closed=True), _MAX_LANDMARKS),
        "Patients",
        "Predict from visits up to T: X, X_change and X_slope.",
        "T",
    )
