"""Random passwords that BMCs accept."""

import itertools
import secrets
import string

from ironic_lite import errors

# IPMI's shorter form of a password has 16 bytes, and every BMC takes that.
USUAL_LENGTH = 16
_SHORTEST = 8
_LONGEST = 64
# Makes disagree about the other punctuation.
_CLASSES = (string.ascii_lowercase, string.ascii_uppercase, string.digits, "-_")


def generate(shortest: int, longest: int | None) -> str:
    """It has every class of character, and no two neighbours such as "aa" or "ab", which strict BMCs refuse."""
    longest = min(longest or _LONGEST, _LONGEST)
    length = max(shortest, min(USUAL_LENGTH, longest))
    if not _SHORTEST <= length <= longest:
        raise errors.StepFailed(
            f"No safe password fits: it must have at least {shortest} characters, and at most {longest}."
        )
    while True:
        password = "".join(secrets.choice("".join(_CLASSES)) for _ in range(length))
        has_every_class = all(set(password) & set(characters) for characters in _CLASSES)
        has_no_run = all(abs(ord(one) - ord(other)) > 1 for one, other in itertools.pairwise(password.lower()))
        if has_every_class and has_no_run and password[0].isalpha():
            return password
