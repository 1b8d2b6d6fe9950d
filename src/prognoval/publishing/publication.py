"""The model, horizons and evidence to publish."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_list, format_number, format_truncated_list, quote_text
from prognoval.core.report import Report
from prognoval.models.kinds import Model, collect_inputs
from prognoval.publishing.evidence import ModelEvaluation, summarize_evidence
from prognoval.publishing.horizons import LabeledHorizon
from prognoval.publishing.nomogram.geometry import MAX_READING_ERROR, Nomogram, NomogramError
lazy from prognoval.publishing.calculator.page import render_calculator
lazy from prognoval.publishing.nomogram import build, drawing

PUBLICATION_EXTENSIONS = (".html", ".svg", ".pdf", ".png")


@dataclass(frozen=True)
class PublicationSpec:
    """A model with the horizons and evaluations that its nomogram and calculator show."""

    model: Model
    horizons: tuple[LabeledHorizon, ...]
    evaluations: tuple[ModelEvaluation, ...]

    @cached_property
    def nomograms(self) -> tuple[Nomogram, ...]:
        """One for each stratum."""
        try:
            return build.build_nomograms(self.model, self.horizons)
        except NomogramError as error:
            raise NomogramError(
                f"The model {quote_text(self.model.name)} cannot be drawn as a nomogram. "
                f"{error} Its calculator can still be made: ask only for the .html file."
            ) from None

    def render_calculator_page(self) -> str:
        return render_calculator(self.model, self.horizons, self.evaluations)

    def render_file(self, extension: str) -> bytes:
        """Return the calculator for `.html`, or else the nomogram in the format of `extension`."""
        if extension == ".html":
            return self.render_calculator_page().encode("utf-8", "replace")
        return drawing.render_nomograms(self.nomograms, extension.removeprefix("."))

    def build_report(self, output_paths: tuple[Path, ...]) -> Report:
        """Return the report of what was published to `output_paths`."""
        facts = [("Inputs", format_truncated_list(list(collect_inputs(self.model))))]
        if times := [horizon.label.strip() for horizon in self.horizons if horizon.label]:
            facts.append(("Risks", format_list(times)))
        facts.append(("Evidence", summarize_evidence(self.evaluations)))
        findings = self._build_range_findings()
        if not output_paths or any(path.suffix.lower() != ".html" for path in output_paths):
            try:
                error = max(nomogram.error for nomogram in self.nomograms)
            except NomogramError as drawing_error:
                findings.append(Finding("no_nomogram", str(drawing_error), policy=NO_COUNTS))
            else:
                if error > MAX_READING_ERROR:
                    message = f"On the nomogram, {build.describe_reading_error(error)}"
                    findings.append(Finding("imprecise_nomogram", message, policy=NO_COUNTS))
                elif error:
                    accuracy_text = (
                        f"within {format_number(100 * error, 2)} percentage points of the model"
                    )
                    facts.append(("Nomogram", f"read between its ticks, risks are {accuracy_text}"))
        no_output_text = "nothing: name a calculator (.html) or a nomogram (.svg, .pdf or .png)"
        facts.append(
            ("Written", format_list([path.name for path in output_paths]) or no_output_text)
        )
        return Report(
            command="publish",
            title=self.model.name,
            facts=tuple(facts),
            level=0.95,
            measures=(),
            findings=tuple(findings),
            sections=(),
            tables=(),
            plots=(),
        )

    def _build_range_findings(self) -> list[Finding]:
        inputs = collect_inputs(self.model).items()
        names = [
            quote_text(name)
            for name, model_input in inputs
            if not (model_input.range or model_input.levels)
        ]
        message = (
            f"The model states no range or levels for {format_truncated_list(names)}, "
            "so the calculator takes "
            "any number there, even one in the wrong unit. Add them under [inputs]."
        )
        return [Finding("no_range", message, policy=NO_COUNTS)] if names else []
