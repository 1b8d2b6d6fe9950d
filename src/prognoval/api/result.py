"""The object that every command returns."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

lazy import polars as pl
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from prognoval.core.errors import InputError, NotMetError
from prognoval.core.estimate import ResultEstimate
from prognoval.core.finding import Finding
from prognoval.core.report import Report
from prognoval.core.verdicts import UNASSESSED_VERDICTS, Verdicts
lazy from prognoval.reporting.min_cell import prepare_for_saving
lazy from prognoval.reporting.render import (
    dataframes,
    html_page,
    lookup,
    outline,
    output_files,
    serialization,
    terminal,
)
lazy from prognoval.reporting.render.drawing import canvas


@dataclass(frozen=True, repr=False)
class Result:
    """The result of a command, which gives its estimates, draws its plots and saves its report."""

    study: Report
    """The whole report, as the JSON file holds it."""
    inputs: tuple[Path, ...] = ()
    """The files that were read, which `save` will not overwrite."""
    model: Any = None
    """The final model of `develop` or `update`, which `validate` and `predict` take."""
    protected_files: tuple[output_files.ProtectedFile, ...] = ()
    """Files that a vault identifies by their content, which `save` will not overwrite either."""

    def __getitem__(self, measure: str) -> ResultEstimate:
        """Return the one estimate of `measure`, as `get` does without filters."""
        return self.get(measure)

    def __contains__(self, measure: object) -> bool:
        """Return whether the result has any estimate of `measure`."""
        return any(row.measure == measure for row in self.study.measures)

    def get(
        self,
        measure: str,
        *,
        model: str | None = None,
        horizon: float | None = None,
        threshold: float | str | None = None,
        cohort: str | None = None,
        versus: str | None = None,
        stage: str | None = None,
        subgroup: str | None = None,
        centre: str | None = None,
        outcome_class: str | int | None = None,
        snooze: float | None = None,
    ) -> ResultEstimate:
        """Return the one estimate of `measure` that matches the filters.

        Args:
            measure: The measure's name, such as "auc".
            model: The model's name, if the result has several.
            horizon: The horizon, if the result has several.
            cohort: The cohort's name, if the result has several.
            threshold: The threshold or its rule, such as "top:10%", for a measure at a threshold.
            versus: The reference of a difference. Differences match only if it is given.
            stage: "apparent" or "optimism", in place of an internal validation's corrected value.
            subgroup: The subgroup's label. Its estimates match only if it is given.
            centre: The centre's or study's name. Its estimates match only if it is given.
            outcome_class: A class's label, ">= LABEL" for an ordinal split, or "A vs B" for a
                pair of classes. Its estimates match only if it is given.
            snooze: The snooze in hours, if a result of `alerts` has several.

        Returns:
            The estimate, with its confidence interval and method.

        Raises:
            InputError: If no estimate matches, or several do. It is also a `KeyError`.
        """
        filters = {
            **lookup.build_scope_filters(model, cohort, horizon, outcome_class),
            "threshold": threshold,
            "versus": versus,
            "stage": stage,
            "subgroup": subgroup,
            "centre": centre,
            "snooze": snooze,
        }
        return cast(ResultEstimate, lookup.find_estimate(self.study.measures, measure, filters))

    @property
    def measures(self) -> pl.DataFrame:
        """A data frame with a row for each estimate, and the same columns for every command."""
        return dataframes.build_estimates_frame(self.study.measures)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The warnings and notes about the data and the results, from the most serious."""
        return self.study.findings

    @property
    def verdicts(self) -> Verdicts:
        """The clinical and the statistical verdict, as in `verdicts.clinical.verdict`."""
        return self.study.verdicts or UNASSESSED_VERDICTS

    @property
    def receipt(self) -> str | None:
        """The hash of the latest entry in the broker's log, or None for other commands."""
        return self.study.receipt

    def require_met(self) -> None:
        """Check that the clinical verdict is met, as --require-met does.

        Raises:
            NotMetError: If the clinical verdict is anything other than "met".
        """
        clinical = self.verdicts.clinical
        if clinical.verdict != "met":
            raise NotMetError(f"The clinical verdict is {clinical.verdict}. {clinical.why}")

    def table(
        self,
        name: str,
        *,
        model: str | None = None,
        horizon: float | None = None,
        cohort: str | None = None,
        outcome_class: str | int | None = None,
    ) -> pl.DataFrame:
        """Return one of the report's tables, without rounding.

        Args:
            name: The table's name, such as "groups".
            model: The model's name, if the result has several.
            horizon: The horizon, if the result has several.
            cohort: The cohort's name, if the result has several.
            outcome_class: The class or split, for a table about one.

        Returns:
            The table. If several match, they are stacked, with columns that tell them apart.

        Raises:
            InputError: If no table matches. It is also a `KeyError`.
        """
        tables = lookup.select_by_name(self.study.tables, "table", name)
        scope_fields = [
            field
            for field in outline.SCOPE_FIELDS
            if len(tables) > 1 and any(getattr(table, field) is not None for table in tables)
        ]
        filters = lookup.build_scope_filters(model, cohort, horizon, outcome_class)
        return dataframes.build_tables_frame(
            lookup.select_matching(tables, name, filters), scope_fields
        )

    def plot(
        self,
        name: str,
        *,
        model: str | None = None,
        horizon: float | None = None,
        cohort: str | None = None,
        outcome_class: str | int | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw one of the report's plots.

        Args:
            name: The plot's name, such as "calibration".
            model: The model's name, if the result has several.
            horizon: The horizon, if the result has several.
            cohort: The cohort's name, if the result has several.
            outcome_class: The class or split, for a plot about one.
            ax: Existing matplotlib axes to draw on, in place of a new figure.

        Returns:
            The matplotlib figure.

        Raises:
            InputError: If no plot matches, or several do. It is also a `KeyError`.
        """
        filters = lookup.build_scope_filters(model, cohort, horizon, outcome_class)
        plots = lookup.select_matching(
            lookup.select_by_name(self.study.plots, "plot", name), name, filters
        )
        figure = lookup.get_single_match(
            [plot for plot in plots if plot.outcome_class is None] or plots, name, filters
        ).figure
        return canvas.create_canvas(figure) if ax is None else canvas.draw_on_axes(ax, figure)

    def save(
        self, *paths: output_files.PathLike, figures: output_files.PathLike | None = None
    ) -> None:
        """Write the report to files. Either all of them are written, or none.

        Unless `min_cell` was given, the files suppress counts of one or two patients.

        Args:
            *paths: Files whose extensions select the formats: .html, .docx, .xlsx, .json or .csv.
            figures: A directory, which receives each plot as SVG, PDF and 300 dpi PNG.

        Raises:
            InputError: If no output is named, if an extension is unknown, or if a file is one of
                the inputs or cannot be written.
        """
        if not paths and figures is None:
            raise InputError('Name a file to write, as in save("report.html").')
        output_files.save_report(
            self.saved_report, paths, (*self.inputs, *self.protected_files), figures
        )

    @cached_property
    def saved_report(self) -> Report:
        """The report that `save` writes, with the default suppression of small counts."""
        return prepare_for_saving(self.study)

    def to_dict(self) -> dict[str, Any]:
        """Return the content of the JSON file, before any default suppression of small counts."""
        return serialization.report_to_dict(self.study)

    def show(self) -> None:
        """Print the summary, wrapped to the width of the terminal."""
        terminal.print_summary(self.study)

    def __repr__(self) -> str:
        return terminal.render_summary_text(self.study)

    def _repr_html_(self) -> str:
        return html_page.render_fragment(self.study)
