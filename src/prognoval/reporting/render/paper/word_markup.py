"""Paragraphs and tables as WordprocessingML, through which all users' text passes.

python-docx's own cells take minutes for a table of a hundred centres, so they are not used.
"""

import re
from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

from prognoval.reporting.render.number_format import use_minus_sign
from prognoval.reporting.render.paper.word_styles import CELL_PADDING, TABLE_FONT_SIZE, TEXT_WIDTH
from prognoval.reporting.render.sanitize import sanitize_text
from prognoval.reporting.render.tables import FormattedCell, FormattedColumn

BOLD = "<w:b/>"
SUPERSCRIPT = '<w:vertAlign w:val="superscript"/>'
MONOSPACE = '<w:rFonts w:ascii="Courier New" w:hAnsi="Courier New"/>'
TONE_COLOURS = frozendict(
    good='<w:color w:val="00664B"/>',
    bad='<w:color w:val="B02A00"/>',
    unsure='<w:color w:val="8A5A00"/>',
    neutral='<w:color w:val="566270"/>',
)
KEEP_WITH_NEXT = "<w:keepNext/>"
PAGE_BREAK_BEFORE = "<w:pageBreakBefore/>"

_LINE_BREAK = "<w:r><w:br/></w:r>"
_MAX_WORD_LENGTH = 16
"""A longer word may be broken, as may an interval wider than `_MAX_INTERVAL_WIDTH`."""
_MAX_INTERVAL_WIDTH = 62
_MIN_TEXT_WIDTH, _MAX_TEXT_WIDTH = 85, 300
_MAX_UNSPLIT_ROWS = 16
"""A table with at most this many rows is kept on one page."""
_NARROW_CHARACTERS = re.compile(r"[ .,:;'()/fijlrtI-]")
_WIDE_CHARACTERS = re.compile(r"[A-Z%mw]")


def build_run(text: str, properties: str = "") -> str:
    """Return a run of escaped `text` with the character `properties`."""
    if not text:
        return ""
    content = escape(sanitize_text(text))
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{content}</w:t></w:r>'


def build_paragraph(runs: str, style: str = "Normal", properties: str = "") -> str:
    """Return a paragraph of `runs` in the named `style`."""
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{properties}</w:pPr>{runs}</w:p>'


def split_columns(columns: Sequence[FormattedColumn]) -> Iterator[Sequence[FormattedColumn]]:
    """Split `columns` into blocks that fit the page, each with the row labels."""
    label_count = 2 if len(columns) > 2 and columns[0].is_text and columns[1].is_text else 1
    label_columns, value_columns = columns[:label_count], columns[label_count:]
    available_width = TEXT_WIDTH - sum(_compute_width_range(column)[0] for column in label_columns)
    block: list[FormattedColumn] = []
    used_width = 0.0
    for column in value_columns:
        min_width = _compute_width_range(column)[0]
        if block and used_width + min_width > available_width:
            yield [*label_columns, *block]
            block, used_width = [], 0.0
        block.append(column)
        used_width += min_width
    yield [*label_columns, *block]


def build_table(
    columns: Sequence[FormattedColumn], *, has_header: bool = True, has_notes: bool = False
) -> str:
    """Return a table of `columns`. With `has_notes`, its last row stays with the next paragraph."""
    widths = [round(20 * width) for width in _allocate_widths(columns)]
    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
    stack_flags = [
        width < 20 * _compute_width_range(column)[1] - 1
        for column, width in zip(columns, widths, strict=True)
    ]
    rows = list(zip(*(column.cells for column in columns), strict=True))

    def build_row(
        cells: Sequence[FormattedCell], style: str, keep_with_next: bool, header: str = ""
    ) -> str:
        content = "".join(
            f'<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/></w:tcPr>'
            f"{_build_cell(cell, column, style, keep_with_next, is_stacked)}</w:tc>"
            for cell, column, width, is_stacked in zip(
                cells, columns, widths, stack_flags, strict=True
            )
        )
        return f"<w:tr><w:trPr><w:cantSplit/>{header}</w:trPr>{content}</w:tr>"

    labels = [FormattedCell(column.label) for column in columns]
    head = build_row(labels, "TableHeading", True, "<w:tblHeader/>") if has_header else ""
    body = "".join(
        build_row(
            cells,
            "TableText",
            has_notes if row_number == len(rows) else len(rows) <= _MAX_UNSPLIT_ROWS,
        )
        for row_number, cells in enumerate(rows, 1)
    )
    return (
        f'<w:tbl><w:tblPr><w:tblStyle w:val="Results"/><w:tblW w:w="{sum(widths)}" w:type="dxa"/>'
        f'<w:tblLayout w:type="fixed"/><w:tblLook w:val="{0x20 * has_header:04x}"/></w:tblPr>'
        f"<w:tblGrid>{grid}</w:tblGrid>{head}{body}</w:tbl>"
    )


def _build_cell(
    cell: FormattedCell, column: FormattedColumn, style: str, keep_with_next: bool, is_stacked: bool
) -> str:
    properties = KEEP_WITH_NEXT * keep_with_next + (
        "" if column.is_text else '<w:jc w:val="right"/>'
    )
    is_number = not column.is_text and style == "TableText"
    runs = build_run(use_minus_sign(cell.text) if is_number else cell.text)
    runs += build_run(str(cell.footnote or ""), SUPERSCRIPT)
    if cell.interval:
        runs += (_LINE_BREAK if is_stacked else build_run(" ")) + build_run(
            use_minus_sign(cell.interval)
        )
    return build_paragraph(runs, style, properties)


def _allocate_widths(columns: Sequence[FormattedColumn]) -> list[float]:
    """Give each column its minimum width, then widen numeric columns, and then text columns."""
    widths, preferred_widths = map(list, zip(*map(_compute_width_range, columns), strict=True))
    for is_text in (False, True):
        shortfalls = [
            (preferred - width) * (column.is_text == is_text)
            for column, width, preferred in zip(columns, widths, preferred_widths, strict=True)
        ]
        free_width = max(0, TEXT_WIDTH - sum(widths))
        if sum(shortfalls):
            fraction = min(1, free_width / sum(shortfalls))
            fraction /= 2 if fraction < 1 and not is_text else 1  # They take two lines in any case.
            widths = [
                width + fraction * shortfall
                for width, shortfall in zip(widths, shortfalls, strict=True)
            ]
    return [width * TEXT_WIDTH / sum(widths) for width in widths]


def _compute_width_range(column: FormattedColumn) -> tuple[float, float]:
    """Return the minimum width of `column` and its width without wrapping, in points."""
    lines = {f"{cell.text} {cell.interval}".strip() for cell in column.cells}
    texts = " ".join(cell.text for cell in column.cells)
    words = {word[:_MAX_WORD_LENGTH] for word in texts.split()}
    interval = min(
        max((_estimate_text_width(c.interval) for c in column.cells), default=0),
        _MAX_INTERVAL_WIDTH,
    )
    heading = 1.08 * max(
        (_estimate_text_width(w[:_MAX_WORD_LENGTH]) for w in column.label.split()), default=0
    )
    preferred_width = min(max(map(_estimate_text_width, lines), default=0), _MAX_TEXT_WIDTH)
    min_width = max(
        heading,
        interval,
        *map(_estimate_text_width, words),
        min(preferred_width, _MIN_TEXT_WIDTH) * column.is_text,
    )
    return min_width + 2 * CELL_PADDING + 1, max(min_width, preferred_width) + 2 * CELL_PADDING + 1


def _estimate_text_width(text: str) -> float:
    """Return a slight overestimate of the width of `text` in Arial, in points."""
    ems = (
        0.57 * len(text)
        - 0.25 * len(_NARROW_CHARACTERS.findall(text))
        + 0.25 * len(_WIDE_CHARACTERS.findall(text))
    )
    return TABLE_FONT_SIZE * ems
