"""The short summary, for a terminal or as plain text."""

import io
from collections.abc import Iterable, Iterator, Sequence

lazy from rich.cells import cell_len
lazy from rich.console import Console
lazy from rich.text import Text

from prognoval.core.elements import Table
from prognoval.core.finding import sort_by_severity
from prognoval.core.report import Report, SummaryItem
from prognoval.reporting.render import verdicts as verdict_text
from prognoval.reporting.render.number_format import format_confidence_level
from prognoval.reporting.render.outline import format_full_title
from prognoval.reporting.render.sanitize import make_encodable
from prognoval.reporting.render.tables import FormattedCell, FormattedColumn, format_table

_PLAIN_WIDTH = 80
_MAX_PROSE_WIDTH = 100
_MAX_FACT_LABEL_WIDTH = 24
_MIN_TEXT_WIDTH = 18
"""A text column is not narrowed below this to fit another column."""
_MAX_FINDINGS = 6
"""Beyond this only problems are listed, and the rest are counted."""
_COLUMN_GAP = 2
_LEVEL_STYLES = {"problem": "bold red", "caution": "bold yellow", "note": "dim"}
_TONE_STYLES = {"good": "bold green", "bad": "bold red", "unsure": "bold yellow", "neutral": "bold"}
_VERDICT_STYLES = {"met": "bold green", "not met": "bold red", "inconclusive": "bold yellow"}


def render_summary_text(report: Report) -> str:
    """Return the short summary of `report` as plain text, 80 columns wide."""
    console = Console(file=io.StringIO(), width=_PLAIN_WIDTH, legacy_windows=False)
    return "\n".join(line.plain for line in _TerminalRenderer(console).render_report(report))


def print_summary(report: Report) -> None:
    """Print the short summary of `report`, fitted to the terminal."""
    console = Console()
    # Soft wrapping leaves a line that is still too long to the terminal, and so never crops it.
    console.print(Text("\n").join(_TerminalRenderer(console).render_report(report)), soft_wrap=True)


class _TerminalRenderer:
    """Lays out lines for one console's width and encoding.

    Rich's own tables cut or fold numbers when room is short. Here only words wrap, and the
    columns that do not fit go into a further block below.
    """

    def __init__(self, console: Console) -> None:
        self.console = console
        self.prose_width = min(console.width, _MAX_PROSE_WIDTH)

    def render_report(self, report: Report) -> Iterator[Text]:
        if report.alert:
            yield from (*self.render_paragraph(report.alert, "bold red"), Text())
        yield from self.render_paragraph(report.title, "bold")
        if report.answers:
            yield from (Text(), *self.render_summary_items(report.answers), Text())
        yield from self.render_facts(
            [*report.facts, *verdict_text.list_verdict_facts(report.verdicts)]
        )
        if report.verdicts:
            yield from self.render_criteria(report)
        headlines = [table for table in report.tables if table.headline]
        for table in headlines:
            yield Text()
            yield from self.render_paragraph(format_full_title(table, headlines), "bold")
            yield from self.render_table(table)
        if any(format_table(table, detail=False).has_intervals for table in headlines):
            yield Text()
            yield from self.render_paragraph(
                f"Brackets hold {format_confidence_level(report.level)} confidence intervals.",
                "dim",
            )
        yield from self.render_findings(report)
        if report.receipt:
            # On a line of its own, so that it is never folded and can be copied.
            yield from (Text(), Text("Receipt, to keep outside the vault", "bold"))
            yield self.make_text(report.receipt)

    def render_summary_items(self, items: Sequence[SummaryItem]) -> Iterator[Text]:
        """Yield one line per item, since the tables that follow hold the numbers."""
        for item in items:
            heading = self.make_text(f"{item.question} ", "bold")
            heading.append(self.make_text(item.short, _TONE_STYLES[item.tone]))
            yield from self.render_row([heading], [self.prose_width])
            for line in () if item.short else item.text.split("\n"):
                width = max(self.prose_width - _COLUMN_GAP, _MIN_TEXT_WIDTH)
                yield from (
                    Text(" " * _COLUMN_GAP) + part
                    for part in self.render_row([self.make_text(line)], [width])
                )

    def render_criteria(self, report: Report) -> Iterator[Text]:
        lines = list(verdict_text.list_clinical_criteria(report))
        if lines:
            yield from (Text(), Text("Clinical criteria", "bold"))
        for status, content in lines:
            label = Text(status.capitalize(), _VERDICT_STYLES[status])
            yield from self.render_labelled_line(
                label, self.make_text(content), max(len(a) for a, _ in lines)
            )

    def render_facts(self, facts: Sequence[tuple[str, str]]) -> Iterator[Text]:
        labels = [self.make_text(label, "dim") for label, _ in facts]
        width = min(max((label.cell_len for label in labels), default=0), _MAX_FACT_LABEL_WIDTH)
        for label, (_, value) in zip(labels, facts, strict=True):
            yield from self.render_labelled_line(label, self.make_text(value), width)

    def render_findings(self, report: Report) -> Iterator[Text]:
        if report.findings:
            yield Text()
            yield Text("Findings", "bold")
        width = max((len(finding.level) for finding in report.findings), default=0)
        ranked = sort_by_severity(report.findings)
        displayed = [
            finding
            for index, finding in enumerate(ranked)
            if index < _MAX_FINDINGS or finding.headline or finding.level == "problem"
        ]
        for finding in displayed:
            label = Text(finding.level.capitalize(), _LEVEL_STYLES[finding.level])
            message = self.make_text(finding.message, "dim" if finding.level == "note" else "")
            yield from self.render_labelled_line(label, message, width)
        if omitted_count := len(ranked) - len(displayed):
            yield from self.render_paragraph(
                f"The report has {omitted_count:,} more (-o report.html).", "dim"
            )

    def render_table(self, table: Table) -> Iterator[Text]:
        formatted = format_table(table, detail=False)
        for number, block in enumerate(self.split_columns(formatted.columns)):
            if number:
                yield Text()
            yield from self.render_block(block)
        for number, reason in enumerate(formatted.reasons, 1):
            mark = Text(f"[{number}]", "dim")
            yield from self.render_labelled_line(mark, self.make_text(reason, "dim"), len(mark))

    def split_columns(self, columns: Sequence[FormattedColumn]) -> Iterator[list[FormattedColumn]]:
        """Split `columns` into blocks that fit the console, each with the row labels."""
        label_count = next((i for i, column in enumerate(columns) if not column.is_text), 1) or 1
        block = list(columns[:label_count])
        for column in columns[label_count:]:
            required_width = (
                sum(self.compute_min_width(member) + _COLUMN_GAP for member in (*block, column))
                - _COLUMN_GAP
            )
            if required_width > self.console.width and len(block) > label_count:
                yield block
                block = block[:label_count]
            block.append(column)
        if block:
            yield block

    def render_block(self, columns: Sequence[FormattedColumn]) -> Iterator[Text]:
        widths = self.allocate_widths(columns)
        yield from self.render_row([self.make_text(column.label) for column in columns], widths)
        yield Text((" " * _COLUMN_GAP).join("-" * width for width in widths), "dim")
        for cells in zip(*map(self.render_cells, columns), strict=True):
            yield from self.render_row(cells, widths)

    def allocate_widths(self, columns: Sequence[FormattedColumn]) -> list[int]:
        """Give each column its minimum width, then distribute the rest, to text columns first."""
        widths = [self.compute_min_width(column) for column in columns]
        for i in sorted(range(len(columns)), key=lambda i: not columns[i].is_text):
            free_width = self.console.width - sum(widths) - _COLUMN_GAP * (len(widths) - 1)
            widths[i] = max(
                widths[i], min(widths[i] + free_width, self.compute_max_width(columns[i]))
            )
        return widths

    def compute_max_width(self, column: FormattedColumn) -> int:
        return max(
            text.cell_len for text in (self.make_text(column.label), *self.render_cells(column))
        )

    def compute_min_width(self, column: FormattedColumn) -> int:
        if column.is_text:
            return max(1, min(self.compute_max_width(column), _MIN_TEXT_WIDTH))
        longest_word = max(map(cell_len, self.make_text(column.label).plain.split()), default=1)
        return max(
            [min(longest_word, _MIN_TEXT_WIDTH), *(c.cell_len for c in self.render_cells(column))]
        )

    def render_cells(self, column: FormattedColumn) -> list[Text]:
        if column.is_text:
            return [self.render_cell(cell, 0) for cell in column.cells]
        width = max((len(cell.text) for cell in column.cells if not cell.footnote), default=0)
        return [self.render_cell(cell, width) for cell in column.cells]

    def render_cell(self, cell: FormattedCell, estimate_width: int) -> Text:
        text = self.make_text(cell.text.rjust(estimate_width))
        if cell.footnote:
            text.append(f" [{cell.footnote}]", "dim")
        if cell.interval:
            text.append(f" {cell.interval}", "dim")
        return text

    def render_paragraph(self, content: str, style: str) -> Iterator[Text]:
        return self.render_row([self.make_text(content, style)], [self.prose_width])

    def render_labelled_line(self, label: Text, content: Text, label_width: int) -> Iterator[Text]:
        content_width = max(self.prose_width - label_width - _COLUMN_GAP, _MIN_TEXT_WIDTH)
        return self.render_row([label, content], [max(label_width, 1), content_width])

    def render_row(self, cells: Iterable[Text], widths: Sequence[int]) -> Iterator[Text]:
        wrapped_cells = [
            cell.wrap(self.console, width) for cell, width in zip(cells, widths, strict=True)
        ]
        for line_index in range(max(map(len, wrapped_cells))):
            line = Text()
            for lines, width in zip(wrapped_cells, widths, strict=True):
                part = lines[line_index] if line_index < len(lines) else Text()
                line.append(part).append(" " * (width + _COLUMN_GAP - part.cell_len))
            line.rstrip()
            yield line

    def make_text(self, content: str, style: str = "") -> Text:
        return Text(make_encodable(content, self.console.encoding), style)
