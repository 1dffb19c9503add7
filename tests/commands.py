"""Running `ironic-lite` inside the test's process, which saves the start of Python for each command."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from ironic_lite.cmd import main


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def ironic_lite(*arguments, stdin=""):
    out, err, status = io.StringIO(), io.StringIO(), 0
    typed = io.TextIOWrapper(io.BytesIO(stdin.encode()), "utf-8", newline="\n")
    with (
        mock.patch.multiple(sys, argv=["ironic-lite", *map(str, arguments)], stdin=typed),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main.main()
        except SystemExit as ended:
            status = ended.code or 0
    if isinstance(status, str):
        return Ended(1, out.getvalue(), f"{err.getvalue()}{status}\n")
    return Ended(status, out.getvalue(), err.getvalue())
