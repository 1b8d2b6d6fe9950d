"""Writes the .xls and .ods fixtures of test_workbook.py. Needs xlwt and odfpy."""

from datetime import date

import xlwt
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import CoveredTableCell, Table, TableCell, TableRow
from odf.text import P

ERROR, MERGED = "#DIV/0!", object()
HIDDEN_ROW = 5
# The table starts at B3.
ROWS = [
    [],
    [None, "Audit of 2024"],
    [None, "id", "y", "p", "entry", "ratio"],
    [None, 7, True, 0.1234567890123456, date(2020, 1, 31), 1],
    [None, MERGED, False, 1e-12, date(2021, 2, 1), ERROR],
    [None, 8, True, 0.5, date(2022, 3, 1), 3],
    [None, 9, False, 0.25, date(2023, 4, 1), 4],
    [],
    [None, "Source: the registry"],
]


def write_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for row, cells in enumerate(ROWS):
        for column, value in enumerate(cells):
            if value is MERGED:
                sheet.merge(row - 1, row, column, column)
            elif value == ERROR:
                sheet.row(row).set_cell_error(column, ERROR)
            elif isinstance(value, date):
                sheet.write(row, column, value, xlwt.easyxf(num_format_str="DD/MM/YYYY"))
            elif value is not None:
                sheet.write(row, column, value)
    sheet.row(HIDDEN_ROW).hidden = True
    book.add_sheet("Notes").write(0, 0, "About")
    book.save(path)


def build_ods_cell(value):
    if value is MERGED:
        return CoveredTableCell()
    if value is None:
        return TableCell()
    if value == ERROR:  # As LibreOffice writes it.
        cell = TableCell(valuetype="string", stringvalue="", formula="of:=1/0")
        namespace = "urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"
        cell.setAttrNS(namespace, "value-type", "error")
    elif isinstance(value, bool):
        cell = TableCell(valuetype="boolean", booleanvalue=value)
    elif isinstance(value, date):
        cell = TableCell(valuetype="date", datevalue=value.isoformat())
    elif isinstance(value, str):
        cell = TableCell(valuetype="string")
    else:
        cell = TableCell(valuetype="float", value=value, numberrowsspanned=2 if value == 7 else 1)
    cell.addElement(P(text=str(value)))
    return cell


def write_ods(path):
    document, table = OpenDocumentSpreadsheet(), Table(name="Data")
    for index, cells in enumerate(ROWS):
        row = TableRow(visibility="filter" if index == HIDDEN_ROW else "visible")
        for value in cells:
            row.addElement(build_ods_cell(value))
        row.addElement(TableCell(numbercolumnsrepeated=1000))
        table.addElement(row)
    padding = TableRow(numberrowsrepeated=1_000_000)
    padding.addElement(TableCell(numbercolumnsrepeated=1024))
    table.addElement(padding)
    document.spreadsheet.addElement(table)
    document.save(path)


if __name__ == "__main__":
    write_xls("untidy.xls")
    write_ods("untidy.ods")
