"""Tables, with our column names or those of EKS Anywhere, and CSV as spreadsheets save it."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ironic_lite.importer.document import Item, is_secret
from ironic_lite.importer.fleet import NUMERIC_PROPERTIES, Entry, Fleet
from ironic_lite.importer.report import Place, Unreadable

LAST_HEADER_LINE = 30
FEWEST_TITLES = 2
NO_HEADER = "No header was found, such as: name,mac,bmc_address,bmc_username,bmc_password"
# Each field, and the column titles that mean it, in lower case and without separators.
_COLUMNS = {
    "name": "name hostname nodename node host servername",
    "driver": "driver hardwaretype",
    "mac": "mac macs macaddress macaddresses bootmac bootmacaddress pxemac",
    "bmc.address": "bmc bmcaddress bmcip bmcipaddress bmchost bmcurl ipmiip",
    "bmc.port": "bmcport",
    "bmc.system_id": "systemid bmcsystemid",
    "bmc.username": "user username bmcuser bmcusername ipmiuser",
    "bmc.password": "password bmcpassword bmcpass",
    "properties.cpus": "cpus",
    "properties.memory_mb": "memorymb",
    "properties.local_gb": "localgb diskgb",
    "properties.cpu_arch": "cpuarch arch architecture",
    "properties.capabilities": "capabilities",
    "disk": "disk rootdevice",
    **{
        name: name.replace("_", "")
        for name in ("uuid", "resource_class", "conductor_group", "owner", "lessee", "shard", "description")
    },
    "traits": "traits",
    "labels": "labels",
}
_PATHS = {name: path for path, names in _COLUMNS.items() for name in names.split()}


def field_for_title(title: str) -> str | None:
    if re.fullmatch(r"(driver_info|properties|instance_info|extra)(\.\w+)+", title := title.strip(), re.IGNORECASE):
        return title.lower()
    words = re.findall("[a-z0-9]+", title.lower())
    joined = "".join(words)
    if joined in _PATHS or _PATHS.get(joined.rstrip("0123456789")) == "mac":
        return _PATHS.get(joined, "mac")
    if len(words) > 1 and words[0] in ("ipmi", "redfish"):
        return f"driver_info.{'_'.join(words)}"
    return "_".join(words) if words[1:] == ["interface"] else None


def count_known_titles(cells: Iterable[str]) -> int:
    return len({field_for_title(cell) for cell in cells if ":" not in cell} - {None})


def find_header(text: str) -> tuple[int, str] | None:
    """The header's line and delimiter. It is the line near the top with the most known titles, and at least two."""
    best, found = FEWEST_TITLES - 1, None
    for number, line in enumerate(itertools.islice(io.StringIO(text, newline=""), LAST_HEADER_LINE), 1):
        for delimiter in "" if line.lstrip().startswith("# ") else ",;\t|":
            with suppress(csv.Error):
                cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
                if (known := count_known_titles(cells)) > best:
                    best, found = known, (number, delimiter)
    return found


def _rows(text: str, first: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line. Cells keep their spaces, except those that belong to the delimiter."""
    lines = list(io.StringIO(text, newline=""))[first - 1 :]
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 0
    # A header written as "a, b, c" shows that one space after each delimiter is only style.
    padding = "" if re.search(f"{re.escape(delimiter)}[^ \r\n]", lines[0]) else " "
    try:
        for cells in reader:
            spaced = next(csv.reader(lines[start : reader.line_num], delimiter=delimiter))
            if len(spaced) == len(cells):
                for index, wide in enumerate(spaced):
                    if wide != cells[index] and wide.lstrip(" ") == cells[index]:
                        cells[index] = wide.removeprefix(padding if index else "")
            yield first + start, cells
            start = reader.line_num
    except csv.Error as error:
        raise Unreadable(Place(first + start, 1), f"This row is not valid CSV; check its quotes ({error}).") from None


def read(text: str, fleet: Fleet) -> None:
    if not (header := find_header(text)):
        raise Unreadable(Place(1, 1), NO_HEADER)
    read_rows(_rows(text, *header), fleet)


def read_rows(rows: Iterator[tuple[int, list[str]]], fleet: Fleet) -> None:
    """Each row comes with its line. The first is the header."""
    line, titles = next(rows)
    paths = list(map(field_for_title, titles))
    for index, path in enumerate(paths):
        if path not in (None, "mac") and paths.index(path) < index:
            fleet.report.problem(
                Place(line, index + 1), f"This column means the same as column {paths.index(path) + 1}."
            )
    for line, cells in rows:
        filled = [index for index, cell in enumerate(cells) if cell.strip()]
        if not filled or cells == titles:
            continue
        if cells[0].lstrip().startswith("#") and paths[0] in ("name", "uuid", "mac", "driver", "bmc.address"):
            fleet.report.note(Place(line, 1), "A row that begins with # is skipped")
        elif filled[-1] >= len(titles):
            fleet.report.problem(
                Place(line, filled[-1] + 1),
                "The row is longer than the header. Quote a value that has the separator in it.",
            )
        elif len(filled) == 1:
            fleet.report.problem(
                Place(line, filled[0] + 1), "A row with one value is no server. Complete or remove it."
            )
        else:
            node = fleet.add_node(Place(line, 1))
            for index in filled:
                item = Item(cells[index], Place(line, index + 1))
                if path := paths[index]:
                    _read_cell(path, item, node, fleet)
                else:
                    fleet.note_unused({titles[index].strip() or f"column {index + 1}": item})


def _read_cell(path: str, item: Item, node: Entry, fleet: Fleet) -> None:
    text = item.value.strip()
    parts = re.findall(r"[^\s|;,]+", text)
    if is_secret(path):
        node.set(path, fleet.password(item))
    elif path == "mac":
        # Short parts are the groups of one address.
        for address in [text] if max(map(len, parts), default=0) <= 6 else parts:
            node.add_port(item.with_value(address))
    elif path in NUMERIC_PROPERTIES:
        # 8.192 and 8,192 mean different things in different countries.
        if whole := re.fullmatch(r"(\d{1,15})([.,]00?)?", text):
            node.set(path, item.with_value(int(whole[1])))
        else:
            fleet.report.problem(item.place, f"{path} must be a whole number, in digits alone.")
    elif path == "traits":
        node.set(path, item.with_value([item.with_value(trait.upper()) for trait in parts]))
    elif path == "labels":
        pairs = (label.partition("=") for label in text.split("|") if label.strip())
        node.set(
            "extra.labels", item.with_value({key.strip(): item.with_value(value.strip()) for key, _, value in pairs})
        )
    elif path == "disk":
        if not text.startswith("/dev/"):
            fleet.report.problem(item.place, "The disk must be a device, such as /dev/sda. A size goes in local_gb.")
        hint = "by_path" if text.startswith("/dev/disk/by-path/") else "name"
        node.set(f"properties.root_device.{hint}", item.with_value(text))
    else:
        node.set(path, item.with_value(text.lower() if path == "driver" or path.endswith("_interface") else text))
