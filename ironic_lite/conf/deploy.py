"""How a deployment, a cleaning and a verification are put together."""

import re

from oslo_config import cfg, types

_TITLE = r"^[a-z_]+\.\w+$"


class _Priorities(types.Dict[int]):
    def __init__(self) -> None:
        super().__init__(types.Integer(min=0))

    def __call__(self, value: object) -> dict[str, int]:
        priorities = super().__call__(value)
        if wrong := [title for title in priorities if not re.match(_TITLE, title)]:
            raise ValueError(f'"{wrong[0]}" must have the form interface.step')
        return priorities


def _overrides(flow: str, example: str) -> cfg.Opt:
    return cfg.MultiOpt(
        f"{flow}_step_priority_override",
        item_type=_Priorities(),
        help=f"Has a {flow} step run by itself at this priority, on the nodes that have it; 0 turns it off. "
        f"An example is {example}. It can be given several times.",
    )


OPTIONS: dict[str, list[cfg.Opt]] = {
    "DEFAULT": [
        cfg.ListOpt(
            "autodetect_deploy_interfaces",
            default=["ramdisk", "bootc", "direct"],
            help="The deploy interfaces among which autodetect chooses. The first that suits the instance is used, "
            "or else the last.",
        ),
    ],
    "api": [
        cfg.ListOpt(
            f"disallow_{flow}_steps",
            default=[],
            help=f"The {flow} steps, as interface.step, that are refused on request and never run by themselves. "
            "Conductors read it.",
        )
        for flow in ("deploy", "clean", "service")
    ],
    "conductor": [
        _overrides("clean", "deploy.erase_devices_express:20"),
        _overrides("verify", "management.clear_job_queue:90"),
        cfg.BoolOpt("automatic_lessee", default=True, help="False is the same as automatic_lessee_source = none."),
        cfg.StrOpt(
            "automatic_lessee_source",
            default="instance",
            choices=["instance", "request", "none"],
            help="Which project becomes the lessee of a node that has none, for as long as it is deployed: "
            "instance_info/project_id, or the project that asks for the deployment.",
        ),
    ],
    "deploy": [
        *(
            cfg.IntOpt(
                f"{step}_priority",
                min=0,
                help=f"Priority of raid.{step} in automated cleaning, on nodes whose RAID interface is agent. "
                "While unset, it does not run.",
            )
            for step in ("delete_configuration", "create_configuration")
        ),
        cfg.BoolOpt("power_off_after_deploy_failure", default=True, help="Power a server off if its deployment fails."),
    ],
}
