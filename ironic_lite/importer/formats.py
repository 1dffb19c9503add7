"""From a file to a fleet: the limits, the encoding, and which format it is."""

import re

from ironic_lite.importer import bifrost, document, instackenv, metal3, native, table
from ironic_lite.importer.document import Item
from ironic_lite.importer.fleet import Fleet
from ironic_lite.importer.report import Place, Unreadable

MAX_FILE_BYTES = 16 * 2**20
_READERS = {"ironic": native.read, "bifrost": bifrost.read, "instackenv": instackenv.read, "metal3": metal3.read}
NAMES = ("csv", "xlsx", *_READERS)
_ZIP_SIGNATURE = b"PK\x03\x04"
_NOT_UTF8 = 'The file is not UTF-8 text. Save it as UTF-8; in a spreadsheet, as "CSV UTF-8" or .xlsx.'


def read(data: bytes, fleet: Fleet, name: str | None = None, sheet: str | None = None) -> None:
    """Whatever is wrong goes to the fleet's report."""
    try:
        if len(data) > MAX_FILE_BYTES:
            raise Unreadable(Place(1, 1), f"The file is larger than {MAX_FILE_BYTES // 2**20} MiB. Split it.")
        if name == "xlsx" or (not name and data.startswith(_ZIP_SIGNATURE)):
            # The library is slow to import.
            from ironic_lite.importer import workbook

            workbook.read(data, fleet, sheet)
        elif sheet:
            raise Unreadable(Place(1, 1), "--sheet is only for an .xlsx file.")
        else:
            _read(_decode(data), fleet, name)
        if not (fleet.nodes or fleet.chassis or fleet.report.problems):
            raise Unreadable(Place(1, 1), "The file describes no nodes.")
    except Unreadable as error:
        fleet.report.problem(error.place, str(error))


def _decode(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Unreadable(document.place_after(error.object[: error.start].decode()), _NOT_UTF8) from None
    if "\0" in text:
        raise Unreadable(document.place_after(text.partition("\0")[0]), _NOT_UTF8)
    return text


def _read(text: str, fleet: Fleet, name: str | None) -> None:
    is_json = re.match(r"\s*+(\{|\[\s*+[{\]])", text)
    if name == "csv" or not (name or is_json or not table.find_header(text)):
        table.read(text, fleet)
    elif documents := document.read_json(text) if is_json else document.read_yaml(text):
        _READERS[name or _detect_format(documents[0])](documents, fleet)


def _detect_format(first: Item) -> str:
    top = first.value if isinstance(first.value, dict) else {}
    keys = {key for key, _ in first.walk()}
    if "apiVersion" in keys or ("kind" in top and top["kind"].text):
        return "metal3"
    if keys & {"pm_type", "pm_addr"}:
        return "instackenv"
    if any(key in top and not isinstance(top[key].value, dict) for key in ("nodes", "chassis")):
        return "ironic"
    if any(
        isinstance(host.value, dict) and host.value.keys() & {"driver", "driver_info", "nics"} for host in top.values()
    ):
        return "bifrost"
    raise Unreadable(
        first.place,
        f"The format is not recognised. Name it with --format ({', '.join(NAMES)}). "
        "A CSV file needs a header, such as: name,mac,bmc_address,bmc_username,bmc_password",
    )
