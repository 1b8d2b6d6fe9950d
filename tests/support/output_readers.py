"""Reads output files with code that is independent of the renderers."""

import zipfile
from xml.etree import ElementTree

import docx
from docx.table import Table

_SHEET_NAMESPACE = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"


def read_directory(directory):
    """Return the bytes of every file, and None for an empty directory."""
    return {
        str(path.relative_to(directory)): path.read_bytes() if path.is_file() else None
        for path in directory.rglob("*")
        if path.is_file() or not any(path.iterdir())
    }


def read_zip_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read_word_blocks(path):
    """Return each paragraph as its text, and each table as rows of text."""
    return [
        [[cell.text for cell in row.cells] for row in block.rows]
        if isinstance(block, Table)
        else block.text
        for block in docx.Document(path).iter_inner_content()
    ]


def read_sheets(path):
    """Return the rows of each sheet, with numbers as floats. A formula fails an assertion."""
    parts = {
        name: ElementTree.fromstring(content)
        for name, content in read_zip_members(path).items()
        if name.endswith(".xml")
    }
    strings = ["".join(item.itertext()) for item in parts["xl/sharedStrings.xml"]]

    def read_cell(cell):
        assert cell.find(f"{_SHEET_NAMESPACE}f") is None
        text = cell.findtext(f"{_SHEET_NAMESPACE}v")
        return strings[int(text)] if cell.get("t") == "s" else float(text)

    return {
        sheet.get("name"): [
            [read_cell(cell) for cell in row]
            for row in parts[f"xl/worksheets/sheet{number}.xml"].iter(f"{_SHEET_NAMESPACE}row")
        ]
        for number, sheet in enumerate(parts["xl/workbook.xml"].iter(f"{_SHEET_NAMESPACE}sheet"), 1)
    }
