"""An operator's own iPXE script: a Jinja template with the variables and the labels that upstream gives one."""

import re
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers.boot import kernels, network

if TYPE_CHECKING:
    from jinja2 import Template

# A configuration that names upstream's stock template asks for nothing of its own.
_STOCK = "/drivers/modules/ipxe_config.template"
# A template begins with a jump to the agent's part. For any other purpose, that jump gets another label.
_JUMP = re.compile(r"^goto deploy[ \t]*$", re.MULTILINE)
_LABELS = {"instance": "boot_ramdisk", network.DISK: "boot_whole_disk"}


def load() -> "Template | None":
    """None for the built-in script. Raises Invalid if the configured template cannot be used."""
    path = CONF.pxe.ipxe_config_template
    if not path or path.endswith(_STOCK):
        return None
    try:
        return _compile(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise _unusable(error) from None


@lru_cache(maxsize=1)
def _compile(text: str) -> "Template":
    import jinja2.sandbox

    try:
        return jinja2.sandbox.SandboxedEnvironment().from_string(text, globals={"enumerate": enumerate})
    except jinja2.TemplateSyntaxError as error:
        raise _unusable(f"line {error.lineno}: {error.message}") from None


def render(template: "Template", purpose: str, urls: dict[str, str], command_line: str) -> str:
    kernel, ramdisk = urls.get("kernel", ""), urls.get("ramdisk", "")
    variables = {
        "deployment_aki_path": kernel,
        "deployment_ari_path": ramdisk,
        "aki_path": kernel,
        "ari_path": ramdisk,
        "boot_iso_url": urls.get(kernels.ISO, ""),
        "initrd_filename": "ramdisk",
        "pxe_append_params": command_line,
        "ipxe_timeout": CONF.pxe.ipxe_timeout * 1000,
        "tftp_server": CONF.pxe.tftp_server or CONF.my_ip,
    }
    try:
        script = template.render(pxe_options=variables)
    except Exception as error:
        # A template is a program, and may fail in any way.
        raise _unusable(error) from None
    if label := _LABELS.get(purpose):
        if not _JUMP.search(script) or not re.search(rf"^:{label}\b", script, re.MULTILINE):
            raise _unusable(f'it needs the line "goto deploy" and the label :{label}')
        script = _JUMP.sub(f"goto {label}", script, count=1)
    return f"{script}\n"


def _unusable(cause: object) -> errors.Invalid:
    return errors.Invalid(f"[pxe] ipxe_config_template of conductor {CONF.host} cannot be used: {cause}.")
