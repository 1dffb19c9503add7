"""The hardware manager that the agent loads."""

from typing import Any

from ironic_python_agent import hardware

from ironic_lite_agent_extras import conditions, dhcp

STEP = {"interface": "deploy", "priority": 0, "reboot_requested": False, "abortable": True}
CONDITION_ARGUMENTS = {
    "file": "An absolute path that must exist. Give this or 'command'.",
    "command": "An argument list that must exit with 0. It runs without a shell.",
    "timeout": f"Seconds that the command may take; {conditions.DEFAULT_TIMEOUT} by default.",
}


class ExtrasHardwareManager(hardware.HardwareManager):
    HARDWARE_MANAGER_NAME = "ironic_lite_extras"
    HARDWARE_MANAGER_VERSION = "1.0"

    def evaluate_hardware_support(self) -> int:
        # The agent asks this manager first, and the generic one for whatever this does not implement.
        return hardware.HardwareSupport.SERVICE_PROVIDER

    def get_clean_steps(self, node: Any, ports: Any) -> list[dict[str, Any]]:
        argsinfo = {name: {"description": text, "required": False} for name, text in CONDITION_ARGUMENTS.items()}
        return [{**STEP, "step": "check_condition", "argsinfo": argsinfo}, {**STEP, "step": "renew_dhcp"}]

    get_deploy_steps = get_service_steps = get_clean_steps

    def check_condition(self, node: Any, ports: Any, **arguments: Any) -> dict[str, Any]:
        return conditions.check(**arguments)

    def renew_dhcp(self, node: Any, ports: Any) -> dict[str, Any]:
        return dhcp.renew()
