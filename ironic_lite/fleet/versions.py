"""Ordering text as people order versions and names: 2.10 is above 2.9, and r10 above r9."""

import re
from functools import lru_cache

# For each run of digits or letters: whether it is a number, a number's length, and its text.
Key = tuple[tuple[bool, int, str], ...]

_PART = re.compile(r"([0-9]+)|([^\W\d_]+)")
_ZERO = (True, 0, "")
_PLAIN_VERSION = re.compile(r"[vV]?[0-9][\w.-]*")
_DOTTED_NUMBER = re.compile(r"(?<![0-9])[0-9]++\.[0-9][\w.-]*")


def sort_key(text: str) -> Key:
    """Punctuation, case, a leading "v" and trailing zeros make no difference, so v2.4 equals 2.4.0."""
    text = text.lower()
    if text[:1] == "v" and "0" <= text[1:2] <= "9":
        text = text[1:]
    # Digits are compared by length and then as text, because int() refuses a very long number.
    parts = [
        (True, len(digits.lstrip("0")), digits.lstrip("0")) if digits else (False, 0, letters)
        for digits, letters in _PART.findall(text)
    ]
    while len(parts) > 1 and parts[-1] == _ZERO:
        parts.pop()
    return tuple(parts)


# A selector compares every node's value with the same few texts, and those are short.
_key_of_wanted = lru_cache(maxsize=256)(sort_key)


def compare(found: str, wanted: str) -> int | None:
    """-1, 0 or 1, as `found` is below, equal to or above `wanted`. None if a word such as "N/A" meets a number."""
    left, right = sort_key(found), _key_of_wanted(wanted)
    if not left or not right or left[0][0] != right[0][0]:
        return None
    return (left > right) - (left < right)


def compare_firmware(found: str, wanted: str) -> int | None:
    """As `compare`, but a plain version is compared with the number inside a text such as "U46 v1.72 (02/02/2023)"."""
    if found == wanted:
        return 0
    if _PLAIN_VERSION.fullmatch(wanted) and not _PLAIN_VERSION.fullmatch(found):
        number = _DOTTED_NUMBER.search(found)
        found = number.group() if number else found
    return compare(found, wanted)
