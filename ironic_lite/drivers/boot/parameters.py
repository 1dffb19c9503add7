"""Kernel parameters, which must reach the kernel whole and never become a boot loader's command."""

import re

_LONGEST = 1500
# iPXE splits a line at spaces and knows no quotes. These words end a command, start a comment,
# expand a setting or join the next line.
_IPXE_SYNTAX = re.compile(r"(?<!\S)(;|\|\||&&)(?!\S)|(?<!\S)#|\$\{|\\$")
# The kernel splits at spaces that are outside double quotes.
_PARAMETER = re.compile(r'(?:[^ "]|"[^"]*")+')
_PLAIN_TO_GRUB = re.compile(r"[\w.,:=/@+%-]+")


def fault_of(parameters: str) -> str | None:
    """Why no boot script can carry these, as the end of a sentence."""
    if len(parameters) > _LONGEST or not (parameters.isascii() and parameters.isprintable()):
        return f"must be one line of at most {_LONGEST} ASCII characters"
    if parameters.count('"') % 2:
        return "has a double quote that is not closed"
    if found := _IPXE_SYNTAX.search(parameters.strip()):
        return f"has {found[0]} where iPXE would take it for a part of its script"
    return None


def is_changed_by_grub(parameters: str) -> bool:
    """GRUB puts a backslash before each of these, however they are quoted, and the kernel keeps it."""
    return "'" in parameters or "\\" in parameters


def for_grub(parameters: str) -> str:
    """GRUB takes the quotes off, and puts double ones around a parameter that has a space."""
    words = (word.replace('"', "") for word in _PARAMETER.findall(parameters))
    return " ".join(word if _PLAIN_TO_GRUB.fullmatch(word) else f"'{word}'" for word in words)
