"""Replacing what identifies a machine, its site and its people in a recording.

A value is found by its form, such as a MAC, or by the name of its property, such as SerialNumber. It gets the same
stand-in wherever it occurs, so that links still lead to their resources. Stand-ins are counted, and not derived from
the values: a hash of a serial number could be reversed by trying them all.
"""

import functools
import ipaddress
import re
import string
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from ironic_lite import redaction

# The kind of value that a property holds, by the end of its name. A number or an index may follow that end.
_KINDS_BY_NAME = {
    kind: re.compile(rf"(?:{names})[\d_]*$", re.IGNORECASE)
    for kind, names in {
        "secret": r"passw(or)?d|passphrase|pass(?<!bypass)|pwd|secret|token|community(names?|strings?)?|credentials?"
        r"|keys?|(key|license|certificate)string|keyid(entifier)?|authorization",
        "serial": r"serial[ _]?(number|num|no)?|(service|asset)[ _]?tag|servicecode|ppid|ppin|identificationnumber"
        r"|entitlementid|durablename|[ug]uid|ww[np]?n|wwid|eui|[in]qn|(initiator|iscsi|target)name"
        r"|mac_?(addr(ess(es)?)?)?|sasaddress",
        "host": r"host[ _]?name(_ipaddress)?|fqdn|domain[ _]?name|dns\w*name|searchdomains"
        r"|(server|rac|system|machine|common)name",
        "person": r"user_?name|contact(_?name|info)?|e?mail(address)?|phone(number)?|(admin|owner)(name|info)"
        r"|street|(?<!pa)city|postalcode|building|(?<!head)room|(?<!t)rack(name)?|organization|datacenter(name)?",
    }.items()
}
# These hold a host's name only sometimes.
_MAY_NAME_A_HOST = re.compile(r"address|server|domain|host|dns|proxy|gateway|ntp", re.IGNORECASE)
_DOTTED_NAME = re.compile(r"(?:[a-z0-9][a-z0-9-]*\.)+[a-z]{2,}", re.IGNORECASE)
# Dell keeps its service tag in SKU, where others have a part number.
_SERVICE_TAG = re.compile(r"[A-Z0-9]{7}")
# In a pair such as {"Name": "AdminPassword", "Value": ...}, and in a BIOS attribute that is an object.
_VALUE_KEYS = ("value", "currentvalue", "current_value")
_PLACEHOLDER = re.compile(
    r"[\W0]*|[f:-]{12,}|n/?a|none|null|unknown|(en|dis)abled?|auto|on|off|yes|no|true|false|default( string)?"
    r"|not (specified|available|applicable|provided)|to be filled by o\.e\.m\.",
    re.IGNORECASE,
)
# They identify nobody, and replacing them inside other text would spoil it.
_COMMON_WORDS = ("redfish", "admin", "administrator", "root", "user", "operator", "password", "localhost", "public")
_VERSION_NAME = re.compile("Version|Firmware")
_VOCABULARY_KEYS = ("Manufacturer", "Vendor", "@odata.type", "RoleId")

_START, _END = r"(?<![0-9a-z])", r"(?![0-9a-z])"
_HEX_ID = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # a UUID
    rf"|{_START}[0-9a-f]{{2}}([:-])[0-9a-f]{{2}}(?:\1[0-9a-f]{{2}}){{4,}}{_END}"  # a MAC, a WWN or a fingerprint
    rf"|{_START}[0-9a-f]{{4}}(?:\.[0-9a-f]{{4}}){{2}}{_END}"
    r"|(?<![0-9a-f])(?:[0-9a-f]{16,}|(?=[0-9]{0,11}[a-f])[0-9a-f]{12})(?![0-9a-f])"
)
_IPV4 = re.compile(r"(?<![0-9])(?<![0-9]\.)(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?!\.?[0-9])")
_IPV6 = re.compile(rf"{_START}(?:[0-9a-f]{{1,4}}|(?=::))(?:::?[0-9a-f]{{1,4}}){{1,7}}(?:::)?(?:\.[0-9]+){{0,3}}{_END}")
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@(?!odata\.|redfish\.|message\.)(?:[a-z0-9-]{1,63}\.)+[a-z]{2,}")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@]{1,256}(?=@)")
_HOST_IN_TEXT = re.compile(
    r"(?:(?<=://)|(?<=\*@))[a-z][\w.-]*+(?![^/\s]{0,256}@)"  # in a URL, whose login has been masked
    r"|(?<![\w.-])(?:[a-z0-9-]{1,63}\.){1,10}(?:com|net|org|edu|gov|local|lan|corp|internal|localdomain)(?![\w-]|\.\w)"
)
_PEM = re.compile(r"-----begin .*", re.DOTALL)
_ESCAPE = re.compile(r"%(?!2[35f]|3f)([2-7][0-9a-f])", re.IGNORECASE)
# str.lower may change the length of a text, and so the positions in it.
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

# The start and the end of a part of a text, and what replaces it.
_Span = tuple[int, int, str]


def anonymise(recording: dict[str, Any], known: Mapping[str, str]) -> dict[str, Any]:
    """`known` gives the kind of each value that is private though no property may say so, such as the password."""
    anonymiser = _Anonymiser(recording, known)
    return {anonymiser.text(path): anonymiser.rewrite(document, "") for path, document in recording.items()}


def _name_for(holder: dict[str, Any], key: str, outer_name: str) -> str:
    """The name that says what the value under `key` is."""
    if key.lower() not in _VALUE_KEYS:
        return key
    given = (holder.get(each) for each in ("AttributeName", "Name", "name"))
    return next((name for name in given if isinstance(name, str)), outer_name)


def _properties(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each value with the name of its property, at any depth."""
    yield name, value
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _properties(inner, _name_for(value, key, name))
    elif isinstance(value, list):
        for inner in value:
            yield from _properties(inner, name)


@functools.lru_cache(maxsize=16384)
def _kind_by_name(name: str) -> str | None:
    if "@" in name or name.startswith("/"):
        return None
    return next((kind for kind, pattern in _KINDS_BY_NAME.items() if pattern.search(name[-100:])), None)


def _kind_of(name: str, value: Any) -> str | None:
    if type(value) is int:
        return "serial" if value > 999 and _kind_by_name(name) == "serial" else None
    if not isinstance(value, str) or value.startswith("/redfish/") or _PLACEHOLDER.fullmatch(value.strip()):
        return None
    if name == "SKU" and _SERVICE_TAG.fullmatch(value):
        return "serial"
    if kind := _kind_by_name(name):
        return kind
    is_host = len(value) < 256 and "@" not in name and _MAY_NAME_A_HOST.search(name) and _DOTTED_NAME.fullmatch(value)
    return "host" if is_host else None


def _digits(hex_id: str) -> str:
    return re.sub(r"[:.-]", "", hex_id)


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


def _vocabulary(properties: list[tuple[str, Any]]) -> set[str]:
    """The BMC's own words. A host may be called "system" or "dell", which must stay in paths and in the make."""
    names = {name for name, _ in properties if name.isalpha()}
    names |= {value for name, value in properties if name in _VOCABULARY_KEYS and isinstance(value, str)}
    words = (word for name in names for word in (name, *re.findall("[A-Z]?[a-z]+|[A-Z]+", name)))
    return {*_COMMON_WORDS, *map(str.lower, words)}


def _versions(properties: list[tuple[str, Any]]) -> set[str]:
    """The firmware versions that have the form of an IPv4 address, and are not one in any other property."""
    texts = [(name, value) for name, value in properties if isinstance(value, str) and "://" not in value]
    versions = {found for name, value in texts if _VERSION_NAME.search(name) for found in _IPV4.findall(value)}
    return versions - {value for name, value in texts if not _VERSION_NAME.search(name)}


class _Anonymiser:
    def __init__(self, recording: dict[str, Any], known: Mapping[str, str]) -> None:
        self._counts: Counter[str] = Counter()
        self._numbers: dict[tuple[str, str], int] = {}
        # By each private value in lower case, its stand-in. Those of `_searched` are also looked for inside texts.
        self._stand_ins: dict[str, str] = {}
        self._searched: dict[str, re.Pattern[str]] = {}
        self._done: dict[str, str] = {}
        properties = list(_properties(recording))
        self._vocabulary, self._versions = _vocabulary(properties), _versions(properties)
        for value, known_kind in known.items():
            self._learn(value, known_kind)
        for name, value in properties:
            if kind := _kind_of(name, value):
                self._learn(str(value), kind)

    def _number(self, kind: str, value: str) -> int:
        if (kind, value) not in self._numbers:
            self._counts[kind] += 1
            self._numbers[kind, value] = self._counts[kind]
        return self._numbers[kind, value]

    def _learn(self, value: str, kind: str) -> None:
        value = value.replace("\0", "").strip().translate(_LOWER)
        if not value or value in self._stand_ins:
            return
        if kind != "secret" and _address(value):
            self._stand_ins[value] = self._for_address(value) or value
        elif kind != "secret" and (_HEX_ID.fullmatch(value) or re.fullmatch("[0-9]{12}", value)):
            self._stand_ins[value] = self._for_hex_id(value) or value
            pairs = re.findall("..?", _digits(value))
            # Ids and host names are often made from a MAC, in another spelling and with no gap around it.
            for spelling in (separator.join(pairs) for separator in ("", ":", "-")):
                if stand_in := self._for_hex_id(spelling):
                    self._stand_ins[spelling], self._searched[spelling] = stand_in, re.compile(spelling)
        else:
            self._stand_ins[value] = f"{kind}-{self._number(kind, value):04}"
            self._search_for(value)
            if kind == "host" and "." in value:
                first, _, domain = value.partition(".")
                for part in (first, domain) if "." in domain else (first,):
                    self._learn(part, kind)

    def _search_for(self, value: str) -> None:
        is_mixed = not value.isalpha() and not value.isdecimal()
        if value in self._vocabulary or len(value) < (3 if is_mixed else 4):
            return
        # A short value or a plain word could be a part of another word by chance.
        is_distinct = len(value) >= (6 if is_mixed else 10)
        self._searched[value] = re.compile(re.escape(value) if is_distinct else _START + re.escape(value) + _END)

    def _for_hex_id(self, found: str) -> str | None:
        """Of the same form. A MAC becomes a locally administered one."""
        digits = _digits(found)
        if set(digits) in ({"0"}, {"f"}):
            return None
        new = iter(f"02{self._number('hex', digits):0{len(digits) - 2}}")
        return "".join(character if character in ":.-" else next(new) for character in found)

    def _for_address(self, found: str) -> str | None:
        """From the ranges that are set aside for tests and documents. A netmask stays."""
        address = _address(found)
        if not address or address.is_unspecified or found.startswith("255.") or found in self._versions:
            return None
        first = ipaddress.ip_address("198.18.0.0" if address.version == 4 else "2001:db8::")
        return str(first + self._number("address", str(address)))

    def _spans(self, text: str) -> Iterator[_Span]:
        """Where two begin and end together, the first one counts."""
        for value, pattern in self._searched.items():
            if value in text:
                yield from ((*found.span(), self._stand_ins[value]) for found in pattern.finditer(text))
        for pattern, replace in ((_HEX_ID, self._for_hex_id), (_IPV6, self._for_address), (_IPV4, self._for_address)):
            yield from ((*found.span(), new) for found in pattern.finditer(text) if (new := replace(found[0])))
        for kind, pattern in (("secret", _PEM), ("secret", _URL_LOGIN), ("person", _EMAIL), ("host", _HOST_IN_TEXT)):
            for found in pattern.finditer(text):
                if not found[0].endswith("dmtf.org"):
                    yield *found.span(), f"{kind}-{self._number(kind, found[0]):04}"

    def text(self, text: str) -> str:
        if text not in self._done:
            # A link may hide a value behind percent-encoding. What would change the link's meaning stays encoded.
            plain = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "/" in text else text
            parts, position = [], 0
            spans = self._spans(plain.translate(_LOWER))
            for start, end, stand_in in sorted(spans, key=lambda span: (span[0], -span[1])):
                if end > position:
                    parts += [plain[position:start], stand_in]
                    position = end
            self._done[text] = "".join([*parts, plain[position:]])
        return self._done[text]

    def rewrite(self, value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.rewrite(inner, _name_for(value, key, name)) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.rewrite(inner, name) for inner in value]
        if _kind_of(name, value):
            if isinstance(value, int):
                return self._number("serial", str(value))
            return self._stand_ins.get(value.replace("\0", "").strip().translate(_LOWER), "")
        if not isinstance(value, str):
            return value
        # The redactor finds a secret by what stands before it, as in "?token=".
        return self.text(value if value.startswith("/") else redaction.text(value))
