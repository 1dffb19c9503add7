"""The reader's terminal: it runs one command at a time, and answers the questions."""

import re
import subprocess

import pexpect

from tests.service import eventually

PASSWORD = "secret"
_ANSWERS = {
    r"(?i)password[^\n]*: ?$": PASSWORD,
    r"\[y/N[^\n]*$": "y",
    # The question of `init`, with its default.
    r"\[[^\n]*\]: $": "",
}


class Terminal:
    """Variables and the current directory last from one command to the next."""

    def __init__(self, env, scratch):
        self.env, self._saved, self._screens = dict(env), scratch / "variables", scratch
        self._started = []

    def run(self, command, **variables):
        """The output of a command that must succeed."""
        script = f"{command}\nstatus=$?; env -0 -u SHLVL > {self._saved}; exit $status"
        options = {"cwd": self.env["PWD"], "env": self.env | variables, "encoding": "utf-8", "dimensions": (50, 200)}
        output = ""
        with pexpect.spawn("/bin/bash", ["-aeuo", "pipefail", "-c", script], timeout=180, **options) as shell:
            shell.ptyproc.delayafterclose = 0
            while (found := shell.expect([pexpect.EOF, pexpect.TIMEOUT, *_ANSWERS])) > 1:
                output += shell.before + shell.after
                shell.sendline(list(_ANSWERS.values())[found - 2])
            output = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\r", "", output + shell.before)
            assert found == 0, f"$ {command}\n{output}\nIt does not end."
            assert shell.wait() == 0, f"$ {command}\n{output}\nIts exit status is {shell.exitstatus}."
        saved = dict(line.split("=", 1) for line in self._saved.read_text().split("\0") if line)
        self.env = {name: value for name, value in saved.items() if name not in variables}
        return output

    def start(self, command, ready_at):
        """The process of a command that stays, once it has printed `ready_at`."""
        screen = self._screens / f"screen-{len(self._started)}"
        with screen.open("w") as output:
            process = subprocess.Popen(
                ["/bin/bash", "-c", f"exec {command}"],
                cwd=self.env["PWD"],
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self._started.append((process, screen))

        def describe():
            return f"$ {command}\n{screen.read_text()}"

        def is_ready():
            assert process.poll() is None, describe()
            return ready_at in screen.read_text()

        eventually(is_ready, 180, describe)
        return process

    @property
    def screens(self):
        return "".join(screen.read_text() for _, screen in self._started)

    def close(self):
        for process, _ in self._started:
            process.kill()
            process.wait()
