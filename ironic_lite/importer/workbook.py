"""An .xlsx workbook, whose sheet is read as the same table as a CSV file."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

import openpyxl
from openpyxl.worksheet.cell_range import CellRange

from ironic_lite.importer import table
from ironic_lite.importer.fleet import Fleet
from ironic_lite.importer.report import Place, Unreadable

_START = Place(1, 1)
_MOST_UNPACKED_BYTES = 32 * 2**20
_MOST_CELLS = 1_000_000
# The library makes an object for every cell of such a range.
_RANGE = re.compile(rb'<(?:\w+:)?(?:mergeCell|hyperlink)\b[^<>]{0,200}?\bref="([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})"')
_TOO_LARGE = (
    f"The workbook has more than {_MOST_CELLS:,} cells, or {_MOST_UNPACKED_BYTES // 2**20} MiB of content. "
    "Copy the servers' rows to a new one."
)


def read(data: bytes, fleet: Fleet, sheet_name: str | None) -> None:
    values, formulas = _load(data, data_only=True), _load(data, data_only=False)
    sheet, header_line = _choose_sheet(values, sheet_name)
    if sheet.max_row * sheet.max_column > _MOST_CELLS:
        raise Unreadable(_START, _TOO_LARGE)
    table.read_rows(_rows(sheet, formulas[sheet.title], header_line, fleet), fleet)


def _load(data: bytes, *, data_only: bool) -> Any:
    try:
        _check_size(data)
        # The library warns of styles and extensions that it leaves out.
        with warnings.catch_warnings(action="ignore"):
            return openpyxl.load_workbook(io.BytesIO(data), data_only=data_only, keep_links=False)
    except Unreadable:
        raise
    except Exception:
        # A damaged file makes the library raise errors of nearly every type.
        raise Unreadable(_START, 'The file cannot be read as .xlsx. Save it again as "Excel Workbook".') from None


def _check_size(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > _MOST_UNPACKED_BYTES:
            raise Unreadable(_START, _TOO_LARGE)
        ranges = (found for part in archive.infolist() for found in _RANGE.findall(archive.read(part)))
        sizes = (CellRange(found.decode()).size for found in ranges)
        if sum(size["rows"] * size["columns"] for size in sizes) > _MOST_CELLS:
            raise Unreadable(_START, _TOO_LARGE)


def _choose_sheet(book: Any, name: str | None) -> tuple[Any, int]:
    """The sheet with the servers, and the line of its header."""
    sheets = [each for each in book.worksheets if (each.title == name if name else each.sheet_state == "visible")]
    if not sheets:
        raise Unreadable(_START, f"The workbook has no such sheet. It has: {', '.join(book.sheetnames)}.")
    found = [(sheet, line) for sheet in sheets if (line := _header_line(sheet))]
    if not found:
        raise Unreadable(_START, table.NO_HEADER)
    if len(found) > 1:
        titles = ", ".join(sheet.title for sheet, _ in found)
        raise Unreadable(_START, f"Several sheets list servers: {titles}. Name one with --sheet.")
    return found[0]


def _header_line(sheet: Any) -> int | None:
    top = sheet.iter_rows(max_row=min(sheet.max_row, table.LAST_HEADER_LINE), values_only=True)
    counts = [table.count_known_titles(value for value in row if isinstance(value, str)) for row in top]
    return counts.index(max(counts)) + 1 if max(counts, default=0) >= table.FEWEST_TITLES else None


def _rows(sheet: Any, formulas: Any, header_line: int, fleet: Fleet) -> Iterator[tuple[int, list[str]]]:
    # A cell that is merged down a column, such as one user name for a rack, holds for each of its rows.
    merged_into = {
        (row, area.min_col): sheet.cell(area.min_row, area.min_col)
        for area in sheet.merged_cells.ranges
        if area.min_row > header_line
        for row in range(area.min_row + 1, area.max_row + 1)
    }
    titles = [str(cell.value or "") for cell in sheet[header_line]]
    yield header_line, titles
    for line, row in enumerate(sheet.iter_rows(min_row=header_line + 1), header_line + 1):
        texts = []
        for column, (cell, title) in enumerate(zip(row, titles, strict=True), 1):
            shown = merged_into.get((line, column), cell)
            is_formula = formulas.cell(shown.row, shown.column).data_type == "f"
            if fault := _fault(shown, table.field_for_title(title), is_formula=is_formula):
                fleet.report.problem(Place(line, column), fault)
            texts.append(_text(shown.value))
        yield line, texts


def _fault(cell: Any, field: str | None, *, is_formula: bool) -> str | None:
    """Why the cell may not hold what was typed into it."""
    if field is None:
        return None
    if cell.data_type == "e":
        return "The cell's formula gives an error."
    if cell.value is None:
        # A formula that gives empty text has a stored result of the type "str".
        unsaved = is_formula and cell.data_type == "n"
        return (
            "The cell's formula has no stored result. Open the file in a spreadsheet, and save it." if unsaved else None
        )
    if cell.is_date:
        return "The spreadsheet has made a date or a time of this cell. Format it as text, and type it again."
    is_zero_padded = bool(re.fullmatch("00+", cell.number_format))
    if cell.data_type != "s" and (field.endswith(("password", "key")) or is_zero_padded):
        return "The spreadsheet has made a number of this cell, and may have dropped zeros. Format it as text."
    return None


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)
