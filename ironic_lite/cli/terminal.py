"""Showing text that came from a BMC."""


def printable(line: str) -> str:
    """Without escape sequences, line breaks and direction marks, which would drive the terminal."""
    return "".join(character if character.isprintable() else " " for character in line)
