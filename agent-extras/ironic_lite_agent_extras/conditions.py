"""The conditions that a `wait` step can wait for."""

from pathlib import Path
from typing import Any

from ironic_lite_agent_extras import commands

DEFAULT_TIMEOUT = 10
MAX_TIMEOUT = 60


def check(file: Any = None, command: Any = None, timeout: Any = DEFAULT_TIMEOUT) -> dict[str, Any]:
    """Look once. Raises ValueError for arguments that no amount of waiting would put right."""
    if (file is None) == (command is None):
        raise ValueError("give exactly one of 'file' and 'command'")
    met, detail = _check_file(file) if command is None else _check_command(command, timeout)
    return {"met": met, "detail": detail}


def _is_argument(value: Any) -> bool:
    return isinstance(value, str) and "\0" not in value


def _check_file(file: Any) -> tuple[bool, str]:
    if not (_is_argument(file) and file.startswith("/")):
        raise ValueError("'file' must be an absolute path")
    exists = Path(file).exists()
    return exists, f"{file} exists" if exists else f"{file} does not exist"


def _check_command(command: Any, timeout: Any) -> tuple[bool, str]:
    if not (isinstance(command, list) and command and all(map(_is_argument, command))):
        raise ValueError("'command' must be a list of strings: the program, then its arguments")
    if type(timeout) not in (int, float) or not 0 < timeout <= MAX_TIMEOUT:
        raise ValueError(f"'timeout' must be a number of seconds above 0 and at most {MAX_TIMEOUT}")
    return commands.run(command, timeout)
