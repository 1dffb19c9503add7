"""Runs a command under a time limit."""

import os
import signal
import subprocess
import tempfile
from typing import NamedTuple

OUTPUT_BYTES = 500


class Outcome(NamedTuple):
    succeeded: bool
    detail: str


def run(command: list[str], timeout: float) -> Outcome:
    program = command[0]
    # A file rather than a pipe, which a daemon started by the command would hold open.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        except OSError as error:
            return Outcome(False, f"{program} could not start: {error.strerror}")
        try:
            summary = f"{program} exited with {process.wait(timeout)}"
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            summary = f"{program} did not finish in {timeout:g} s"
        output.seek(max(0, output.seek(0, os.SEEK_END) - OUTPUT_BYTES))
        tail = output.read(OUTPUT_BYTES).decode(errors="replace").strip()
    return Outcome(process.returncode == 0, f"{summary}: {tail}" if tail else summary)
