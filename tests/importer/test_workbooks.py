import csv
import datetime
import io
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

from ironic_lite.importer import formats
from ironic_lite.importer.fleet import Fleet
from ironic_lite.importer.report import Report

HEADER = ["name", "bmc_address", "bmc_username", "bmc_password", "cpus"]


def workbook(*rows, change=None):
    """Written by another library than the one that reads it."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "hh:mm", "strings_to_urls": False}) as book:
        sheet = book.add_worksheet("Rack 1")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        if change:
            change(book, sheet)
    return file.getvalue()


def read(data, **options):
    fleet = Fleet(Report())
    formats.read(data, fleet, **options)
    nodes = [
        (node.body(), {key: item.value for key, item in node.bmc.items()}, len(node.ports)) for node in fleet.nodes
    ]
    return nodes, [tuple(place) for place, _ in fleet.report.problems]


def test_it_gives_the_same_as_the_csv_file():
    text = (Path(__file__).parents[1] / "fleets/fleet.csv").read_text()
    rows = [["Servers of hall 2"], [], *csv.reader(io.StringIO(text))]
    nodes, problems = read(workbook(*rows))
    assert len(nodes) == 3
    assert (nodes, problems) == read(text.encode())


def test_numbers_formulas_and_merged_cells_read_as_they_are_shown():
    def change(_book, sheet):
        sheet.merge_range("C2:C3", "root")
        sheet.write_formula("A3", '="web-"&2', value="web-2")

    nodes, problems = read(
        workbook(HEADER, ["web-1", "a", None, "007", 16], [None, "b", None, "x", 8.0], change=change)
    )
    assert problems == []
    assert [(body["name"], body["properties"]["cpus"], bmc["username"], bmc["password"]) for body, bmc, _ in nodes] == [
        ("web-1", 16, "root", "007"),
        ("web-2", 8, "root", "x"),
    ]


def test_each_cell_that_the_spreadsheet_may_have_changed_is_named():
    def change(book, sheet):
        sheet.write_formula("B4", "=NA()", value="#N/A")
        sheet.write_number("A5", 7, book.add_format({"num_format": "000"}))

    rows = [["a", "bmc", "root", 7123], [datetime.time(1, 2), "bmc"], ["c", None, "root"], [None, "bmc"]]
    assert read(workbook(HEADER, *rows, change=change))[1] == [(2, 4), (3, 1), (4, 2), (5, 1)]


def test_a_formula_that_was_never_calculated_is_named():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(HEADER)
    book.active.append(["a", '="bmc"', "root"])
    book.save(file)
    assert read(file.getvalue())[1] == [(2, 2)]


def test_one_of_several_sheets_must_be_named():
    def change(book, _sheet):
        book.add_worksheet("Notes").write("A1", "Ask before you change this")
        other = book.add_worksheet("Rack 2")
        other.write_row(0, 0, HEADER)
        other.write_row(1, 0, ["b", "bmc"])

    data = workbook(HEADER, ["a", "bmc"], change=change)
    assert read(data) == read(data, sheet="Rack 3") == ([], [(1, 1)])
    assert [body["name"] for body, *_ in read(data, sheet="Rack 2")[0]] == ["b"]


def with_part(data, name, change):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for part in old.namelist():
            new.writestr(part, change(old.read(part)) if part == name else old.read(part))
    return file.getvalue()


@pytest.mark.parametrize(
    "damage",
    [
        lambda xml: xml[:-40],
        lambda xml: xml + b" " * 2**25,
        lambda xml: xml.replace(
            b"</sheetData>", b'</sheetData><mergeCells><mergeCell ref="F1:XFD999999"/></mergeCells>'
        ),
        lambda xml: xml.replace(b"</sheetData>", b'<row r="999999"><c r="Z999999"><v>1</v></c></row></sheetData>'),
    ],
)
def test_a_damaged_or_endless_workbook_is_refused(damage):
    assert read(with_part(workbook(HEADER, ["a", "bmc"]), "xl/worksheets/sheet1.xml", damage)) == ([], [(1, 1)])
