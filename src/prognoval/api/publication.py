"""The object that `publish` returns."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

lazy from matplotlib.figure import Figure

from prognoval.api.input_files import resolve_paths
from prognoval.commands.publish.config import parse_publication_spec
from prognoval.commands.publish.options import PublishOptions
from prognoval.core.errors import InputError
from prognoval.publishing.nomogram.geometry import Nomogram
from prognoval.publishing.publication import (
    PUBLICATION_EXTENSIONS,
    PublicationSpec,
)
from prognoval.reporting.render import output_files, terminal
lazy from prognoval.publishing.nomogram import drawing


@dataclass(frozen=True, repr=False)
class Publication:
    """A model's calculator and nomogram."""

    spec: PublicationSpec
    input_paths: tuple[Path, ...] = ()
    """The files that were read, which `save` will not overwrite."""
    output_paths: tuple[Path, ...] = ()
    """The files that `publish` wrote."""

    @property
    def calculator(self) -> str:
        """The calculator, as a self-contained HTML page."""
        return self.spec.render_calculator_page()

    @property
    def nomogram(self) -> Nomogram:
        """The nomogram's axes and ticks, as data. A stratified model has `nomograms` instead."""
        if len(self.nomograms) > 1:
            raise InputError("The model has a nomogram for each stratum. Use .nomograms.")
        return self.nomograms[0]

    @property
    def nomograms(self) -> tuple[Nomogram, ...]:
        """The nomogram of each stratum, as data."""
        return self.spec.nomograms

    def plot(self) -> Figure:
        """Draw the nomogram, or those of the strata one below another.

        Returns:
            A new matplotlib figure.

        Raises:
            InputError: If the model cannot be drawn as a nomogram.
        """
        return drawing.draw_nomograms(self.nomograms)

    def save(self, *paths: output_files.PathLike) -> None:
        """Write the calculator or the nomogram to files. Either all are written, or none.

        Args:
            *paths: Files for the calculator (.html) or the nomogram (.svg, .pdf or .png).

        Raises:
            InputError: If no path is given, if an extension is unknown, if the model cannot be
                drawn as a nomogram, or if a file is one of the inputs or cannot be written.
        """
        if not paths:
            raise InputError('Name a file to write, as in save("calculator.html").')
        output_files.check_output_paths(paths, self.input_paths, PUBLICATION_EXTENSIONS)
        output_files.write_files_atomically(
            {path: self.spec.render_file(Path(path).suffix.lower()) for path in paths}
        )

    def show(self) -> None:
        """Print the summary, wrapped to the width of the terminal."""
        terminal.print_summary(self.spec.build_report(self.output_paths))

    def __repr__(self) -> str:
        return terminal.render_summary_text(self.spec.build_report(self.output_paths))


def publish_model(model: object, output: object, options: PublishOptions) -> Publication:
    """Return the publication of `model`, after writing it to each path in `output`."""
    outputs = [] if output is None else output if isinstance(output, list | tuple) else [output]
    paths = [Path(path) for path in outputs if isinstance(path, str | os.PathLike)]
    if len(paths) < len(outputs):
        raise InputError('output takes the names of files, such as "calculator.html".')
    publication = Publication(
        parse_publication_spec(model, options), resolve_paths(model, *options.result)
    )
    if not paths:
        return publication
    if not any(path.suffix.lower() == ".html" for path in paths):
        options.reject(
            [PublishOptions.result], "only the calculator shows results. Add -o calculator.html."
        )
    publication.save(*paths)
    return replace(publication, output_paths=tuple(paths))
